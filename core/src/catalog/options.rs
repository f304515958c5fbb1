//! The options of a tool. The macros and [`Tool`](crate::Tool) both fill in this one struct.

use std::time::Duration;

use serde_json::{Map, Value};

/// The least `max_result`, which leaves room for the notice of truncation and some text. The macros
/// and the setting have the same bound.
const MIN_RESULT_CHARS: usize = 500;

/// A tool's options, as its author gave them or an extension has changed them.
#[derive(Clone, Copy)]
pub struct ToolOptions {
    /// Whether it changes nothing.
    pub read_only: Option<bool>,
    /// Whether it may destroy something.
    pub destructive: Option<bool>,
    /// Whether repeating a call changes nothing more.
    pub idempotent: Option<bool>,
    /// Whether it reaches outside services.
    pub open_world: Option<bool>,
    /// How long one call may run. `None` is 60 seconds.
    pub timeout: Option<Duration>,
    /// The most calls of it that one process runs at once.
    pub concurrency: Option<usize>,
    /// Whether each call is a task.
    pub task: bool,
    /// Whether it refuses clients that lack the tasks extension.
    pub is_task_required: bool,
    /// Whether its task starts again after its process has stopped.
    pub resume: bool,
    /// Whether a repeated call gets the first one's result.
    pub at_most_once: bool,
    /// The most characters of one reply.
    pub max_result: Option<usize>,
    /// Whether a caller can choose which keys of the result to keep.
    pub fields: bool,
    /// Whether it is left out of `tools/list`, although it can be called.
    pub unlisted: bool,
}

impl ToolOptions {
    /// The options of a tool that was given none.
    pub const DEFAULT: Self = Self {
        read_only: None,
        destructive: None,
        idempotent: None,
        open_world: None,
        timeout: None,
        concurrency: None,
        task: false,
        is_task_required: false,
        resume: false,
        at_most_once: false,
        max_result: None,
        fields: false,
        unlisted: false,
    };

    /// The hints that are given, under their names in MCP.
    pub fn annotations(&self) -> Map<String, Value> {
        let hints = [
            ("readOnlyHint", self.read_only),
            ("destructiveHint", self.destructive),
            ("idempotentHint", self.idempotent),
            ("openWorldHint", self.open_world),
        ];
        hints
            .into_iter()
            .filter_map(|(name, hint)| Some((name.to_owned(), hint?.into())))
            .collect()
    }

    /// Adds the hints that follow from others, because the connector directories of hosted clients
    /// want each one stated.
    pub(super) fn with_implied_hints(mut self) -> Self {
        if self.read_only == Some(true) {
            self.destructive.get_or_insert(false);
            self.idempotent.get_or_insert(true);
        }
        if self.destructive.is_some() {
            self.read_only.get_or_insert(false);
        }
        self
    }

    /// The given options that the core does not act on, each with the feature whose extension does.
    pub(super) fn for_extensions(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let options = [
            (self.task, "task", "tasks"),
            (self.at_most_once, "at_most_once", "tasks"),
            (self.max_result.is_some(), "max_result", "truncation"),
            (self.fields, "fields", "fields"),
        ];
        options
            .into_iter()
            .filter_map(|(is_given, option, feature)| is_given.then_some((option, feature)))
    }

    pub(super) fn check(&self, input_schema: &Value) -> Result<(), String> {
        let own_key = input_schema["properties"].get("idempotency_key");
        let is_required = input_schema["required"]
            .as_array()
            .is_some_and(|names| names.contains(&"idempotency_key".into()));
        if self.concurrency == Some(0) {
            Err("its concurrency must be at least 1".to_owned())
        } else if self
            .max_result
            .is_some_and(|chars| chars < MIN_RESULT_CHARS)
        {
            Err(format!(
                "its max_result must be at least {MIN_RESULT_CHARS} characters"
            ))
        } else if self.resume && !self.task {
            Err("only a `task` can `resume`".to_owned())
        } else if self.resume && self.at_most_once {
            Err("it cannot both `resume` and run `at_most_once`".to_owned())
        } else if self.at_most_once
            && own_key.is_some_and(|key| key["type"] != "string" || !is_required)
        {
            Err("its own `idempotency_key` must be a required string".to_owned())
        } else {
            Ok(())
        }
    }
}
