use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{
    api::{Caller, Secret},
    settings::{StartupError, split_list},
};

const SHORTEST_SECRET: usize = 16;

/// `MCP_API_KEYS`.
pub(super) struct ApiKeys(Vec<Key>);

struct Key {
    /// Digests have one length, so a comparison reveals nothing of the secret's.
    digest: [u8; 32],
    caller: Caller,
}

impl ApiKeys {
    /// A problem names its entry by position: any part of a malformed one may be the secret.
    pub fn parse(list: &Secret, problems: &mut StartupError) -> Self {
        let mut keys: Vec<Key> = Vec::new();
        let entries: Vec<_> = split_list(Some(list.expose())).collect();
        if entries.is_empty() {
            problems.add("MCP_API_KEYS holds no key; write name:secret");
        }
        for (index, entry) in entries.into_iter().enumerate() {
            let key = Key::parse(entry).and_then(|key| {
                match keys.iter().any(|other| other.digest == key.digest) {
                    true => Err("has the same secret as an earlier one"),
                    false => Ok(key),
                }
            });
            keys.extend(
                problems
                    .take(key.map_err(|why| format!("MCP_API_KEYS: entry {} {why}", index + 1))),
            );
        }
        Self(keys)
    }

    pub fn find(&self, token: &[u8]) -> Option<Caller> {
        let digest = Sha256::digest(token);
        let matching = self.0.iter().filter(|key| key.digest.ct_eq(&digest).into());
        // `fold` compares every key, so the time does not tell which one matched.
        matching.fold(None, |_, key| Some(key.caller.clone()))
    }
}

impl Key {
    fn parse(entry: &str) -> Result<Self, &'static str> {
        let mut parts = entry.splitn(3, ':').map(str::trim);
        let (Some(name), Some(secret)) = (parts.next(), parts.next()) else {
            return Err("must be name:secret, or name:secret:scope scope");
        };
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_alphanumeric() || "-_.@".contains(c))
        {
            return Err("needs a name of letters, digits and - _ . @ before its first colon");
        }
        if secret.len() < SHORTEST_SECRET {
            return Err(
                "has a secret that is too short: it needs at least 16 characters (try `openssl rand -hex 32`)",
            );
        }
        if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("has a secret with a space or a character that a header cannot carry");
        }
        let caller = Caller::authenticated("key", name);
        Ok(Self {
            digest: Sha256::digest(secret).into(),
            caller: match parts.next() {
                Some(scopes) => caller.with_scopes(scopes.split_whitespace()),
                None => caller.with_every_scope(),
            },
        })
    }
}
