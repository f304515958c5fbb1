//! Takes null out of a schema, and puts it back.

use serde_json::{Value, json};

use crate::keywords::{self, Object};

/// Makes the schema refuse null, unless it takes nothing else. Returns whether that changed it.
pub(super) fn remove(schema: &mut Object) -> bool {
    let mut removed = false;
    for keyword in keywords::UNIONS {
        if let Some(Value::Array(branches)) = schema.get_mut(keyword)
            && remove_from(branches, |branch| branch["type"] == "null")
        {
            removed = true;
            if let [only] = branches.as_mut_slice() {
                let only = keywords::into_object(only.take());
                schema.shift_remove(keyword);
                keywords::merge(schema, only);
            }
        }
    }
    if let Some(Value::Array(names)) = schema.get_mut("type") {
        removed |= remove_from(names, |name| name == "null");
        if let [only] = names.as_mut_slice() {
            schema["type"] = only.take();
        }
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        removed |= remove_from(choices, Value::is_null);
    }
    removed | (schema.shift_remove("nullable") == Some(true.into()))
}

fn remove_from(list: &mut Vec<Value>, is_null: fn(&Value) -> bool) -> bool {
    let mixed = list.iter().any(is_null) && !list.iter().all(is_null);
    if mixed {
        list.retain(|item| !is_null(item));
    }
    mixed
}

pub(super) fn allow(schema: &mut Object) {
    let applies_to_null =
        |keyword: &str| matches!(keyword, "$ref" | "anyOf" | "oneOf" | "allOf" | "not" | "if");
    if schema.keys().any(|keyword| applies_to_null(keyword)) {
        let rules = keywords::take_rules(schema);
        let mut branches = match rules.get("anyOf") {
            Some(Value::Array(branches)) if rules.len() == 1 => branches.clone(),
            _ => vec![rules.into()],
        };
        branches.push(json!({"type": "null"}));
        schema.insert("anyOf".to_owned(), branches.into());
        return;
    }
    match schema.get_mut("type") {
        Some(Value::Array(names)) => names.push("null".into()),
        Some(name) if name != "null" => *name = json!([name.take(), "null"]),
        _ => {}
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.push(Value::Null);
    }
}

/// Null stands for "absent". Where the difference shows, in a default or in a rule about which keys
/// are there, null is refused, so that repair drops the key.
pub(super) fn treat_as_absent(schema: &mut Object) {
    let counts_keys = [
        "anyOf",
        "oneOf",
        "allOf",
        "not",
        "if",
        "dependentRequired",
        "minProperties",
    ]
    .iter()
    .any(|keyword| schema.contains_key(*keyword));
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (_, property) in properties.into_iter().flatten() {
        if (counts_keys || !property["default"].is_null())
            && let Value::Object(property) = property
        {
            remove(property);
        }
    }
}
