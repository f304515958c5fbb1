//! The parts of a result that was cut, the handles that name them, and how their length is
//! measured.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolrack_core::{Output, extension::Payload, util::random};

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
    if text.is_ascii() {
        text.len()
    } else {
        text.chars().map(char::len_utf16).sum()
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

const PREFIX: &str = "rest_";

/// Parts are stored in records of about this many characters, so that a long result takes few
/// writes, and reading one part does not read all of them.
const RECORD_LENGTH: usize = 256 * 1024;

/// Makes the handles of one result.
pub(super) struct Handles {
    /// The random start of each handle. Nothing else guards an anonymous caller's result.
    secret: String,
    pub parts_per_record: usize,
}

impl Handles {
    pub fn new(budget: usize) -> Self {
        Self {
            secret: format!("{PREFIX}{:016x}{:016x}", random(), random()),
            parts_per_record: (RECORD_LENGTH / budget).max(1),
        }
    }

    pub fn record(&self, number: usize) -> String {
        format!("{}_{number}", self.secret)
    }

    /// The handle of a part. Part 0 is the reply itself, and has none.
    pub fn of(&self, part: usize) -> String {
        let record = self.record((part - 1) / self.parts_per_record);
        format!("{record}_{}", (part - 1) % self.parts_per_record)
    }

    /// A handle that this tool also takes as its cursor.
    pub fn cursor(&self, tool: &str, part: usize) -> String {
        format!("{tool}:{}", self.of(part))
    }
}

/// The id of the record that a handle or a cursor names, and the place in it.
pub(super) fn locate(handle: &str) -> Option<(&str, usize)> {
    let handle = handle.trim().rsplit(':').next()?;
    let (record, place) = handle.rsplit_once('_')?;
    Some((record, place.parse().ok()?)).filter(|_| record.starts_with(PREFIX))
}

/// The argument that holds a cursor that we put into a page of this tool, whatever its name.
pub fn cursor_among<'a>(arguments: &'a Value, tool: &str) -> Option<&'a str> {
    match arguments {
        Value::String(text) => {
            let handle = text.strip_prefix(tool)?.strip_prefix(':')?;
            locate(handle).map(|_| &**text)
        }
        Value::Object(members) => members.values().find_map(|it| cursor_among(it, tool)),
        _ => None,
    }
}
