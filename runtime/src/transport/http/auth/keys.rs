//! API keys: what an entry may hold, and the lookup of a token.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sha2::{Digest, Sha256};
use toolrack_core::{Caller, StartupError, extension::CredentialId, internal::key_entries};

const CREDENTIAL_PREFIX: &[u8] = b"key:";
const MIN_SECRET_BYTES: usize = 16;
const SCOPE_AS_ENTRY: &str = "reads like a scope. Spaces separate scopes, and commas separate keys: ada:SECRET:orders:read orders:write,bob:SECRET. If it is a key, give it a random secret (try `openssl rand -hex 32`)";
/// How many unused scopes a warning names.
const MAX_NAMED_SCOPES: usize = 10;

/// Callers by the SHA-256 of their secret. The time that a lookup takes can only reveal something of
/// a digest, which says nothing of the secret.
#[derive(Default)]
pub(super) struct Keys(HashMap<[u8; 32], Caller>);

impl Keys {
    /// `needed` are the scopes that the server uses. A problem names its entry by position: any part
    /// of a malformed one may be the secret.
    pub fn parse(list: &str, needed: &BTreeSet<&str>, problems: &mut StartupError) -> Self {
        let mut keys = HashMap::default();
        let mut follows_scopes = false;
        for (entry, number) in key_entries(list).zip(1..) {
            let text = entry.text;
            let key = if needed.contains(text) || (follows_scopes && looks_like_a_scope(text)) {
                Err(SCOPE_AS_ENTRY)
            } else {
                parse_entry(text, needed)
            };
            follows_scopes = text.splitn(3, ':').nth(2).is_some_and(|s| !s.is_empty());
            let why = match key.map(|(digest, caller)| keys.insert(digest, caller)) {
                Ok(None) => continue,
                Ok(Some(_)) => "has the same secret as an earlier one",
                Err(why) => why,
            };
            // With comments between the keys, an entry is easier to find by its line.
            let line = if entry.line == 1 {
                String::new()
            } else {
                format!(" (line {})", entry.line)
            };
            problems.add(format!("MCP_API_KEYS: entry {number} {why}{line}"));
        }
        Self(keys)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn find(&self, token: &[u8]) -> Option<Caller> {
        self.0.get(&digest_of(token)).cloned()
    }

    pub fn find_by_id(&self, credential: &CredentialId) -> Option<Caller> {
        let digest = credential.0.strip_prefix(CREDENTIAL_PREFIX)?;
        self.0.get(digest).cloned()
    }

    /// Also ends the open streams of each key that is gone or has changed.
    pub fn replace_with(&mut self, new: Self) {
        let old = std::mem::replace(self, new);
        for (digest, before) in old.0 {
            match self.0.get_mut(&digest) {
                // Its open streams hold the old caller, which a later revocation must reach.
                Some(after) if *after == before => *after = before,
                _ => before.revoke(),
            }
        }
    }

    /// A scope that nothing asks for is usually a misspelling, or a comment that lacks its `#`.
    pub fn warn_of_unused_scopes(&self, needed: &BTreeSet<&str>) {
        let held = self.0.values().filter_map(Caller::listed_scopes).flatten();
        let held: BTreeSet<_> = held.map(String::as_str).collect();
        let is_unused = |scope: &&str| {
            let holder = Caller::user("").with_scopes([*scope]);
            !needed.iter().any(|needed| holder.has_scope(needed))
        };
        let unused: Vec<_> = held.into_iter().filter(is_unused).collect();
        if unused.is_empty() {
            return;
        }
        let named = unused
            .iter()
            .copied()
            .take(MAX_NAMED_SCOPES)
            .map(without_secrets);
        tracing::warn!(
            target: "toolrack",
            count = unused.len(),
            scopes = named.collect::<Vec<_>>().join(" "),
            "MCP_API_KEYS gives scopes that no tool, prompt or resource here is marked with",
        );
    }
}

/// The digest of an entry's secret, and its caller.
fn parse_entry(entry: &str, needed: &BTreeSet<&str>) -> Result<([u8; 32], Caller), &'static str> {
    let mut parts = entry.splitn(3, ':').map(str::trim);
    let (Some(name), Some(secret)) = (parts.next(), parts.next()) else {
        return Err("must be name:secret, or name:secret:scope scope");
    };
    let is_name_character = |c: char| c.is_alphanumeric() || "-_.@".contains(c);
    if name.is_empty() || !name.chars().all(is_name_character) {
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
    if secret.len() < MIN_SECRET_BYTES {
        return Err(
            "has a secret that is too short: it needs at least 16 characters (try `openssl rand -hex 32`)",
        );
    }
    if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("has a secret with a space or a character that a header cannot carry");
    }
    let mut listed = scopes.into_iter().flat_map(str::split_whitespace);
    if listed.any(|scope| looks_like_a_comment(scope) && !needed.contains(scope)) {
        return Err("has a remark among its scopes. A comment starts with a space and a #");
    }
    let digest = digest_of(secret.as_bytes());
    let caller = Caller::authenticated("key", name)
        .revocable()
        .with_value(CredentialId([CREDENTIAL_PREFIX, &digest].concat()));
    let caller = match scopes {
        Some(scopes) => caller.with_scopes(scopes.split_whitespace()),
        None => caller.with_every_scope(),
    };
    Ok((digest, caller))
}

/// A key that follows a space instead of a comma is read as a scope, so a part that is long enough to
/// be its secret is left out.
fn without_secrets(scope: &str) -> String {
    let parts = scope.split(':');
    let shown = parts.map(|part| {
        if part.len() < MIN_SECRET_BYTES {
            part
        } else {
            "..."
        }
    });
    shown.collect::<Vec<_>>().join(":")
}

fn digest_of(secret: &[u8]) -> [u8; 32] {
    Sha256::digest(secret).into()
}

/// Whether a scope is part of a malformed comment, as in `read# was write`,
/// `// was write` or `(was write)`, whose words would all become scopes.
fn looks_like_a_comment(scope: &str) -> bool {
    let starts_a_name = |first: char| first.is_alphanumeric() || "_*".contains(first);
    scope.contains('#') || !scope.starts_with(starts_a_name)
}

/// Whether an entry is really a scope that follows a comma instead of a space. Otherwise
/// `orders:manage_subscriptions` would be a key with every scope and a secret that anyone can guess.
/// A random secret has digits, or as many capitals as small letters.
fn looks_like_a_scope(entry: &str) -> bool {
    let secret = entry.split([':', ' ']).nth(1).unwrap_or_default();
    let count = |kind: fn(&u8) -> bool| secret.bytes().filter(kind).count();
    let capitals = count(u8::is_ascii_uppercase);
    let small = count(u8::is_ascii_lowercase);
    let is_words = small == 0 || capitals * 3 <= small;
    is_words && count(u8::is_ascii_digit) == 0
}

/// Whether it is `$NAME` or `%NAME%`, which a shell was meant to expand.
fn is_a_variable(secret: &str) -> bool {
    let name = secret.strip_prefix('$');
    let name = name.or_else(|| secret.strip_prefix('%')?.strip_suffix('%'));
    name.is_some_and(|name| {
        name.chars()
            .all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
    })
}
