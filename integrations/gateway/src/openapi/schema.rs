//! Converts OpenAPI's schemas to JSON Schema 2020-12, for a tool's input.
//!
//! `merged` inlines a schema's own `$ref` and `allOf`, and `nested` then converts it keyword by
//! keyword. A plain reference stays one, and `definitions` converts its target once for all
//! operations.
//!
//! The API has the last word on what is valid. So a rule that cannot be converted is dropped, and
//! where parts of an `allOf` disagree, the first one counts.

use std::{
    collections::{BTreeMap, HashMap},
    mem::take,
};

use serde_json::{Map, Value, json};

use super::{
    discriminator::{ChildSchema, Hierarchy, parents},
    document::{items, members, resolve, target},
};
use crate::names;

type Object = Map<String, Value>;

const MAX_SCHEMAS: usize = 50_000;
const MAX_DEFINITIONS: usize = 300;
const MAX_DEPTH: usize = 48;
/// A parent with more children takes any field, instead of listing all of theirs.
const MAX_CHILDREN: usize = 50;

const TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "array", "object", "null",
];

/// Converts each named schema once, for all the operations.
pub(super) struct Schemas<'a> {
    document: &'a Value,
    hierarchy: Hierarchy<'a>,
    max_children: usize,
    /// By reference: the schema, and the references in it.
    converted: HashMap<String, (Value, Vec<String>)>,
    /// The references in what has been converted for the current operation.
    used: Vec<String>,
    /// The references that are being written out around the current schema.
    inlining: Vec<String>,
    schemas_left: usize,
}

impl<'a> Schemas<'a> {
    pub fn new(document: &'a Value) -> Self {
        Self {
            document,
            hierarchy: Hierarchy::new(document),
            max_children: MAX_CHILDREN,
            converted: HashMap::new(),
            used: Vec::new(),
            inlining: Vec::new(),
            schemas_left: MAX_SCHEMAS,
        }
    }

    /// A converter in which every parent with a `discriminator` takes any field, instead of listing
    /// its children's.
    pub fn without_children(document: &'a Value) -> Self {
        Self {
            max_children: 0,
            ..Self::new(document)
        }
    }

    pub fn begin_operation(&mut self) {
        self.used.clear();
        self.schemas_left = MAX_SCHEMAS;
    }

    pub fn convert(&mut self, schema: &Value) -> Result<Value, String> {
        self.inlining.clear();
        self.nested(schema, 0)
    }

    /// The schema with its own `$ref` and `allOf` written out, but not yet converted. A parent
    /// with a `discriminator` also gets its children's fields.
    pub fn whole(&mut self, schema: &Value) -> Result<Value, String> {
        self.inlining.clear();
        let mut whole = self.merged(schema, 0)?.into();
        let children = self.children(schema, &whole);
        if children.len() > self.max_children {
            whole["additionalProperties"] = true.into();
        } else if !children.is_empty() {
            self.add_fields(&mut whole, &children)?;
        }
        Ok(whole)
    }

    /// The children of a parent that does not list them in a union.
    fn children(&self, schema: &Value, merged: &Value) -> Vec<ChildSchema<'a>> {
        let discriminator = &merged["discriminator"];
        if discriminator.is_null() || merged.get("oneOf").or(merged.get("anyOf")).is_some() {
            return Vec::new();
        }
        self.hierarchy.children(parents(schema), discriminator)
    }

    /// Adds the children's fields to their parent. They are optional, since the API checks which
    /// child needs which.
    fn add_fields(
        &mut self,
        parent: &mut Value,
        children: &[ChildSchema<'_>],
    ) -> Result<(), String> {
        // Each field, with its different schemas and the tags of the children that have it.
        let mut fields = BTreeMap::<String, (Vec<Value>, Vec<String>)>::new();
        for child in children {
            self.inlining.clear();
            let whole = Value::from(self.merged(child.schema, 0)?);
            for (name, schema) in members(&whole["properties"]) {
                if parent["properties"].get(name).is_none() && !self.is_read_only(schema) {
                    let (schemas, tags) = fields.entry(name.clone()).or_default();
                    schemas.extend((!schemas.contains(schema)).then(|| schema.clone()));
                    tags.push(format!("`{}`", child.tag));
                }
            }
        }
        let tag_field = parent["discriminator"]["propertyName"]
            .as_str()
            .map(str::to_owned);
        let mut properties = parent["properties"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        for (name, (mut schemas, tags)) in fields {
            let mut schema = match schemas.len() {
                1 => schemas.remove(0),
                _ => json!({ "anyOf": schemas }),
            };
            if let Some(tag_field) = tag_field.as_ref().filter(|it| **it != name) {
                describe(
                    &mut schema,
                    &format!("Only where `{tag_field}` is {}.", tags.join(" or ")),
                );
            }
            properties.insert(name, schema);
        }
        if let Some(tag_field) = tag_field {
            properties
                .entry(tag_field)
                .or_insert(json!({ "type": "string" }));
        }
        parent["properties"] = properties.into();
        Ok(())
    }

    /// The `$defs` that the current operation's schemas need.
    pub fn definitions(&mut self) -> Result<Object, String> {
        let mut definitions = Object::new();
        let mut wanted = take(&mut self.used);
        while let Some(reference) = wanted.pop() {
            let name = definition_name(&reference);
            if definitions.contains_key(&name) {
                continue;
            }
            if definitions.len() == MAX_DEFINITIONS {
                return Err(format!("it uses more than {MAX_DEFINITIONS} named schemas"));
            }
            if !self.converted.contains_key(&reference) {
                let schema = self.definition(&reference)?;
                (self.converted).insert(reference.clone(), (schema, take(&mut self.used)));
            }
            let (schema, uses) = &self.converted[&reference];
            wanted.extend_from_slice(uses);
            definitions.insert(name, schema.clone());
        }
        Ok(definitions)
    }

    fn definition(&mut self, reference: &str) -> Result<Value, String> {
        let schema = target(self.document, reference)?;
        let mut whole = self.whole(&json!({ "$ref": reference }))?;
        // Only a parent is written out here, so that another name for a schema stays a reference.
        if whole.get("discriminator").is_none() || sole_reference(schema).is_some() {
            whole = schema.clone();
        }
        self.convert(&whole)
    }

    fn nested(&mut self, schema: &Value, depth: usize) -> Result<Value, String> {
        if schema.is_boolean() {
            return Ok(schema.clone());
        }
        let around = self.inlining.len();
        let mut converted = Object::new();
        let source = match sole_reference(schema) {
            Some(reference) => {
                resolve(self.document, target(self.document, reference)?)?;
                let name = definition_name(reference);
                converted.insert("$ref".into(), format!("#/$defs/{name}").into());
                self.used.push(reference.to_owned());
                let mut beside = schema.as_object().cloned().unwrap_or_default();
                beside.retain(|keyword, _| !matches!(&**keyword, "allOf" | "type" | "title"));
                beside
            }
            None => self.merged(schema, depth)?,
        };
        let mut source = Value::from(source);
        // The fields of a parent's children could bring in that parent again, without end.
        if !self.children(schema, &source).is_empty() {
            source["additionalProperties"] = true.into();
        }
        for (keyword, content) in members(&source) {
            if let Some((keyword, content)) = self.keyword(keyword, content, &source, depth + 1)? {
                converted.entry(keyword).or_insert(content);
            }
        }
        self.inlining.truncate(around);
        let mut converted = Value::from(converted);
        self.complete_object(&mut converted, &source);
        complete_value(&mut converted, &source);
        Ok(converted)
    }

    fn keyword<'k>(
        &mut self,
        keyword: &'k str,
        content: &Value,
        source: &Value,
        depth: usize,
    ) -> Result<Option<(&'k str, Value)>, String> {
        let is_bound = keyword.starts_with("min") || keyword.starts_with("max");
        let quoted = content.as_str().filter(|_| is_bound);
        let unquoted = quoted.and_then(|text| text.parse::<Value>().ok());
        let content = unquoted.as_ref().unwrap_or(content);
        let is_type = |name: &Value| TYPES.iter().any(|known| name == known);
        let is_numeric = |format: &str| ["int32", "int64", "float", "double"].contains(&format);
        Ok(Some(match (keyword, content) {
            ("properties" | "patternProperties", Value::Object(named)) => {
                let mut properties = Object::new();
                for (name, property) in named {
                    if !self.is_read_only(property) {
                        let mut converted = self.nested(property, depth)?;
                        self.mention_null(&mut converted, property);
                        properties.insert(name.clone(), converted);
                    }
                }
                // With no property to name, an object takes any.
                if properties.is_empty() {
                    return Ok(None);
                }
                (keyword, properties.into())
            }
            ("items" | "additionalProperties", Value::Object(_) | Value::Bool(_)) => {
                (keyword, self.nested(content, depth)?)
            }
            ("anyOf" | "oneOf", Value::Array(_)) if are_constants(content) => (
                "enum",
                items(content).map(|it| it["const"].clone()).collect(),
            ),
            ("anyOf" | "oneOf" | "prefixItems", Value::Array(listed)) if !listed.is_empty() => {
                let listed = listed.iter().map(|schema| self.nested(schema, depth));
                let listed = listed.collect::<Result<_, _>>()?;
                // The branches of a real `oneOf` often overlap, and a discriminator settles it.
                (if keyword == "oneOf" { "anyOf" } else { keyword }, listed)
            }
            ("minimum", Value::Number(_)) if source["exclusiveMinimum"] == true => {
                ("exclusiveMinimum", content.clone())
            }
            ("maximum", Value::Number(_)) if source["exclusiveMaximum"] == true => {
                ("exclusiveMaximum", content.clone())
            }
            ("enum", Value::Array(choices)) if !choices.is_empty() => {
                // In YAML, `[1, 2]` and `[true]` are easily left unquoted.
                let as_typed = |choice: &Value| match choice {
                    Value::Number(_) | Value::Bool(_) if source["type"] == "string" => {
                        choice.to_string().into()
                    }
                    _ => choice.clone(),
                };
                (keyword, choices.iter().map(as_typed).collect())
            }
            ("type", Value::Array(names)) if !names.is_empty() && names.iter().all(is_type) => {
                (keyword, content.clone())
            }
            ("type", _) if is_type(content) => (keyword, content.clone()),
            ("format", Value::String(format)) if format == "byte" => (keyword, "base64".into()),
            ("format", Value::String(format)) if !is_numeric(format) => (keyword, content.clone()),
            ("multipleOf", _) if content.as_f64() > Some(0.0) => (keyword, content.clone()),
            ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", Value::Number(_))
            | ("description" | "pattern", Value::String(_))
            | ("nullable" | "deprecated" | "uniqueItems", Value::Bool(true))
            | ("const" | "default", _) => (keyword, content.clone()),
            (
                "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties"
                | "maxProperties",
                _,
            ) if content.is_u64() => (keyword, content.clone()),
            _ => return Ok(None),
        }))
    }

    /// The schema's keywords, with those of its `$ref` and its `allOf`.
    fn merged(&mut self, schema: &Value, depth: usize) -> Result<Object, String> {
        self.schemas_left = (self.schemas_left.checked_sub(1))
            .filter(|_| depth < MAX_DEPTH)
            .ok_or("its schemas are too large or too deeply nested")?;
        let mut all = schema.as_object().cloned().unwrap_or_default();
        if let Some(Value::String(reference)) = all.shift_remove("$ref") {
            if self.inlining.contains(&reference) {
                all.entry("additionalProperties").or_insert(true.into());
            } else {
                let referred = target(self.document, &reference)?;
                self.inlining.push(reference);
                merge(&mut all, self.merged(referred, depth + 1)?);
            }
        }
        let parts = all.shift_remove("allOf");
        let around = self.inlining.len();
        let mut inlined = Vec::new();
        for part in parts.iter().flat_map(items) {
            let mut part = self.merged(part, depth + 1)?;
            // Two parts may share a parent without forming a cycle.
            inlined.extend(self.inlining.drain(around..));
            // A parent that lists its children, of which this is one.
            if part.contains_key("discriminator") && part.contains_key("properties") {
                part.retain(|keyword, _| !matches!(&**keyword, "oneOf" | "anyOf"));
            }
            merge(&mut all, part);
        }
        self.inlining.extend(inlined);
        Ok(all)
    }

    fn complete_object(&self, converted: &mut Value, source: &Value) {
        let required = items(&source["required"]).filter_map(Value::as_str);
        let required: Vec<_> = required
            .filter(|name| !self.is_read_only(&source["properties"][*name]))
            .collect();
        if let Some(Value::Object(properties)) = converted.get_mut("properties") {
            for name in &required {
                properties.entry(*name).or_insert(json!({}));
            }
            let mut brings_keys = ["then", "else", "dependentSchemas"].iter();
            if brings_keys.any(|keyword| source.get(*keyword).is_some()) {
                converted["additionalProperties"] = true.into();
            }
        }
        if !required.is_empty() {
            converted["required"] = required.into();
        }
    }

    fn is_read_only(&self, property: &Value) -> bool {
        let referred = sole_reference(property).and_then(|it| target(self.document, it).ok());
        property["readOnly"] == true || referred.is_some_and(|it| it["readOnly"] == true)
    }

    /// A portable schema does not show null, but null is how an API is told to clear a field.
    fn mention_null(&self, converted: &mut Value, property: &Value) {
        let branches = items(&property["anyOf"]).chain(items(&property["oneOf"]));
        let own: Vec<_> = [property].into_iter().chain(branches).collect();
        let referred =
            (own.iter()).filter_map(|it| target(self.document, sole_reference(it)?).ok());
        let all: Vec<_> = own.iter().copied().chain(referred).collect();
        let takes_null = |schema: &&Value| {
            schema["nullable"] == true
                || schema["type"] == "null"
                || items(&schema["type"]).any(|name| name == "null")
        };
        if !all.iter().any(takes_null) {
            return;
        }
        if converted.get("description").is_none() {
            let inherited = all.iter().find_map(|it| it["description"].as_str());
            describe(converted, inherited.unwrap_or_default());
        }
        describe(converted, "May be null.");
        // Beside a default, null would be read as "left out".
        if let Some(default) = all.iter().map(|it| &it["default"]).find(|it| !it.is_null()) {
            describe(converted, &format!("The default is {default}."));
            converted["default"] = Value::Null;
        }
    }
}

fn complete_value(converted: &mut Value, source: &Value) {
    for (sign, kind) in [("properties", "object"), ("items", "array")] {
        if converted.get(sign).is_some() && converted.get("type").is_none() {
            converted["type"] = kind.into();
        }
    }
    for union in [&source["oneOf"], &source["anyOf"]] {
        if are_constants(union) && source.get("enum").is_none() {
            let meanings = items(union).filter_map(|choice| {
                let meaning = choice["description"].as_str().or(choice["title"].as_str());
                Some(format!("- `{}`: {}", choice["const"], meaning?))
            });
            describe(converted, &meanings.collect::<Vec<_>>().join("\n"));
        } else if are_constants(union) {
            converted["enum"] = source["enum"].clone();
        }
    }
}

fn are_constants(union: &Value) -> bool {
    items(union).next().is_some() && items(union).all(|branch| branch.get("const").is_some())
}

/// Adds a paragraph to the description.
pub(super) fn describe(schema: &mut Value, more: &str) {
    if schema.is_object() && !more.trim().is_empty() {
        let before = schema["description"].as_str().unwrap_or_default();
        schema["description"] = format!("{before}\n\n{more}").trim().into();
    }
}

/// The reference of a schema that adds no rule to it. OpenAPI 3.0 writes that with `allOf`.
fn sole_reference(schema: &Value) -> Option<&str> {
    let reference = match schema["allOf"].as_array().map(Vec::as_slice) {
        None => schema["$ref"].as_str()?,
        Some([only]) if only.as_object()?.len() == 1 => only["$ref"].as_str()?,
        Some(_) => return None,
    };
    let notes = "$ref allOf type title description default nullable deprecated readOnly writeOnly \
                 example examples xml externalDocs";
    let is_note = |key: &str| key.starts_with("x-") || notes.split(' ').any(|note| note == key);
    (members(schema).all(|(key, _)| is_note(key))).then_some(reference)
}

fn definition_name(reference: &str) -> String {
    match reference.strip_prefix("#/components/schemas/") {
        Some(name) if names::words(name) == name => name.to_owned(),
        _ => {
            let last = reference.rsplit('/').next().unwrap_or_default();
            names::with_digest(&names::words(last), reference)
        }
    }
}

fn merge(all: &mut Object, part: Object) {
    for (keyword, theirs) in part {
        match (&*keyword, all.get_mut(&keyword), theirs) {
            ("required", Some(Value::Array(ours)), Value::Array(theirs)) => ours.extend(theirs),
            ("properties", Some(Value::Object(ours)), Value::Object(theirs)) => {
                for (name, theirs) in theirs {
                    let both = match ours.get(&name) {
                        Some(ours) if *ours != theirs => json!({ "allOf": [ours, theirs] }),
                        _ => theirs,
                    };
                    ours.insert(name, both);
                }
            }
            (_, Some(_), _) => {}
            (_, None, theirs) => _ = all.insert(keyword, theirs),
        }
    }
}
