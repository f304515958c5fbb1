//! `format`: numeric ones become bounds, and only the standard string ones are published.

use std::cmp::Ordering;

use serde_json::Number;

use crate::keywords::{self, Object};

/// Which way values travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the caller.
    Input,
    /// To the caller.
    Output,
}

/// The formats that clients' validators know, each with an example for error messages.
const STANDARD: &[(&str, &str)] = &[
    ("date", "2025-01-31"),
    ("date-time", "2025-01-31T09:30:00Z"),
    ("duration", "PT1H30M"),
    ("email", "name@example.com"),
    ("hostname", "example.com"),
    ("ipv4", "192.0.2.1"),
    ("ipv6", "2001:db8::1"),
    ("json-pointer", "/items/0"),
    ("regex", "^[a-z]+$"),
    ("relative-json-pointer", "1/name"),
    ("time", "09:30:00Z"),
    ("uri", "https://example.com/page"),
    ("uri-reference", "/page"),
    ("uri-template", "/items/{id}"),
    ("uuid", "123e4567-e89b-12d3-a456-426614174000"),
];

/// The non-standard formats that schemars uses for chrono, jiff and `IpAddr`.
pub(crate) const SCHEMARS_FORMATS: &[(&str, &str)] = &[
    ("ip", "192.0.2.1"),
    ("partial-date-time", "2025-01-31T09:30:00"),
    ("partial-time", "09:30:00"),
    ("zoned-date-time", "2025-01-31T09:30:00+01:00[Europe/Paris]"),
];

/// Formats that are not published for results. jiff writes `PT1.5S` and `Url` writes `|`, which
/// these formats forbid, so a client that checks them would reject a correct result.
const INPUT_ONLY_FORMATS: [&str; 2] = ["duration", "uri"];

/// Formats that are enforced but never published: an integer that serde can read. `3.0` or 2^64
/// would otherwise fail inside a flattened `Option`, which serde turns into `None` without a word.
pub(crate) const SIGNED: &str = "toolrack:i64";
pub(crate) const UNSIGNED: &str = "toolrack:u64";
pub(crate) const WIDE: &str = "toolrack:i128";

/// Whether the schema is that of a Rust integer.
pub(crate) fn is_rust_integer(schema: &Object) -> bool {
    matches!(
        keywords::text(schema, "format"),
        Some(SIGNED | UNSIGNED | WIDE)
    )
}

pub(crate) fn example_of(format: &str) -> Option<&'static str> {
    let mut all = STANDARD.iter().chain(SCHEMARS_FORMATS);
    all.find(|(name, _)| *name == format).map(|known| known.1)
}

/// Drops a number's format. An input gets the range that the format stood for.
pub(crate) fn replace_numeric(schema: &mut Object, direction: Direction) {
    if !matches!(keywords::sole_type(schema), Some("integer" | "number")) {
        return;
    }
    let Some(format) = schema.shift_remove("format") else {
        return;
    };
    let format = format.as_str().filter(|_| direction == Direction::Input);
    let readable = match format {
        Some("int8" | "int16" | "int32" | "int64" | "int" | "uint8" | "uint16" | "uint32") => {
            Some(SIGNED)
        }
        Some("uint64" | "uint") => Some(UNSIGNED),
        Some("int128" | "uint128") => Some(WIDE),
        _ => None,
    };
    schema.extend(readable.map(|format| ("format".to_owned(), format.into())));
    // 64-bit limits stay out: JavaScript rounds them to numbers beyond the range.
    let (least, most) = match format {
        Some("int8") => (i8::MIN.into(), i8::MAX.into()),
        Some("int16") => (i16::MIN.into(), i16::MAX.into()),
        Some("int32") => (i32::MIN.into(), i32::MAX.into()),
        Some("uint8") => (0.into(), u8::MAX.into()),
        Some("uint16") => (0.into(), u16::MAX.into()),
        Some("uint32") => (0.into(), u32::MAX.into()),
        // serde would turn a larger number into infinity.
        Some("float") => (finite(-3.402_823_5e38), finite(3.402_823_5e38)),
        _ => return,
    };
    tighten(schema, "minimum", least, Ordering::Greater);
    tighten(schema, "maximum", most, Ordering::Less);
}

fn finite(number: f64) -> Number {
    Number::from_f64(number).expect("a finite literal")
}

fn tighten(schema: &mut Object, keyword: &str, bound: Number, tighter: Ordering) {
    let current = schema.get(keyword).and_then(|current| current.as_number());
    if current.is_none_or(|current| keywords::compare(&bound, current) == tighter) {
        schema.insert(keyword.to_owned(), bound.into());
    }
}

/// The paragraph that [`keep_only_standard`] left in place of a format.
pub(crate) fn hint_in(schema: &Object) -> Option<&str> {
    let mut paragraphs = keywords::text(schema, "description")?.rsplit("\n\n");
    paragraphs.find(|text| text.starts_with("Written like `") || text.starts_with("Format: `"))
}

/// Moves a format that clients would warn about, or misapply, into the description.
pub(crate) fn keep_only_standard(schema: &mut Object, direction: Direction) {
    if is_rust_integer(schema) {
        schema.shift_remove("format");
    }
    let Some(format) = keywords::text(schema, "format") else {
        return;
    };
    let is_input_only = direction == Direction::Output && INPUT_ONLY_FORMATS.contains(&format);
    if !is_input_only && STANDARD.iter().any(|(name, _)| *name == format) {
        return;
    }
    let hint = match example_of(format) {
        Some(example) => format!("Written like `{example}`."),
        None => format!("Format: `{format}`."),
    };
    schema.shift_remove("format");
    keywords::describe(schema, &hint);
}
