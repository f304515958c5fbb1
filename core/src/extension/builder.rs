//! Describes an extension.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use futures_util::{FutureExt, future::BoxFuture};
use http::request::Parts;
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, value::RawValue};

use super::{
    authenticator::{Authenticator, DynAuthenticator},
    route::Route,
    server::ServerHandle,
};
use crate::{
    api::{Ctx, SchemaFn, StartError, ToolError, output::CallResult},
    call::{Call, CallHooks, Finished, Next, ResultHook, ToolCall, box_middleware},
    catalog::{BuiltInTool, CatalogHooks, Definition, Endpoint, Spec, define_method},
    connection::{
        BareHandler, ClientRequest, MethodHandler, NotificationSender, Notifications,
        ProtocolHooks, ShutdownHook,
    },
    platform::{MaybeSend, assume_send},
    wire::RpcError,
};

/// A capability that is added to a server with `Builder::extension`.
///
/// An id, a method, a tool, a path or a listener's filter whose name is taken stops startup. The hooks of
/// several extensions run in the order in which those were added, after Toolrack's own.
///
/// ```
/// # #[tokio::main] async fn main() {
/// use toolrack::{Ctx, Extension, Server, ToolError, serde_json::json};
///
/// #[derive(serde::Deserialize)]
/// struct Say {
///     text: String,
/// }
///
/// let echo = Extension::new("com.example/echo").method("echo/say", |_: Ctx, params: Say| async move {
///     Ok::<_, ToolError>(json!({ "said": params.text }))
/// });
///
/// let client = Server::builder().extension(echo).test_client().await.unwrap();
/// let result = client.request("echo/say", json!({ "text": "hello" })).await.unwrap();
/// assert_eq!(result["said"], "hello");
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Extension {
    pub(crate) protocol: ProtocolHooks,
    pub(crate) hooks: ExtensionParts,
    pub(crate) settings_steps: Vec<SettingsStep>,
}

/// What the core merges from all extensions.
#[derive(Clone, Default)]
pub struct ExtensionParts {
    pub catalog: CatalogHooks,
    pub call: CallHooks,
    pub http: HttpHooks,
    pub background: Vec<BackgroundWork>,
    pub on_shutdown: Vec<ShutdownHook>,
    pub service_checks: Vec<ServiceCheck>,
}

/// What extensions add to the HTTP transport.
#[derive(Clone, Default)]
pub struct HttpHooks {
    /// Each with the id of its extension.
    pub routes: Vec<(&'static str, Route)>,
    pub authenticators: Vec<Arc<dyn DynAuthenticator>>,
    pub checks: Vec<RequestCheck>,
}

pub type RequestCheck = Arc<dyn Fn(&Parts) -> Result<(), RpcError> + Send + Sync>;
/// What is tried, and how.
pub type ServiceCheck = (
    &'static str,
    Arc<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>,
);
type BackgroundWork = Arc<dyn Fn(ServerHandle) -> BoxFuture<'static, ()> + Send + Sync>;
type Configure =
    dyn Fn(Extension, Value, &ServerHandle) -> Result<Extension, StartError> + Send + Sync;

/// A step that waits for the settings.
#[derive(Clone)]
pub struct SettingsStep {
    pub schema: SchemaFn,
    pub configure: Arc<Configure>,
}

impl Extension {
    /// An extension that clients find under `id` in `capabilities.extensions`. MCP wants a reversed
    /// domain of yours before the name, as in `com.example/echo`.
    pub fn new(id: &'static str) -> Self {
        let protocol = ProtocolHooks {
            id,
            is_advertised: true,
            capability: None,
            is_public: false,
            is_offered: |_| true,
            methods: Vec::new(),
            listen_filters: Vec::new(),
        };
        Self {
            protocol,
            hooks: ExtensionParts::default(),
            settings_steps: Vec::new(),
        }
    }

    /// An extension that clients are not told about. Only the operator sees `name`.
    pub fn unadvertised(name: &'static str) -> Self {
        let mut extension = Self::new(name);
        extension.protocol.is_advertised = false;
        extension
    }

    /// Also advertises it as `capabilities.KEY`, for the clients of a draft that look there.
    pub fn capability(mut self, key: &'static str) -> Self {
        self.protocol.capability = Some(key);
        self
    }

    /// Its id or name.
    pub fn id(&self) -> &'static str {
        self.protocol.id
    }

    /// Advertises it, and serves its methods and listeners, only on some endpoints. The default is all.
    pub fn only_on(mut self, is_offered: fn(&Endpoint) -> bool) -> Self {
        self.protocol.is_offered = is_offered;
        self
    }

    /// Opens its methods and listeners to anonymous callers, on the endpoints that admit those.
    pub fn public(mut self) -> Self {
        self.protocol.is_public = true;
        self
    }

    /// Goes on describing the extension at startup, when its settings have been read and the store is
    /// known. `S` follows the rules of [`FromSettings::Settings`](crate::FromSettings::Settings), and
    /// `()` reads nothing. An error stops the server.
    ///
    /// ```
    /// use toolrack::{Ctx, Extension, ToolError, serde_json::{Value, json}};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Settings {
    ///     /// The region that this server runs in.
    ///     region: String,
    /// }
    ///
    /// let extension = Extension::new("com.example/region").settings(|extension, settings: Settings, _| {
    ///     Ok(extension.read_only_method("region/get", move |_: Ctx, _: Value| {
    ///         let region = settings.region.clone();
    ///         async move { Ok::<_, ToolError>(json!({ "region": region })) }
    ///     }))
    /// });
    /// ```
    pub fn settings<S: DeserializeOwned + JsonSchema>(
        mut self,
        configure: impl Fn(Self, S, &ServerHandle) -> Result<Self, StartError> + Send + Sync + 'static,
    ) -> Self {
        self.settings_steps.push(SettingsStep {
            schema: SchemaGenerator::subschema_for::<S>,
            configure: Arc::new(move |extension, settings, server| {
                configure(extension, serde_json::from_value(settings)?, server)
            }),
        });
        self
    }

    /// Adds a method. It runs as a tool does: its caller is authenticated, it counts toward the limits,
    /// it has 60 seconds, and middleware and observers see it. Through [`Ctx`] it can report progress,
    /// log, ask questions and require a scope.
    ///
    /// Its result must serialise to a JSON object, or be `()`. Params that do not fit `P`, and the
    /// errors `BAD_INPUT` and `NOT_FOUND`, reach the client as the JSON-RPC error -32602, and other
    /// errors as -32603. It counts as a write, so `MCP_READ_ONLY` disables it.
    pub fn method<P, T, F>(
        self,
        name: &'static str,
        handler: impl Fn(Ctx, P) -> F + Send + Sync + 'static,
    ) -> Self
    where
        P: DeserializeOwned + 'static,
        T: Serialize + 'static,
        F: Future<Output = Result<T, ToolError>> + MaybeSend + 'static,
    {
        let definition = define_method(self.id(), name, handler);
        self.add_method(name, definition)
    }

    /// Adds a [`method`](Self::method) that changes nothing.
    pub fn read_only_method<P, T, F>(
        self,
        name: &'static str,
        handler: impl Fn(Ctx, P) -> F + Send + Sync + 'static,
    ) -> Self
    where
        P: DeserializeOwned + 'static,
        T: Serialize + 'static,
        F: Future<Output = Result<T, ToolError>> + MaybeSend + 'static,
    {
        let mut definition = define_method(self.id(), name, handler);
        definition.options_mut().read_only = Some(true);
        self.add_method(name, definition)
    }

    /// Adds a method that is not a call, for a protocol with errors of its own. Its caller is
    /// authenticated and keeps to the rate limit. It counts toward `MCP_MAX_WAITING` and takes no call's
    /// slot, it has no timeout, middleware does not see it, and observers hear only of its refusals.
    ///
    /// With a `name_param`, the `Mcp-Name` header must repeat that param. The result is a JSON object.
    pub fn bare_method<F>(
        self,
        name: &'static str,
        name_param: Option<&'static str>,
        handler: impl Fn(ClientRequest, Map<String, Value>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Box<RawValue>, RpcError>> + MaybeSend + 'static,
    {
        let hook = Arc::new(move |request, params| assume_send(handler(request, params)).boxed());
        self.add_bare_method(name, name_param, BareHandler::Reply(hook))
    }

    /// Adds a [`bare_method`](Self::bare_method) that sends notifications until its handler returns, its
    /// client cancels, or the server begins to shut down. Its result is empty.
    pub fn stream_method<F>(
        self,
        name: &'static str,
        name_param: Option<&'static str>,
        handler: impl Fn(ClientRequest, Map<String, Value>, NotificationSender) -> F
        + Send
        + Sync
        + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), RpcError>> + MaybeSend + 'static,
    {
        let hook = Arc::new(move |request, (params, sender)| {
            assume_send(handler(request, params, sender)).boxed()
        });
        self.add_bare_method(name, name_param, BareHandler::Stream(hook))
    }

    fn add_bare_method(
        mut self,
        name: &'static str,
        name_param: Option<&'static str>,
        handle: BareHandler,
    ) -> Self {
        let handler = MethodHandler::Bare { name_param, handle };
        self.protocol.methods.push((name, handler));
        self
    }

    fn add_method(mut self, name: &'static str, definition: Definition) -> Self {
        let handler = MethodHandler::Call(Box::new(definition));
        self.protocol.methods.push((name, handler));
        self
    }

    /// Adds a built-in tool to each endpoint that has a tool for which `is_needed_by` is true. There it
    /// joins the domain of such a tool, whichever domain its definition names. `filter_tools` does not
    /// hide it. If its name is taken, the error gives `cause` as the reason why it is there.
    pub fn tool(
        mut self,
        mut definition: Definition,
        cause: &str,
        is_needed_by: fn(&Spec) -> bool,
    ) -> Self {
        definition.spec.is_built_in = true;
        let tool = BuiltInTool {
            definition,
            cause: cause.to_owned(),
            is_needed_by,
            state: Arc::default(),
        };
        self.hooks.catalog.built_in.push(tool);
        self
    }

    /// Wraps every call, inside the server's own middleware.
    pub fn middleware<F>(
        mut self,
        middleware: impl Fn(Call, Next) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = CallResult> + MaybeSend + 'static,
    {
        self.hooks.call.middleware.push(box_middleware(middleware));
        self
    }

    /// Lets every call find `value` with [`Ctx::extension`]. Unlike middleware, this costs a call nothing.
    pub fn share<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        self.hooks.catalog.shared.insert(value);
        self
    }

    /// Is told of every call that ends and every request that is refused. Unlike the server's own
    /// observers it runs before the reply, so it must not wait for anything.
    pub fn observe(mut self, observer: impl Fn(&Finished) + Send + Sync + 'static) -> Self {
        self.hooks.call.observers.push(Arc::new(observer));
        self
    }

    /// Adds an HTTP route. A server that does not serve HTTP ignores it.
    pub fn route(mut self, route: Route) -> Self {
        self.hooks.http.routes.push((self.id(), route));
        self
    }

    /// Adds a way to authenticate HTTP requests, as `Builder::authenticator` does. Here it can be built
    /// from [settings](Self::settings).
    pub fn authenticator(mut self, authenticator: impl Authenticator) -> Self {
        self.hooks.http.authenticators.push(Arc::new(authenticator));
        self
    }

    /// Sees the head of each `POST` to an MCP endpoint, after authentication and before the body is
    /// read. An error refuses the request. It must not wait.
    pub fn check_request(
        mut self,
        check: impl Fn(&Parts) -> Result<(), RpcError> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.http.checks.push(Arc::new(move |head| {
            catch_unwind(AssertUnwindSafe(|| check(head))).unwrap_or_else(|_| {
                // The request is unread, so only a status tells its client that it has failed.
                let mut error = RpcError::hook_panicked();
                error.status = 500;
                Err(error)
            })
        }));
        self
    }

    /// Runs `work` once the server has started, until it has shut down or been dropped.
    pub fn background<F>(mut self, work: impl Fn(ServerHandle) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + MaybeSend + 'static,
    {
        self.hooks
            .background
            .push(Arc::new(move |server| assume_send(work(server)).boxed()));
        self
    }

    /// Has the command `check` try a service that the extension needs, and print the outcome after
    /// `subject`. An error is for the operator, and fails the command.
    pub fn check_service<F>(
        mut self,
        subject: &'static str,
        check: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), String>> + MaybeSend + 'static,
    {
        let check = Arc::new(move || assume_send(check()).boxed());
        self.hooks.service_checks.push((subject, check));
        self
    }

    /// Runs `hook` for up to two seconds at shutdown, when calls have ended or their time is up.
    pub fn on_shutdown<F>(mut self, hook: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + MaybeSend + 'static,
    {
        self.hooks
            .on_shutdown
            .push(Arc::new(move || assume_send(hook()).boxed()));
        self
    }

    /// Says that this extension acts on one of the options `task`, `at_most_once`, `max_result` and
    /// `fields`, or on the attribute `#[mcp_event]`. A function with one that nothing claims stops startup.
    pub fn claim_option(mut self, option: &'static str) -> Self {
        self.hooks.catalog.claimed_options.push(option);
        self
    }

    /// Adapts each tool, prompt, resource and method before it is served. An error stops startup,
    /// or on a refresh leaves the provider with its last good list.
    ///
    /// These hooks run in the opposite order to the others, so that Toolrack's own act on the
    /// options that yours has set.
    pub fn on_definition(
        mut self,
        hook: impl Fn(&mut Definition) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.catalog.on_definition.push(Arc::new(hook));
        self
    }

    /// Leaves the tools for which `is_listed` is false out of `tools/list`. They can still be called.
    pub fn filter_list(mut self, is_listed: fn(&Spec) -> bool) -> Self {
        self.hooks.catalog.list_filters.push(is_listed);
        self
    }

    /// Sees each `tools/call` before its arguments are validated, and may change those or send the
    /// call to another tool. It must not wait for anything.
    pub fn on_call(mut self, hook: impl Fn(&mut ToolCall<'_>) + Send + Sync + 'static) -> Self {
        self.hooks.call.on_call.push(Arc::new(hook));
        self
    }

    /// Changes the finished results for which `applies` is true. Those have passed the middleware and
    /// the check against the output schema, and their errors hold no secrets.
    pub fn on_result<F>(
        mut self,
        applies: fn(&Spec, &CallResult) -> bool,
        change: impl Fn(Call, CallResult) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = CallResult> + MaybeSend + 'static,
    {
        let change = Arc::new(move |call, result| assume_send(change(call, result)).boxed());
        self.hooks
            .call
            .on_result
            .push(ResultHook { applies, change });
        self
    }

    /// Serves one more key in the filter of `subscriptions/listen`. `listen` is given the client's value
    /// for it. If that is a list, each item counts as a request toward the caller's rate.
    pub fn listen_filter<F>(
        mut self,
        key: &'static str,
        listen: impl Fn(ClientRequest, Value) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Notifications, RpcError>> + MaybeSend + 'static,
    {
        let hook = Arc::new(move |request, filter| assume_send(listen(request, filter)).boxed());
        self.protocol.listen_filters.push((key, hook));
        self
    }
}
