//! Everything that this crate reads from the text of serde's error messages.
//!
//! That text is not part of serde's API, so add nothing here. `tests` has serde produce each message,
//! and fails if one is reworded.

/// The field that a struct lacked.
pub(crate) fn missing_field(message: &str) -> Option<&str> {
    message.strip_prefix("missing field `")?.strip_suffix('`')
}

/// The field that a struct was given twice, by its own name even if an alias was used.
pub(crate) fn duplicate_field(message: &str) -> Option<&str> {
    message.strip_prefix("duplicate field `")?.strip_suffix('`')
}

/// The names, aliases included, that an enum lists when it is given an unknown variant.
pub(crate) fn expected_variants(message: &str) -> Option<impl Iterator<Item = &str>> {
    let names = message.strip_prefix("unknown variant `")?;
    Some(names.split('`').skip(2).step_by(2))
}

/// Whether serde could not read a 128-bit integer from a value that it had buffered.
pub(crate) fn is_unsupported_integer(message: &str) -> bool {
    message.ends_with("128 is not supported")
}

const MISMATCH_PREFIXES: &str = "invalid type|missing field|unknown field|unknown variant|data did not match|no variant of enum";
const MISMATCH_EXPECTATIONS: &str = "u8|u16|u32|u64|usize|i8|i16|i32|i64|isize|a nonzero|a character|an array of|a tuple of|tuple |struct |map with a single key";

/// Whether the message only says that a value has the wrong structure for a type, as happens while
/// serde looks for the variant that fits. Any other comes from a type's own validation.
pub(crate) fn is_type_mismatch(message: &str) -> bool {
    let expected = message.rsplit_once(", expected ").unwrap_or_default().1;
    MISMATCH_PREFIXES
        .split('|')
        .any(|prefix| message.starts_with(prefix))
        || MISMATCH_EXPECTATIONS
            .split('|')
            .any(|prefix| expected.starts_with(prefix))
        || expected.ends_with(" in sequence")
}
