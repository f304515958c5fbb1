//! The claims of a token, and how a name finds one.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What a token or a login says about a caller.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Claims(pub Map<String, Value>);

impl Claims {
    /// The claim of this name. `a.b` reaches into an object, and a null counts as missing.
    pub fn get(&self, name: &str) -> Option<&Value> {
        find(&self.0, name).filter(|claim| !claim.is_null())
    }

    /// A claim that is a number, a boolean or a string that is not empty, as text.
    pub fn text(&self, name: &str) -> Option<String> {
        match self.get(name)? {
            Value::String(text) if !text.is_empty() => Some(text.clone()),
            claim @ (Value::Number(_) | Value::Bool(_)) => Some(claim.to_string()),
            _ => None,
        }
    }

    /// The strings in a claim that is one string or a list of them.
    pub fn strings(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        let items = match self.get(name) {
            Some(Value::Array(items)) => items,
            Some(one) => std::slice::from_ref(one),
            None => &[],
        };
        items.iter().filter_map(Value::as_str)
    }
}

/// A name may hold dots of its own, as `https://example.com/org` does, so the whole name comes first.
fn find<'a>(claims: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| {
        name.match_indices('.')
            .find_map(|(dot, _)| find(claims.get(&name[..dot])?.as_object()?, &name[dot + 1..]))
    })
}
