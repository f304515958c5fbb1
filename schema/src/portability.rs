//! Finds the parts of a valid schema that some clients refuse or mishandle.

use serde_json::Value;

use crate::{
    formats::Direction,
    keywords::{self, Object},
    portable::{self, SchemaFn},
};

/// Something in a valid schema that some clients refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PortabilityIssue {
    /// A `$ref`.
    Reference,
    /// A value that may be anything.
    Untyped,
    /// A value with several types or forms.
    Union,
}

impl PortabilityIssue {
    /// The outermost places that have it, such as `filter.ids[]`. The root's path is empty.
    pub fn places_in(self, root: &Value) -> Vec<String> {
        let mut found = Vec::new();
        let is_in = |schema: &Object| self.is_in(schema);
        find(root, String::new(), &is_in, &mut found);
        for (name, definition) in root["$defs"].as_object().into_iter().flatten() {
            // A `$ref` inside a definition has already been reported where the definition is used.
            let is_new = |schema: &Object| self.is_in(schema) && !schema.contains_key("$ref");
            find(definition, name.clone(), &is_new, &mut found);
        }
        found.dedup();
        found
    }

    fn is_in(self, schema: &Object) -> bool {
        let typing = ["type", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"];
        match self {
            Self::Reference => schema.contains_key("$ref"),
            Self::Untyped => !typing.iter().any(|keyword| schema.contains_key(*keyword)),
            Self::Union => {
                keywords::union_of(schema).is_some() || keywords::types(schema).count() > 1
            }
        }
    }
}

/// The fields of a result that are named like ids and may exceed 2^53. This reads schemars' own
/// output, because the published schema has lost the integers' formats.
pub(crate) fn wide_ids(of: SchemaFn) -> Vec<String> {
    let mut generator = portable::generator(Direction::Output, false);
    let root = of(&mut generator).to_value();
    let definitions = generator.take_definitions(false);
    let is_wide = |schema: &Object| {
        let newtype = portable::target(schema).and_then(|name| definitions.get(&name)?.as_object());
        let schema = newtype.unwrap_or(schema);
        let most = schema.get("maximum").and_then(Value::as_f64);
        let format = keywords::text(schema, "format").unwrap_or_default();
        matches!(format.trim_start_matches('u'), "int" | "int64" | "int128")
            && most.is_none_or(|most| most >= 2_f64.powi(53))
    };
    let mut found = Vec::new();
    find(&root, String::new(), &is_wide, &mut found);
    for (name, definition) in &definitions {
        find(definition, name.clone(), &is_wide, &mut found);
    }
    found.retain(|path| {
        let name = path.rsplit('.').next().unwrap_or_default();
        let name = name.trim_end_matches("[]").trim_end_matches('s');
        let endings = ["_id", "-id", "Id", "ID"];
        name == "id" || endings.iter().any(|end| name.ends_with(end))
    });
    found.dedup();
    found
}

fn find(schema: &Value, path: String, is_bad: &dyn Fn(&Object) -> bool, found: &mut Vec<String>) {
    let Some(schema) = keywords::object(schema) else {
        return;
    };
    if is_bad(schema) {
        return found.push(path);
    }
    let dot = if path.is_empty() { "" } else { "." };
    for (name, property) in keywords::properties(schema) {
        find(property, format!("{path}{dot}{name}"), is_bad, found);
    }
    keywords::each_child(schema, &mut |keyword, child| match keyword {
        "items" | "prefixItems" => find(child, format!("{path}[]"), is_bad, found),
        // A map of anything is still typed: it is an object.
        "additionalProperties" | "patternProperties"
            if child.as_object().is_some_and(|values| !values.is_empty()) =>
        {
            find(child, format!("{path}{dot}*"), is_bad, found);
        }
        "anyOf" | "oneOf" | "allOf" if !schema.contains_key("type") => {
            find(child, path.clone(), is_bad, found)
        }
        _ => {}
    });
}
