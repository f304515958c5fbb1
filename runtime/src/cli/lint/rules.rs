//! What `lint` looks for.

use std::time::Duration;

use serde_json::Value;
use toolrack_core::{Primitive, extension::Function};
use toolrack_schema::{Hazard, Unreadable, nearest};

use super::verbs;

/// Cursor is reported to drop a tool when its name and its server's pass this together.
const LONGEST_PREFIXED_NAME: usize = 60;

/// When the TypeScript SDK, and so most clients, give up on a call.
const CLIENTS_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Finding {
    pub rule: &'static str,
    pub problem: String,
    pub fix: String,
}

pub(super) struct Context<'a> {
    pub server: &'a str,
    pub further_verbs: &'a [String],
}

/// Each problem, with its fix.
type Rule = fn(&Function, &Context<'_>) -> Vec<(String, String)>;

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

pub(super) fn check(function: &Function, context: &Context<'_>) -> Vec<Finding> {
    let allowed: Vec<_> = function.notes.allow.iter().map(String::as_str).collect();
    let applies = |rule: &str| match function.primitive() {
        Primitive::Tool => true,
        Primitive::Prompt => matches!(rule, "undocumented-argument" | "unreadable" | "unchecked"),
        _ => false,
    };
    let mut findings: Vec<_> = allowed.iter().copied().filter_map(unknown_rule).collect();
    for (rule, look) in RULES
        .into_iter()
        .filter(|(rule, _)| applies(rule) && !allowed.contains(rule))
    {
        let found = look(function, context).into_iter();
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

fn verb(tool: &Function, context: &Context<'_>) -> Vec<(String, String)> {
    let word = verbs::first_word(tool.name());
    let is_listed = context
        .further_verbs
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

fn name_length(tool: &Function, context: &Context<'_>) -> Vec<(String, String)> {
    // Users name a server in their client after its package, or after the domain of its route.
    let prefix = std::cmp::max_by_key(context.server, tool.domain(), |name| name.len());
    let room = LONGEST_PREFIXED_NAME.saturating_sub(prefix.len());
    if tool.name().len() <= room {
        return Vec::new();
    }
    vec![(
        format!(
            "with the prefix `{prefix}`, its name passes {LONGEST_PREFIXED_NAME} characters, and some clients drop it"
        ),
        format!("shorten it to {room} characters"),
    )]
}

fn undocumented_argument(function: &Function, _: &Context<'_>) -> Vec<(String, String)> {
    let is_documented = |name: &str, schema: &Value| {
        // Not the published description, which may be only the type's or a note on its format.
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

fn recursive(tool: &Function, _: &Context<'_>) -> Vec<(String, String)> {
    let found = Hazard::Reference.places_in(tool.input.published());
    explain(
        found,
        "is recursive or too large to inline, and some clients refuse `$ref`",
        "take a flat list whose items name their parents",
    )
}

fn untyped(tool: &Function, _: &Context<'_>) -> Vec<(String, String)> {
    let found = Hazard::Untyped.places_in(tool.input.published());
    explain(
        found,
        "has no type, which some clients refuse",
        "take a struct or a map instead of a free-form value",
    )
}

fn union(tool: &Function, _: &Context<'_>) -> Vec<(String, String)> {
    let found = Hazard::Union.places_in(tool.input.published());
    explain(
        found,
        "is a union, which some clients refuse",
        "take a struct with a unit enum and optional fields, or split the tool",
    )
}

fn unreadable(function: &Function, _: &Context<'_>) -> Vec<(String, String)> {
    let fix = "move it out of there, or take a narrower integer or a `String`";
    with_fix(function.input.unreadable(), fix)
}

fn unchecked(function: &Function, _: &Context<'_>) -> Vec<(String, String)> {
    let fix = "give each string with rules of its own a `#[schemars(example)]`, give the enum a `tag`, or take `flatten` off";
    with_fix(function.input.unchecked(), fix)
}

fn with_fix(found: &[Unreadable], fix: &str) -> Vec<(String, String)> {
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

fn wide_id(tool: &Function, _: &Context<'_>) -> Vec<(String, String)> {
    explain(
        tool.output
            .iter()
            .flat_map(|output| output.wide_ids())
            .collect(),
        "in its result is an id of 64 bits or more, which JavaScript clients round above 2^53",
        r#"send it as a string, such as "9007199254740993": make it a `String`, from `id.to_string()`"#,
    )
}

fn explain(paths: Vec<String>, problem: &str, fix: &str) -> Vec<(String, String)> {
    let explained = |path: String| match path.as_str() {
        "" => (format!("its input {problem}"), fix.to_owned()),
        _ => (format!("`{path}` {problem}"), fix.to_owned()),
    };
    paths.into_iter().map(explained).collect()
}

fn destructive(tool: &Function, _: &Context<'_>) -> Vec<(String, String)> {
    marked(tool, &["delete"], "destructive", tool.options().destructive)
}

fn read_only(tool: &Function, _: &Context<'_>) -> Vec<(String, String)> {
    marked(
        tool,
        &["get", "list", "search"],
        "read_only",
        tool.options().read_only,
    )
}

fn task(tool: &Function, _: &Context<'_>) -> Vec<(String, String)> {
    if tool.is_task() || tool.timeout() <= CLIENTS_TIMEOUT {
        return Vec::new();
    }
    vec![(
        format!(
            "its timeout is {:?}, and most clients give up after {CLIENTS_TIMEOUT:?}",
            tool.timeout()
        ),
        "add `task` to #[mcp_tool], or shorten the timeout".to_owned(),
    )]
}

fn marked(
    tool: &Function,
    verbs: &[&str],
    option: &str,
    value: Option<bool>,
) -> Vec<(String, String)> {
    let word = verbs::first_word(tool.name());
    if !verbs.contains(&word.as_str()) || value == Some(true) {
        return Vec::new();
    }
    vec![(
        format!("its name starts with `{word}`, but it is not marked `{option}`"),
        format!("add `{option}` to #[mcp_tool], or rename it"),
    )]
}
