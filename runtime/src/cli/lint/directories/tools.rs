//! The directories' rules for one tool.
//!
//! Startup already refuses a name that is taken or longer than 64 characters, and an empty description.

use serde_json::Value;
use toolrack_core::Spec;

use super::{
    finding::Finding,
    schemas::{item_or_self, properties, top_level},
    wording::{self, has_word, snake_case},
};
use crate::cli::lint::verbs;

const READS: [&str; 8] = [
    "get", "list", "search", "read", "find", "fetch", "query", "view",
];
const ADDITIONS: [&str; 7] = [
    "create", "insert", "post", "save", "store", "upload", "write",
];
/// The verbs that change or delete what is there.
const CHANGES: [&str; 14] = [
    "cancel",
    "delete",
    "drop",
    "edit",
    "modify",
    "overwrite",
    "patch",
    "purge",
    "put",
    "remove",
    "rename",
    "replace",
    "revoke",
    "update",
];
const SENDS: [&str; 3] = ["send", "pay", "transfer"];

/// The names of an argument that chooses what a tool does.
const SELECTORS: [&str; 5] = ["action", "command", "method", "op", "operation"];

const CONVERSATION: [&str; 6] = [
    "conversation_history",
    "conversation_context",
    "chat_history",
    "chat_transcript",
    "message_history",
    "previous_messages",
];
const LOCATION: [&str; 6] = ["latitude", "longitude", "lat", "lng", "lon", "gps"];

const MAX_STATUS_LENGTH: usize = 64;

/// The keys of ChatGPT's file object, and whether each must be required.
const FILE_KEYS: [(&str, bool); 4] = [
    ("download_url", true),
    ("file_id", true),
    ("mime_type", false),
    ("file_name", false),
];

pub(super) fn claude(tool: &Spec) -> Vec<Finding> {
    let mut findings = Vec::new();
    if tool.title().trim().is_empty() {
        findings.push(Finding::new(
            "title",
            "its title is empty",
            "give it a `title`, or none",
        ));
    }
    findings.extend(missing_hints(tool, &["readOnlyHint", "destructiveHint"]));
    findings.extend(hint_mismatch(tool, &CHANGES));
    findings.extend(reads_and_writes(tool));
    if is_executor(tool) && !tool.is_read_only() {
        let problem = "it runs other tools by name, so it both reads and writes";
        findings.push(Finding::new("read-and-write", problem, executor_fix(tool)));
    }
    findings.extend(texts(tool));
    for property in properties(tool.input_schema()) {
        if property.schema.get("type").is_none() {
            let problem = format!("the argument `{}` has no `type`", property.path);
            let fix = "take a value of one type";
            findings.push(Finding::new("missing-type", problem, fix));
        }
    }
    findings
}

pub(super) fn chatgpt(tool: &Spec) -> Vec<Finding> {
    let mut findings = Vec::new();
    // No option would make an executor pass, so its other problems are beside the point.
    if is_executor(tool) {
        let problem = "it runs other tools by name, and each operation must be a listed tool";
        findings.push(Finding::new(
            "generic-executor",
            problem,
            executor_fix(tool),
        ));
        if tool.is_built_in() {
            return findings;
        }
    }
    findings.extend(missing_hints(
        tool,
        &["readOnlyHint", "destructiveHint", "openWorldHint"],
    ));
    findings.extend(hint_mismatch(tool, &[&CHANGES[..], &SENDS].concat()));
    if tool.is_read_only() && tool.is_task() {
        let problem = "it is `read_only`, but a `task` starts a job";
        let fix = "mark it `destructive = false` instead";
        findings.push(Finding::new("hint-mismatch", problem, fix));
    }
    findings.extend(closed_world_with_address(tool));
    if has_word(tool.name(), &["best", "official", "pick_me"]) {
        let fix = "name it after what it does";
        findings.push(Finding::new(
            "promotion",
            "its name reads as promotion",
            fix,
        ));
    }
    findings.extend(texts(tool));
    findings.extend(sensitive_inputs(tool));
    if tool.output.is_some() && tool.output_schema().is_none() {
        let problem =
            "its result is structured, but it publishes no `outputSchema`, as no `task` does";
        let fix = "return text, or take `task` off";
        findings.push(Finding::new("output-schema", problem, fix));
    }
    let meta = tool.meta().unwrap_or(&Value::Null);
    findings.extend(status_texts(meta));
    findings.extend(file_params(meta, tool.input_schema()));
    findings.extend(security_schemes(meta, tool.scope()));
    findings
}

fn missing_hints(tool: &Spec, hints: &[&str]) -> Option<Finding> {
    let item = tool.list_item();
    let mut missing = hints.to_vec();
    missing.retain(|hint| !item["annotations"][hint].is_boolean());
    let mut fixes = Vec::new();
    if missing.contains(&"destructiveHint") {
        fixes.push("`read_only`, `destructive`, or `destructive = false` if it only adds");
    }
    if missing.contains(&"openWorldHint") {
        fixes.push("`open_world` if it reaches the public web or any address that it is given, or else `open_world = false`");
    }
    (!missing.is_empty()).then(|| {
        let problem = format!("it does not state `{}`", missing.join("` or `"));
        Finding::new(
            "hints",
            problem,
            format!("mark it {}", fixes.join("; and ")),
        )
    })
}

/// Compares the hints with the verb. `destructive` holds the verbs that the directory counts as such.
fn hint_mismatch(tool: &Spec, destructive: &[&str]) -> Option<Finding> {
    let verb = verbs::of_function(tool);
    let verb = verb.as_str();
    let (problem, fix) = if destructive.contains(&verb) && !tool.is_destructive() {
        ("it is not `destructive`", "mark it `destructive`")
    } else if is_write(verb) && tool.is_read_only() {
        (
            "it is `read_only`",
            "say whether it is `destructive` instead",
        )
    } else {
        return None;
    };
    let problem = format!("its name starts with `{verb}`, but {problem}");
    Some(Finding::new(
        "hint-mismatch",
        problem,
        format!("{fix}, or rename it"),
    ))
}

fn is_write(verb: &str) -> bool {
    ADDITIONS.contains(&verb) || CHANGES.contains(&verb) || SENDS.contains(&verb)
}

fn closed_world_with_address(tool: &Spec) -> Option<Finding> {
    if tool.options().open_world != Some(false) {
        return None;
    }
    let (name, _) = top_level(tool.input_schema()).find(|(name, schema)| {
        item_or_self(schema)["format"] == "uri" || has_word(name, &["url", "urls"])
    })?;
    let problem = format!("it is not `open_world`, but the argument `{name}` is an address");
    Some(Finding::new(
        "hint-mismatch",
        problem,
        "mark it `open_world`",
    ))
}

fn reads_and_writes(tool: &Spec) -> Option<Finding> {
    let mut selectors =
        top_level(tool.input_schema()).filter(|(name, _)| has_word(name, &SELECTORS));
    selectors.find_map(|(name, schema)| {
        let choices = || {
            schema["enum"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
        };
        let read = choices().find(|it| READS.contains(&verbs::first_word(it).as_str()))?;
        let write = choices().find(|it| is_write(&verbs::first_word(it)))?;
        let problem =
            format!("its `{name}` can be {read:?} or {write:?}, so it both reads and writes");
        Some(Finding::new(
            "read-and-write",
            problem,
            "split it into a tool for each",
        ))
    })
}

/// Whether it takes a free name together with free-form arguments, as `call_write_tool` does.
fn is_executor(tool: &Spec) -> bool {
    let arguments = || top_level(tool.input_schema());
    let has_name = arguments().any(|(name, schema)| {
        let names_tool = snake_case(name) == "name" || has_word(name, &["tool", "function"]);
        (names_tool || has_word(name, &SELECTORS)) && schema["type"] == "string"
    });
    has_name
        && arguments().any(|(name, schema)| {
            matches!(
                &*snake_case(name),
                "arguments" | "args" | "parameters" | "params"
            ) && schema["type"] == "object"
                && top_level(schema).next().is_none()
        })
}

fn executor_fix(tool: &Spec) -> &'static str {
    if tool.is_built_in() {
        "unset MCP_TOOL_SEARCH on the server that you submit"
    } else {
        "make each operation a tool"
    }
}

/// Checks all the text that a model reads about the tool.
fn texts(tool: &Spec) -> Vec<Finding> {
    let mut findings = wording::check("its title", tool.title());
    findings.extend(wording::check("its description", tool.description()));
    let schemas = [tool.input_schema()]
        .into_iter()
        .chain(tool.output_schema());
    for property in schemas.flat_map(properties) {
        let place = format!("the description of `{}`", property.path);
        let description = property.schema["description"].as_str().unwrap_or_default();
        findings.extend(wording::check(&place, description));
    }
    for example in tool.examples() {
        findings.extend(wording::check("an example", example.request()));
    }
    findings
}

fn sensitive_inputs(tool: &Spec) -> Vec<Finding> {
    let findings = properties(tool.input_schema())
        .into_iter()
        .filter_map(|property| {
            let (what, fix) =
                if has_word(property.name, &CONVERSATION) || property.name == "conversation" {
                    ("the conversation", "take only what the task needs from it")
                } else if has_word(property.name, &LOCATION) {
                    ("a precise location", "take a city or a region")
                } else {
                    return None;
                };
            let problem = format!("the argument `{}` asks for {what}", property.path);
            Some(Finding::new("sensitive-input", problem, fix))
        });
    findings.collect()
}

fn status_texts(meta: &Value) -> Vec<Finding> {
    let keys = [
        "openai/toolInvocation/invoking",
        "openai/toolInvocation/invoked",
    ];
    let findings = keys.into_iter().filter_map(|key| {
        let text = meta.get(key)?.as_str();
        let fits = text.is_some_and(|text| text.chars().count() <= MAX_STATUS_LENGTH);
        let problem = format!("`{key}` is not a text of at most {MAX_STATUS_LENGTH} characters");
        (!fits).then(|| Finding::new("status-text", problem, "shorten it"))
    });
    findings.collect()
}

fn file_params(meta: &Value, input: &Value) -> Vec<Finding> {
    const FIX: &str = "take an `Upload` or a list of them as a top-level argument, which writes both the schema and `openai/fileParams`";
    let Some(names) = meta.get("openai/fileParams") else {
        return Vec::new();
    };
    let Some(names) = names.as_array() else {
        return vec![Finding::new(
            "file-params",
            "`openai/fileParams` is not a list",
            FIX,
        )];
    };
    let findings = names.iter().filter_map(|name| {
        let why = match name.as_str().and_then(|name| input["properties"].get(name)) {
            Some(schema) => why_not_a_file(item_or_self(schema))?,
            None => "is not a top-level argument".to_owned(),
        };
        let problem = format!("{name} in `openai/fileParams` {why}");
        Some(Finding::new("file-params", problem, FIX))
    });
    findings.collect()
}

fn why_not_a_file(schema: &Value) -> Option<String> {
    if schema["type"] != "object" {
        return Some("is neither an object nor a list of objects".to_owned());
    }
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    for (key, is_required) in FILE_KEYS {
        if schema["properties"][key]["type"] != "string" {
            return Some(format!("does not declare the string `{key}`"));
        }
        if is_required && !required.contains(&key.into()) {
            return Some(format!("does not require `{key}`"));
        }
    }
    let may_be_required =
        |name: &Value| FILE_KEYS.contains(&(name.as_str().unwrap_or_default(), true));
    let extra = required.iter().find(|name| !may_be_required(name))?;
    Some(format!("requires {extra}, which ChatGPT may not send"))
}

/// Only schemes that were written by hand can be wrong.
fn security_schemes(meta: &Value, scope: Option<&str>) -> Option<Finding> {
    let schemes = meta.get("securitySchemes")?;
    let is_right = |scheme: &Value| match (scheme["type"].as_str(), scheme["scopes"].as_array()) {
        (Some("noauth"), _) => scope.is_none(),
        (Some("oauth2"), Some(scopes)) => {
            scopes.iter().all(Value::is_string)
                && scope.is_none_or(|it| scopes.contains(&it.into()))
        }
        _ => false,
    };
    let are_right = schemes
        .as_array()
        .is_some_and(|all| !all.is_empty() && all.iter().all(is_right));
    (!are_right).then(|| {
        Finding::new(
            "security-schemes",
            "its `securitySchemes` are not a list of `noauth` and `oauth2` that agrees with its `scope`",
            "remove them from its `meta`, since a server with OAuth derives them from `scope`",
        )
    })
}
