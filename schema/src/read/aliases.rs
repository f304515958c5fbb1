//! Finds aliases among the keys that were sent.
//!
//! serde lists no names for a struct that it buffers, or that has a flattened field. But given any
//! name of a field twice, it complains with that field's own name.

use std::ptr;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::{
    error::{TryFn, removed},
    objects::{self, Objects},
    plan::{Harm, Plan, Tamper},
};
use crate::shape::{Id, Shape};

/// The object's schema, an alias that it does not know yet, and the key that it stands for.
pub(crate) fn alias_in(
    shape: &Shape,
    id: Id,
    value: &Value,
    try_on: TryFn,
) -> Option<(Id, String, String)> {
    let objects = objects::possible(shape, id, value);
    let mut unnamed: HashMap<Id, (Objects, HashSet<&str>)> = HashMap::default();
    for &(id, object) in objects
        .iter()
        .filter(|(id, _)| !shape[*id].properties.is_empty())
    {
        let node = &shape[id];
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
    let integer_keyed = objects::integer_keyed(shape, &objects);
    let plan = Plan {
        integer_keyed: Some(&integer_keyed),
        as_floats: true,
        tamper: None,
    };
    let as_sent = try_on(value, &plan).errors;
    unnamed.iter().find_map(|(&id, (objects, keys))| {
        let keys: Vec<_> = keys.iter().copied().collect();
        let field_among = |keys: &[&str]| {
            let keys: HashSet<_> = keys.iter().copied().collect();
            let keys = &|key: &str| keys.contains(key);
            let tamper = Some(Tamper {
                objects,
                keys,
                harm: Harm::Repeat,
            });
            let errors = try_on(value, &Plan { tamper, ..plan }).errors;
            removed(&errors, &as_sent).find_map(|error| {
                let name = error.strip_prefix("duplicate field `")?.strip_suffix('`')?;
                shape[id]
                    .properties
                    .contains_key(name)
                    .then(|| name.to_owned())
            })
        };
        let (alias, name) = objects::bisect(&keys, field_among)?;
        Some((id, (*alias).to_owned(), name))
    })
}
