//! Says in words what a schema takes.

use serde_json::Value;

use super::excerpt;
use crate::{
    formats::example_of,
    graph::{NodeId, ROOT, SchemaGraph, TypeSet},
    keywords::{self, Object},
};

/// A list of choices or branches is truncated at this length.
const MAX_LIST_BYTES: usize = 600;
const MAX_RULE_BYTES: usize = 200;

/// Keywords that cannot be put into words. An error quotes them as JSON.
const QUOTED: &[&str] = &[
    "not",
    "if",
    "then",
    "else",
    "contains",
    "propertyNames",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "unevaluatedItems",
    "unevaluatedProperties",
];

/// What a schema takes, such as "an integer from 1 to 10".
pub fn in_words(schema: &Value) -> String {
    expected(&SchemaGraph::new_unchecked(schema.clone()), ROOT)
}

pub(super) fn expected(graph: &SchemaGraph, id: NodeId) -> String {
    words(graph, id, 3)
}

fn words(graph: &SchemaGraph, id: NodeId, levels: usize) -> String {
    let id = graph.resolved(id);
    let node = &graph[id];
    let schema = match graph.keywords(id) {
        Some(schema) => schema,
        None if graph.is_never(id) => return "nothing".to_owned(),
        None => return "any value".to_owned(),
    };
    if let Some(choices) = keywords::choices(schema) {
        let is_listed = |choice: &&Value| choices.len() == 1 || !choice.is_null();
        return one_of(choices.iter().filter(is_listed));
    }
    if schema.contains_key(keywords::QUOTED_NUMBER) {
        return format!("a number{}, with or without quotes", range(schema));
    }
    let mut type_names: Vec<_> = keywords::types(schema)
        .filter(|name| *name != "null")
        .collect();
    let has_keys = schema.contains_key("properties") || schema.contains_key("required");
    if type_names.is_empty() && has_keys {
        type_names.push("object");
    }
    let describe = |kind| of_type(graph, id, schema, kind, levels);
    let mut text = list(type_names.into_iter().map(describe), " or ");
    if let Some(union) = node.unions.first().filter(|_| levels > 0) {
        let branches = union
            .branches
            .iter()
            .filter(|id| graph[**id].types != TypeSet::NULL);
        let any = list(branches.map(|id| words(graph, *id, levels - 1)), ", or ");
        text = match (text.is_empty(), union.is_exclusive) {
            (true, false) => any,
            (_, true) => format!("exactly one of: {any}"),
            (false, false) => format!("{text} that is {any}"),
        };
    }
    if let Some(reference) = keywords::text(schema, "$ref").filter(|_| text.is_empty()) {
        text = format!("a `{}`", reference.rsplit('/').next().unwrap_or(reference));
    }
    if text.is_empty() {
        let is_null = node.types == TypeSet::NULL;
        text += if is_null { "null" } else { "a value" };
    }
    text + &quoted_rules(schema)
}

fn quoted_rules(schema: &Object) -> String {
    let mut rules: Object = (schema.iter())
        .filter(|(keyword, _)| QUOTED.contains(&keyword.as_str()))
        .map(|(keyword, rule)| (keyword.clone(), rule.clone()))
        .collect();
    if let Some(Value::Object(not)) = rules.get("not").filter(|_| rules.len() == 1)
        && let Some([only]) = keywords::choices(not)
    {
        return format!(", other than {}", excerpt::of_value(only));
    }
    let parts = keywords::list(schema, "allOf");
    if !parts.is_empty() {
        rules.insert("allOf".to_owned(), parts.into());
    }
    if rules.is_empty() {
        return String::new();
    }
    let rules = excerpt::of_json(&rules.into(), MAX_RULE_BYTES);
    format!(" that meets {rules}")
}

fn of_type(graph: &SchemaGraph, id: NodeId, schema: &Object, kind: &str, levels: usize) -> String {
    match kind {
        "boolean" => "true or false".to_owned(),
        "integer" => format!("an integer{}", range(schema)),
        "number" => format!("a number{}", range(schema)),
        "string" => string(schema),
        "array" => {
            let mut text = format!("an array{}", size(schema, "Items", "item"));
            if schema.get("uniqueItems") == Some(&Value::Bool(true)) {
                text += " with no duplicates";
            }
            let item = graph[id]
                .item(0)
                .filter(|item| graph[*item].types != TypeSet::ALL);
            if let Some(item) = item.filter(|_| levels > 0 && graph[id].item(usize::MAX) == item) {
                text += &format!(" (each {})", words(graph, item, levels - 1));
            }
            text
        }
        _ => {
            let text = format!("an object{}", size(schema, "Properties", "key"));
            let key = |name: &String| {
                let tag = graph.tags(id).find(|(key, _)| key == name);
                let mut names = tag.into_iter().flat_map(|(_, tag)| tag.names());
                match (names.next(), names.next()) {
                    (Some(only), None) => format!("`{name}`: {}", Value::from(only)),
                    _ => format!("`{name}`"),
                }
            };
            match &graph[id].required[..] {
                [] => text,
                required => format!("{text} with {}", list(required.iter().map(key), ", ")),
            }
        }
    }
}

fn string(schema: &Object) -> String {
    let mut text = format!("a string{}", size(schema, "Length", "character"));
    if let Some(pattern) = keywords::text(schema, "pattern") {
        let pattern = excerpt::of_text(pattern, MAX_RULE_BYTES);
        text += &format!(" that matches `{pattern}`");
    }
    if let Some(format) = keywords::text(schema, "format") {
        text += &format!(" in {format} format");
        if let Some(example) = example_of(format) {
            text += &format!(", such as \"{example}\"");
        }
    }
    text
}

fn range(schema: &Object) -> String {
    let bound = |keyword| schema.get(keyword).and_then(Value::as_number);
    let mut limits = match (bound("minimum"), bound("maximum")) {
        (Some(least), Some(most)) => vec![format!(" from {least} to {most}")],
        (Some(least), None) => vec![format!(" of at least {least}")],
        (None, Some(most)) => vec![format!(" of at most {most}")],
        (None, None) => Vec::new(),
    };
    let others = [
        ("exclusiveMinimum", "above"),
        ("exclusiveMaximum", "below"),
        ("multipleOf", "divisible by"),
    ];
    for (keyword, words) in others {
        limits.extend(bound(keyword).map(|limit| format!(" {words} {limit}")));
    }
    limits.join(" and")
}

fn size(schema: &Object, measure: &str, thing: &str) -> String {
    let bound = |end| schema.get(&format!("{end}{measure}"))?.as_u64();
    match (bound("min"), bound("max")) {
        (Some(least), Some(most)) if least == most => {
            format!(" of exactly {}", excerpt::count(most, thing))
        }
        (Some(least), Some(most)) => format!(" of {least} to {most} {thing}s"),
        (Some(least), None) => format!(" of at least {}", excerpt::count(least, thing)),
        (None, Some(most)) => format!(" of at most {}", excerpt::count(most, thing)),
        (None, None) => String::new(),
    }
}

pub(super) fn one_of<'a>(choices: impl Iterator<Item = &'a Value>) -> String {
    match &choices.map(excerpt::of_value).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        several => format!("one of {}", list(several.iter().cloned(), ", ")),
    }
}

/// Joins as many entries as fit, and counts the rest.
pub(super) fn list(mut entries: impl Iterator<Item = String>, separator: &str) -> String {
    let mut text = entries.next().unwrap_or_default();
    while let Some(entry) = entries.next() {
        if text.len() + entry.len() > MAX_LIST_BYTES {
            return format!("{text} (and {} more)", 1 + entries.count());
        }
        text = text + separator + &entry;
    }
    text
}
