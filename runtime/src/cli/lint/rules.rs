//! What `lint` looks for.

use std::time::Duration;

use toolrack_core::{
    Primitive,
    extension::{Endpoint, Function},
};
use toolrack_schema::{PortabilityIssue, Unreadable, nearest};

use super::{directories, problem::Problem, verbs};

/// Cursor is reported to drop a tool whose name and server name together are longer than this.
const MAX_PREFIXED_NAME_LENGTH: usize = 60;

/// The TypeScript SDK, and so most clients, give up on a call after this long.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(60);

/// How each doc comment starts that `cargo toolrack` leaves for the author to write.
const PLACEHOLDER: &str = "Tell the model here";

/// The names that `allow` takes, besides those of the directories' rules.
const RULES: [&str; 14] = [
    "verb",
    "name-length",
    "name-characters",
    "undocumented-argument",
    "placeholder",
    "recursive",
    "untyped",
    "union",
    "unreadable",
    "unchecked",
    "wide-id",
    "destructive",
    "read-only",
    "task",
];

/// The rules that hold for prompts too.
const PROMPT_RULES: [&str; 3] = ["undocumented-argument", "unreadable", "unchecked"];

/// The rules that hold for events too.
const EVENT_RULES: [&str; 7] = [
    "undocumented-argument",
    "recursive",
    "untyped",
    "union",
    "unreadable",
    "unchecked",
    "wide-id",
];

/// The rules that hold for a tool which no model is shown.
const UNLISTED_RULES: [&str; 2] = ["unreadable", "unchecked"];

/// Returns the problems of a function.
pub(super) fn check(function: &Function, server: &str, extra_verbs: &[String]) -> Vec<Problem> {
    let mut linter = Linter {
        function,
        problems: Vec::new(),
    };
    linter.allowed_rules();
    linter.name(server, extra_verbs);
    linter.name_characters();
    linter.undocumented_arguments();
    linter.placeholders();
    linter.portability();
    linter.types();
    linter.options();
    linter.problems
}

/// Finds a domain whose instructions are still the scaffolder's.
pub(super) fn check_domain(domain: &Endpoint) -> Option<Problem> {
    domain.instructions.contains(PLACEHOLDER).then(|| {
        Problem::new(
            "placeholder",
            &format!("domain `{}`", domain.name()),
            "its instructions are still the scaffolder's text",
            "say what its tools are for, in the doc comment on its struct",
        )
    })
}

struct Linter<'a> {
    function: &'a Function,
    problems: Vec<Problem>,
}

impl Linter<'_> {
    /// Adds a problem, unless its rule does not apply to the function or the function allows it.
    fn report(&mut self, rule: &str, problem: &str, fix: &str) {
        debug_assert!(RULES.contains(&rule));
        let applies = match self.function.primitive() {
            Primitive::Tool => !self.function.is_unlisted() || UNLISTED_RULES.contains(&rule),
            Primitive::Resource => rule == "name-characters" && !self.function.is_embedded_file(),
            Primitive::Prompt => PROMPT_RULES.contains(&rule),
            Primitive::Event => EVENT_RULES.contains(&rule),
            _ => false,
        };
        if applies && !self.function.notes.allow.iter().any(|name| name == rule) {
            self.problems.push(Problem {
                can_be_allowed: self.function.provider.is_empty(),
                ..Problem::of_function(rule, self.function, problem, fix)
            });
        }
    }

    fn allowed_rules(&mut self) {
        let rules = [&RULES[..], &directories::ALLOWABLE_RULES].concat();
        let allowed = self.function.notes.allow.iter();
        for name in allowed.filter(|name| !rules.contains(&name.as_str())) {
            let problem = format!("it allows {name:?}, which is not a rule");
            let fix = match nearest(name, rules.iter().copied()) {
                Some(meant) => format!("write {meant:?}"),
                None => format!("name one of {}", rules.join(", ")),
            };
            let problem = Problem::of_function("allow", self.function, &problem, &fix);
            self.problems.push(problem);
        }
    }

    fn name(&mut self, server: &str, extra_verbs: &[String]) {
        let tool = self.function;
        let word = verbs::of_function(tool);
        let is_listed = extra_verbs.iter().any(|it| it.eq_ignore_ascii_case(&word));
        if !verbs::is_verb(&word) && !is_listed {
            let problem = format!("its name starts with `{word}`, which is not a known verb");
            let fix =
                format!("start it with a verb such as `get` or `create`, or pass `--verb {word}`");
            self.report("verb", &problem, &fix);
        }

        // Users name a server in their client after its package, or after the domain of its route.
        let prefix = std::cmp::max_by_key(server, tool.domain(), |name| name.len());
        let max_length = MAX_PREFIXED_NAME_LENGTH.saturating_sub(prefix.len());
        if tool.name().len() > max_length {
            let problem = format!(
                "with the prefix `{prefix}`, its name passes {MAX_PREFIXED_NAME_LENGTH} characters, and some clients drop it"
            );
            let fix = format!("shorten it to {max_length} characters");
            self.report("name-length", &problem, &fix);
        }
    }

    fn name_characters(&mut self) {
        let name = self.function.name();
        let (problem, fix) = match self.function.primitive() {
            Primitive::Tool if name.contains('.') => (
                "its name has a `.`, and Claude Desktop, Codex and Copilot CLI are reported to fail on a server with such a tool",
                "write `_` for `.`, and keep the old name as an `unlisted` tool if clients call it",
            ),
            Primitive::Resource if name.contains(' ') => (
                "its name has a space, and Claude Code is reported not to use such a resource",
                "write `_` for each space, and give it the words as its `title`",
            ),
            _ => return,
        };
        self.report("name-characters", problem, fix);
    }

    fn undocumented_arguments(&mut self) {
        let properties = self.function.input.published()["properties"].as_object();
        for (name, schema) in properties.into_iter().flatten() {
            let description = schema["description"].as_str().unwrap_or_default();
            // A parameter's published description is no evidence, because it may come from the type
            // or its format.
            let fix = match &self.function.notes.undocumented {
                Some(names) if names.contains(&&**name) => "put a doc comment on the parameter",
                None if description.trim().is_empty() => "give the property a `description`",
                _ => continue,
            };
            let problem = format!("the argument `{name}` has no description");
            self.report("undocumented-argument", &problem, fix);
        }
    }

    fn placeholders(&mut self) {
        let function = self.function;
        if function.description().contains(PLACEHOLDER) {
            let problem = "its description is still the scaffolder's text";
            let fix = "say what it does and when to use it, in its doc comment";
            self.report("placeholder", problem, fix);
        }
        let properties = function.input.published()["properties"].as_object();
        for (name, schema) in properties.into_iter().flatten() {
            let description = schema["description"].as_str().unwrap_or_default();
            if description.contains(PLACEHOLDER) {
                let problem = format!("the argument `{name}` still has the scaffolder's text");
                let fix = "say what to send, in the parameter's doc comment";
                self.report("placeholder", &problem, fix);
            }
        }
    }

    fn portability(&mut self) {
        for (rule, issue, problem, fix) in [
            (
                "recursive",
                PortabilityIssue::Reference,
                "is recursive or too large to inline, and some clients refuse `$ref`",
                "take a flat list whose items name their parents",
            ),
            (
                "untyped",
                PortabilityIssue::Untyped,
                "has no type, which some clients refuse",
                "take a struct or a map instead of a free-form value",
            ),
            (
                "union",
                PortabilityIssue::Union,
                "is a union, which some clients refuse",
                "take a struct with a unit enum and optional fields, or split the tool",
            ),
        ] {
            for path in issue.places_in(self.function.input.published()) {
                if path.is_empty() {
                    self.report(rule, &format!("its input {problem}"), fix);
                } else {
                    self.report(rule, &format!("`{path}` {problem}"), fix);
                }
            }
        }
    }

    /// Finds the types that may lose what is sent.
    fn types(&mut self) {
        let function = self.function;
        for Unreadable { path, message } in function.input.unreadable() {
            let fix = "move it out of there, or take a narrower integer or a `String`";
            self.report("unreadable", &format!("`{path}` {message}"), fix);
        }
        for Unreadable { path, message } in function.input.unchecked() {
            let fix = "give each string with rules of its own a `#[schemars(example)]`, give the enum a `tag`, or take `flatten` off";
            self.report("unchecked", &format!("`{path}` {message}"), fix);
        }
        for path in function.output.iter().flat_map(|output| output.wide_ids()) {
            let problem = "in its result is an id of 64 bits or more, which JavaScript clients round above 2^53";
            let fix = r#"send it as a string, such as "9007199254740993": make it a `String`, from `id.to_string()`"#;
            self.report("wide-id", &format!("`{path}` {problem}"), fix);
        }
    }

    /// Finds the options of `#[mcp_tool]` that the name or the timeout calls for.
    fn options(&mut self) {
        let tool = self.function;
        let word = verbs::of_function(tool);
        let wanted = match word.as_str() {
            "delete" => Some(("destructive", "destructive", tool.options().destructive)),
            "get" | "list" | "search" => Some(("read-only", "read_only", tool.options().read_only)),
            _ => None,
        };
        if let Some((rule, option, None | Some(false))) = wanted {
            let problem = format!("its name starts with `{word}`, but it is not marked `{option}`");
            let fix = format!("{}, or rename it", self.how_to_set(option));
            self.report(rule, &problem, &fix);
        }

        let timeout = tool.timeout();
        if !tool.is_task() && timeout > CLIENT_TIMEOUT {
            let problem = format!(
                "its timeout is {timeout:?}, and most clients give up after {CLIENT_TIMEOUT:?}"
            );
            let fix = format!("{}, or shorten the timeout", self.how_to_set("task"));
            self.report("task", &problem, &fix);
        }
    }

    fn how_to_set(&self, option: &str) -> String {
        if self.function.provider.is_empty() {
            format!("add `{option}` to #[mcp_tool]")
        } else {
            format!("mark it `{option}`")
        }
    }
}
