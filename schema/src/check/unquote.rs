//! Parses a string that holds JSON, such as `"20"` or `"[1, 2]"`, if that loses nothing.

use serde_json::{Number, Value};

use crate::{
    decimal::{self, Decimal},
    graph::TypeSet,
};

/// The value in `text`, if it is of a wanted kind. Never another string.
pub(super) fn unquote(text: &str, wanted: TypeSet) -> Option<Value> {
    let text = text.trim_ascii();
    let value = match text.as_bytes().first()? {
        b'[' if wanted.has(TypeSet::ARRAY) => serde_json::from_str(text).ok()?,
        b'{' if wanted.has(TypeSet::OBJECT) => serde_json::from_str(text).ok()?,
        b'-' | b'0'..=b'9' => number(text, wanted)?.into(),
        _ if text.eq_ignore_ascii_case("true") => true.into(),
        _ if text.eq_ignore_ascii_case("false") => false.into(),
        _ if text == "null" => Value::Null,
        _ => return None,
    };
    wanted.has(TypeSet::of(&value)).then_some(value)
}

fn number(text: &str, wanted: TypeSet) -> Option<Number> {
    let number: Number = text.parse().ok()?;
    if !number.is_f64() {
        return Some(number);
    }
    // This reads the digits, because a float would round `3.0000000000000001` to an integer.
    let exact = Decimal::parse(text).and_then(|number| number.as_integer());
    if !wanted.has(TypeSet::FRACTION) {
        return Number::from_i128(exact?);
    }
    let underflowed = number.as_f64() == Some(0.0) && exact != Some(0);
    // A type that takes text too, such as a decimal, would have kept the digits that a float loses.
    let is_rounded = wanted.has(TypeSet::TEXT)
        && decimal::order(text, &number.to_string()).is_none_or(|order| order.is_ne());
    (!underflowed && !is_rounded).then_some(number)
}
