//! Finds keys that were sent but that a flattened `Option` has discarded.
//!
//! Neither serde nor schemars says which keys such an `Option` holds, so the value is read again
//! with one key mutated:
//!
//! 1. The key's value is corrupted. If the whole value still reads, the key is inside such an
//!    `Option`.
//! 2. The key is given twice. Its struct reports the duplicate after it has read all its other
//!    keys, and before it looks for missing ones. So if a "missing field" error disappears, that
//!    missing field is what made the `Option` `None`. If the duplicate is never reported, the
//!    struct failed earlier, on a bad value.

use std::{
    ptr,
    sync::{Mutex, PoisonError},
};

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::{
    error::{Unreadable, removed},
    messages, objects,
    reader::{Mutation, ReadOptions},
};
use crate::{
    graph::{NodeId, SchemaGraph, TypeSet},
    keywords::Object,
};

/// The keys that are known not to be in a flattened `Option`, so that each is tried only once.
#[derive(Default)]
pub(crate) struct CheckedKeys(Mutex<HashSet<(NodeId, String)>>);

pub(super) struct DroppedKeySearch<'a> {
    pub graph: &'a SchemaGraph,
    pub known: &'a CheckedKeys,
    pub options: ReadOptions<'a>,
    /// The errors that serde discarded when it read the value as it was sent.
    pub discarded: Vec<String>,
    pub attempt: &'a mut dyn FnMut(&ReadOptions<'_>) -> Result<Vec<String>, Unreadable>,
}

impl DroppedKeySearch<'_> {
    pub fn check_objects(
        mut self,
        root: &Value,
        objects: &[(NodeId, &Object)],
    ) -> Result<(), Unreadable> {
        if self.discarded.is_empty() {
            return Ok(());
        }
        let mut order = Vec::new();
        let mut holders: HashMap<(NodeId, &str), Vec<&Object>> = HashMap::default();
        for &(id, object) in objects {
            let named = |key: &&String| self.graph[id].properties.contains_key(*key);
            for key in object.keys().filter(named) {
                let holders = holders.entry((id, key)).or_insert_with(|| {
                    order.push((id, key.as_str()));
                    Vec::new()
                });
                holders.push(object);
            }
        }
        // Corrupting a key also hides the errors of the keys after it, so the search starts from
        // the last.
        for (id, key) in order.into_iter().rev() {
            // The search narrows down to one object, because with several in one `Option`, serde
            // stops at the first.
            let Some((holder, found)) =
                objects::bisect(&holders[&(id, key)], |some| self.loss_in(id, key, some))
            else {
                continue;
            };
            let steps = objects::steps_to(holder, root).unwrap_or_default();
            return Err(steps.iter().fold(found, |found, step| found.under(step)));
        }
        Ok(())
    }

    /// Why one of these objects loses this key, if one does.
    fn loss_in(&mut self, id: NodeId, key: &str, holders: &[&Object]) -> Option<Unreadable> {
        let known = || (self.known.0.lock()).unwrap_or_else(PoisonError::into_inner);
        if known().contains(&(id, key.to_owned())) {
            return None;
        }
        let objects = &holders
            .iter()
            .map(|holder| ptr::from_ref(*holder))
            .collect();
        let keys = &|other: &str| other == key;
        let mut with =
            |mutation| (self.attempt)(&self.options.mutating(mutation, objects, keys)).ok();
        let Some(with_corrupt) = with(Mutation::Corrupt) else {
            known().insert((id, key.to_owned()));
            return None;
        };
        let with_duplicate = with(Mutation::Duplicate)?;

        let node = &self.graph[id];
        let missing = removed(&self.discarded, &with_duplicate).find_map(|message| {
            let name = messages::missing_field(message)?;
            let is_lacking = holders.iter().any(|holder| !holder.contains_key(name));
            let takes_null = self.graph[node.member(name)?].types.has(TypeSet::NULL);
            (is_lacking && !takes_null && node.is_optional(name) && node.is_optional(key))
                .then_some(name)
        });
        if let Some(name) = missing {
            return Some(Unreadable {
                path: name.to_owned(),
                message: format!("required together with `{key}`, but missing"),
            });
        }

        let is_duplicate = |message: &&String| messages::duplicate_field(message) == Some(key);
        let duplicate_errors = with_duplicate.iter().filter(is_duplicate).count();
        // An enum accepts its variant's name twice, so errors inside an enum may be harmless.
        let own = &self.graph[node.member(key)?];
        let is_plain = own.unions.is_empty() && !own.types.has(TypeSet::ARRAY | TypeSet::OBJECT);
        let was_reached = duplicate_errors >= holders.len()
            || (holders.len() == 1 && with_duplicate != self.discarded);
        if was_reached || !(node.is_optional(key) || is_plain) {
            return None;
        }
        Some(Unreadable {
            path: key.to_owned(),
            message: removed(&self.discarded, &with_corrupt).last()?.to_owned(),
        })
    }
}
