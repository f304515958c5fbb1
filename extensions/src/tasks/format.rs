//! Reads stored JSON. A record of format 1 is converted, and one of a later format is refused.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use toolrack_core::store::StoreError;

use super::task::{FORMAT, Task};

pub(super) fn read_task(bytes: &[u8]) -> Result<Task, StoreError> {
    if let Ok(task @ Task { format: FORMAT, .. }) = read(bytes) {
        return Ok(task);
    }
    let mut record: Value = read(bytes)?;
    if record["format"] != 1 {
        return Err(unreadable());
    }
    convert_format_1(&mut record);
    read(record.to_string().as_bytes())
}

pub(super) fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StoreError> {
    let text = std::str::from_utf8(bytes).map_err(|_| unreadable())?;
    let mut json = serde_json::Deserializer::from_str(text);
    // The arguments have been checked against the configured depth.
    json.disable_recursion_limit();
    Deserialize::deserialize(&mut json).map_err(|_| unreadable())
}

/// Format 1 had no attachments, and its state followed from `work` and `end`.
fn convert_format_1(record: &mut Value) {
    let mut work = record["work"].take();
    record["format"] = FORMAT.into();
    if !work.is_object() {
        let ending = json!({ "end": record["end"].take(), "was_interrupted": record["was_cut"] });
        record["state"] = json!({ "ended": ending });
        return;
    }
    work["is_task"] = (!work["arguments"].is_null()).into();
    work["progress"] = record["progress"].take();
    for name in ["arguments", "history", "responses"] {
        work["inputs"][name] = work[name].take();
    }
    let state = if work["questions"] != json!({}) {
        "input_required"
    } else if work["was_handed_over"] == true {
        "handed_over"
    } else {
        "running"
    };
    record["state"][state] = work;
}

fn unreadable() -> StoreError {
    StoreError::new("a task was stored in a format that this version cannot read")
}
