//! Estimates memory before it is spent: parsed JSON can take a hundred times its length.

use serde_json::Value;

use crate::util::decode;

/// Requests up to this weight skip the budget, so large ones can never crowd them out. The limit
/// on calls in flight bounds them instead.
pub(super) const FREE_WEIGHT: usize = 64 * 1024;
/// The body, its parsed strings, the function's copy, and a reply of the same size.
pub(super) const WEIGHT_OF_A_BYTE: usize = 4;
/// About what serde_json allocates for each, and again for a function that takes a `Value`.
const WEIGHT_OF_A_VALUE: usize = 160;
const WEIGHT_OF_AN_ARRAY: usize = 600;
/// It starts with room for three keys. Each further one weighs as much as a value.
const WEIGHT_OF_AN_OBJECT: usize = 760;

/// Whether a quick overestimate already clears the request, as it does most.
pub(super) fn is_plainly_small(json: &[u8], most_depth: usize) -> bool {
    // Only a nesting limit below what the weight allows needs a count of its own.
    let is_shallow =
        || most_depth > FREE_WEIGHT / WEIGHT_OF_AN_OBJECT || count(json, b"[{") <= most_depth;
    json.len() <= 4096 && overestimate(json) <= FREE_WEIGHT && is_shallow()
}

/// The most that repair could add by parsing the lists and objects that strings spell out.
pub(super) fn weigh_quoted(value: &Value) -> usize {
    match value {
        Value::String(text) if text.trim_ascii_start().starts_with(['[', '{']) => {
            // A string inside it may be parsed in turn, and an escape there can stand for a bracket.
            let escapes = memchr::memmem::find_iter(text.as_bytes(), b"\\u").count();
            overestimate(text.as_bytes()) + escapes * WEIGHT_OF_AN_OBJECT
        }
        Value::Array(items) => items.iter().map(weigh_quoted).sum(),
        Value::Object(members) => members.values().map(weigh_quoted).sum(),
        _ => 0,
    }
}

/// Counts punctuation without regard to strings.
fn overestimate(json: &[u8]) -> usize {
    json.len() * WEIGHT_OF_A_BYTE
        + count(json, b",:") * WEIGHT_OF_A_VALUE
        + count(json, b"[{") * WEIGHT_OF_AN_OBJECT
}

/// Sums in bytes, which compiles to a few vector instructions.
fn count(json: &[u8], &[a, b]: &[u8; 2]) -> usize {
    let in_chunk = |chunk: &[u8]| {
        chunk
            .iter()
            .map(|&byte| u8::from(byte == a || byte == b))
            .sum::<u8>()
    };
    json.chunks(128)
        .map(|chunk| usize::from(in_chunk(chunk)))
        .sum()
}

/// The memory that a request needs, or `None` if it nests too deeply.
pub(super) fn weigh(json: &[u8], most_depth: usize) -> Option<usize> {
    let mut weight = json.len() * WEIGHT_OF_A_BYTE;
    let mut depth = 0usize;
    let mut spare_keys = 0;
    let mut at = 0;
    while let Some(byte) = json.get(at) {
        at += 1;
        match byte {
            b'"' => {
                let start = at - 1;
                at = end_of_string(json, at);
                if is_raw_value_key(&json[start..at]) {
                    return Some(usize::MAX);
                }
            }
            b':' if spare_keys > 0 => spare_keys -= 1,
            b',' | b':' => weight += WEIGHT_OF_A_VALUE,
            b'[' | b'{' if depth == most_depth => return None,
            b'[' => {
                depth += 1;
                weight += WEIGHT_OF_AN_ARRAY;
            }
            b'{' => {
                depth += 1;
                weight += WEIGHT_OF_AN_OBJECT;
                spare_keys = 3;
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Some(weight)
}

fn end_of_string(json: &[u8], mut at: usize) -> usize {
    while let Some(found) = memchr::memchr(b'"', &json[at..]) {
        let before = json[at..at + found].iter().rev();
        let backslashes = before.take_while(|&&byte| byte == b'\\').count();
        at += found + 1;
        if backslashes % 2 == 0 {
            return at;
        }
    }
    json.len()
}

/// serde_json parses the string under this key as JSON, so what follows it cannot be weighed.
fn is_raw_value_key(quoted: &[u8]) -> bool {
    matches!(quoted.get(1), Some(b'$' | b'\\'))
        && quoted.len() < 256
        && decode::<String>(quoted).is_ok_and(|key| key == "$serde_json::private::RawValue")
}
