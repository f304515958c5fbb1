//! Remembers the provider's answers, and bounds how often callers can make us ask.
//!
//! Anybody can send made-up tokens. So refusals are kept apart from callers, whom they cannot push out,
//! and only a part of the requests in flight may be about tokens that have not been accepted before.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use foldhash::HashMap;
use sha2::{Digest, Sha256};
use tokio::sync::watch;
use toolrack_core::{
    Caller,
    extension::AuthError,
    platform::{Instant, now, spawn},
    util::lock,
};

use super::{
    introspection::{Introspection, check_claims},
    rules::Rules,
};

/// These two bound the memory of each half. A half that is full of current answers is emptied.
const MAX_TOKENS: usize = 4096;
const MAX_BYTES: usize = 4 * 1024 * 1024;
const MAX_TOKEN_BYTES: usize = 16 * 1024;
const MAX_REQUESTS: usize = 256;
const MAX_REQUESTS_FOR_NEW_TOKENS: usize = 64;
const LOG_INTERVAL: Duration = Duration::from_secs(10);
const INACTIVE: &str = "The provider says that the token is not active.";

/// No token is kept, and the time of a lookup reveals none.
type TokenDigest = [u8; 32];
type Verdict = Result<Caller, AuthError>;

pub(super) struct IntrospectionCache {
    pub introspection: Introspection,
    rules: Arc<Rules>,
    ttl: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    accepted: Answers,
    refused: Answers,
    requests: HashMap<TokenDigest, watch::Receiver<Option<Verdict>>>,
    last_logged: Option<Instant>,
}

#[derive(Default)]
struct Answers {
    by_token: HashMap<TokenDigest, Answer>,
    bytes: usize,
}

struct Answer {
    verdict: Verdict,
    fresh_until: Instant,
    bytes: usize,
}

impl IntrospectionCache {
    pub fn new(introspection: Introspection, rules: Arc<Rules>, ttl: Duration) -> Arc<Self> {
        Arc::new(Self {
            introspection,
            rules,
            ttl,
            state: Mutex::default(),
        })
    }

    pub async fn verify(self: &Arc<Self>, token: &[u8]) -> Verdict {
        let digest = Sha256::digest(token).into();
        let mut request = {
            let mut state = lock(&self.state);
            let known = state.accepted.fresh(&digest);
            if let Some(verdict) = known.or_else(|| state.refused.fresh(&digest)) {
                return verdict;
            }
            match state.requests.get(&digest) {
                Some(request) => request.clone(),
                None => self.start_request(&mut state, digest, token)?,
            }
        };
        let verdict = request.wait_for(Option::is_some).await.ok();
        (verdict.and_then(|verdict| verdict.clone())).unwrap_or(Err(AuthError::Unavailable))
    }

    fn start_request(
        self: &Arc<Self>,
        state: &mut State,
        digest: TokenDigest,
        token: &[u8],
    ) -> Result<watch::Receiver<Option<Verdict>>, AuthError> {
        let token = str::from_utf8(token).ok();
        let token = token.filter(|token| (1..=MAX_TOKEN_BYTES).contains(&token.len()));
        let token = token.ok_or(AuthError::Invalid("The token is malformed."))?;
        let max_requests = if state.accepted.by_token.contains_key(&digest) {
            MAX_REQUESTS
        } else {
            MAX_REQUESTS_FOR_NEW_TOKENS
        };
        if state.requests.len() >= max_requests {
            state.log("too many tokens are waiting for its answer");
            return Err(AuthError::Unavailable);
        }
        let (sender, receiver) = watch::channel(None);
        state.requests.insert(digest, receiver.clone());
        let (cache, token) = (self.clone(), token.to_owned());
        // It runs in a task, so that a client who hangs up does not fail the others who wait.
        spawn(async move {
            sender.send_replace(Some(cache.ask(digest, &token).await));
        });
        Ok(receiver)
    }

    async fn ask(&self, digest: TokenDigest, token: &str) -> Verdict {
        // The token may be revoked while the answer is on its way.
        let fresh_until = Instant::now() + self.ttl;
        let verdict = self.introspection.claims_of(token).await.map(|claims| {
            let claims = claims.ok_or(INACTIVE)?;
            check_claims(&claims, &self.rules.issuer)?;
            unless_expired(self.rules.caller_of(claims)?)
        });
        let mut state = lock(&self.state);
        state.requests.remove(&digest);
        let verdict = match verdict {
            Ok(verdict) => verdict.map_err(AuthError::Invalid),
            Err(error) => {
                state.log(&format!("{error:#}"));
                return Err(AuthError::Unavailable);
            }
        };
        state.accepted.remove(&digest);
        state.refused.remove(&digest);
        let answers = if verdict.is_ok() {
            &mut state.accepted
        } else {
            &mut state.refused
        };
        answers.insert(digest, verdict.clone(), fresh_until);
        verdict
    }
}

impl State {
    fn log(&mut self, error: &str) {
        let now = Instant::now();
        if self
            .last_logged
            .is_none_or(|last| now >= last + LOG_INTERVAL)
        {
            self.last_logged = Some(now);
            tracing::error!(target: "toolrack", error, "cannot ask MCP_OAUTH_ISSUER about a token");
        }
    }
}

impl Answers {
    fn fresh(&self, digest: &TokenDigest) -> Option<Verdict> {
        let answer = self.by_token.get(digest)?;
        (Instant::now() < answer.fresh_until)
            .then(|| unless_expired(answer.verdict.clone()?).map_err(AuthError::Invalid))
    }

    fn insert(&mut self, digest: TokenDigest, verdict: Verdict, fresh_until: Instant) {
        if self.is_full() {
            let now = Instant::now();
            self.by_token.retain(|_, answer| now < answer.fresh_until);
            self.bytes = self.by_token.values().map(|answer| answer.bytes).sum();
        }
        if self.is_full() {
            *self = Self::default();
        }
        let claims = verdict.as_ref().ok().and_then(Caller::claims);
        let json = claims.and_then(|claims| serde_json::to_vec(&claims.0).ok());
        let bytes = json.map_or(0, |json| json.len());
        self.bytes += bytes;
        let answer = Answer {
            verdict,
            fresh_until,
            bytes,
        };
        self.by_token.insert(digest, answer);
    }

    fn remove(&mut self, digest: &TokenDigest) {
        self.bytes -= self.by_token.remove(digest).map_or(0, |old| old.bytes);
    }

    fn is_full(&self) -> bool {
        self.by_token.len() >= MAX_TOKENS || self.bytes > MAX_BYTES
    }
}

fn unless_expired(caller: Caller) -> Result<Caller, &'static str> {
    if caller.expires_at().is_some_and(|expiry| expiry <= now()) {
        return Err("The token has expired.");
    }
    Ok(caller)
}
