use serde_json::{Map, Value};

/// The value under a key. Among a few keys, comparing is much quicker than serde_json's hash.
pub fn lookup<'a>(object: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    if object.len() > 8 {
        return object.get(key);
    }
    (object.iter()).find_map(|(own, value)| (own == key).then_some(value))
}
