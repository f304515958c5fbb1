//! Finds the objects in a value, each with the schemas that describe it.

use std::ptr;

use foldhash::HashSet;
use serde_json::Value;

use crate::{
    check::Fuel,
    keywords::Object,
    shape::{Id, Kinds, Shape},
};

/// Objects, by their addresses.
pub(crate) type Objects = HashSet<*const Object>;

pub(super) fn all<'a>(shape: &Shape, id: Id, value: &'a Value) -> Vec<(Id, &'a Object)> {
    walk(shape, id, value, &|branches, value, fuel| {
        Vec::from_iter(shape.taken(branches, value, fuel))
    })
}

/// For a value that may be invalid: follows each branch that no tag rules out.
pub(super) fn possible<'a>(shape: &Shape, id: Id, value: &'a Value) -> Vec<(Id, &'a Object)> {
    walk(shape, id, value, &|branches, value, _| {
        let fits = |id: &Id| {
            shape[*id].kinds.has(Kinds::of(value))
                && value
                    .as_object()
                    .is_none_or(|members| shape.allows_tags(*id, members))
        };
        branches.iter().copied().filter(fits).collect()
    })
}

type Choose<'a> = &'a dyn Fn(&[Id], &Value, &mut Fuel) -> Vec<Id>;

fn walk<'a>(shape: &Shape, id: Id, value: &'a Value, choose: Choose<'_>) -> Vec<(Id, &'a Object)> {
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
            let chosen = choose(&union.branches, value, &mut fuel);
            next.extend(chosen.into_iter().map(|branch| (branch, value)));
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

/// One of `all` for which `find` finds something alone, if it does so for all together.
pub(super) fn bisect<T, U>(
    mut all: &[T],
    mut find: impl FnMut(&[T]) -> Option<U>,
) -> Option<(&T, U)> {
    find(all)?;
    while all.len() > 1 {
        let (first, second) = all.split_at(all.len() / 2);
        all = if find(first).is_some() { first } else { second };
    }
    Some((all.first()?, find(all)?))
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
