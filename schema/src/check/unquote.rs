//! Reads the value that a string spells out, if that loses nothing.

use serde_json::{Number, Value};

use crate::{decimal, shape::Kinds};

/// The value in `text`, if it is of a wanted kind. Never another string.
pub(super) fn unquote(text: &str, wanted: Kinds) -> Option<Value> {
    let text = text.trim_ascii();
    let value = match text.as_bytes().first()? {
        b'[' if wanted.has(Kinds::ARRAY) => serde_json::from_str(text).ok()?,
        b'{' if wanted.has(Kinds::OBJECT) => serde_json::from_str(text).ok()?,
        b'-' | b'0'..=b'9' => number(text, wanted)?.into(),
        _ if text.eq_ignore_ascii_case("true") => true.into(),
        _ if text.eq_ignore_ascii_case("false") => false.into(),
        _ if text == "null" => Value::Null,
        _ => return None,
    };
    wanted.has(Kinds::of(&value)).then_some(value)
}

fn number(text: &str, wanted: Kinds) -> Option<Number> {
    let number: Number = text.parse().ok()?;
    if !number.is_f64() {
        return Some(number);
    }
    let exact = exact_integer(text);
    if !wanted.has(Kinds::FRACTION) {
        return Number::from_i128(exact?);
    }
    let underflowed = number.as_f64() == Some(0.0) && exact != Some(0);
    // A type that takes text too, such as a decimal, would have kept the digits that a float loses.
    let is_rounded = wanted.has(Kinds::TEXT)
        && decimal::order(text, &number.to_string()).is_none_or(|order| order.is_ne());
    (!underflowed && !is_rounded).then_some(number)
}

/// The integer that a JSON number such as `3.0` or `1e3` is, read from its digits: a float would
/// round `3.0000000000000001`.
fn exact_integer(text: &str) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let significant = digits.trim_end_matches('0');
    if matches!(significant, "" | "-") {
        return Some(0);
    }
    let zeros = (digits.len() - significant.len()) as i64 - fraction.len() as i64;
    let power = u32::try_from(exponent.parse::<i64>().ok()?.checked_add(zeros)?).ok()?;
    (significant.parse::<i128>().ok()?).checked_mul(10_i128.checked_pow(power)?)
}
