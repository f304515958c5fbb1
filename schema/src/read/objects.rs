//! Finds the objects in a value, each with the schemas that describe it.

use std::ptr;

use foldhash::HashSet;
use serde_json::Value;

use crate::{
    check::WorkBudget,
    graph::{NodeId, SchemaGraph, TypeSet},
    keywords::Object,
};

/// Objects, by their addresses.
pub(crate) type ObjectSet = HashSet<*const Object>;

pub(super) fn all<'a>(
    graph: &SchemaGraph,
    id: NodeId,
    value: &'a Value,
) -> Vec<(NodeId, &'a Object)> {
    walk(graph, id, value, &|branches, value, budget| {
        Vec::from_iter(graph.first_matching(branches, value, budget))
    })
}

/// For a value that may be invalid: follows each branch that no tag rules out.
pub(super) fn possible<'a>(
    graph: &SchemaGraph,
    id: NodeId,
    value: &'a Value,
) -> Vec<(NodeId, &'a Object)> {
    walk(graph, id, value, &|branches, value, _| {
        let fits = |id: &NodeId| {
            graph[*id].types.has(TypeSet::of(value))
                && (value.as_object()).is_none_or(|members| graph.allows_tags(*id, members))
        };
        branches.iter().copied().filter(fits).collect()
    })
}

type BranchFilter<'a> = &'a dyn Fn(&[NodeId], &Value, &mut WorkBudget) -> Vec<NodeId>;

fn walk<'a>(
    graph: &SchemaGraph,
    id: NodeId,
    value: &'a Value,
    choose: BranchFilter<'_>,
) -> Vec<(NodeId, &'a Object)> {
    let mut found = Vec::new();
    let mut budget = WorkBudget::for_value(value);
    let mut next = vec![(id, value)];
    while let Some((id, value)) = next.pop() {
        let node = &graph[id];
        match value {
            Value::Array(items) if budget.spend(items.len()) => {
                let items = items.iter().enumerate().rev();
                next.extend(items.filter_map(|(index, item)| Some((node.item(index)?, item))));
            }
            Value::Object(members) if budget.spend(members.len()) => {
                found.push((id, members));
                let members = members.iter();
                next.extend(members.filter_map(|(key, member)| Some((node.member(key)?, member))));
            }
            _ => continue,
        }
        next.extend(node.parts.iter().map(|part| (*part, value)));
        for union in &node.unions {
            let chosen = choose(&union.branches, value, &mut budget);
            next.extend(chosen.into_iter().map(|branch| (branch, value)));
        }
    }
    found
}

/// The maps whose keys schemars describes as integers.
pub(super) fn integer_keyed(graph: &SchemaGraph, objects: &[(NodeId, &Object)]) -> ObjectSet {
    let is_integer_keyed = |id: NodeId| {
        graph[id].types.has(TypeSet::OBJECT)
            && graph[id].has_patterns()
            && (graph.keywords(id))
                .and_then(|schema| schema.get("patternProperties")?.as_object())
                .is_some_and(|all| all.keys().all(|key| key == r"^\d+$" || key == r"^-?\d+$"))
    };
    let maps = objects.iter().filter(|(id, _)| is_integer_keyed(*id));
    maps.map(|(_, object)| ptr::from_ref(*object)).collect()
}

/// Finds by bisection one element for which `find` succeeds alone, if it succeeds for all of them
/// together.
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
