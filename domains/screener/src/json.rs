//! A stored object's bytes as JSON.

use serde::de::DeserializeOwned;

use crate::error::Error;

pub fn parse<T: DeserializeOwned>(key: &str, bytes: &[u8]) -> Result<T, Error> {
    let invalid = |problem: &str| Error::invalid_object(key, problem);
    // A byte order mark is removed, and may switch this to UTF-16.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        return Err(invalid("is not JSON: it is not UTF-8 text"));
    }
    if text.trim().is_empty() {
        return Err(invalid("is empty"));
    }
    serde_json::from_str(&text).map_err(|error| match error.is_data() {
        true => invalid(&format!("has the wrong shape: {:.300}", error.to_string())),
        false => invalid(&format!("is not JSON: {error}")),
    })
}
