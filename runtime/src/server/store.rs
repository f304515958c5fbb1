//! Which store a server gets, and how much it may keep there.

use std::{collections::BTreeSet, sync::Arc};

use sha2::{Digest, Sha256};
use toolrack_core::{
    Secret,
    internal::{Env, GeneralSettings, KnownSettings, known_settings},
    store::{Limits, Store, StoreError},
};

use super::builder::Builder;
use crate::store;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

impl Builder {
    pub(super) fn open_store(
        &self,
        settings: &GeneralSettings,
        is_exposed: bool,
        env: &Env,
        known: &KnownSettings,
    ) -> Result<Option<Arc<dyn Store>>, StoreError> {
        let url = settings.mcp_store_url.as_ref().map(Secret::expose);
        match (&self.store, url) {
            (Some(_), Some(_)) => Err(StoreError::new(
                "MCP_STORE_URL is set, but the builder has been given a `.store(...)`. Remove one of the two.",
            )),
            (Some(own), None) => Ok(Some(own.clone())),
            (None, url) => {
                let installation = || self.installation(env, known);
                store::open_for(url, &self.identity().name, is_exposed, installation)
            }
        }
    }

    /// Tells one installation of a program from another, such as staging from production, by all that
    /// its tools are set up with. The server's own settings, such as its limits, do not count.
    fn installation(&self, env: &Env, known: &KnownSettings) -> String {
        let of_providers = self.providers.iter().filter_map(|it| it.settings());
        let of_tools = known_settings(of_providers, &self.definitions);
        let undeclared = self.env_file.names().filter(|name| !known.has(name));
        let names: BTreeSet<_> = of_tools.names().chain(undeclared).collect();
        let mut digest = Sha256::new();
        for name in names {
            if let Some(value) = env.get(name) {
                digest.update(format!("{name:?}={value:?}"));
            }
        }
        let digest = digest.finalize();
        digest[..8].iter().map(|it| format!("{it:02x}")).collect()
    }
}

/// A database holds a day of 50 keyed calls a second from one caller, with results of 700 bytes.
pub(super) fn store_limits(settings: &GeneralSettings, store: Option<&dyn Store>) -> Limits {
    let (owner, total) = if store.is_some_and(Store::is_shared) {
        (8 * GIB, 16 * GIB)
    } else {
        (128 * MIB, 512 * MIB)
    };
    Limits {
        owner_bytes: settings.mcp_max_stored_bytes_per_caller.unwrap_or(owner),
        total_bytes: settings.mcp_max_stored_bytes.unwrap_or(total),
        ..Limits::NONE
    }
}
