//! Remembers the tokens that have been verified, since a signature costs several times a small call.

use std::{
    sync::{Arc, Mutex},
    time::SystemTime,
};

use foldhash::HashMap;
use sha2::{Digest, Sha256};
use toolrack_core::{Caller, platform::now, util::lock};

use super::key_cache::Keys;

/// Together they bound the claims that are kept. A full cache starts again.
const MOST_TOKENS: usize = 4096;
const MOST_BYTES: usize = 2 * 1024 * 1024;

#[derive(Default)]
pub(super) struct Verified(Mutex<Tokens>);

#[derive(Default)]
struct Tokens {
    /// What they were verified with. Keys that are fetched afresh may lack a revoked one.
    keys: Option<Keys>,
    /// By digest, so that no token is kept and a comparison's time reveals none.
    callers: HashMap<[u8; 32], (Caller, SystemTime)>,
    bytes: usize,
}

impl Verified {
    /// Who the token named when these keys verified it, unless it has expired since.
    pub fn find(&self, token: &[u8], keys: &Keys) -> Option<Caller> {
        let (digest, time): ([u8; 32], _) = (Sha256::digest(token).into(), now());
        let tokens = lock(&self.0);
        let (caller, expires) = tokens.callers.get(&digest)?;
        (tokens.are_from(keys) && time < *expires).then(|| caller.clone())
    }

    pub fn keep(&self, token: &[u8], keys: Keys, caller: &Caller) {
        let Some(expires) = caller.expires_at() else {
            return;
        };
        let (digest, mut tokens) = (Sha256::digest(token).into(), lock(&self.0));
        let is_full = tokens.callers.len() == MOST_TOKENS || tokens.bytes > MOST_BYTES;
        if is_full || !tokens.are_from(&keys) {
            *tokens = Tokens {
                keys: Some(keys),
                ..Tokens::default()
            };
        }
        if (tokens.callers.insert(digest, (caller.clone(), expires))).is_none() {
            tokens.bytes += token.len();
        }
    }
}

impl Tokens {
    fn are_from(&self, keys: &Keys) -> bool {
        self.keys.as_ref().is_some_and(|own| Arc::ptr_eq(own, keys))
    }
}
