//! Estimates memory before it is spent: parsed JSON can take a hundred times its length.

use serde_json::Value;

use crate::util::decode;

/// Requests that need no more memory than this skip the budget, so large ones can never crowd them
/// out. The limit on calls in flight bounds them instead.
pub(super) const MAX_UNCOUNTED_BYTES: usize = 64 * 1024;
/// Each byte of a body is held up to four times: in the body, in its parsed strings, in the
/// function's copy, and in a reply of the same size.
pub(super) const BYTES_PER_BYTE: usize = 4;
/// About what serde_json allocates for one value, doubled for a function that takes its own
/// `Value`.
const BYTES_PER_VALUE: usize = 160;
const BYTES_PER_ARRAY: usize = 600;
/// An object starts with room for three keys. Each further key costs as much as a value.
const BYTES_PER_OBJECT: usize = 760;

/// Whether a quick overestimate shows that the request is small and shallow. Most requests are.
pub(super) fn is_clearly_small(json: &[u8], max_depth: usize) -> bool {
    // A small request has few brackets, so they need counting only if the depth limit is very low.
    let is_shallow =
        || max_depth > MAX_UNCOUNTED_BYTES / BYTES_PER_OBJECT || count(json, b"[{") <= max_depth;
    json.len() <= 4096 && overestimate(json) <= MAX_UNCOUNTED_BYTES && is_shallow()
}

/// The most that repair could add by parsing the lists and objects that strings spell out.
pub(super) fn estimate_repair(value: &Value) -> usize {
    match value {
        Value::String(text) if text.trim_ascii_start().starts_with(['[', '{']) => {
            // A string inside it may be parsed in turn, and an escape there can stand for a bracket.
            let escapes = memchr::memmem::find_iter(text.as_bytes(), b"\\u").count();
            overestimate(text.as_bytes()) + escapes * BYTES_PER_OBJECT
        }
        Value::Array(items) => items.iter().map(estimate_repair).sum(),
        Value::Object(members) => members.values().map(estimate_repair).sum(),
        _ => 0,
    }
}

/// Estimates memory from the punctuation alone. It counts what is inside strings too, so it is
/// never too low.
fn overestimate(json: &[u8]) -> usize {
    json.len() * BYTES_PER_BYTE
        + count(json, b",:") * BYTES_PER_VALUE
        + count(json, b"[{") * BYTES_PER_OBJECT
}

/// Counts the bytes that equal `a` or `b`. Each chunk is summed in a `u8`, which compiles to a few
/// vector instructions.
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
pub(super) fn estimate_memory(json: &[u8], max_depth: usize) -> Option<usize> {
    let mut estimate = json.len() * BYTES_PER_BYTE;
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
            b',' | b':' => estimate += BYTES_PER_VALUE,
            b'[' | b'{' if depth == max_depth => return None,
            b'[' => {
                depth += 1;
                estimate += BYTES_PER_ARRAY;
            }
            b'{' => {
                depth += 1;
                estimate += BYTES_PER_OBJECT;
                spare_keys = 3;
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Some(estimate)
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

/// serde_json parses the string under this key as JSON, so its memory cannot be estimated.
fn is_raw_value_key(quoted: &[u8]) -> bool {
    matches!(quoted.get(1), Some(b'$' | b'\\'))
        && quoted.len() < 256
        && decode::<String>(quoted).is_ok_and(|key| key == "$serde_json::private::RawValue")
}
