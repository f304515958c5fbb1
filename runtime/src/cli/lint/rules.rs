//! What `lint` looks for.

use std::time::Duration;

use serde_json::Value;
use toolrack_core::{Primitive, extension::Function};
use toolrack_schema::{PortabilityIssue, Unreadable, nearest};

use super::verbs;

/// Cursor is reported to drop a tool whose name and server name together are longer than this.
const MAX_PREFIXED_NAME_LENGTH: usize = 60;

/// The TypeScript SDK, and so most clients, give up on a call after this long.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Finding {
    pub rule: &'static str,
    pub problem: String,
    pub fix: String,
}

pub(super) struct LintOptions<'a> {
    pub server: &'a str,
    pub extra_verbs: &'a [String],
}

/// Each problem that a rule has found, with its fix.
type Problems = Vec<(String, String)>;

type Rule = fn(&Function, &LintOptions<'_>) -> Problems;

const RULES: [(&str, Rule); 12] = [
    ("verb", verb),
    ("name-length", name_length),
    ("undocumented-argument", undocumented_argument),
    ("recursive", recursive),
    ("untyped", untyped),
    ("union", union),
    ("unreadable", unreadable),
    ("unchecked", unchecked),
    ("wide-id", wide_id),
    ("destructive", destructive),
    ("read-only", read_only),
    ("task", task),
];

pub(super) fn check(function: &Function, options: &LintOptions<'_>) -> Vec<Finding> {
    let allowed: Vec<_> = function.notes.allow.iter().map(String::as_str).collect();
    let applies = |rule: &str| match function.primitive() {
        Primitive::Tool => true,
        Primitive::Prompt => matches!(rule, "undocumented-argument" | "unreadable" | "unchecked"),
        _ => false,
    };
    let mut findings: Vec<_> = allowed.iter().copied().filter_map(unknown_rule).collect();
    for (rule, check) in RULES
        .into_iter()
        .filter(|(rule, _)| applies(rule) && !allowed.contains(rule))
    {
        let found = check(function, options).into_iter();
        findings.extend(found.map(|(problem, fix)| Finding { rule, problem, fix }));
    }
    findings
}

fn unknown_rule(name: &str) -> Option<Finding> {
    let names = RULES.map(|(name, _)| name);
    (!names.contains(&name)).then(|| Finding {
        rule: "allow",
        problem: format!("it allows {name:?}, which is not a rule"),
        fix: match nearest(name, names) {
            Some(meant) => format!("write {meant:?}"),
            None => format!("name one of {}", names.join(", ")),
        },
    })
}

fn verb(tool: &Function, options: &LintOptions<'_>) -> Problems {
    let word = verbs::first_word(tool.name());
    let is_listed = options
        .extra_verbs
        .iter()
        .any(|verb| verb.eq_ignore_ascii_case(&word));
    if verbs::is_verb(&word) || is_listed {
        return Vec::new();
    }
    vec![(
        format!("its name starts with `{word}`, which is not a known verb"),
        format!("start it with a verb such as `get` or `create`, or pass `--verb {word}`"),
    )]
}

fn name_length(tool: &Function, options: &LintOptions<'_>) -> Problems {
    // Users name a server in their client after its package, or after the domain of its route.
    let prefix = std::cmp::max_by_key(options.server, tool.domain(), |name| name.len());
    let max_length = MAX_PREFIXED_NAME_LENGTH.saturating_sub(prefix.len());
    if tool.name().len() <= max_length {
        return Vec::new();
    }
    vec![(
        format!(
            "with the prefix `{prefix}`, its name passes {MAX_PREFIXED_NAME_LENGTH} characters, and some clients drop it"
        ),
        format!("shorten it to {max_length} characters"),
    )]
}

fn undocumented_argument(function: &Function, _: &LintOptions<'_>) -> Problems {
    let is_documented = |name: &str, schema: &Value| {
        // The published description is no evidence, because it may come from the type or its
        // format.
        match &function.notes.undocumented {
            Some(parameters) => !parameters.contains(&name),
            None => (schema["description"].as_str()).is_some_and(|text| !text.trim().is_empty()),
        }
    };
    let fix = match function.notes.undocumented {
        Some(_) => "put a doc comment on the parameter",
        None => "give the property a `description`",
    };
    let properties = function.input.published()["properties"].as_object();
    let arguments = properties.into_iter().flatten();
    arguments
        .filter(|(name, schema)| !is_documented(name, schema))
        .map(|(name, _)| {
            (
                format!("the argument `{name}` has no description"),
                fix.to_owned(),
            )
        })
        .collect()
}

fn recursive(tool: &Function, _: &LintOptions<'_>) -> Problems {
    let found = PortabilityIssue::Reference.places_in(tool.input.published());
    at_each_path(
        found,
        "is recursive or too large to inline, and some clients refuse `$ref`",
        "take a flat list whose items name their parents",
    )
}

fn untyped(tool: &Function, _: &LintOptions<'_>) -> Problems {
    let found = PortabilityIssue::Untyped.places_in(tool.input.published());
    at_each_path(
        found,
        "has no type, which some clients refuse",
        "take a struct or a map instead of a free-form value",
    )
}

fn union(tool: &Function, _: &LintOptions<'_>) -> Problems {
    let found = PortabilityIssue::Union.places_in(tool.input.published());
    at_each_path(
        found,
        "is a union, which some clients refuse",
        "take a struct with a unit enum and optional fields, or split the tool",
    )
}

fn unreadable(function: &Function, _: &LintOptions<'_>) -> Problems {
    let fix = "move it out of there, or take a narrower integer or a `String`";
    with_fix(function.input.unreadable(), fix)
}

fn unchecked(function: &Function, _: &LintOptions<'_>) -> Problems {
    let fix = "give each string with rules of its own a `#[schemars(example)]`, give the enum a `tag`, or take `flatten` off";
    with_fix(function.input.unchecked(), fix)
}

fn with_fix(found: &[Unreadable], fix: &str) -> Problems {
    found
        .iter()
        .map(|found| {
            (
                format!("`{}` {}", found.path, found.message),
                fix.to_owned(),
            )
        })
        .collect()
}

fn wide_id(tool: &Function, _: &LintOptions<'_>) -> Problems {
    at_each_path(
        tool.output
            .iter()
            .flat_map(|output| output.wide_ids())
            .collect(),
        "in its result is an id of 64 bits or more, which JavaScript clients round above 2^53",
        r#"send it as a string, such as "9007199254740993": make it a `String`, from `id.to_string()`"#,
    )
}

fn at_each_path(paths: Vec<String>, problem: &str, fix: &str) -> Problems {
    let explained = |path: String| match path.as_str() {
        "" => (format!("its input {problem}"), fix.to_owned()),
        _ => (format!("`{path}` {problem}"), fix.to_owned()),
    };
    paths.into_iter().map(explained).collect()
}

fn destructive(tool: &Function, _: &LintOptions<'_>) -> Problems {
    missing_annotation(tool, &["delete"], "destructive", tool.options().destructive)
}

fn read_only(tool: &Function, _: &LintOptions<'_>) -> Problems {
    missing_annotation(
        tool,
        &["get", "list", "search"],
        "read_only",
        tool.options().read_only,
    )
}

fn task(tool: &Function, _: &LintOptions<'_>) -> Problems {
    if tool.is_task() || tool.timeout() <= CLIENT_TIMEOUT {
        return Vec::new();
    }
    vec![(
        format!(
            "its timeout is {:?}, and most clients give up after {CLIENT_TIMEOUT:?}",
            tool.timeout()
        ),
        "add `task` to #[mcp_tool], or shorten the timeout".to_owned(),
    )]
}

fn missing_annotation(
    tool: &Function,
    verbs: &[&str],
    option: &str,
    value: Option<bool>,
) -> Problems {
    let word = verbs::first_word(tool.name());
    if !verbs.contains(&word.as_str()) || value == Some(true) {
        return Vec::new();
    }
    vec![(
        format!("its name starts with `{word}`, but it is not marked `{option}`"),
        format!("add `{option}` to #[mcp_tool], or rename it"),
    )]
}
