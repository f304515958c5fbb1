//! Keeps the provider's keys, and bounds how often callers can make us fetch them.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use tokio::sync::OwnedMutexGuard;
use toolrack_core::platform::{Instant, spawn};

use super::provider::{Provider, SigningKey};
use crate::transport::http::auth::visitor::Rejection;

/// Anyone can send a token that names an unknown key.
const PAUSE_AFTER_A_MISS: Duration = Duration::from_secs(10);
const PAUSE_AFTER_A_FAILURE: Duration = Duration::from_secs(2);
/// How long past their time keys stay in use while the provider is down.
const GRACE: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) type Keys = Arc<[SigningKey]>;

pub(super) struct KeyCache {
    pub provider: Provider,
    ttl: Duration,
    state: Mutex<State>,
    /// Held by the one fetch that may run.
    turn: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone)]
struct State {
    keys: Option<Keys>,
    fresh_until: Instant,
    paused_until: Instant,
    failing: bool,
}

impl KeyCache {
    pub fn new(provider: Provider, ttl: Duration) -> Arc<Self> {
        let now = Instant::now();
        let state = State {
            keys: None,
            fresh_until: now,
            paused_until: now,
            failing: false,
        };
        Arc::new(Self {
            provider,
            ttl,
            state: Mutex::new(state),
            turn: Arc::default(),
        })
    }

    /// The keys, unless they are due to be fetched again.
    pub fn fresh(&self) -> Option<Keys> {
        let state = self.state();
        (state.keys.clone()).filter(|_| Instant::now() < state.fresh_until)
    }

    pub async fn current(self: &Arc<Self>) -> Result<Keys, Rejection> {
        let state = self.state().clone();
        match state.usable_keys() {
            Ok(keys) if Instant::now() < state.fresh_until => return Ok(keys),
            // Nobody waits twice for a provider that is down.
            Ok(keys) if state.failing => {
                self.refresh_in_background();
                return Ok(keys);
            }
            _ => self.refresh(false).await,
        }
        self.state().usable_keys()
    }

    /// The keys as they are now, after a token named one that we do not have.
    pub async fn after_a_miss(self: &Arc<Self>) -> Result<Keys, Rejection> {
        self.refresh(true).await;
        let state = self.state();
        if state.failing {
            Err(Rejection::Unavailable)
        } else {
            state.usable_keys()
        }
    }

    pub fn refresh_in_background(self: &Arc<Self>) {
        if self.is_due(false)
            && let Ok(turn) = self.turn.clone().try_lock_owned()
        {
            spawn(self.clone().fetch(turn, false));
        }
    }

    async fn refresh(self: &Arc<Self>, missed: bool) {
        let turn = self.turn.clone().lock_owned().await;
        if self.is_due(missed) {
            // In a task, or a client could dodge the pause by hanging up.
            let _ = spawn(self.clone().fetch(turn, missed)).await;
        }
    }

    fn is_due(&self, missed: bool) -> bool {
        let (state, now) = (self.state(), Instant::now());
        now >= state.paused_until && (missed || now >= state.fresh_until)
    }

    async fn fetch(self: Arc<Self>, _turn: OwnedMutexGuard<()>, missed: bool) {
        let fetched = self.provider.keys().await;
        if let Err(error) = &fetched {
            tracing::error!(target: "toolrack", error = format!("{error:#}"), "cannot get the keys of MCP_OAUTH_ISSUER");
        }
        let (mut state, now) = (self.state(), Instant::now());
        state.failing = fetched.is_err();
        match fetched {
            Ok(keys) => {
                state.keys = Some(keys.into());
                state.fresh_until = now + self.ttl;
                if missed {
                    state.paused_until = now + PAUSE_AFTER_A_MISS.min(self.ttl);
                }
            }
            Err(_) => state.paused_until = now + PAUSE_AFTER_A_FAILURE,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

impl State {
    fn usable_keys(&self) -> Result<Keys, Rejection> {
        let keys = self
            .keys
            .clone()
            .filter(|_| Instant::now() < self.fresh_until + GRACE);
        keys.ok_or(Rejection::Unavailable)
    }
}
