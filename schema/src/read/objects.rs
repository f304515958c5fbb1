//! Finds the objects in a valid value, each with the schemas that describe it.

use std::ptr;

use foldhash::HashSet;
use serde_json::Value;

use crate::{
    check::Fuel,
    keywords::Object,
    shape::{Id, Kinds, Shape},
};

/// Objects, by their addresses.
pub(super) type Objects = HashSet<*const Object>;

pub(super) fn all<'a>(shape: &Shape, id: Id, value: &'a Value) -> Vec<(Id, &'a Object)> {
    let (mut found, mut fuel) = (Vec::new(), Fuel::for_value(value));
    let mut next = vec![(id, value)];
    while let Some((id, value)) = next.pop() {
        let node = &shape[id];
        match value {
            Value::Array(items) if fuel.spend(items.len()) => {
                let items = items.iter().enumerate().rev();
                next.extend(items.filter_map(|(index, item)| Some((node.item(index)?, item))));
            }
            Value::Object(members) if fuel.spend(members.len()) => {
                found.push((id, members));
                next.extend(
                    (members.iter()).filter_map(|(key, held)| Some((node.member(key)?, held))),
                );
            }
            _ => continue,
        }
        next.extend(node.parts.iter().map(|part| (*part, value)));
        for union in &node.unions {
            let taken = shape.taken(&union.branches, value, &mut fuel);
            next.extend(taken.map(|branch| (branch, value)));
        }
    }
    found
}

/// The maps whose keys schemars describes as integers.
pub(super) fn integer_keyed(shape: &Shape, objects: &[(Id, &Object)]) -> Objects {
    let is_integer_keyed = |id: Id| {
        shape[id].kinds.has(Kinds::OBJECT)
            && shape[id].has_patterns()
            && (shape.keywords(id))
                .and_then(|schema| schema.get("patternProperties")?.as_object())
                .is_some_and(|all| all.keys().all(|key| key == r"^\d+$" || key == r"^-?\d+$"))
    };
    let maps = objects.iter().filter(|(id, _)| is_integer_keyed(*id));
    maps.map(|(_, object)| ptr::from_ref(*object)).collect()
}

/// The steps from `within` to one of its objects, the innermost first.
pub(super) fn steps_to(object: &Object, within: &Value) -> Option<Vec<String>> {
    let (mut steps, step) = match within {
        Value::Object(members) if ptr::eq(members, object) => return Some(Vec::new()),
        Value::Object(members) => (members.iter())
            .find_map(|(key, member)| Some((steps_to(object, member)?, key.clone())))?,
        Value::Array(items) => (items.iter().enumerate())
            .find_map(|(index, item)| Some((steps_to(object, item)?, format!("[{index}]"))))?,
        _ => return None,
    };
    steps.push(step);
    Some(steps)
}
