//! The API keys that are in force, and the file that they are read from again when it changes.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{Arc, PoisonError, RwLock, Weak},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::sync::Notify;
use toolrack_core::{
    Caller, Secret, StartupError,
    extension::Endpoint,
    internal::{Registry, key_entries, read_text},
    platform::{sleep, spawn, spawn_blocking, timeout},
};

use super::{keys::Keys, layout::needed_scopes};

/// The scope that opens `/metrics`.
pub(crate) const METRICS_SCOPE: &str = "metrics:read";
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Between the two reads after a SIGHUP, whose sender has most likely finished writing.
const SIGNAL_SETTLE_TIME: Duration = Duration::from_millis(50);

pub(super) struct KeySource {
    keys: RwLock<Keys>,
    /// Wakes the task that follows the file, if there is one.
    reload: Option<Arc<Notify>>,
    registry: Arc<Registry>,
}

/// A file's text, or why it cannot be read.
type Contents = Result<String, String>;

impl KeySource {
    pub fn new(list: &Secret, registry: &Arc<Registry>, problems: &mut StartupError) -> Arc<Self> {
        let file = registry.config.env.get("MCP_API_KEYS_FILE");
        // A pipe, as the shell's `<(command)` gives, can be read only once.
        let file = file.map(PathBuf::from).filter(|file| file.is_file());
        // The setting has lost the file's first blank lines, and a problem names its line.
        let list = (file.as_deref().and_then(|file| read_text(file).ok()))
            .unwrap_or_else(|| list.expose().to_owned());
        if key_entries(&list).next().is_none() {
            problems.add("MCP_API_KEYS holds no key; write name:secret");
        }
        let everything = registry.everything();
        let needed = scopes_in_use(&everything);
        let keys = Keys::parse(&list, &needed, problems);
        keys.warn_of_unused_scopes(&needed);
        let source = Arc::new(Self {
            keys: RwLock::new(keys),
            reload: file.is_some().then(Arc::default),
            registry: registry.clone(),
        });
        if let Some((file, reload)) = file.zip(source.reload.clone()) {
            spawn(follow(Arc::downgrade(&source), file, list, reload).boxed());
        }
        source
    }

    pub fn find(&self, token: &[u8]) -> Option<Caller> {
        let keys = self.keys.read().unwrap_or_else(PoisonError::into_inner);
        keys.find(token)
    }

    /// Has the file read now. Returns whether there is one.
    pub fn reload(&self) -> bool {
        self.reload.as_deref().map(Notify::notify_one).is_some()
    }

    /// On a thread that may block, since thousands of keys take a while.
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

    /// Returns how many there are now. None is no mistake here: removing the last key must work too.
    fn replace_keys(&self, list: &str) -> Result<usize, String> {
        let everything = self.registry.everything();
        let needed = scopes_in_use(&everything);
        let mut problems = StartupError::default();
        let keys = Keys::parse(list, &needed, &mut problems);
        if let Some(first) = problems.problems().next() {
            return Err(first.to_owned());
        }
        keys.warn_of_unused_scopes(&needed);
        let secrets = key_entries(list).filter_map(|key| key.secret());
        self.registry.config.redactor.set_reloaded(secrets);
        let count = keys.len();
        let mut in_force = self.keys.write().unwrap_or_else(PoisonError::into_inner);
        in_force.replace_with(keys);
        Ok(count)
    }
}

/// Applies a change once two reads in a row agree. A file that is still being written may end
/// between a key's secret and its scopes, which would give that key every scope.
async fn follow(
    source: Weak<KeySource>,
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
        let is_asked = timeout(POLL_INTERVAL, reload.notified()).await.is_ok();
        let contents = read().await.ok()?;
        if contents == applied && !is_asked {
            continue;
        }
        sleep(if is_asked {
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

fn scopes_in_use(everything: &Endpoint) -> BTreeSet<&str> {
    let mut scopes = needed_scopes(everything);
    scopes.insert(METRICS_SCOPE);
    scopes
}
