//! Describes tools, prompts and resources while the program runs.

use std::{marker::PhantomData, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use toolrack_schema::{Input, Problems};

use super::{
    definition::{CallerResources, Definition, Handler},
    example::Example,
    spec::{Primitive, ResourceLocation, Spec},
};
use crate::{
    api::{
        Annotations, Ctx, Icon, Json, Output, PromptOutput, ResourceOutput, ResourcePage,
        ToolError, ToolOutput, output::CallResult,
    },
    platform::{MaybeSend, assume_send},
};

/// A tool that is made at run time.
///
/// ```
/// use toolrack::{Ctx, Server, Tool, serde_json::{Value, json}};
///
/// let report = Tool::new("reports", "get_sales", "Sums one month's sales.")
///     .input_schema(json!({ "type": "object", "properties": { "month": { "type": "string" } } }))
///     .read_only()
///     .handler(|_: Ctx, arguments: Value| async move { format!("Nothing in {}.", arguments["month"]) });
/// let builder = Server::builder().tool(report);
/// ```
#[must_use]
pub struct Tool(Definition);

/// A prompt that is made at run time. Its arguments are the properties of its input schema.
///
/// ```
/// # #[tokio::main] async fn main() {
/// use toolrack::{Ctx, Prompt, Server, serde_json::{Value, json}};
///
/// let prompt = Prompt::new("tutor", "quiz_me", "Asks for a quiz.")
///     .handler(|_: Ctx, _: Value| async { "Ask me five questions." });
///
/// let client = Server::builder().tool(prompt).test_client().await.unwrap();
/// let result = client.request("prompts/get", json!({ "name": "quiz_me" })).await.unwrap();
/// assert_eq!(result["messages"][0]["content"]["text"], "Ask me five questions.");
/// # }
/// ```
#[must_use]
pub struct Prompt(Definition);

/// A resource that is made at run time, at one URI or at all that fit a template. Its arguments are
/// the template's variables.
///
/// ```
/// # #[tokio::main] async fn main() {
/// use toolrack::{Ctx, ResourceTemplate, Server, serde_json::json};
///
/// #[derive(serde::Deserialize)]
/// struct Variables {
///     name: String,
/// }
///
/// let notes = ResourceTemplate::new("notes", "note", "One note.", "note://{name}")
///     .handler(|_: Ctx, at: Variables| async move { format!("All about {}.", at.name) });
///
/// let client = Server::builder().tool(notes).test_client().await.unwrap();
/// let result = client.request("resources/read", json!({ "uri": "note://tea" })).await.unwrap();
/// assert_eq!(result["contents"][0]["text"], "All about tea.");
/// # }
/// ```
#[must_use]
pub struct ResourceTemplate(Definition);

macro_rules! shared_options {
    ($($kind:ident),*) => {$(
        impl $kind {
            /// Names it for people. The default is its name in title case.
            pub fn title(mut self, title: impl Into<String>) -> Self {
                self.0.spec.title = title.into();
                self
            }

            /// The JSON Schema of its arguments, which is published and enforced as it is written.
            pub fn input_schema(mut self, schema: Value) -> Self {
                self.0.set_input(Input::hand_written(schema));
                self
            }

            /// Sets the JSON Schema of its arguments, made portable as a struct's schema is:
            /// references into its `$defs` are written out, and an object refuses keys that it does
            /// not name.
            pub fn portable_input_schema(mut self, schema: Value) -> Self {
                self.0.set_input(Input::portable(schema));
                self
            }

            /// Takes its arguments from the fields of a struct, with a portable schema.
            pub fn arguments<A: JsonSchema>(mut self) -> Self {
                let input = Input::of_type(SchemaGenerator::subschema_for::<A>);
                self.0.set_input(input.and_then(expect_object));
                self
            }

            /// The scope that a caller needs.
            pub fn scope(mut self, scope: impl Into<String>) -> Self {
                self.0.spec.scope = Some(scope.into());
                self
            }

            /// How long one call may run. The default is 60 seconds, and for a task an hour.
            pub fn timeout(mut self, timeout: Duration) -> Self {
                self.0.spec.options.timeout = Some(timeout);
                self
            }

            /// The most calls of it that one process runs at once. Others wait, within their
            /// timeout. Calls that began before a refresh still count.
            pub fn concurrency(mut self, most: usize) -> Self {
                self.0.spec.options.concurrency = Some(most);
                self
            }

            /// Disables it unless this setting is set. Call it once for each setting.
            pub fn requires(mut self, setting: impl Into<String>) -> Self {
                self.0.spec.notes.requires.push(setting.into());
                self
            }

            /// Marks it as deprecated, with a note on what to use instead.
            pub fn deprecated(mut self, note: &str) -> Self {
                self.0.spec.deprecate(note);
                self
            }

            /// Its `_meta`, an object.
            pub fn meta(mut self, meta: Value) -> Self {
                self.0.spec.meta = Some(meta);
                self
            }

            /// Adds an icon.
            pub fn icon(mut self, icon: Icon) -> Self {
                self.0.spec.icons.push(icon);
                self
            }

            /// Exempts it from a rule of `lint`.
            pub fn allow(mut self, rule: impl Into<String>) -> Self {
                self.0.spec.notes.allow.push(rule.into());
                self
            }

            /// Finishes the definition with a [`Handler`] of your own.
            pub fn handled_by(mut self, handler: impl Handler) -> Definition {
                self.0.handler = Ok(Arc::new(handler));
                self.0
            }
        }
    )*};
}

shared_options!(Tool, Prompt, ResourceTemplate);

impl Tool {
    /// A tool with no arguments. Its domain is created if no struct declares it.
    #[track_caller]
    pub fn new(
        domain: impl Into<String>,
        name: impl Into<String>,
        description: impl Into<String>,
    ) -> Self {
        Self(define(Primitive::Tool, domain, name, description))
    }

    /// Says that its name starts with a prefix such as `jira_`, so that `lint` looks for a verb after
    /// that. It does nothing if the name starts otherwise.
    pub fn name_prefix(mut self, prefix: &str) -> Self {
        if self.0.spec.name.starts_with(prefix) {
            self.0.spec.notes.prefix = prefix.to_owned();
        }
        self
    }

    /// Adds an [`Example`]: a request in a user's words, and the arguments that serve it. Those must
    /// fit the input schema as they are.
    pub fn example(mut self, request: impl Into<String>, arguments: Value) -> Self {
        let example = Example::new(&request.into(), arguments);
        self.0.spec.examples.push(example);
        self
    }

    /// Adds an optional argument `fields`: the keys to keep of the result, or of each of its items.
    pub fn fields(mut self) -> Self {
        self.0.spec.options.fields = true;
        self
    }

    /// Says that it changes nothing.
    pub fn read_only(mut self) -> Self {
        self.0.spec.options.read_only = Some(true);
        self
    }

    /// Says whether it may destroy something.
    pub fn destructive(mut self, is: bool) -> Self {
        self.0.spec.options.destructive = Some(is);
        self
    }

    /// Says whether repeating a call changes nothing more.
    pub fn idempotent(mut self, is: bool) -> Self {
        self.0.spec.options.idempotent = Some(is);
        self
    }

    /// Says whether it reaches outside services.
    pub fn open_world(mut self, is: bool) -> Self {
        self.0.spec.options.open_world = Some(is);
        self
    }

    /// Makes each call a task, which may outlast the client's timeout.
    pub fn task(mut self) -> Self {
        self.0.spec.options.task = true;
        self
    }

    /// Makes it a task, and refuses clients without the tasks extension.
    pub fn task_required(mut self) -> Self {
        self.0.spec.options.is_task_required = true;
        self.task()
    }

    /// Starts its [`task`](Self::task) again if the process stops. Finished `once` steps are not
    /// repeated.
    pub fn resume(mut self) -> Self {
        self.0.spec.options.resume = true;
        self
    }

    /// Adds a required `idempotency_key` argument. A repeat with that key gets the first result.
    pub fn at_most_once(mut self) -> Self {
        self.0.spec.options.at_most_once = true;
        self
    }

    /// The most characters of one reply, from 500 up. A longer text or page is cut, and says how to
    /// go on.
    pub fn max_result(mut self, characters: usize) -> Self {
        self.0.spec.options.max_result = Some(characters);
        self
    }

    /// Leaves it out of `tools/list`. A client that knows its name can still call it.
    pub fn unlisted(mut self) -> Self {
        self.0.spec.options.unlisted = true;
        self
    }

    /// Gives it an MCP App: the HTML of a page that clients show with its result.
    ///
    /// ```
    /// let tool = toolrack::Tool::new("maps", "show_map", "Shows a map.")
    ///     .ui("<img src=\"https://tiles.example.com/world.png\">")
    ///     .resource_domains(["https://tiles.example.com"]);
    /// ```
    pub fn ui(mut self, html: impl Into<String>) -> Self {
        self.0.app.page = Some(html.into());
        self
    }

    /// Adds origins that its [page](Self::ui) may send requests to.
    pub fn connect_domains(mut self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let origins = origins.into_iter().map(Into::into);
        self.0.app.connect_domains.extend(origins);
        self
    }

    /// Adds origins that its [page](Self::ui) may load scripts, styles, pictures and fonts from.
    pub fn resource_domains(
        mut self,
        origins: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let origins = origins.into_iter().map(Into::into);
        self.0.app.resource_domains.extend(origins);
        self
    }

    /// Adds origins that its [page](Self::ui) may show in a frame.
    pub fn frame_domains(mut self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let origins = origins.into_iter().map(Into::into);
        self.0.app.frame_domains.extend(origins);
        self
    }

    /// Has hosts hide it from the model, and leave it to apps.
    pub fn app_only(mut self) -> Self {
        self.0.app.app_only = true;
        self
    }

    /// The JSON Schema of its result, instead of the one that its handler's return type has.
    pub fn output_schema(mut self, schema: Value) -> Self {
        self.0
            .set_output(toolrack_schema::Output::hand_written(schema));
        self
    }

    /// Finishes the definition with the function that runs it. That takes the arguments as a `Value`
    /// or as a struct, and returns anything that an `#[mcp_tool]` may.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # use toolrack::{Ctx, Server, Tool, serde_json::json};
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Arguments {
    ///     /// The number to double.
    ///     number: u16,
    /// }
    ///
    /// let tool = Tool::new("math", "double_number", "Doubles a number.")
    ///     .arguments::<Arguments>()
    ///     .handler(|_: Ctx, given: Arguments| async move { u32::from(given.number) * 2 });
    ///
    /// let client = Server::builder().tool(tool).test_client().await.unwrap();
    /// assert_eq!(client.call("double_number", json!({ "number": 21 })).await.json::<u32>(), 42);
    /// # }
    /// ```
    pub fn handler<A, R, F>(
        mut self,
        run: impl Fn(Ctx, A) -> F + Send + Sync + 'static,
    ) -> Definition
    where
        A: DeserializeOwned + 'static,
        R: ToolOutput + 'static,
        F: Future<Output = R> + MaybeSend + 'static,
    {
        if let (None, Some(schema)) = (&self.0.spec.output, R::SCHEMA) {
            self.0.set_output(toolrack_schema::Output::of_type(schema));
        }
        self.0.spec.result_extension = R::EXTENSION;
        self.handled_by(ClosureHandler::new(run, R::into_output))
    }
}

impl Prompt {
    /// A prompt with no arguments. Its domain is created if no struct declares it.
    #[track_caller]
    pub fn new(
        domain: impl Into<String>,
        name: impl Into<String>,
        description: impl Into<String>,
    ) -> Self {
        Self(define(Primitive::Prompt, domain, name, description))
    }

    /// Offers values for an argument, given what the user has typed so far.
    ///
    /// ```
    /// let prompt = toolrack::Prompt::new("tutor", "explain", "Asks for a lesson.")
    ///     .complete("topic", |_, typed| async move {
    ///         let topics = ["lifetimes", "traits"].into_iter();
    ///         Ok(topics.filter(|topic| topic.starts_with(&typed)).map(String::from).collect())
    ///     });
    /// ```
    pub fn complete<F>(
        mut self,
        argument: impl Into<String>,
        offer: impl Fn(Ctx, String) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<String>, ToolError>> + MaybeSend + 'static,
    {
        self.0
            .completers
            .push((argument.into(), json_handler(offer)));
        self
    }

    /// Finishes the definition with a function that returns anything that an `#[mcp_prompt]` may.
    pub fn handler<A, R, F>(self, run: impl Fn(Ctx, A) -> F + Send + Sync + 'static) -> Definition
    where
        A: DeserializeOwned + 'static,
        R: PromptOutput + 'static,
        F: Future<Output = R> + MaybeSend + 'static,
    {
        self.handled_by(ClosureHandler::new(run, R::into_output))
    }
}

impl ResourceTemplate {
    /// The resources at `uri`, such as `note://{name}`. Its domain is created if no struct declares it.
    #[track_caller]
    pub fn new(
        domain: impl Into<String>,
        name: impl Into<String>,
        description: impl Into<String>,
        uri: impl Into<String>,
    ) -> Self {
        let mut definition = define(Primitive::Resource, domain, name, description);
        match ResourceLocation::new(uri.into(), "") {
            Ok(location) => {
                let text = |name: &str| (name.to_owned(), json!({ "type": "string" }));
                let variables: Map<_, _> = location.template.variables().map(text).collect();
                let schema = json!({ "type": "object", "properties": variables });
                definition.set_input(Input::hand_written(schema));
                definition.spec.location = Some(location);
            }
            Err(why) => definition.errors.push(why),
        }
        Self(definition)
    }

    /// The resources that [`CallerResources`] says a caller has. It is asked only about a URI that
    /// fits no other resource, and the handler gets that from [`Ctx::resource_uri`]. Where two have
    /// a URI, the one that was added first gets it.
    #[track_caller]
    pub fn per_caller(
        domain: impl Into<String>,
        name: impl Into<String>,
        description: impl Into<String>,
        resources: impl CallerResources,
    ) -> Self {
        let mut definition = define(Primitive::Resource, domain, name, description);
        definition.per_caller = Some(Arc::new(resources));
        Self(definition)
    }

    /// Names the media type. The default is that of its handler's return type.
    pub fn mime_type(mut self, mime_type: impl Into<String>) -> Self {
        if let Some(location) = &mut self.0.spec.location {
            location.mime_type = mime_type.into();
        }
        self
    }

    /// Says whom it is for, and how much it matters.
    pub fn annotations(mut self, annotations: Annotations) -> Self {
        if let Some(location) = &mut self.0.spec.location {
            location.annotations = Some(annotations);
        }
        self
    }

    /// Lets clients subscribe to it. Tell them of each change with
    /// [`resource_updated`](crate::Notifier::resource_updated).
    pub fn changes(mut self) -> Self {
        if let Some(location) = &mut self.0.spec.location {
            location.changes = true;
        }
        self
    }

    /// Offers values for a variable, given what the user has typed so far.
    pub fn complete<F>(
        mut self,
        variable: impl Into<String>,
        offer: impl Fn(Ctx, String) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<String>, ToolError>> + MaybeSend + 'static,
    {
        self.0
            .completers
            .push((variable.into(), json_handler(offer)));
        self
    }

    /// Puts the template's resources in `resources/list`, a page at a time. `page` is given the
    /// cursor that it returned last, and runs as a call does, so it can show each caller their own.
    ///
    /// ```
    /// use toolrack::{ResourceLink, ResourcePage, ResourceTemplate};
    ///
    /// let invoices = ResourceTemplate::new("billing", "invoice", "One invoice.", "invoice://{number}")
    ///     .list(|_, cursor| async move {
    ///         let number: u32 = cursor.map_or(Ok(1), |cursor| cursor.parse())?;
    ///         let link = ResourceLink::new(format!("invoice://{number}"), format!("Invoice {number}"));
    ///         Ok(ResourcePage::new(vec![link], (number < 3).then(|| (number + 1).to_string())))
    ///     });
    /// ```
    pub fn list<F>(
        mut self,
        page: impl Fn(Ctx, Option<String>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ResourcePage, ToolError>> + MaybeSend + 'static,
    {
        self.0.lister = Some(json_handler(page));
        self
    }

    /// Finishes the definition with a function that returns anything that an `#[mcp_resource]` may.
    pub fn handler<A, R, F>(
        mut self,
        run: impl Fn(Ctx, A) -> F + Send + Sync + 'static,
    ) -> Definition
    where
        A: DeserializeOwned + 'static,
        R: ResourceOutput + 'static,
        F: Future<Output = R> + MaybeSend + 'static,
    {
        if let Some(location) = &mut self.0.spec.location
            && location.mime_type.is_empty()
        {
            location.mime_type = R::MIME_TYPE.to_owned();
        }
        self.handled_by(ClosureHandler::new(run, R::into_output))
    }
}

/// An extension's method, whose params are any object and whose result is `T` as JSON.
pub fn define_method<A, T, F>(
    extension: &str,
    name: &str,
    run: impl Fn(Ctx, A) -> F + Send + Sync + 'static,
) -> Definition
where
    A: DeserializeOwned + 'static,
    T: serde::Serialize + 'static,
    F: Future<Output = Result<T, ToolError>> + MaybeSend + 'static,
{
    let mut definition = define(Primitive::Method, extension, name, "");
    definition.set_input(Input::hand_written(json!({ "type": "object" })));
    definition.handler = Ok(json_handler(run));
    definition
}

/// Starts a definition, and notes the line of the user's code that is making it.
#[track_caller]
fn define(
    primitive: Primitive,
    domain: impl Into<String>,
    name: impl Into<String>,
    description: impl Into<String>,
) -> Definition {
    let caller = std::panic::Location::caller();
    let mut definition = Definition::new(Spec::new(primitive, domain, name, description));
    definition.spec.notes.source = format!("{}:{}", caller.file(), caller.line());
    definition
}

fn expect_object(input: Input) -> Result<Input, String> {
    if input.published()["type"] == "object" {
        Ok(input)
    } else {
        Err("its arguments must be a struct with named fields".to_owned())
    }
}

/// A handler whose result is any `T` as JSON, for completers, listers and methods.
fn json_handler<A, T, F>(run: impl Fn(Ctx, A) -> F + Send + Sync + 'static) -> Arc<dyn Handler>
where
    A: DeserializeOwned + 'static,
    T: serde::Serialize + 'static,
    F: Future<Output = Result<T, ToolError>> + MaybeSend + 'static,
{
    let into_output = |result: Result<T, ToolError>| ResourceOutput::into_output(result.map(Json));
    Arc::new(ClosureHandler::new(run, into_output))
}

/// A [`Handler`] that reads the arguments as `A`, calls a closure, and converts its result `R`.
struct ClosureHandler<C, A, R> {
    run: C,
    into_output: fn(R) -> Result<Output, ToolError>,
    arguments: PhantomData<fn(A)>,
}

impl<C, A, R> ClosureHandler<C, A, R> {
    fn new(run: C, into_output: fn(R) -> Result<Output, ToolError>) -> Self {
        Self {
            run,
            into_output,
            arguments: PhantomData,
        }
    }
}

impl<C, A, R, F> Handler for ClosureHandler<C, A, R>
where
    C: Fn(Ctx, A) -> F + Send + Sync + 'static,
    A: DeserializeOwned + 'static,
    R: 'static,
    F: Future<Output = R> + MaybeSend + 'static,
{
    fn call<'a>(&'a self, ctx: &'a Ctx, arguments: &'a Value) -> BoxFuture<'a, CallResult> {
        // Tracking the path of an error copies each key, so that is done only after a first try has
        // failed.
        let running = (A::deserialize(arguments))
            .or_else(|_| serde_path_to_error::deserialize(arguments))
            .map(|arguments| (self.run)(ctx.clone(), arguments))
            .map_err(|error| Problems::at(error.path().to_string(), error.inner().to_string()));
        Box::pin(assume_send(async move {
            let running = running.map_err(ToolError::invalid_arguments)?;
            (self.into_output)(running.await)
        }))
    }
}
