use std::{
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{
    arguments,
    context::CallState,
    invocation::Operation,
    limits::{Limiter, Permit},
    report::CHECK_BEFORE_RETRY,
    run,
};
use crate::{
    api::{Ctx, Domain, Output, ToolError, ctx::CallContext, output::CallResult},
    catalog::Spec,
    platform::{MaybeSend, assume_send},
    unstable::FunctionStatus,
    util::{catch_panic, with_deadline},
};

/// How long past the call's deadline each middleware has for its work after `next`.
const MIDDLEWARE_GRACE: Duration = Duration::from_secs(10);

pub type Middleware = Arc<dyn Fn(Call, Next) -> BoxFuture<'static, CallResult> + Send + Sync>;

pub fn box_middleware<Fut>(
    middleware: impl Fn(Call, Next) -> Fut + Send + Sync + 'static,
) -> Middleware
where
    Fut: Future<Output = CallResult> + MaybeSend + 'static,
{
    Arc::new(move |call, next| Box::pin(assume_send(middleware(call, next))))
}

/// The middleware of a server, outermost first.
pub(super) struct MiddlewareChain {
    pub middleware: Vec<Middleware>,
    pub limits: Arc<Limiter>,
}

/// A call of a tool, a prompt, a resource or a completer, as middleware sees it.
///
/// ```
/// use toolrack::{Call, Next, Output, Server, ToolError};
///
/// async fn trace(call: Call, next: Next) -> Result<Output, ToolError> {
///     let result = next.run().await;
///     let code = result.as_ref().err().map_or("ok", ToolError::code);
///     eprintln!("{} {}/{}: {code}", call.method(), call.domain(), call.name());
///     result
/// }
///
/// let builder = Server::builder().middleware(trace);
/// ```
#[derive(Clone)]
pub struct Call {
    state: Arc<CallState>,
    ctx: Ctx,
    /// What outer middleware put in place of the client's arguments.
    arguments: Option<Arc<Value>>,
}

impl Call {
    pub(super) fn new(state: Arc<CallState>) -> Self {
        Self {
            ctx: Ctx::new(state.clone()),
            state,
            arguments: None,
        }
    }

    /// What is known of the function: its annotations, scope, schemas and `_meta`.
    pub fn spec(&self) -> &Spec {
        &self.state.call.function
    }

    /// The function's name.
    pub fn name(&self) -> &str {
        self.spec().name()
    }

    /// The function's domain.
    pub fn domain(&self) -> &str {
        self.spec().domain()
    }

    /// The MCP method, such as `tools/call`.
    pub fn method(&self) -> &'static str {
        self.state.call.method()
    }

    /// The arguments, repaired. If they are invalid, [`Next::run`] returns that error.
    pub fn arguments(&self) -> &Value {
        self.arguments
            .as_deref()
            .unwrap_or(&self.state.call.arguments)
    }

    /// The context that the function gets: who is calling, the headers and the deadline.
    ///
    /// ```
    /// # use toolrack::{Call, Next, Output, ToolError};
    /// async fn guard(call: Call, next: Next) -> Result<Output, ToolError> {
    ///     if call.spec().is_destructive() {
    ///         call.ctx().require_scope("admin")?;
    ///     }
    ///     next.run().await
    /// }
    /// ```
    pub fn ctx(&self) -> &Ctx {
        &self.ctx
    }

    /// A domain's struct, as [`Ctx::state`] gives it.
    #[track_caller]
    pub fn state<D: Domain>(&self) -> Arc<D> {
        self.ctx.state()
    }
}

/// The rest of the middleware, and then the function.
#[must_use = "the function runs only if this is run"]
pub struct Next {
    call: Call,
    chain: Arc<MiddlewareChain>,
    layer: usize,
    /// The memory that repair took, or why the function must not run. It is boxed because it is rare,
    /// and a call's future holds several copies of this struct.
    admitted: Result<Option<Box<Permit>>, ToolError>,
}

impl Next {
    pub(super) fn first(
        state: Arc<CallState>,
        chain: Arc<MiddlewareChain>,
        admitted: Result<Option<Box<Permit>>, ToolError>,
    ) -> Self {
        Self {
            call: Call::new(state),
            chain,
            layer: 0,
            admitted,
        }
    }

    /// Goes on with other arguments. They are repaired and validated as the client's were, and may
    /// take the place of invalid ones.
    ///
    /// ```
    /// # use toolrack::{Call, Next, Output, ToolError};
    /// async fn cap_the_limit(call: Call, next: Next) -> Result<Output, ToolError> {
    ///     let mut arguments = call.arguments().clone();
    ///     if arguments["limit"].as_u64() > Some(50) {
    ///         arguments["limit"] = 50.into();
    ///     }
    ///     next.with_arguments(arguments).run().await
    /// }
    /// ```
    pub fn with_arguments(mut self, mut arguments: Value) -> Self {
        let call = &self.call.state.call;
        let has_arguments = matches!(call.operation, Operation::Run | Operation::Method(_));
        if has_arguments && call.function.is_enabled() {
            let limits = &self.chain.limits;
            let quota = call.client.quota;
            self.admitted = arguments::check(&call.function, &mut arguments, limits, quota);
            self.call.arguments = Some(Arc::new(arguments));
        }
        self
    }

    /// Hands a value to inner middleware and to the function, which read it with
    /// [`Ctx::extension`].
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # use toolrack::{Call, Ctx, Next, Server, Tool, serde_json::{Value, json}};
    /// struct Region(&'static str);
    ///
    /// let tool = Tool::new("maps", "get_region", "Names the region.")
    ///     .handler(|ctx: Ctx, _: Value| async move { ctx.extension::<Region>().map_or("none", |it| it.0) });
    /// let builder = Server::builder()
    ///     .tool(tool)
    ///     .middleware(|_: Call, next: Next| next.with_extension(Region("north")).run());
    ///
    /// let client = builder.test_client().await.unwrap();
    /// assert_eq!(client.call("get_region", json!({})).await.text(), "north");
    /// # }
    /// ```
    pub fn with_extension<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.call.ctx.attach(Box::new(value));
        self
    }

    /// Goes on with the call. A timeout or a panic comes back as an error.
    pub async fn run(self) -> Result<Output, ToolError> {
        self.call.state.layers_passed.store(self.layer, Relaxed);
        if self.layer == self.chain.middleware.len() {
            let _memory = self.admitted?;
            let call = &self.call;
            return run::function(&call.state, &call.ctx, call.arguments()).await;
        }
        Box::pin(self.run_layer()).await
    }

    async fn run_layer(mut self) -> Result<Output, ToolError> {
        let call = self.call.clone();
        let chain = self.chain.clone();
        let layer = self.layer;
        let state = call.state.clone();
        self.layer += 1;
        let mut work = pin!(catch_panic(async {
            chain.middleware[layer](call, self).await
        }));
        let mut result = with_deadline(|| state.deadline(), work.as_mut()).await;
        if result.is_none() && state.layers_passed.load(Relaxed) > layer {
            let grace = MIDDLEWARE_GRACE * (chain.middleware.len() - layer) as u32;
            result = with_deadline(|| state.deadline() + grace, work).await;
        }
        result.ok_or_else(|| middleware_timed_out(&state))??
    }
}

/// The error for middleware that ran out of time. The function's result is not sent, since the
/// middleware may have been about to redact it. If the function has returned, the error is not
/// `TIMEOUT`, which would invite a second write.
fn middleware_timed_out(state: &CallState) -> ToolError {
    let function = &state.call.function;
    if state.status() <= FunctionStatus::Running {
        return run::timed_out(state);
    }
    ToolError::unavailable(format!(
        "`{}` ran to its end, but the server could not finish its reply.",
        function.name()
    ))
    .with_hint(CHECK_BEFORE_RETRY)
    .with_source("middleware did not finish after `next.run()`")
}
