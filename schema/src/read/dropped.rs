//! Finds keys that were sent and that a flattened `Option` threw away.
//!
//! Neither serde nor schemars says which keys such an `Option` holds, so the type is asked. If the
//! value still reads with a key's value spoiled, the key is in one. If the key is then given twice,
//! the struct that owns it complains only after it has read all its other keys, and before it looks
//! for those that are missing. So an error that this removes was that struct's own.

use std::{
    ptr,
    sync::{Mutex, PoisonError},
};

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::{
    error::{Unreadable, removed},
    objects,
    plan::{Harm, Plan, Tamper},
};
use crate::{
    keywords::Object,
    shape::{Id, Kinds, Shape},
};

/// The keys that are known not to be in a flattened `Option`, so that each is tried only once.
#[derive(Default)]
pub(crate) struct KeysThatCount(Mutex<HashSet<(Id, String)>>);

pub(super) struct Search<'a> {
    pub shape: &'a Shape,
    pub known: &'a KeysThatCount,
    pub plan: Plan<'a>,
    /// By the reading of the value as it was sent.
    pub swallowed: Vec<String>,
    pub attempt: &'a mut dyn FnMut(&Plan<'_>) -> Result<Vec<String>, Unreadable>,
}

impl Search<'_> {
    pub fn in_all(mut self, root: &Value, objects: &[(Id, &Object)]) -> Result<(), Unreadable> {
        if self.swallowed.is_empty() {
            return Ok(());
        }
        let mut order = Vec::new();
        let mut holders: HashMap<(Id, &str), Vec<&Object>> = HashMap::default();
        for &(id, object) in objects {
            let named = |key: &&String| self.shape[id].properties.contains_key(*key);
            for key in object.keys().filter(named) {
                let holders = holders.entry((id, key)).or_insert_with(|| {
                    order.push((id, key.as_str()));
                    Vec::new()
                });
                holders.push(object);
            }
        }
        // Spoiling a key also hides the errors of those after it, so the last to blame is the one.
        for (id, key) in order.into_iter().rev() {
            // Only one object is proof: harm to several in one `Option` stops at the first.
            let Some((holder, found)) =
                objects::bisect(&holders[&(id, key)], |some| self.in_some(id, key, some))
            else {
                continue;
            };
            let steps = objects::steps_to(holder, root).unwrap_or_default();
            return Err(steps.iter().fold(found, |found, step| found.under(step)));
        }
        Ok(())
    }

    /// Why one of these objects loses this key, if one does.
    fn in_some(&mut self, id: Id, key: &str, holders: &[&Object]) -> Option<Unreadable> {
        let known = || (self.known.0.lock()).unwrap_or_else(PoisonError::into_inner);
        if known().contains(&(id, key.to_owned())) {
            return None;
        }
        let objects = &holders
            .iter()
            .map(|holder| ptr::from_ref(*holder))
            .collect();
        let keys = &|other: &str| other == key;
        let mut with = |harm| {
            let tamper = Some(Tamper {
                objects,
                keys,
                harm,
            });
            (self.attempt)(&Plan {
                tamper,
                ..self.plan
            })
            .ok()
        };
        let Some(spoiled) = with(Harm::Spoil) else {
            known().insert((id, key.to_owned()));
            return None;
        };
        let doubled = with(Harm::Repeat)?;

        let node = &self.shape[id];
        let missing = removed(&self.swallowed, &doubled).find_map(|message| {
            let name = message.strip_prefix("missing field `")?.strip_suffix('`')?;
            let is_lacking = holders.iter().any(|holder| !holder.contains_key(name));
            let takes_null = self.shape[node.member(name)?].kinds.has(Kinds::NULL);
            (is_lacking && !takes_null && node.is_optional(name) && node.is_optional(key))
                .then_some(name)
        });
        if let Some(name) = missing {
            return Some(Unreadable {
                path: name.to_owned(),
                message: format!("required together with `{key}`, but missing"),
            });
        }

        let complaint = format!("duplicate field `{key}`");
        let complaints = doubled.iter().filter(|made| **made == complaint).count();
        // An enum does not mind its variant's name twice, so errors inside it may be harmless.
        let own = &self.shape[node.member(key)?];
        let is_plain = own.unions.is_empty() && !own.kinds.has(Kinds::ARRAY | Kinds::OBJECT);
        let was_reached =
            complaints >= holders.len() || (holders.len() == 1 && doubled != self.swallowed);
        if was_reached || !(node.is_optional(key) || is_plain) {
            return None;
        }
        Some(Unreadable {
            path: key.to_owned(),
            message: removed(&self.swallowed, &spoiled).last()?.to_owned(),
        })
    }
}
