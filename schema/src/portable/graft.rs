//! schemars drops a field's `range`, `length` or `pattern` when the field's type is a reference.
//! Its inlined schema has them, but unrolls recursive types. This takes the best of both.

use std::collections::HashSet;

use serde_json::Value;

use super::definitions::{self, Definitions};

/// What a field can say about a newtype that holds a recursive type.
const LENGTHS: [&str; 2] = ["minItems", "maxItems"];

/// Replaces each part of `root` and its definitions that needs no reference by its inlined twin.
pub(super) fn graft(root: &mut Value, definitions: &mut Definitions, inlined: &Value) {
    let needed = definitions.needing_references();
    let mut graft = Graft {
        needed,
        bodies: Vec::new(),
    };
    graft.schema(root, inlined, definitions);
    let mut done = 0;
    while let Some((name, twin)) = graft.bodies.get(done).cloned() {
        if let Some(mut body) = definitions.body(&name).map(Value::from) {
            graft.children(&mut body, twin, definitions);
            definitions.replace(name, body);
        }
        done += 1;
    }
}

struct Graft<'a> {
    needed: HashSet<String>,
    /// The definitions met so far, each with its first twin.
    bodies: Vec<(String, &'a Value)>,
}

impl<'a> Graft<'a> {
    fn schema(&mut self, ours: &mut Value, twin: &'a Value, definitions: &Definitions) {
        let Some(schema) = ours
            .as_object_mut()
            .filter(|_| twin.is_object() && twin.get("$ref").is_none())
        else {
            return;
        };
        let uses = definitions::uses(schema);
        if uses.is_empty() {
            return;
        }
        if !uses.iter().any(|name| self.needed.contains(name)) {
            return *ours = twin.clone();
        }
        if let Some(body) = definitions::target(schema).and_then(|name| definitions.body(&name)) {
            for keyword in LENGTHS {
                if let Some(length) = twin
                    .get(keyword)
                    .filter(|own| body.get(keyword) != Some(own))
                {
                    schema.insert(keyword.to_owned(), length.clone());
                }
            }
        }
        self.children(ours, twin, definitions);
    }

    fn children(&mut self, ours: &mut Value, twin: &'a Value, definitions: &Definitions) {
        let Value::Object(ours) = ours else {
            return;
        };
        if let Some(name) = definitions::target(ours)
            && self.bodies.iter().all(|(seen, _)| *seen != name)
        {
            self.bodies.push((name, twin));
        }
        for (keyword, held) in ours {
            match (keyword.as_str(), held, &twin[keyword]) {
                ("properties" | "patternProperties", Value::Object(named), twins) => {
                    for (name, child) in named {
                        self.schema(child, &twins[name], definitions);
                    }
                }
                // An `Option` of a reference is a union, and of anything else a list of types.
                ("anyOf", Value::Array(branches), Value::Null) if branches.len() == 2 => {
                    self.schema(&mut branches[0], twin, definitions);
                }
                (
                    "anyOf" | "oneOf" | "allOf" | "prefixItems",
                    Value::Array(all),
                    Value::Array(twins),
                ) if all.len() == twins.len() => {
                    for (child, twin) in all.iter_mut().zip(twins) {
                        self.schema(child, twin, definitions);
                    }
                }
                ("items" | "additionalProperties" | "unevaluatedProperties", child, twin) => {
                    self.schema(child, twin, definitions);
                }
                _ => {}
            }
        }
    }
}
