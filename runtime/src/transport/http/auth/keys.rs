use std::collections::BTreeSet;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{
    api::{Caller, Secret},
    settings::StartupError,
};

const SHORTEST_SECRET: usize = 16;
const STRAY_SCOPE: &str = "reads like a scope. Spaces separate scopes, and commas separate keys: ada:SECRET:orders:read orders:write,bob:SECRET. If it is a key, give it a random secret (try `openssl rand -hex 32`)";

/// `MCP_API_KEYS`.
pub(super) struct ApiKeys(Vec<Key>);

struct Key {
    /// Digests have one length, so a comparison reveals nothing of the secret's.
    digest: [u64; 4],
    caller: Caller,
}

impl ApiKeys {
    /// A problem names its entry by position: any part of a malformed one may be the secret.
    pub fn parse(list: &Secret, scopes: &BTreeSet<&str>, problems: &mut StartupError) -> Self {
        let mut keys: Vec<Key> = Vec::new();
        let entries = list.expose().split([',', '\n']).map(str::trim);
        let entries: Vec<_> = entries.filter(|entry| !entry.is_empty()).collect();
        if entries.is_empty() {
            problems.add("MCP_API_KEYS holds no key; write name:secret");
        }
        let mut follows_scopes = false;
        for (index, entry) in entries.into_iter().enumerate() {
            let key = match scopes.contains(entry) || (follows_scopes && reads_as_a_scope(entry)) {
                true => Err(STRAY_SCOPE),
                false => Key::parse(entry),
            };
            follows_scopes = entry.splitn(3, ':').nth(2).is_some_and(|s| !s.is_empty());
            let key =
                key.and_then(
                    |key| match keys.iter().any(|other| other.digest == key.digest) {
                        true => Err("has the same secret as an earlier one"),
                        false => Ok(key),
                    },
                );
            keys.extend(
                problems
                    .take(key.map_err(|why| format!("MCP_API_KEYS: entry {} {why}", index + 1))),
            );
        }
        Self(keys)
    }

    pub fn find(&self, token: &[u8]) -> Option<Caller> {
        let digest = digest_of(token);
        let matching = self
            .0
            .iter()
            .filter(|key| key.digest[..].ct_eq(&digest).into());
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
        let scopes = parts.next();
        // Inside a secret these are ordinary characters, unless another key may follow them.
        let separators = [';', '|'];
        if secret.ends_with(';') || (scopes.is_some() && entry.contains(separators)) {
            return Err("has a ; or a | where keys are separated by commas: ada:SECRET,bob:SECRET");
        }
        if is_a_variable(secret) {
            return Err(
                "has the name of a variable for its secret, and nothing has filled that in. Write the secret itself",
            );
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
            digest: digest_of(secret.as_bytes()),
            caller: match scopes {
                Some(scopes) => caller.with_scopes(scopes.split_whitespace()),
                None => caller.with_every_scope(),
            },
        })
    }
}

/// In four parts and not 32, because each is compared behind a barrier.
fn digest_of(secret: &[u8]) -> [u64; 4] {
    let digest = Sha256::digest(secret);
    let (parts, _) = digest.as_chunks();
    std::array::from_fn(|index| u64::from_ne_bytes(parts[index]))
}

/// `orders:manage_subscriptions` would otherwise be a key with every scope and a secret that anyone
/// can guess. A random secret has digits, or as many capitals as small letters.
fn reads_as_a_scope(entry: &str) -> bool {
    let secret = entry.split([':', ' ']).nth(1).unwrap_or_default();
    let count = |kind: fn(&u8) -> bool| secret.bytes().filter(kind).count();
    let (capitals, small) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
    let is_words = small == 0 || capitals * 3 <= small;
    is_words && count(u8::is_ascii_digit) == 0
}

/// `$NAME` or `%NAME%`, as a shell would have expanded.
fn is_a_variable(secret: &str) -> bool {
    let name = secret.strip_prefix('$');
    let name = name.or_else(|| secret.strip_prefix('%')?.strip_suffix('%'));
    name.is_some_and(|name| {
        name.chars()
            .all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
    })
}
