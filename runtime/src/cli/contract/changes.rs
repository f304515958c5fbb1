//! What differs between two contracts, apart from their schemas.

use serde_json::{Value, json};
use toolrack_schema::{Direction, changed};

use super::{
    file::{Contract, Entry, TaskSupport},
    flatten::{self, Unflattened},
};

pub(super) struct Change {
    pub is_breaking: bool,
    /// Its line in the report, with the line end.
    pub line: String,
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
            let subject = format!("{} `{}`", primitive.noun(), name.escape_debug());
            let mut report = |is_breaking, path: &str, what: &str| {
                let verdict = if is_breaking {
                    "BREAKING"
                } else {
                    "compatible"
                };
                let comma = if path.is_empty() { "" } else { ", " };
                let path = path.escape_debug();
                let line = format!("{verdict:10} {subject}{comma}{path}: {what}\n");
                changes.push(Change { is_breaking, line });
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
    let mut compare_values = |what, values: [Value; 2], is_breaking| {
        let [before, after] = values.each_ref().map(|it| (!it.is_null()).then_some(it));
        if before != after {
            report(is_breaking, "", &changed(what, before, after));
        }
    };
    let both = [old, new];
    compare_values("route", both.map(|it| json!(it.route)), true);
    compare_values("scope", both.map(|it| json!(it.scope)), new.scope.is_some());
    compare_values("URI", both.map(|it| json!(it.uri)), true);
    compare_values("media type", both.map(|it| json!(it.mime_type)), true);
    for (hint, guarantee) in GUARANTEES {
        // A read-only tool is neither destructive nor harmed by a repeat, whatever it says.
        let is_implied = matches!(hint, "destructiveHint" | "idempotentHint")
            && new.annotations.get("readOnlyHint") == Some(&true);
        let is_breaking = old.annotations.get(hint) == Some(&guarantee) && !is_implied;
        let values = both.map(|it| json!(it.annotations.get(hint)));
        compare_values(hint, values, is_breaking);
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
    // A model can call only what is listed, so to a model an unlisted tool has been removed.
    match (old.unlisted, new.unlisted) {
        (false, true) if old.deprecated => report(false, "", "unlisted after its deprecation"),
        (false, true) => report(true, "", "unlisted without being deprecated first"),
        (true, false) => report(false, "", "now listed"),
        _ => {}
    }
    match (old.deprecated, new.deprecated) {
        (false, true) => report(false, "", "deprecated"),
        (true, false) => report(false, "", "no longer deprecated"),
        _ if old.description != new.description => report(false, "", "description changed"),
        _ => {}
    }
    // One line with the cause replaces a line for each argument that it seems to add or remove.
    let mut explained = Vec::new();
    for Unflattened { parameter, fields } in flatten::find(&old.input, &new.input) {
        let names = fields
            .iter()
            .map(|name| format!("`{}`", name.escape_debug()));
        let what = format!(
            "clients send {} at the top level, and not inside it; put `#[arg(flatten)]` on this parameter",
            names.collect::<Vec<_>>().join(", ")
        );
        report(true, &format!("input.{parameter}"), &what);
        explained.extend(
            fields
                .iter()
                .chain([&parameter])
                .map(|name| format!("input.{name}")),
        );
    }
    let mut compare_schemas = |direction, old, new| {
        for change in compare_with_limits(direction, old, new) {
            if !explained.contains(&change.path) {
                report(change.is_breaking, &change.path, &change.what);
            }
        }
    };
    compare_schemas(Direction::Input, &old.input, &new.input);
    match (&old.output, &new.output) {
        // Only another server's list has a result that is not an object.
        (Some(old), Some(new)) if old["type"] != "object" && new["required"][0] == "result" => {
            report(
                true,
                "output",
                r#"the result is now wrapped as `{"result": ...}`"#,
            );
        }
        (Some(old), Some(new)) => compare_schemas(Direction::Output, old, new),
        (Some(_), None) => report(true, "output", "the result is no longer typed"),
        (None, Some(_)) => report(false, "output", "the result is now typed"),
        (None, None) => {}
    }
}

fn compare_with_limits(
    direction: Direction,
    old: &Value,
    new: &Value,
) -> Vec<toolrack_schema::Change> {
    #[cfg(feature = "files")]
    let is_loosened = toolrack_extensions::files::is_limit_loosened;
    #[cfg(not(feature = "files"))]
    let is_loosened = |_: &str, _: &Value, _: &Value| false;
    let binding = ["x-mcp-header", "x-max-size", "x-accept"];
    toolrack_schema::compare(direction, old, new, &binding, is_loosened)
}

#[cfg(all(test, feature = "files"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_limit_that_refuses_more_files_is_breaking() {
        for (keyword, old, new, is_breaking) in [
            ("x-max-size", "20 MB", "1 GB", false),
            ("x-max-size", "20 MiB", "20 MB", true),
            ("x-max-size", "20 MB", "large", true),
            ("x-accept", "text/csv", ".tsv, text/csv", false),
            ("x-accept", "image/png", "image/*", false),
            ("x-accept", "image/*", "image/png", true),
            ("x-accept", "text/csv, .tsv", "text/*", true),
            ("x-mcp-header", "Region", "Zone", true),
        ] {
            let [before, after] =
                [old, new].map(|it| json!({ "properties": { "scan": { keyword: it } } }));
            let changes = compare_with_limits(Direction::Input, &before, &after);
            let verdicts: Vec<_> = changes.iter().map(|it| it.is_breaking).collect();
            assert_eq!(verdicts, [is_breaking], "{old} to {new}");
        }
    }
}
