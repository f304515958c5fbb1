//! Simplifies unions without changing what they accept.

use serde_json::{Value, json};

use crate::keywords::{self, Object};

/// Expects branches that are in normal form.
pub(super) fn simplify(schema: &mut Object) {
    for mut keyword in keywords::UNIONS {
        let Some(Value::Array(branches)) = schema.get_mut(keyword) else {
            continue;
        };
        let mut branches = std::mem::take(branches);
        join_unit_variants(&mut branches);
        // More clients know `anyOf`, and it says the same when no value can match twice.
        if keyword == "oneOf" && !schema.contains_key("anyOf") && are_exclusive(&branches) {
            schema.shift_remove(keyword);
            keyword = "anyOf";
        }
        if keyword == "anyOf" {
            branches = distinct(branches.into_iter().flat_map(own_branches).collect());
        }
        match <[Value; 1]>::try_from(branches) {
            Ok([only]) => {
                schema.shift_remove(keyword);
                absorb(schema, keywords::into_object(only));
            }
            Err(branches) => {
                schema.insert(keyword.to_owned(), branches.into());
            }
        }
    }
}

pub(super) fn distinct(all: Vec<Value>) -> Vec<Value> {
    let mut distinct = Vec::with_capacity(all.len());
    for value in all {
        if !distinct.contains(&value) {
            distinct.push(value);
        }
    }
    distinct
}

fn absorb(schema: &mut Object, mut only: Object) {
    if let Some(Value::String(description)) = only.shift_remove("description") {
        keywords::describe(schema, &description);
    }
    keywords::merge(schema, only);
}

/// Flattens a branch that is only a union into its own branches, which inherit its description.
fn own_branches(mut branch: Value) -> Vec<Value> {
    let description = branch.get("description").cloned();
    let others = branch.as_object().map_or(0, Object::len) - usize::from(description.is_some());
    let Some(Value::Array(inner)) = branch.get_mut("anyOf").filter(|_| others == 1) else {
        return vec![branch];
    };
    if let Some(description) = description {
        for inner in inner.iter_mut().filter_map(Value::as_object_mut) {
            inner.entry("description").or_insert(description.clone());
        }
    }
    std::mem::take(inner)
}

/// Replaces the branches that only list strings by one, whose description holds their docs.
fn join_unit_variants(branches: &mut Vec<Value>) {
    let Some(first) = branches.iter().position(|b| unit_names(b).is_some()) else {
        return;
    };
    let mut all = Vec::new();
    let mut docs = Vec::new();
    branches.retain(|branch| {
        let Some(names) = unit_names(branch) else {
            return true;
        };
        let doc = ["title", "description"].map(|keyword| branch[keyword].as_str());
        let doc = doc.into_iter().flatten().collect::<Vec<_>>();
        match names {
            _ if doc.is_empty() => {}
            [Value::String(name)] => {
                let words: Vec<_> = doc.iter().flat_map(|doc| doc.split_whitespace()).collect();
                docs.push(format!("- `{name}`: {}", words.join(" ")));
            }
            _ => docs.push(doc.join("\n")),
        }
        all.extend_from_slice(names);
        false
    });
    let mut joined = json!({"type": "string", "enum": distinct(all)});
    if !docs.is_empty() {
        joined["description"] = docs.join("\n").into();
    }
    branches.insert(first, joined);
}

fn unit_names(branch: &Value) -> Option<&[Value]> {
    let branch = branch.as_object()?;
    let is_plain = |keyword: &String| {
        matches!(keyword.as_str(), "type" | "enum") || keywords::is_annotation(keyword)
    };
    (keywords::sole_type(branch) == Some("string") && branch.keys().all(is_plain))
        .then(|| keywords::choices(branch))?
}

fn are_exclusive(branches: &[Value]) -> bool {
    let exclusive = |(index, one): (usize, &Value)| {
        (branches[..index].iter()).all(|other| exclude_each_other(one, other))
    };
    branches.iter().enumerate().all(exclusive)
}

fn exclude_each_other(one: &Value, other: &Value) -> bool {
    let (Value::Object(left), Value::Object(right)) = (one, other) else {
        return false;
    };
    if let Some(branches) = keywords::union_of(left) {
        return branches.iter().all(|one| exclude_each_other(one, other));
    }
    if let Some(branches) = keywords::union_of(right) {
        return branches.iter().all(|other| exclude_each_other(one, other));
    }
    match (keywords::sole_type(left), keywords::sole_type(right)) {
        (Some("object"), Some("object")) => {
            needs_what_is_refused(left, right) || needs_what_is_refused(right, left)
        }
        (Some("string"), Some("string")) => keywords::choices(left)
            .zip(keywords::choices(right))
            .is_some_and(|(left, right)| !left.iter().any(|name| right.contains(name))),
        (Some("integer" | "number"), Some("integer" | "number")) => false,
        (Some(left), Some(right)) => left != right,
        _ => false,
    }
}

fn needs_what_is_refused(schema: &Object, other: &Object) -> bool {
    let mut required =
        keywords::properties(schema).filter(|(name, _)| keywords::requires(schema, name));
    required.any(|(name, ours)| match keywords::property(other, name) {
        Some(theirs) => exclude_each_other(ours, theirs),
        None => keywords::is_closed(other),
    })
}
