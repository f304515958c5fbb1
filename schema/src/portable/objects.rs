//! Makes structs refuse unknown keys, also when `#[serde(flatten)]` spreads their keys over
//! several schemas. `unevaluatedProperties` would say it directly, but draft-07 lacks it.

use serde_json::{Value, json};

use super::unions;
use crate::keywords::{self, Object, UNIONS};

/// Rewrites an object that has both its own keys and a union of further keys as a union of whole
/// objects, so that each can refuse unknown keys. Any other union moves into the branches, and is
/// distributed when they are normalised.
pub(super) fn distribute(schema: &mut Object, copies_left: &mut usize) {
    if !is_object(schema) {
        return;
    }
    let mut size = 0;
    keywords::each_schema(schema, &mut |_| size += 1);
    if combinations(schema).saturating_mul(size) > *copies_left {
        return;
    }
    let Some((keyword, branches)) = take_union(schema) else {
        return;
    };
    *copies_left = copies_left.saturating_sub(branches.len() * size);

    let shared = keywords::take_rules(schema);
    let whole = branches.into_iter().map(|branch| {
        let mut whole = shared.clone();
        keywords::merge(&mut whole, keywords::into_object(branch));
        whole
    });
    schema.insert(keyword.to_owned(), whole.collect());
}

fn is_object(schema: &Object) -> bool {
    schema.contains_key("properties") || keywords::sole_type(schema) == Some("object")
}

/// How many combinations of branches there are.
fn combinations(schema: &Object) -> usize {
    let of_each = |keyword| {
        let children = keywords::list(schema, keyword).iter();
        children.map(|child| child.as_object().map_or(1, combinations))
    };
    let unions = UNIONS.map(|keyword| of_each(keyword).fold(0, usize::saturating_add).max(1));
    of_each("allOf")
        .chain(unions)
        .fold(1, usize::saturating_mul)
}

/// Removes one union whose branches bring keys of their own.
fn take_union(schema: &mut Object) -> Option<(&'static str, Vec<Value>)> {
    for keyword in UNIONS {
        if keywords::list(schema, keyword).iter().any(brings_keys)
            && let Some(Value::Array(branches)) = schema.shift_remove(keyword)
        {
            return Some((keyword, branches));
        }
    }
    let parts = schema.get_mut("allOf")?.as_array_mut()?;
    let mut objects = parts.iter_mut().filter_map(Value::as_object_mut);
    let union = objects.find_map(take_union)?;
    parts.retain(|part| !part.as_object().is_some_and(Object::is_empty));
    if parts.is_empty() {
        schema.shift_remove("allOf");
    }
    Some(union)
}

fn brings_keys(branch: &Value) -> bool {
    branch.as_object().is_some_and(|branch| {
        let mut own = ["properties", "additionalProperties", "$ref"].iter();
        own.any(|keyword| branch.contains_key(*keyword)) || parts(branch).any(brings_keys)
    })
}

/// The schemas that describe the same value as this one.
fn parts(schema: &Object) -> impl Iterator<Item = &Value> {
    let listed = ["anyOf", "oneOf", "allOf"].map(|keyword| keywords::list(schema, keyword));
    let single = ["then", "else"].map(|keyword| schema.get(keyword));
    listed
        .into_iter()
        .flatten()
        .chain(single.into_iter().flatten())
}

/// Refuses the keys that no part of a struct names. A map already says what its other keys hold.
/// Returns the keys that only its parts named.
pub(super) fn close(schema: &mut Object) -> Vec<String> {
    let has_keys =
        schema.contains_key("properties") || schema.contains_key("unevaluatedProperties");
    if !(has_keys || (is_object(schema) && parts(schema).any(brings_keys))) {
        return Vec::new();
    }
    let mut named = Object::new();
    if schema.contains_key("$ref") || !parts(schema).all(|part| gather(part, &mut named)) {
        return Vec::new();
    }
    let mut gathered = Vec::new();
    if let Value::Object(own) = schema.entry("properties").or_insert(Object::new().into()) {
        for (name, schemas) in named {
            if !own.contains_key(&name) {
                let schemas = unions::distinct(schemas.as_array().cloned().unwrap_or_default());
                own.insert(name.clone(), json!({ "anyOf": schemas }));
                gathered.push(name);
            }
        }
    }
    let others = schema.shift_remove("unevaluatedProperties");
    (schema.entry("additionalProperties")).or_insert(others.unwrap_or(false.into()));
    gathered
}

/// Where there were too many variants to spell out, the struct lists the keys of all. This keeps
/// each of those keys to the variants that name it.
pub(super) fn tie_to_variants(schema: &mut Object, mut gathered: Vec<String>) {
    if gathered.is_empty() {
        return;
    }
    // A union with one branch has been merged into the struct by now, so the keys are gathered
    // again.
    let mut named = Object::new();
    parts(schema).for_each(|part| _ = gather(part, &mut named));
    gathered.retain(|key| named.contains_key(key));
    if !gathered.is_empty() {
        schema.insert(keywords::VARIANT_KEYS.to_owned(), gathered.into());
    }
}

/// Lists the schemas that a part gives each key. Returns false if it may take other keys too.
fn gather(part: &Value, named: &mut Object) -> bool {
    let Value::Object(part) = part else {
        return true;
    };
    for (name, property) in keywords::properties(part) {
        if let Value::Array(schemas) = named.entry(name).or_insert(Value::Array(Vec::new())) {
            schemas.push(property.clone());
        }
    }
    let mut open = ["$ref", "additionalProperties", "patternProperties"].iter();
    !open.any(|keyword| part.get(*keyword).is_some_and(|content| *content != false))
        && parts(part).all(|part| gather(part, named))
}
