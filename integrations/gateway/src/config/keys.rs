//! The keys of an entry.
//!
//! The file may have been written for another MCP client, so most unknown keys are only logged. But
//! one that seems meant to restrict what is served stops startup, because ignoring it would expose
//! more than was intended.

use std::collections::HashSet;

use serde_json::{Map, Value};
use toolrack_schema::edit_distance;

/// This and the next three list the names that different clients have for one key.
pub(super) const URL: [&str; 3] = ["url", "httpUrl", "serverUrl"];
pub(super) const ENABLED: [&str; 2] = ["enabled", "isActive"];
pub(super) const INCLUDE: [&str; 5] = [
    "include",
    "includeTools",
    "allowedTools",
    "enabledTools",
    "tools",
];
pub(super) const EXCLUDE: [&str; 5] = [
    "exclude",
    "excludeTools",
    "disabledTools",
    "blockedTools",
    "disallowedTools",
];

/// With the three lists above, the keys that narrow what is served.
const RESTRICTING: [&str; 4] = ["scope", "read_only", "disabled", "contract"];

const OTHER_KEYS: &str = "allow_short_credentials allow_slashes args command cwd env envFile files headers \
    idle_timeout_secs list_from_contract max_sessions openapi prefix shared timeout_secs trust_annotations type";

/// An unknown key with one of these in its name is taken to narrow what is served.
const RESTRICTING_STEMS: &str = "allow blacklist block contract denied deny disabl enabl exclu filter \
    hidden hide inclu only permi prompt resource restrict role scope tool whitelist";

/// Exceptions to those stems. Such keys are about a client's own dialogs, timers and logins.
const CLIENT_STEMS: [&str; 4] = ["alwaysallow", "approv", "oauth", "timeout"];

/// The value of a key, unless it is null. Letter case, `_` and `-` are ignored in its name.
pub(super) fn get<'a>(keys: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    let found = keys.iter().find(|(key, _)| is_same(key, name));
    found.map(|(_, value)| value).filter(|it| !it.is_null())
}

pub(super) fn is_same(key: &str, other: &str) -> bool {
    normalise(key) == normalise(other)
}

fn normalise(key: &str) -> String {
    key.trim().to_lowercase().replace(['_', '-'], "")
}

/// Returns each key that must stop startup, with the reason, and logs the other unknown ones.
pub(super) fn check<'a>(keys: &'a Map<String, Value>, domain: &str) -> Vec<(&'a str, String)> {
    let mut refused = Vec::new();
    let mut ignored = Vec::new();
    let mut seen = HashSet::new();
    for (key, value) in keys {
        let key = key.as_str();
        let mut known = restricting_keys().chain(URL).chain(OTHER_KEYS.split(' '));
        if !seen.insert(normalise(key)) {
            refused.push((
                key,
                "repeats another key in a different spelling".to_owned(),
            ));
        } else if !value.is_null() && !known.any(|known| is_same(key, known)) {
            match why_refused(&normalise(key)) {
                Some(why) => refused.push((key, why)),
                None => ignored.push(key),
            }
        }
    }
    if !ignored.is_empty() {
        tracing::warn!(
            domain,
            keys = ignored.join(", "),
            "unknown keys are ignored"
        );
    }
    refused
}

fn restricting_keys() -> impl Iterator<Item = &'static str> {
    INCLUDE
        .into_iter()
        .chain(EXCLUDE)
        .chain(ENABLED)
        .chain(RESTRICTING)
}

/// The reason to refuse an unknown key, if it seems meant to restrict what is served.
fn why_refused(key: &str) -> Option<String> {
    let distances = restricting_keys().map(|meant| (edit_distance(key, meant), meant));
    let near = distances.filter(|(distance, meant)| *distance <= (meant.len() / 3).min(2));
    if let Some((_, meant)) = near.min() {
        return Some(format!("is not a key. Did you mean `{meant}`?"));
    }
    let restricts = RESTRICTING_STEMS.split(' ').any(|stem| key.contains(stem))
        && !CLIENT_STEMS.iter().any(|stem| key.contains(stem));
    let why = "is not a key, and seems to limit what is served. Use `include`, `exclude` or \
        `scope`, or remove it";
    restricts.then(|| why.to_owned())
}
