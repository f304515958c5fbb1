//! Finds the schemas that extend a schema with a `discriminator`. They refer to their parent, which
//! need not list them.

use std::collections::HashMap;

use serde_json::Value;

use super::document::{items, members, resolve, target};

const SCHEMAS: &str = "#/components/schemas/";

pub(super) struct ChildSchema<'a> {
    /// What the discriminating field holds for this child.
    pub tag: String,
    pub schema: &'a Value,
}

pub(super) struct Hierarchy<'a> {
    document: &'a Value,
    /// By reference: the references of the named schemas that extend it.
    extended_by: HashMap<&'a str, Vec<String>>,
}

impl<'a> Hierarchy<'a> {
    pub fn new(document: &'a Value) -> Self {
        let mut extended_by = HashMap::<_, Vec<_>>::new();
        for (name, schema) in members(&document["components"]["schemas"]) {
            for parent in parents(schema) {
                extended_by
                    .entry(parent)
                    .or_default()
                    .push(format!("{SCHEMAS}{name}"));
            }
        }
        Self {
            document,
            extended_by,
        }
    }

    /// The schemas that extend these references, directly or indirectly.
    pub fn children<'r>(
        &self,
        references: impl Iterator<Item = &'r str>,
        discriminator: &Value,
    ) -> Vec<ChildSchema<'a>> {
        let mut found: Vec<String> = references.map(str::to_owned).collect();
        let given = found.len();
        let mut next = 0;
        while let Some(reference) = found.get(next) {
            let schema = target(self.document, reference).unwrap_or(&Value::Null);
            let mapped = mapping(&schema["discriminator"]).map(|(_, reference)| reference);
            let extending = self
                .extended_by
                .get(reference.as_str())
                .into_iter()
                .flatten();
            for child in extending.cloned().chain(mapped) {
                if !found.contains(&child) {
                    found.push(child);
                }
            }
            next += 1;
        }
        let children = found[given..].iter().filter_map(|reference| {
            let mapped = mapping(discriminator).find(|(_, mapped)| mapped == reference);
            let name = reference.rsplit('/').next().unwrap_or_default();
            Some(ChildSchema {
                tag: mapped.map_or(name, |(tag, _)| tag).to_owned(),
                schema: resolve(self.document, target(self.document, reference).ok()?).ok()?,
            })
        });
        children.collect()
    }
}

/// The references that a schema is built on.
pub(super) fn parents(schema: &Value) -> impl Iterator<Item = &str> {
    let parts = [schema].into_iter().chain(items(&schema["allOf"]));
    parts.filter_map(|part| part["$ref"].as_str())
}

/// Each tag with its reference. A mapping may also give a schema's bare name.
fn mapping(discriminator: &Value) -> impl Iterator<Item = (&str, String)> {
    members(&discriminator["mapping"]).filter_map(|(tag, mapped)| {
        let mapped = mapped.as_str()?;
        let prefix = if mapped.contains('#') { "" } else { SCHEMAS };
        Some((tag.as_str(), format!("{prefix}{mapped}")))
    })
}
