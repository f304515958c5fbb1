//! Finds aliases among the keys that were sent.
//!
//! serde does not list the field names of a struct that it buffers, or that has a flattened field.
//! But if such a struct gets any name of a field twice, its error gives the field's own name. So
//! unknown keys are duplicated, to see whether that error appears.

use std::ptr;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::{
    error::{TryReadFn, removed},
    messages,
    objects::{self, ObjectSet},
    reader::{Mutation, ReadOptions},
};
use crate::graph::{NodeId, SchemaGraph};

/// The object's schema, an alias that it does not know yet, and the key that it stands for.
pub(crate) fn alias_in(
    graph: &SchemaGraph,
    id: NodeId,
    value: &Value,
    try_read: TryReadFn,
) -> Option<(NodeId, String, String)> {
    let objects = objects::possible(graph, id, value);
    let mut unnamed: HashMap<NodeId, (ObjectSet, HashSet<&str>)> = HashMap::default();
    for &(id, object) in &objects {
        let node = &graph[id];
        if node.properties.is_empty() {
            continue;
        }
        let is_unnamed =
            |key: &&String| !node.properties.contains_key(*key) && node.aliased_by(key).is_none();
        for key in object.keys().filter(is_unnamed) {
            let (holders, keys) = unnamed.entry(id).or_default();
            holders.insert(ptr::from_ref(object));
            keys.insert(key);
        }
    }
    if unnamed.is_empty() {
        return None;
    }
    let integer_keyed = objects::integer_keyed(graph, &objects);
    let options = ReadOptions {
        integer_keyed: Some(&integer_keyed),
        as_floats: true,
        key_mutation: None,
    };
    let as_sent = try_read(value, &options).errors;
    unnamed.iter().find_map(|(&id, (objects, keys))| {
        let keys: Vec<_> = keys.iter().copied().collect();
        let field_among = |keys: &[&str]| {
            let keys: HashSet<_> = keys.iter().copied().collect();
            let keys = &|key: &str| keys.contains(key);
            let mutated = options.mutating(Mutation::Duplicate, objects, keys);
            let errors = try_read(value, &mutated).errors;
            removed(&errors, &as_sent).find_map(|error| {
                let name = messages::duplicate_field(error)?;
                graph[id]
                    .properties
                    .contains_key(name)
                    .then(|| name.to_owned())
            })
        };
        let (alias, name) = objects::bisect(&keys, field_among)?;
        Some((id, (*alias).to_owned(), name))
    })
}
