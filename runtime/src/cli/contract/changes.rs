//! What differs between two contracts, apart from their schemas.

use std::fmt;

use serde_json::Value;
use toolrack_schema::{Direction, changed};

use super::file::{Contract, Entry, TaskSupport};

pub(super) struct Change {
    pub is_breaking: bool,
    /// Such as "tool `get_stock`".
    subject: String,
    /// Such as `input.filter.ids[]`; empty for the subject as a whole.
    path: String,
    what: String,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.is_breaking {
            "BREAKING  "
        } else {
            "compatible"
        };
        write!(f, "{verdict} {}", self.subject)?;
        if !self.path.is_empty() {
            write!(f, ", {}", self.path.escape_debug())?;
        }
        write!(f, ": {}", self.what)
    }
}

/// Each annotation, with the value that guarantees more than MCP's default. Losing that value is a
/// breaking change.
const GUARANTEES: [(&str, bool); 4] = [
    ("readOnlyHint", true),
    ("destructiveHint", false),
    ("idempotentHint", true),
    ("openWorldHint", false),
];

/// Breaking changes come first.
pub(super) fn between(old: &Contract, new: &Contract) -> Vec<Change> {
    let mut changes = Vec::new();
    for ((primitive, old), (_, new)) in old.sections().into_iter().zip(new.sections()) {
        let added = new.keys().filter(|name| !old.contains_key(*name));
        for name in old.keys().chain(added) {
            let mut report = |is_breaking, path: &str, what: &str| {
                changes.push(Change {
                    is_breaking,
                    subject: format!("{} `{}`", primitive.noun(), name.escape_debug()),
                    path: path.to_owned(),
                    what: what.to_owned(),
                });
            };
            match (old.get(name), new.get(name)) {
                (Some(old), Some(new)) => compare(old, new, &mut report),
                (Some(old), None) if old.deprecated => {
                    report(false, "", "removed after its deprecation")
                }
                (Some(_), None) => report(true, "", "removed without being deprecated first"),
                (None, _) => report(false, "", "added"),
            }
        }
    }
    changes.sort_by_key(|change| !change.is_breaking);
    changes
}

fn compare(old: &Entry, new: &Entry, report: &mut dyn FnMut(bool, &str, &str)) {
    for (what, before, after, is_breaking) in [
        ("route", Some(&old.route), Some(&new.route), true),
        (
            "scope",
            old.scope.as_ref(),
            new.scope.as_ref(),
            new.scope.is_some(),
        ),
        ("URI", old.uri.as_ref(), new.uri.as_ref(), true),
        (
            "media type",
            old.mime_type.as_ref(),
            new.mime_type.as_ref(),
            true,
        ),
    ] {
        if before != after {
            let [before, after] = [before, after].map(|text| text.cloned().map(Value::from));
            report(
                is_breaking,
                "",
                &changed(what, before.as_ref(), after.as_ref()),
            );
        }
    }
    for (hint, guarantee) in GUARANTEES {
        let [before, after] = [old, new].map(|entry| entry.annotations.get(hint).copied());
        if before != after {
            // A read-only tool is neither destructive nor harmed by a repeat, whatever it says.
            let is_implied = matches!(hint, "destructiveHint" | "idempotentHint")
                && new.annotations.get("readOnlyHint") == Some(&true);
            let is_breaking = before == Some(guarantee) && !is_implied;
            let [before, after] = [before, after].map(|hint| hint.map(Value::from));
            report(
                is_breaking,
                "",
                &changed(hint, before.as_ref(), after.as_ref()),
            );
        }
    }
    if old.task != new.task {
        let what = match new.task {
            Some(TaskSupport::Required) => "it now needs a client with the tasks extension",
            Some(TaskSupport::Optional) if old.task.is_none() => {
                "a reply may now be a task or a handle"
            }
            Some(TaskSupport::Optional) => "it no longer needs the tasks extension",
            None => "it is no longer a task",
        };
        report(new.task > old.task, "", what);
    }
    for (guarantee, before, after) in [
        ("resumes after a restart", old.resume, new.resume),
        (
            "runs at most once for a key",
            old.at_most_once,
            new.at_most_once,
        ),
    ] {
        if before != after {
            let when = if after { "now" } else { "no longer" };
            report(before, "", &format!("it {when} {guarantee}"));
        }
    }
    match (old.deprecated, new.deprecated) {
        (false, true) => report(false, "", "deprecated"),
        (true, false) => report(false, "", "no longer deprecated"),
        _ if old.description != new.description => report(false, "", "description changed"),
        _ => {}
    }
    compare_schemas(Direction::Input, &old.input, &new.input, report);
    match (&old.output, &new.output) {
        (Some(old), Some(new)) => compare_schemas(Direction::Output, old, new, report),
        (Some(_), None) => report(true, "output", "the result is no longer typed"),
        (None, Some(_)) => report(false, "output", "the result is now typed"),
        (None, None) => {}
    }
}

fn compare_schemas(
    direction: Direction,
    old: &Value,
    new: &Value,
    report: &mut dyn FnMut(bool, &str, &str),
) {
    for change in toolrack_schema::compare(direction, old, new, &["x-mcp-header"]) {
        report(change.is_breaking, &change.path, &change.what);
    }
}
