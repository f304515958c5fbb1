//! JSON values as JSON Schema sees them: `1.0` is `1`, and the order of keys does not count.

use std::cmp::Ordering;

use serde_json::Value;

use crate::keywords::{self, Object};

/// A total order in which only equal values tie, so that lists can be sorted and searched.
pub(super) fn order(left: &Value, right: &Value) -> Ordering {
    match (left, right) {
        (Value::String(left), Value::String(right)) => left.cmp(right),
        (Value::Number(left), Value::Number(right)) => keywords::compare(left, right),
        (Value::Bool(left), Value::Bool(right)) => left.cmp(right),
        (Value::Array(left), Value::Array(right)) => (left.len().cmp(&right.len()))
            .then_with(|| first_difference(left.iter().zip(right).map(|(a, b)| order(a, b)))),
        (Value::Object(left), Value::Object(right)) => {
            left.len().cmp(&right.len()).then_with(|| {
                let pairs = by_key(left).into_iter().zip(by_key(right));
                first_difference(pairs.map(|(a, b)| a.0.cmp(b.0).then_with(|| order(a.1, b.1))))
            })
        }
        _ => rank(left).cmp(&rank(right)),
    }
}

fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    orders
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

fn by_key(object: &Object) -> Vec<(&String, &Value)> {
    let mut members: Vec<_> = object.iter().collect();
    members.sort_unstable_by_key(|(key, _)| *key);
    members
}

fn rank(value: &Value) -> u8 {
    match value {
        Value::Null => 0,
        Value::Bool(_) => 1,
        Value::Number(_) => 2,
        Value::String(_) => 3,
        Value::Array(_) => 4,
        Value::Object(_) => 5,
    }
}

pub(super) fn sorted(values: &[Value]) -> Vec<&Value> {
    let mut sorted: Vec<_> = values.iter().collect();
    sorted.sort_unstable_by(|left, right| order(left, right));
    sorted
}

pub(super) fn are_unique(values: &[Value]) -> bool {
    (sorted(values).windows(2)).all(|pair| order(pair[0], pair[1]).is_ne())
}
