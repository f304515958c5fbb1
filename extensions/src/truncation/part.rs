//! One reply of a result that was cut, and how replies are measured.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolrack_core::{Output, extension::Payload};

use super::handle::Handles;

/// The room that is kept in each part for our notice or cursor.
pub(super) const MAX_NOTICE_CHARS: usize = 160;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part {
    Json(String),
    /// The whole result of `tools/call`.
    Result(Map<String, Value>),
}

impl From<Part> for Output {
    fn from(part: Part) -> Self {
        Self::from(match part {
            Part::Json(json) => Payload::Json(json),
            Part::Result(result) => Payload::Verbatim(Box::new(result)),
        })
    }
}

/// Characters as JavaScript counts them, since that is how most clients do. No other count of
/// characters is higher, and the count of bytes is never lower.
pub(super) fn length(text: &str) -> usize {
    match text.is_ascii() {
        true => text.len(),
        false => text.chars().map(char::len_utf16).sum(),
    }
}

/// The block that ends part number `part`, which `amount` more of `unit` follow.
pub(super) fn notice(amount: usize, unit: &str, part: usize, handles: Option<&Handles>) -> Value {
    let text = match handles {
        Some(handles) => format!(
            "[Cut to fit; {unit} left: {amount}. To go on, call read_result with the handle {} ]",
            handles.of(part + 1)
        ),
        None => format!("[Cut to fit; {unit} left out: {amount}. Ask for less at a time.]"),
    };
    json!({ "type": "text", "text": text })
}
