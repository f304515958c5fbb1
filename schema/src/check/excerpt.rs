//! Short, single-line quotations of what a caller sent.

use std::io;

use serde_json::Value;

const MAX_VALUE_BYTES: usize = 60;
const MAX_KEY_BYTES: usize = 48;

/// The start of a value's JSON, and its size if that is not all of it.
pub(super) fn of_value(value: &Value) -> String {
    let (start, is_all) = start_of(value, MAX_VALUE_BYTES);
    match value {
        _ if is_all => start,
        Value::String(text) => format!("{start}... ({} characters)", text.chars().count()),
        Value::Array(items) => format!("{start}... ({})", count(items.len() as u64, "item")),
        Value::Object(members) => format!("{start}... ({})", count(members.len() as u64, "key")),
        _ => start,
    }
}

/// At most about `bytes` of a value's JSON.
pub(crate) fn of_json(value: &Value, bytes: usize) -> String {
    match start_of(value, bytes) {
        (all, true) => all,
        (start, false) => start + "...",
    }
}

fn start_of(value: &Value, bytes: usize) -> (String, bool) {
    // Writing stops with an error once the buffer is full.
    let mut buffer = io::Cursor::new(vec![0; bytes].into_boxed_slice());
    let is_all = serde_json::to_writer(&mut buffer, value).is_ok();
    let written = &buffer.get_ref()[..buffer.position() as usize];
    let whole_characters = written
        .utf8_chunks()
        .next()
        .map_or("", |chunk| chunk.valid());
    (whole_characters.to_owned(), is_all)
}

/// Adds `.key` to a path, or `["key"]` if the key is not a plain word.
pub(super) fn push_key(path: &mut String, key: &str) {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '$');
    if (1..=MAX_KEY_BYTES).contains(&key.len()) && key.chars().all(is_word) {
        if !path.is_empty() {
            path.push('.');
        }
        path.push_str(key);
    } else {
        let start = &key[..key.floor_char_boundary(MAX_KEY_BYTES)];
        let rest = if start.len() < key.len() { "..." } else { "" };
        path.push_str(&format!("[{}{rest}]", Value::from(start)));
    }
}

/// One line of about `bytes`. It keeps both ends: a path's last key and serde's "expected" are
/// what matters most.
pub(super) fn of_text(text: &str, bytes: usize) -> String {
    let short = if text.len() > bytes {
        let start = &text[..text.floor_char_boundary(bytes / 2)];
        let end = &text[text.ceil_char_boundary(text.len() - bytes / 2)..];
        format!("{start}...{end}")
    } else {
        text.to_owned()
    };
    short.replace(char::is_control, " ")
}

/// "1 item", "2 items".
pub fn count(number: u64, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}
