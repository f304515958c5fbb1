//! Remembers the tokens that have been verified, since a signature costs several times a small call.

use std::{
    sync::{Arc, Mutex},
    time::SystemTime,
};

use foldhash::HashMap;
use sha2::{Digest, Sha256};
use toolrack_core::{Caller, platform::now, util::lock};

use super::key_cache::Keys;

/// These two bound the memory that the claims take. A full cache is emptied.
const MAX_TOKENS: usize = 4096;
const MAX_BYTES: usize = 2 * 1024 * 1024;

#[derive(Default)]
pub(super) struct TokenCache(Mutex<Tokens>);

#[derive(Default)]
struct Tokens {
    /// The key set that verified them. A newer set may lack a revoked key, so it empties the cache.
    keys: Option<Keys>,
    /// By the token's digest, so that no token is kept, and the time of a lookup reveals none.
    callers: HashMap<[u8; 32], (Caller, SystemTime)>,
    bytes: usize,
}

impl TokenCache {
    /// Who the token named when these keys verified it, unless it has expired since.
    pub fn get(&self, token: &[u8], keys: &Keys) -> Option<Caller> {
        let digest: [u8; 32] = Sha256::digest(token).into();
        let time = now();
        let tokens = lock(&self.0);
        let (caller, expires) = tokens.callers.get(&digest)?;
        (tokens.are_from(keys) && time < *expires).then(|| caller.clone())
    }

    pub fn insert(&self, token: &[u8], keys: Keys, caller: &Caller) {
        let Some(expires) = caller.expires_at() else {
            return;
        };
        let digest = Sha256::digest(token).into();
        let mut tokens = lock(&self.0);
        let is_full = tokens.callers.len() == MAX_TOKENS || tokens.bytes > MAX_BYTES;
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
