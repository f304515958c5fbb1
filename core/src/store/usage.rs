//! How full the store is, as this process's writes have found it.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

use super::record::{Key, Limits, Usage};
use crate::{platform::Instant, util::lock};

const WARNING_INTERVAL: Duration = Duration::from_secs(10 * 60);

/// By kind of record. It never asks the store, so that a scrape does not wake a database.
#[derive(Default)]
pub struct StoreUsage(Mutex<BTreeMap<&'static str, KindUsage>>);

#[derive(Default)]
struct KindUsage {
    bytes: u64,
    warned: Option<Instant>,
}

impl StoreUsage {
    /// Warns once half of a limit is used, which is well before anything is refused.
    pub fn report(&self, key: &Key, usage: Usage, limits: Limits) {
        let mut kinds = lock(&self.0);
        let known = kinds.entry(key.kind).or_default();
        known.bytes = usage.total;
        let (setting, used, limit, caller) = if usage.total > limits.total_bytes / 2 {
            (
                "MCP_MAX_STORED_BYTES",
                usage.total,
                limits.total_bytes,
                None,
            )
        } else if usage.owner > limits.owner_bytes / 2 {
            let setting = "MCP_MAX_STORED_BYTES_PER_CALLER";
            (setting, usage.owner, limits.owner_bytes, Some(&*key.owner))
        } else {
            return;
        };
        if known
            .warned
            .is_none_or(|at| at.elapsed() > WARNING_INTERVAL)
        {
            known.warned = Some(Instant::now());
            tracing::warn!(target: "toolrack", kind = key.kind, caller, used, limit, "the store is over half full ({setting})");
        }
    }

    pub fn by_kind(&self) -> Vec<(&'static str, u64)> {
        let kinds = lock(&self.0);
        kinds.iter().map(|(kind, it)| (*kind, it.bytes)).collect()
    }
}
