//! The names of a result's later parts.

use serde_json::Value;
use toolrack_core::util::random;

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
        let (stored, each) = (part - 1, self.parts_per_record);
        format!("{}_{}", self.record(stored / each), stored % each)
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
