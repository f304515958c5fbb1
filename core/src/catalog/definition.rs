//! A function as its provider hands it over, and the checks that it must pass.

use std::{borrow::Cow, sync::Arc, time::Duration};

use futures_util::future::{BoxFuture, ready};
use serde_json::{Value, json};
use toolrack_schema::Input;

use super::{
    app::AppOptions,
    event_filter::EventFilter,
    example::Example,
    options::ToolOptions,
    spec::{EmbeddedFile, Primitive, ResourceLocation, Spec},
};
use crate::{
    api::{Caller, Ctx, Output, ResourceLink, ToolError, output::Payload},
    platform::{MaybeSend, assume_send},
};

/// The first path segments of the server's own routes. A domain cannot have one as its name.
const RESERVED_ROUTES: [&str; 4] = ["mcp", "health", "metrics", "console"];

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

/// A [`Spec`] and its [`Handler`], ready for `Builder::tool` or
/// [`Listing::add`](crate::Listing::add). Those report any mistake in it.
#[derive(Clone)]
#[must_use]
pub struct Definition {
    pub(crate) spec: Spec,
    /// The handler, or why the function is disabled.
    pub(crate) handler: Result<Arc<dyn Handler>, String>,
    /// Each argument's completer, which is given the text typed so far and returns a list of
    /// strings.
    pub(crate) completers: Vec<(String, Arc<dyn Handler>)>,
    /// A template's lister, which is given a cursor or null and returns a page of resources.
    pub(crate) lister: Option<Arc<dyn Handler>>,
    /// Says which URIs each caller has, for a resource that has no URI of its own.
    pub(crate) per_caller: Option<Arc<dyn CallerResources>>,
    pub(crate) filter: Option<Arc<dyn EventFilter>>,
    pub(crate) app: AppOptions,
    pub(crate) is_allowed_when_read_only: bool,
    /// What went wrong while it was being built. [`check`](Self::check) reports these.
    pub(crate) errors: Vec<String>,
}

impl Definition {
    /// Names the place that `lint` and errors point to, instead of the line of Rust that made it.
    pub fn defined_in(mut self, place: impl Into<String>) -> Self {
        self.spec.notes.source = place.into();
        self
    }

    pub(crate) fn new(spec: Spec) -> Self {
        Self {
            spec,
            handler: Err("It has no handler.".to_owned()),
            completers: Vec::new(),
            lister: None,
            per_caller: None,
            filter: None,
            app: AppOptions::default(),
            is_allowed_when_read_only: false,
            errors: Vec::new(),
        }
    }

    /// A resource with fixed contents, such as an app's page or a file of a skill.
    pub(crate) fn file(
        mut spec: Spec,
        uri: String,
        mime_type: &str,
        bytes: Cow<'static, [u8]>,
    ) -> Self {
        spec.embedded.get_or_insert(EmbeddedFile::Other);
        let location = ResourceLocation::new(uri, mime_type);
        spec.location = Some(location.expect("a file's URI holds only safe characters"));
        Self {
            handler: Ok(Arc::new(FileContents(bytes))),
            ..Self::new(spec)
        }
    }

    /// Sets the input schema, or records why there is none.
    pub(crate) fn set_input(&mut self, input: Result<Input, String>) {
        match input {
            Ok(input) => self.spec.input = Arc::new(input),
            Err(why) => self.errors.push(why),
        }
    }

    /// Sets the output schema, or records why there is none.
    pub(crate) fn set_output(&mut self, output: Result<toolrack_schema::Output, String>) {
        match output {
            Ok(output) => self.spec.output = Some(Arc::new(output)),
            Err(why) => self.errors.push(why),
        }
    }

    /// Keeps it enabled under `MCP_READ_ONLY` although it is a write, as `cancel_task` is.
    pub fn allow_when_read_only(mut self) -> Self {
        self.is_allowed_when_read_only = true;
        self
    }

    /// Has `describe` write the tool's description in `tools/list`, for a tool that speaks of the
    /// others. It is given the endpoint's tools that the caller may know of, also those that
    /// [`filter_list`](crate::Extension::filter_list) leaves out.
    pub fn describe_for_caller(mut self, describe: fn(&[&Spec]) -> String) -> Self {
        self.spec.describe_for_caller = Some(describe);
        self
    }

    /// Its name, schemas and options.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Finds everything that would keep it from being served, except that another function may have
    /// its name. A provider can leave out one that fails, instead of failing as a whole.
    ///
    /// ```
    /// # use toolrack::{Ctx, Tool, serde_json::Value};
    /// let named = |name| Tool::new("shop", name, "Counts.").handler(|_: Ctx, _: Value| async { 12_u32 });
    /// assert!(named("count_teapots").check().is_ok());
    /// assert!(named("count teapots").check().is_err());
    /// ```
    pub fn check(&self) -> Result<(), String> {
        let spec = &self.spec;
        let mut errors = Vec::new();
        if spec.embedded.is_none()
            && let Err(why) = check_name(&spec.name, Some(spec.primitive))
        {
            errors.push(format!("its name {why}"));
        }
        errors.extend(check_domain(&spec.domain).err());
        if spec.description.trim().is_empty() {
            errors.push("it needs a description".to_owned());
        }
        if spec.scope().is_some_and(|scope| !is_scope(scope)) {
            errors.push(
                "its scope must be printable ASCII without spaces, quotes or backslashes"
                    .to_owned(),
            );
        }
        if spec.meta().is_some_and(|meta| !meta.is_object()) {
            errors.push("its _meta must be an object".to_owned());
        }
        if !spec.notes.requires.iter().all(|name| is_setting_name(name)) {
            errors.push("each setting that it requires must be letters, digits and `_`".to_owned());
        }
        let needs_listing = self.app != AppOptions::default() || !spec.notes.requires.is_empty();
        if spec.is_built_in && needs_listing {
            errors.push("an extension's tool cannot have an app or `requires`".to_owned());
        }
        errors.extend(self.app.check(spec.meta()).err());
        errors.extend(spec.options.check(spec.input_schema()).err());
        errors.extend(super::mirrored::headers_of(spec.input_schema()).err());
        errors.extend_from_slice(&self.errors);
        // If the schema could not be made, every example would seem wrong.
        if self.errors.is_empty() {
            errors.extend((spec.examples.iter()).filter_map(|it| self.check_example(it).err()));
        }
        if errors.is_empty() {
            return Ok(());
        }
        Err(self.describe_problem(&errors.join("; ")))
    }

    /// Adds an example as [`Tool::example`](crate::Tool::example) does, unless it does not fit the
    /// input schema. With this a provider can leave out a bad example, and still serve the tool.
    pub fn add_example(&mut self, request: &str, arguments: Value) -> Result<(), String> {
        if self.spec.primitive != Primitive::Tool {
            return Err("only a tool can have examples".to_owned());
        }
        let example = Example::new(request, arguments);
        self.check_example(&example)?;
        self.spec.examples.push(example);
        Ok(())
    }

    fn check_example(&self, example: &Example) -> Result<(), String> {
        let unchecked = self.spec.options.fields.then_some("fields");
        example.check(&self.spec.input, unchecked)
    }

    /// Puts its name, and the place where it is written, before a reason why it cannot be served.
    pub fn describe_problem(&self, why: &str) -> String {
        format!("{:?} ({}): {why}", self.spec, self.spec.notes.source)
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

    /// Adds an optional argument in the same way. It fails if `schema` is not valid, or refuses the
    /// value that an example gives the argument.
    pub fn add_optional_argument(
        &mut self,
        name: &'static str,
        schema: &Value,
    ) -> Result<(), String> {
        let alone =
            Input::hand_written(json!({ "type": "object", "properties": { name: schema } }))?;
        for example in &self.spec.examples {
            example.check(&alone, None)?;
        }
        self.spec.input = Arc::new(self.spec.input.with_optional(name, schema));
        self.spec.added_arguments.push(name);
        Ok(())
    }

    /// Its [`Spec::result_schema`], to loosen for a hook that changes results. What the function
    /// returns is still checked against the original.
    pub fn result_schema_mut(&mut self) -> Option<&mut Value> {
        Some(Arc::make_mut(self.spec.output.as_mut()?).published_mut())
    }

    /// Publishes no output schema, for a tool whose reply is not always its result.
    pub fn hide_output_schema(&mut self) {
        self.spec.publishes_output = false;
    }

    /// Sets [`Spec::result_lifetime`].
    pub fn set_result_lifetime(&mut self, lifetime: Duration) {
        self.spec.result_lifetime = lifetime;
    }

    /// Sets one key of its `_meta`.
    pub fn set_meta(&mut self, key: &str, value: Value) {
        self.spec.meta.get_or_insert_default()[key] = value;
    }

    /// Lets `filter` take out of a call's arguments what may differ when a client sends that call again,
    /// such as a signature that expires. What is left is compared, both for an idempotency key and for
    /// the next round of a call that has asked a question. The function still gets everything.
    pub fn filter_identity(&mut self, filter: impl Fn(&mut Value) + Send + Sync + 'static) {
        self.spec.identity_filters.push(Arc::new(filter));
    }

    /// Lets `prepare` change the valid arguments in each round, after the middleware and within the
    /// call's timeout. The result is not validated again. Beside it comes a value that is kept until the
    /// function has ended.
    ///
    /// Its error counts as one from a [`FromCall`](crate::FromCall) parameter: the function has not
    /// started, so an idempotency key is not used up. That holds after a [`Ctx::once`] step too, if the
    /// step's key starts with `prepare/`.
    pub fn prepare_arguments<F, K>(
        &mut self,
        prepare: impl Fn(Ctx, Value) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<(Value, K), ToolError>> + MaybeSend + 'static,
        K: Send + 'static,
    {
        if let Ok(handler) = &mut self.handler {
            let inner = handler.clone();
            let prepare = move |ctx, arguments| assume_send(prepare(ctx, arguments));
            *handler = Arc::new(PreparingHandler { prepare, inner });
        }
    }
}

struct PreparingHandler<P> {
    prepare: P,
    inner: Arc<dyn Handler>,
}

impl<P, F, K> Handler for PreparingHandler<P>
where
    P: Fn(Ctx, Value) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(Value, K), ToolError>> + Send,
    K: Send,
{
    fn call<'a>(
        &'a self,
        ctx: &'a Ctx,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(async move {
            ctx.call.set_injecting(true);
            let (arguments, _kept) = (self.prepare)(ctx.clone(), arguments.clone()).await?;
            ctx.call.set_injecting(false);
            self.inner.call(ctx, &arguments).await
        })
    }
}

/// Whether `text` is a scope as OAuth defines one, and so is safe in a `WWW-Authenticate` header.
pub fn is_scope(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\\');
    !text.is_empty() && text.chars().all(is_allowed)
}

fn is_setting_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Says why a domain cannot have this name.
pub fn check_domain(name: &str) -> Result<(), String> {
    let is_taken = RESERVED_ROUTES
        .iter()
        .any(|own| own.eq_ignore_ascii_case(name));
    let checked = if is_taken {
        Err("is one of the server's own routes".to_owned())
    } else {
        check_name(name, None)
    };
    checked.map_err(|why| format!("the domain {name:?} {why}"))
}

/// Checks the name of a function, or with `None` that of a domain, which must be safe in a route.
/// The macros apply the same rule.
fn check_name(name: &str, primitive: Option<Primitive>) -> Result<(), String> {
    let (punctuation, listed) = match primitive {
        Some(Primitive::Tool | Primitive::Event) => ("_-.", "`_`, `-` or `.`"),
        Some(Primitive::Resource) => ("_-. ", "`_`, `-`, `.` or spaces"),
        _ => ("_-", "`_` or `-`"),
    };
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.chars().all(is_allowed) {
        return Err(format!("must be a letter, then letters, digits, {listed}"));
    }
    match name.len() {
        ..=64 => Ok(()),
        _ => Err("has more than 64 characters".to_owned()),
    }
}

/// The handler of a resource with fixed contents.
struct FileContents(Cow<'static, [u8]>);

impl Handler for FileContents {
    fn call<'a>(&'a self, _: &'a Ctx, _: &'a Value) -> BoxFuture<'a, Result<Output, ToolError>> {
        let payload = match String::from_utf8(self.0.to_vec()) {
            Ok(text) => Payload::Text(text),
            Err(binary) => Payload::Bytes(binary.into_bytes()),
        };
        Box::pin(ready(Ok(Output(payload))))
    }
}

/// Says which resources a caller has, where no URI template can. Both methods run outside any
/// call, so they must answer at once, from memory.
///
/// ```
/// # #[tokio::main] async fn main() {
/// use toolrack::{Caller, CallerResources, Ctx, ResourceLink, ResourceTemplate, Server};
/// use toolrack::serde_json::{Value, json};
///
/// struct Drafts;
///
/// impl CallerResources for Drafts {
///     fn has(&self, caller: &Caller, uri: &str) -> bool {
///         caller.is_local() && uri == "draft://one"
///     }
///
///     fn list(&self, caller: &Caller) -> Vec<ResourceLink> {
///         Vec::from_iter(caller.is_local().then(|| ResourceLink::new("draft://one", "One")))
///     }
/// }
///
/// let drafts = ResourceTemplate::per_caller("desk", "draft", "A draft.", Drafts)
///     .handler(|_: Ctx, _: Value| async { "Dear Ada" });
/// let client = Server::builder().tool(drafts).test_client().await.unwrap();
///
/// let read = json!({ "uri": "draft://one" });
/// assert!(client.request("resources/read", read.clone()).await.is_ok());
/// assert!(client.as_caller(Caller::user("bob")).request("resources/read", read).await.is_err());
/// # }
/// ```
pub trait CallerResources: Send + Sync + 'static {
    /// Whether this caller's read of `uri` goes to the handler.
    fn has(&self, caller: &Caller, uri: &str) -> bool;

    /// What this caller finds in `resources/list`. The default is nothing.
    fn list(&self, _caller: &Caller) -> Vec<ResourceLink> {
        Vec::new()
    }
}
