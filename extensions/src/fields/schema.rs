//! Finds the keys that a caller can choose, and loosens the output schema until every choice fits it.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

/// A schema with more references and unions than this around one value is taken to be a loop.
const MAX_DEPTH: usize = 16;

const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

/// The rules about a whole value, which it may break once keys are gone from it or from its items.
/// `unevaluatedProperties` and `unevaluatedItems` depend on some of the others.
const WHOLE_VALUE_RULES: [&str; 15] = [
    "const",
    "contains",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "else",
    "enum",
    "if",
    "maxContains",
    "minContains",
    "not",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
    "uniqueItems",
];

/// Where the keys to choose from are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// In the result itself.
    Object,
    /// In each item of the result.
    List,
    /// In each of the result's `items`. Its other keys lead to the next page, so they always stay.
    Page,
}

impl Shape {
    /// Expects a schema whose outer references have been written out.
    pub fn of(schema: &Value) -> Self {
        let mut parts = Vec::new();
        collect_parts(schema, &mut parts);
        let is_page = |part: &&Value| {
            let has = |key| part["properties"].get(key).is_some();
            let mut required = part["required"].as_array().into_iter().flatten();
            required.any(|key| key == "items") && (has("has_more") || has("next_cursor"))
        };
        let is_list = parts.iter().any(|part| part.get("items").is_some());
        parts.retain(|part| part.get("properties").is_some());
        if parts.is_empty() && is_list {
            Self::List
        } else if !parts.is_empty() && !is_list && parts.iter().all(is_page) {
            Self::Page
        } else {
            Self::Object
        }
    }
}

/// Adds the schema, and each of its branches at any depth.
fn collect_parts<'a>(schema: &'a Value, parts: &mut Vec<&'a Value>) {
    parts.push(schema);
    let branches = COMBINATORS.iter().filter_map(|it| schema[it].as_array());
    for branch in branches.flatten() {
        collect_parts(branch, parts);
    }
}

/// Loosens the schema of the result, which is at the JSON pointer `place`, and returns its keys.
pub(super) fn make_keys_optional(root: &mut Value, place: &str) -> Result<Vec<String>, String> {
    let mut loosener = Loosener {
        root: root.clone(),
        keys: Vec::new(),
    };
    if let Some(result) = root.pointer_mut(place) {
        loosener.inline_references(result, 0)?;
        let level = match Shape::of(result) {
            Shape::Page => Level::Page,
            Shape::Object | Shape::List => Level::Data,
        };
        loosener.loosen(result, level)?;
    }
    Ok(loosener.keys)
}

/// What a schema describes.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Page,
    /// An object or a list of them, which is the result or a page's `items`.
    Data,
    Item,
}

struct Loosener {
    /// The schema as it was, which references point into.
    root: Value,
    keys: Vec<String>,
}

impl Loosener {
    /// Copies what a value's schema refers to, so that other uses of that definition stay strict.
    fn inline_references(&self, schema: &mut Value, depth: usize) -> Result<(), String> {
        let Value::Object(own) = schema else {
            return Ok(());
        };
        if depth > MAX_DEPTH {
            return Err("its output schema is nested too deeply for `fields`".to_owned());
        }
        if let Some(Value::String(reference)) = own.shift_remove("$ref") {
            let pointer = reference.strip_prefix('#').map(percent_decode_str);
            let target = pointer.and_then(|it| self.root.pointer(&it.decode_utf8_lossy()));
            let target = target.ok_or_else(|| {
                format!("`fields` cannot follow the reference `{reference}` in its output schema")
            })?;
            add_rules(own, target.clone());
            return self.inline_references(schema, depth + 1);
        }
        branches_mut(own).try_for_each(|branch| self.inline_references(branch, depth + 1))
    }

    fn loosen(&mut self, schema: &mut Value, level: Level) -> Result<(), String> {
        self.inline_references(schema, 0)?;
        let Value::Object(schema) = schema else {
            return Ok(());
        };
        let is_scalar = |name: &str| !matches!(name, "object" | "array");
        if schema
            .get("type")
            .and_then(Value::as_str)
            .is_some_and(is_scalar)
        {
            return Ok(());
        }
        schema.retain(|keyword, _| !WHOLE_VALUE_RULES.contains(&keyword.as_str()));
        // Without the keys that tell them apart, a value may fit several branches.
        if let Some(branches) = schema.shift_remove("oneOf") {
            add_rules(schema, json!({ "anyOf": branches }));
        }
        if matches!(level, Level::Data | Level::Item) {
            schema.shift_remove("required");
            schema.shift_remove("minProperties");
            let properties = schema.get("properties").and_then(Value::as_object);
            for key in properties.into_iter().flat_map(Map::keys) {
                if !self.keys.contains(key) {
                    self.keys.push(key.clone());
                }
            }
        }
        for (keyword, inner) in schema.iter_mut() {
            match (level, keyword.as_str()) {
                (Level::Page, "properties") if inner.get("items").is_some() => {
                    self.loosen(&mut inner["items"], Level::Data)?;
                }
                (Level::Data, "items" | "prefixItems" | "additionalItems") => {
                    let items = match inner {
                        Value::Array(items) => items.as_mut_slice(),
                        item => std::slice::from_mut(item),
                    };
                    for item in items {
                        self.loosen(item, Level::Item)?;
                    }
                }
                _ => {}
            }
        }
        branches_mut(schema).try_for_each(|branch| self.loosen(branch, level))
    }
}

fn branches_mut(schema: &mut Map<String, Value>) -> impl Iterator<Item = &mut Value> {
    let unions = schema.iter_mut();
    let unions = unions.filter(|(keyword, _)| COMBINATORS.contains(&keyword.as_str()));
    unions.filter_map(|(_, it)| it.as_array_mut()).flatten()
}

/// Makes the rules of `other` hold too: beside the schema's own, or under `allOf` if any clash.
fn add_rules(schema: &mut Map<String, Value>, other: Value) {
    let Value::Object(other) = other else {
        return;
    };
    let clashes = other.iter().any(|(keyword, rule)| {
        keyword != "description" && schema.get(keyword).is_some_and(|own| own != rule)
    });
    if !clashes {
        for (keyword, rule) in other {
            schema.entry(keyword).or_insert(rule);
        }
    } else if let Value::Array(parts) = schema.entry("allOf").or_insert(json!([])) {
        parts.push(other.into());
    }
}
