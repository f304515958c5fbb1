//! What an upstream sends, as JSON and without its entry's credentials.

use std::mem::take;

use serde::Serialize;
use serde_json::Value;
use toolrack::Redactor;

/// It goes through text, because rmcp reads a priority as an `f32`, and `to_value`
/// would turn its 0.7 into 0.699999988079071.
pub(super) fn to_json(message: &impl Serialize) -> Value {
    let text = serde_json::to_vec(message).unwrap_or_default();
    serde_json::from_slice(&text).unwrap_or_default()
}

/// The same for a sampling request, whose numbers rmcp widens even when it writes text.
pub(super) fn restore_decimals(request: &mut Value) {
    for place in [
        "/params/temperature",
        "/params/modelPreferences/costPriority",
        "/params/modelPreferences/speedPriority",
        "/params/modelPreferences/intelligencePriority",
    ] {
        if let Some(value) = request.pointer_mut(place)
            && let Some(number) = value.as_f64()
        {
            *value = to_json(&(number as f32));
        }
    }
}

pub(super) fn redact(value: &mut Value, secrets: &Redactor) {
    match value {
        Value::String(text) => *text = secrets.redact(take(text)),
        Value::Array(items) => items.iter_mut().for_each(|it| redact(it, secrets)),
        Value::Object(members) => {
            members.values_mut().for_each(|it| redact(it, secrets));
            if members
                .keys()
                .any(|key| secrets.redact(key.clone()) != *key)
            {
                let all = take(members).into_iter();
                *members = all.map(|(key, it)| (secrets.redact(key), it)).collect();
            }
        }
        _ => {}
    }
}
