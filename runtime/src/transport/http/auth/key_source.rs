//! The API keys that are in force, and the file that they are read from again when it changes.

use std::{
    path::PathBuf,
    sync::{Arc, PoisonError, RwLock, Weak},
    time::Duration,
};

use futures_util::FutureExt;
use http::request::Parts;
use tokio::sync::Notify;
use toolrack_core::{
    Caller, Secret, StartupError,
    extension::{AuthError, Authenticator, CredentialId, TokenReport, bearer_token},
    internal::{Registry, key_entries, read_text},
    platform::{sleep, spawn, spawn_blocking, timeout},
};

use super::keys::Keys;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The pause between the two reads after a SIGHUP, whose sender has most likely finished writing.
const SIGNAL_SETTLE_TIME: Duration = Duration::from_millis(50);

pub(in crate::transport::http) struct ApiKeys {
    keys: RwLock<Keys>,
    /// Wakes the task that watches the file, if there is one.
    pub reload: Option<Arc<Notify>>,
    registry: Arc<Registry>,
    /// The scopes that routes ask for. A key may hold these although no function is marked with them.
    route_scopes: Vec<&'static str>,
}

/// A file's text, or why it cannot be read.
type Contents = Result<String, String>;

impl ApiKeys {
    pub fn new(
        list: &Secret,
        registry: &Arc<Registry>,
        route_scopes: Vec<&'static str>,
        problems: &mut StartupError,
    ) -> Arc<Self> {
        let file = registry.config.env.get("MCP_API_KEYS_FILE");
        // A pipe, as the shell's `<(command)` gives, can be read only once.
        let file = file.map(PathBuf::from).filter(|file| file.is_file());
        // The file is read again because the setting is trimmed, which would shift the line numbers in
        // error messages.
        let list = (file.as_deref().and_then(|file| read_text(file).ok()))
            .unwrap_or_else(|| list.expose().to_owned());
        if key_entries(&list).next().is_none() {
            problems.add("MCP_API_KEYS holds no key; write name:secret");
        }
        let source = Arc::new(Self {
            keys: RwLock::default(),
            reload: file.is_some().then(Arc::default),
            registry: registry.clone(),
            route_scopes,
        });
        source.install(source.parse(&list, problems));
        if let Some((file, reload)) = file.zip(source.reload.clone()) {
            spawn(watch_file(Arc::downgrade(&source), file, list, reload).boxed());
        }
        source
    }

    fn find(&self, token: &[u8]) -> Option<Caller> {
        let keys = self.keys.read().unwrap_or_else(PoisonError::into_inner);
        keys.find(token)
    }

    fn parse(&self, list: &str, problems: &mut StartupError) -> Keys {
        let everything = self.registry.everything();
        let mut needed = everything.scopes();
        needed.extend(&self.route_scopes);
        let keys = Keys::parse(list, &needed, problems);
        keys.warn_of_unused_scopes(&needed);
        keys
    }

    fn install(&self, keys: Keys) {
        let mut in_force = self.keys.write().unwrap_or_else(PoisonError::into_inner);
        in_force.replace_with(keys);
    }

    /// Runs on a thread that may block, since parsing thousands of keys takes a while.
    async fn apply(self: Arc<Self>, contents: Contents) {
        let replace = move || match contents.and_then(|list| self.replace_keys(&list)) {
            Ok(0) => {
                tracing::warn!(target: "toolrack", "MCP_API_KEYS_FILE now holds no key, so none is accepted")
            }
            Ok(keys) => tracing::info!(target: "toolrack", keys, "reloaded MCP_API_KEYS_FILE"),
            Err(error) => {
                tracing::error!(target: "toolrack", error, "cannot reload MCP_API_KEYS_FILE, so the last good keys stay");
            }
        };
        let _ = spawn_blocking(replace).await;
    }

    /// Returns how many keys there are now. Zero is allowed here, so that the last key can be revoked.
    fn replace_keys(&self, list: &str) -> Result<usize, String> {
        let mut problems = StartupError::default();
        let keys = self.parse(list, &mut problems);
        if let Some(first) = problems.problems().next() {
            return Err(first.to_owned());
        }
        let secrets = key_entries(list).filter_map(|key| key.secret());
        self.registry.config.redactor.set_reloaded(secrets);
        let count = keys.len();
        self.install(keys);
        Ok(count)
    }
}

impl Authenticator for ApiKeys {
    async fn authenticate(&self, request: &Parts) -> Result<Caller, AuthError> {
        let caller = bearer_token(request).and_then(|token| self.find(token));
        caller.ok_or(AuthError::Missing)
    }

    async fn recheck(&self, _: &Caller, credential: &CredentialId) -> Result<Caller, AuthError> {
        let keys = self.keys.read().unwrap_or_else(PoisonError::into_inner);
        keys.find_by_id(credential).ok_or(AuthError::Missing)
    }

    async fn explain(&self, token: &str) -> Option<TokenReport> {
        Some(TokenReport {
            caller: Some(self.find(token.as_bytes())?),
            notes: Vec::new(),
        })
    }
}

/// Applies a change once two reads in a row agree. A file that is still being written may end
/// between a key's secret and its scopes, which would give that key every scope.
async fn watch_file(
    source: Weak<ApiKeys>,
    file: PathBuf,
    at_startup: String,
    reload: Arc<Notify>,
) -> Option<()> {
    let read = || {
        let file = file.clone();
        spawn_blocking(move || read_text(&file))
    };
    let mut applied: Contents = Ok(at_startup);
    while source.strong_count() > 0 {
        let is_signalled = timeout(POLL_INTERVAL, reload.notified()).await.is_ok();
        let contents = read().await.ok()?;
        if contents == applied && !is_signalled {
            continue;
        }
        sleep(if is_signalled {
            SIGNAL_SETTLE_TIME
        } else {
            POLL_INTERVAL
        })
        .await;
        if read().await.ok()? == contents {
            source.upgrade()?.apply(contents.clone()).await;
            applied = contents;
        }
    }
    None
}
