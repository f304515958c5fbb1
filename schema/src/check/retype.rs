//! Rewrites whole floats as integers, where the schema takes no fractions.

use serde_json::Value;

use super::budget::WorkBudget;
use crate::{
    graph::{NodeId, ROOT, SchemaGraph, TypeSet, Union},
    keywords::MAX_HOPS,
};

/// From 2^53 on, several integers round to one float, so the one that was sent is not known.
const FIRST_INEXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// The integer that a float such as `3.0` is.
pub(super) fn as_integer(value: &Value) -> Option<Value> {
    let float = value.as_f64().filter(|_| value.is_f64())?;
    (float.fract() == 0.0 && !is_inexact(value)).then(|| (float as i64).into())
}

pub(super) fn is_inexact(value: &Value) -> bool {
    value
        .as_f64()
        .is_some_and(|number| number.abs() >= FIRST_INEXACT)
}

/// Expects a valid value. Returns whether it changed.
pub(crate) fn retype(graph: &SchemaGraph, value: &mut Value) -> bool {
    walk(graph, ROOT, &mut WorkBudget::for_value(value), value, 0)
}

fn walk(
    graph: &SchemaGraph,
    id: NodeId,
    budget: &mut WorkBudget,
    value: &mut Value,
    hops: usize,
) -> bool {
    let node = &graph[id];
    if hops > MAX_HOPS || !budget.spend(1) {
        return false;
    }
    let mut changed = false;
    match value {
        Value::Array(items) if budget.spend(items.len()) => {
            for (index, item) in items.iter_mut().enumerate() {
                changed |= (node.item(index)).is_some_and(|id| walk(graph, id, budget, item, 0));
            }
        }
        Value::Object(members) if budget.spend(members.len()) => {
            for (key, member) in members {
                changed |= (node.member(key)).is_some_and(|id| walk(graph, id, budget, member, 0));
            }
        }
        Value::Number(_) if !node.types.has(TypeSet::FRACTION) => {
            return as_integer(value).map(|whole| *value = whole).is_some();
        }
        _ => return false,
    }
    for part in &node.parts {
        changed |= walk(graph, *part, budget, value, hops + 1);
    }
    for Union { branches, .. } in &node.unions {
        if let Some(first_matching) = graph.first_matching(branches, value, budget) {
            changed |= walk(graph, first_matching, budget, value, hops + 1);
        }
    }
    changed
}
