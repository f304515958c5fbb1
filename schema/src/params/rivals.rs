//! Whether a variant of an enum may take a value that was made for another, going by form alone.

use serde_json::Value;

use crate::{
    keywords::{self, Object},
    portable,
};

/// `part` was made for `own`. Keys that `other` does not know are left aside, as serde leaves them.
pub(super) fn may_read(other: &Object, own: &Object, part: &Value) -> bool {
    let has = |key: &str| part.get(key).is_some();
    let mut needed = keywords::list(other, "required").iter();
    let mut sent = keywords::properties(own).filter(|(key, _)| has(key));
    overlap(other, own)
        && needed.all(|key| key.as_str().is_some_and(has))
        && sent.all(|(key, own)| {
            let other = other.get("properties").and_then(|all| all[key].as_object());
            (other.zip(own.as_object())).is_none_or(|(other, own)| overlap(other, own))
        })
}

/// The same for `other`'s schema, which does mind such keys.
pub(super) fn may_accept(other: &Object, own: &Object, part: &Value, root: &Value) -> bool {
    let body = portable::target(other).and_then(|name| root["$defs"][name].as_object());
    let other = body.unwrap_or(other);
    let is_open = other.get("additionalProperties") != Some(&Value::Bool(false))
        || other.contains_key("patternProperties");
    let mut keys = part.as_object().into_iter().flat_map(Object::keys);
    may_read(other, own, part) && (is_open || keys.all(|key| keywords::has_property(other, key)))
}

/// Two tags do not, nor do two types.
fn overlap(one: &Object, other: &Object) -> bool {
    if let (Some(one), Some(other)) = (keywords::choices(one), keywords::choices(other)) {
        return one.iter().any(|choice| other.contains(choice));
    }
    let is_number = |kind| matches!(kind, "integer" | "number");
    !(one.contains_key("type") && other.contains_key("type"))
        || keywords::types(one)
            .any(|a| keywords::types(other).any(|b| a == b || (is_number(a) && is_number(b))))
}
