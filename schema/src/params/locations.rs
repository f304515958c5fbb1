//! Lists the subschemas of a parameter, each with its path in the parameter's value.

use serde_json::Value;

use crate::{
    keywords::{self, Object},
    portable,
};

/// One step of a path, with the schema of the object or list that it enters.
#[derive(Clone, Copy)]
pub(super) enum PathStep<'a> {
    Key(&'a Object, &'a str),
    Item(&'a Object, usize),
}

#[derive(Clone)]
pub(super) struct Location<'a> {
    pub root: &'a Value,
    pub schema: &'a Object,
    /// From `root` to `schema`.
    pub pointer: String,
    /// From the parameter's value.
    pub path: Vec<PathStep<'a>>,
}

/// Lists a parameter's subschemas breadth first. A definition is listed once, with its shortest
/// path.
pub(super) fn of_param<'a>(root: &'a Value, name: &str) -> Vec<Location<'a>> {
    let at = |pointer: String, path| {
        let schema = root.pointer(&pointer)?.as_object()?;
        Some(Location {
            root,
            schema,
            pointer,
            path,
        })
    };
    let pointer = format!("/properties/{}", keywords::pointer_step(name));
    let mut all = Vec::from_iter(at(pointer, Vec::new()));
    let mut done = 0;
    while let Some(parent) = all.get(done).cloned() {
        let schema = parent.schema;
        if let Some(name) = portable::target(schema) {
            let pointer = format!("/$defs/{}", keywords::pointer_step(&name));
            if all.iter().all(|seen| seen.pointer != pointer) {
                all.extend(at(pointer, parent.path.clone()));
            }
        }
        let mut keys = keywords::properties(schema);
        let mut positions = 0..;
        keywords::each_child_at(schema, &mut |inner, _| {
            let step = match inner.split('/').nth(1).unwrap_or_default() {
                "properties" => keys.next().map(|(key, _)| PathStep::Key(schema, key)),
                "additionalProperties" | "patternProperties" => Some(PathStep::Key(schema, "1")),
                "prefixItems" => positions.next().map(|index| PathStep::Item(schema, index)),
                "items" if !schema.contains_key("prefixItems") => Some(PathStep::Item(schema, 0)),
                "anyOf" | "oneOf" => None,
                _ => return,
            };
            let path = parent.path.iter().copied().chain(step).collect();
            all.extend(at(format!("{}{inner}", parent.pointer), path));
        });
        done += 1;
    }
    all
}

impl Location<'_> {
    /// Such as `filter.ids[]`, for the parameter `filter`.
    pub fn under(&self, param: &str) -> String {
        let steps = self.path.iter();
        steps.fold(param.to_owned(), |path, step| match step {
            PathStep::Key(parent, key) if keywords::property(parent, key).is_some() => {
                format!("{path}.{key}")
            }
            PathStep::Key(..) => path + ".*",
            PathStep::Item(..) => path + "[]",
        })
    }
}
