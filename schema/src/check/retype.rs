//! Rewrites whole floats as integers, where the schema takes no fractions.

use serde_json::Value;

use super::fuel::{Fuel, MOST_HOPS};
use crate::shape::{Id, Kinds, ROOT, Shape, Union};

/// From here on a float stands for several integers, so the one that was sent is not known.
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
pub(crate) fn retype(shape: &Shape, value: &mut Value) -> bool {
    walk(shape, ROOT, &mut Fuel::for_value(value), value, 0)
}

fn walk(shape: &Shape, id: Id, fuel: &mut Fuel, value: &mut Value, hops: usize) -> bool {
    let node = &shape[id];
    if hops > MOST_HOPS || !fuel.spend(1) {
        return false;
    }
    let mut changed = false;
    match value {
        Value::Array(items) if fuel.spend(items.len()) => {
            for (index, item) in items.iter_mut().enumerate() {
                changed |= (node.item(index)).is_some_and(|id| walk(shape, id, fuel, item, 0));
            }
        }
        Value::Object(members) if fuel.spend(members.len()) => {
            for (key, member) in members {
                changed |= (node.member(key)).is_some_and(|id| walk(shape, id, fuel, member, 0));
            }
        }
        Value::Number(_) if !node.kinds.has(Kinds::FRACTION) => {
            return as_integer(value).map(|whole| *value = whole).is_some();
        }
        _ => return false,
    }
    for part in &node.parts {
        changed |= walk(shape, *part, fuel, value, hops + 1);
    }
    for Union { branches, .. } in &node.unions {
        if let Some(taken) = shape.taken(branches, value, fuel) {
            changed |= walk(shape, taken, fuel, value, hops + 1);
        }
    }
    changed
}
