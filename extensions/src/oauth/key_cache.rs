//! Keeps the provider's keys, and bounds how often callers can make us fetch them.
//!
//! Keys are fetched again when their time is up, or when a token names one that is unknown. One fetch
//! runs at a time, and a pause follows a failure or an unknown key. While the provider is down, the old
//! keys stay in use and the fetches go on in the background.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::sync::OwnedMutexGuard;
use toolrack_core::{
    extension::AuthError,
    platform::{Instant, spawn},
    util::lock,
};

use super::provider::{Provider, SigningKey};

/// Anyone can send a token that names an unknown key, so not each of those may cause a fetch.
const PAUSE_AFTER_UNKNOWN_KEY: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);
/// How long past their time keys stay in use while the provider is down.
const MAX_STALENESS: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) type Keys = Arc<[SigningKey]>;

pub(super) struct KeyCache {
    pub provider: Provider,
    ttl: Duration,
    state: Mutex<State>,
    /// Held by the one fetch that may run.
    fetch_lock: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone)]
struct State {
    keys: Option<Keys>,
    fresh_until: Instant,
    paused_until: Instant,
    is_failing: bool,
}

impl KeyCache {
    pub fn new(provider: Provider, ttl: Duration) -> Arc<Self> {
        let now = Instant::now();
        let state = State {
            keys: None,
            fresh_until: now,
            paused_until: now,
            is_failing: false,
        };
        Arc::new(Self {
            provider,
            ttl,
            state: Mutex::new(state),
            fetch_lock: Arc::default(),
        })
    }

    /// The keys, unless they are due to be fetched again.
    pub fn fresh(&self) -> Option<Keys> {
        let state = lock(&self.state);
        (state.keys.clone()).filter(|_| Instant::now() < state.fresh_until)
    }

    pub async fn current(self: &Arc<Self>) -> Result<Keys, AuthError> {
        let state = lock(&self.state).clone();
        match state.usable_keys() {
            Ok(keys) if Instant::now() < state.fresh_until => return Ok(keys),
            // The last fetch failed, so this request does not wait for the next one.
            Ok(keys) if state.is_failing => {
                self.refresh_in_background();
                return Ok(keys);
            }
            _ => self.refresh(false).await,
        }
        lock(&self.state).usable_keys()
    }

    /// The keys as they are now, after a token named one that we do not have.
    pub async fn refresh_for_unknown_key(self: &Arc<Self>) -> Result<Keys, AuthError> {
        self.refresh(true).await;
        let state = lock(&self.state);
        if state.is_failing {
            Err(AuthError::Unavailable)
        } else {
            state.usable_keys()
        }
    }

    pub fn refresh_in_background(self: &Arc<Self>) {
        if self.is_due(false)
            && let Ok(guard) = self.fetch_lock.clone().try_lock_owned()
        {
            spawn(self.clone().fetch(guard, false));
        }
    }

    async fn refresh(self: &Arc<Self>, for_unknown_key: bool) {
        let guard = self.fetch_lock.clone().lock_owned().await;
        if self.is_due(for_unknown_key) {
            // It runs in a task. Otherwise a client could hang up to cancel it, and so skip the pause.
            let _ = spawn(self.clone().fetch(guard, for_unknown_key)).await;
        }
    }

    fn is_due(&self, for_unknown_key: bool) -> bool {
        let state = lock(&self.state);
        let now = Instant::now();
        now >= state.paused_until && (for_unknown_key || now >= state.fresh_until)
    }

    async fn fetch(self: Arc<Self>, _guard: OwnedMutexGuard<()>, for_unknown_key: bool) {
        let fetched = self.provider.keys().await;
        if let Err(error) = &fetched {
            tracing::error!(target: "toolrack", error = format!("{error:#}"), "cannot get the keys of MCP_OAUTH_ISSUER");
        }
        let mut state = lock(&self.state);
        let now = Instant::now();
        state.is_failing = fetched.is_err();
        match fetched {
            Ok(keys) => {
                state.keys = Some(keys.into());
                state.fresh_until = now + self.ttl;
                if for_unknown_key {
                    state.paused_until = now + PAUSE_AFTER_UNKNOWN_KEY.min(self.ttl);
                }
            }
            Err(_) => state.paused_until = now + PAUSE_AFTER_FAILURE,
        }
    }
}

impl State {
    fn usable_keys(&self) -> Result<Keys, AuthError> {
        let is_usable = Instant::now() < self.fresh_until + MAX_STALENESS;
        let keys = self.keys.clone().filter(|_| is_usable);
        keys.ok_or(AuthError::Unavailable)
    }
}
