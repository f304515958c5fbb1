//! A function as its provider hands it over, and the checks that it must pass.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{caller_resources::CallerResources, options::ToolOptions, spec::Spec};
use crate::api::{Ctx, Output, ToolError};

/// Domains share the first segment of a path with these.
const OWN_ROUTES: [&str; 4] = ["mcp", "health", "metrics", "console"];

/// The code behind a tool, prompt or resource. A closure will usually do: see
/// [`Tool::handler`](crate::Tool::handler).
///
/// ```
/// use std::pin::Pin;
/// use toolrack::{Ctx, Handler, Output, Tool, ToolError, ToolOutput, serde_json::Value};
///
/// struct Echo;
///
/// impl Handler for Echo {
///     fn call<'a>(
///         &'a self,
///         _: &'a Ctx,
///         arguments: &'a Value,
///     ) -> Pin<Box<dyn Future<Output = Result<Output, ToolError>> + Send + 'a>> {
///         Box::pin(async move { arguments.to_string().into_output() })
///     }
/// }
///
/// let tool = Tool::new("debug", "show_arguments", "Repeats its arguments.").handled_by(Echo);
/// ```
pub trait Handler: Send + Sync + 'static {
    /// Runs one call, whose arguments have been repaired and validated.
    fn call<'a>(
        &'a self,
        ctx: &'a Ctx,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>>;
}

/// A [`Spec`] and its [`Handler`], ready for [`Builder::tool`](crate::Builder::tool) or
/// [`Listing::add`](crate::Listing::add). Those report any mistake in it.
#[derive(Clone)]
#[must_use]
pub struct Definition {
    pub(crate) spec: Spec,
    /// Or why it is disabled.
    pub(crate) handler: Result<Arc<dyn Handler>, String>,
    /// By argument. Each is given the text typed so far, and returns a list of strings.
    pub(crate) completers: Vec<(String, Arc<dyn Handler>)>,
    /// Is given a cursor or null, and returns a page of a template's resources.
    pub(crate) lister: Option<Arc<dyn Handler>>,
    /// For a resource without a URI of its own.
    pub(crate) per_caller: Option<Arc<dyn CallerResources>>,
    pub(crate) mistakes: Vec<String>,
}

impl Definition {
    pub(crate) fn new(spec: Spec) -> Self {
        Self {
            spec,
            handler: Err("It has no handler.".to_owned()),
            completers: Vec::new(),
            lister: None,
            per_caller: None,
            mistakes: Vec::new(),
        }
    }

    /// The value, or `None` with the mistake noted.
    pub(crate) fn take<T>(&mut self, result: Result<T, String>) -> Option<T> {
        result.map_err(|mistake| self.mistakes.push(mistake)).ok()
    }

    /// What is known of it.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Whether it would be served, apart from a name that another function has too. A provider can
    /// leave out one that fails, instead of failing as a whole.
    ///
    /// ```
    /// # use toolrack::{Ctx, Tool, serde_json::Value};
    /// let named = |name| Tool::new("shop", name, "Counts.").handler(|_: Ctx, _: Value| async { 12_u32 });
    /// assert!(named("count_teapots").check().is_ok());
    /// assert!(named("count teapots").check().is_err());
    /// ```
    pub fn check(&self) -> Result<(), String> {
        let spec = &self.spec;
        let mistakes = [
            check_name(&spec.name)
                .err()
                .filter(|_| spec.embedded.is_none())
                .map(|why| format!("its name {why}")),
            check_domain(&spec.domain).err(),
            (spec.description.trim().is_empty()).then(|| "it needs a description".to_owned()),
            spec.scope().filter(|scope| !is_scope(scope)).map(|_| {
                "its scope must be printable ASCII without spaces, quotes or backslashes".to_owned()
            }),
            (spec.meta().filter(|meta| !meta.is_object()))
                .map(|_| "its _meta must be an object".to_owned()),
            spec.options.check(spec.input_schema()).err(),
            super::mirrored::headers_of(spec.input_schema()).err(),
        ];
        let mut mistakes: Vec<_> = mistakes.into_iter().flatten().collect();
        mistakes.extend_from_slice(&self.mistakes);
        match mistakes.is_empty() {
            true => Ok(()),
            false => Err(format!(
                "{spec:?} ({}): {}",
                spec.notes.source,
                mistakes.join("; ")
            )),
        }
    }
}

/// What [`Extension::on_definition`](crate::Extension::on_definition) can read and change.
impl Definition {
    /// Whether it can be called on this server.
    pub fn is_enabled(&self) -> bool {
        self.handler.is_ok()
    }

    /// Its options, to change.
    pub fn options_mut(&mut self) -> &mut ToolOptions {
        &mut self.spec.options
    }

    /// Adds a required argument that is published and checked, but not given to the function.
    pub fn add_argument(&mut self, name: &'static str, schema: &Value) {
        self.spec.input = Arc::new(self.spec.input.with_required(name, schema));
        self.spec.added_arguments.push(name);
    }

    /// Publishes no output schema, for a tool whose reply is not always its result.
    pub fn hide_output_schema(&mut self) {
        self.spec.publishes_output = false;
    }

    /// Sets [`Spec::result_lifetime`].
    pub fn set_result_lifetime(&mut self, lifetime: Duration) {
        self.spec.result_lifetime = lifetime;
    }
}

/// Whether `text` is one scope as OAuth defines them, and so can stand in a challenge.
pub fn is_scope(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\\');
    !text.is_empty() && text.chars().all(is_allowed)
}

pub(super) fn check_domain(name: &str) -> Result<(), String> {
    let is_taken = OWN_ROUTES.iter().any(|own| own.eq_ignore_ascii_case(name));
    let checked = match is_taken {
        true => Err("is one of the server's own routes"),
        false => check_name(name),
    };
    checked.map_err(|why| format!("the domain {name:?} {why}"))
}

/// The macros hold linked functions to the same rule. These names suit every client, and are safe
/// in a route and in a metric's label.
fn check_name(name: &str) -> Result<(), &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.chars().all(is_allowed) {
        return Err("must be a letter, then letters, digits, `_` or `-`");
    }
    match name.len() {
        ..=64 => Ok(()),
        _ => Err("has more than 64 characters"),
    }
}
