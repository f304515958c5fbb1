use std::{any::Any, fmt, sync::Arc};

use http::HeaderMap;
use serde_json::Value;

use super::call_context::{CallContext, LogLevel};
use crate::{
    api::{caller::Caller, domain::Domain, error::ToolError, notifier::Notifier, secret::Secret},
    platform::Instant,
};

/// The call that a function is serving. Take it as a `&Ctx` parameter; clone it for a task.
///
/// ```
/// use toolrack::{Ctx, testing::TestCtx};
///
/// fn greet(ctx: &Ctx) -> String {
///     format!("Hello, {}.", ctx.caller().id().unwrap_or("stranger"))
/// }
///
/// assert_eq!(greet(&TestCtx::new().build()), "Hello, local.");
/// ```
#[derive(Clone)]
pub struct Ctx {
    pub(crate) call: Arc<dyn CallContext>,
    /// The values that middleware and injection have attached, oldest first.
    attached: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Ctx {
    #[doc(hidden)]
    pub fn new(call: Arc<dyn CallContext>) -> Self {
        Self {
            call,
            attached: Vec::new(),
        }
    }

    /// Gives this context, and later clones of it, an [`extension`](Self::extension).
    pub(crate) fn attach(&mut self, value: Box<dyn Any + Send + Sync>) {
        self.attached.push(value.into());
    }

    /// Who is calling.
    pub fn caller(&self) -> &Caller {
        self.call.caller()
    }

    /// Refuses the call as a tool's own `scope` would, for a scope that only some arguments need.
    /// An OAuth client is then told to ask for it and to repeat the call, so check before you act.
    ///
    /// In a [mount](Self::mount), a scope that starts with the domain's name stands for the mount's:
    /// `wiki:write` needs `staging:write`.
    ///
    /// ```
    /// # use toolrack::{Caller, Ctx, ToolError, testing::TestCtx};
    /// fn refund(ctx: &Ctx, cents: u32) -> Result<(), ToolError> {
    ///     if cents > 10_000 {
    ///         ctx.require_scope("refunds:large")?;
    ///     }
    ///     Ok(())
    /// }
    ///
    /// let ctx = TestCtx::new().as_caller(Caller::user("ada")).build();
    /// assert!(refund(&ctx, 500).is_ok());
    /// assert_eq!(refund(&ctx, 50_000).unwrap_err().code(), "INSUFFICIENT_SCOPE");
    /// ```
    pub fn require_scope(&self, scope: &str) -> Result<(), ToolError> {
        let mount = self.call.mount();
        let scope = mount.map_or(scope.into(), |mount| mount.name.scope(scope));
        if self.caller().has_served_scope(&scope) {
            Ok(())
        } else {
            Err(ToolError::missing_scope(&scope))
        }
    }

    /// The HTTP request's headers. There are none on stdio.
    ///
    /// ```
    /// # let ctx = toolrack::testing::TestCtx::new().with_header("accept-language", "fr").build();
    /// let language = ctx.headers().and_then(|headers| headers.get("accept-language"));
    /// assert_eq!(language.unwrap(), "fr");
    /// ```
    pub fn headers(&self) -> Option<&HeaderMap> {
        Some(&self.call.http()?.headers)
    }

    /// A value that middleware gave to [`Next::with_extension`](crate::Next::with_extension), or
    /// else one that your own HTTP layer put in the request's extensions, or else one that an
    /// extension [shares](crate::Extension::share).
    pub fn extension<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.attached
            .iter()
            .rev()
            .find_map(|value| value.downcast_ref())
            .or_else(|| self.call.http()?.extensions.get())
            .or_else(|| self.call.shared()?.get())
    }

    /// The struct of any domain that is served. In a [mount](Self::mount) of `D`, it is the mount's.
    ///
    /// ```
    /// # struct Desk { tickets: Vec<String> }
    /// # impl toolrack::Domain for Desk { const NAME: &str = "desk"; }
    /// # let ctx = toolrack::testing::TestCtx::new().with_state(Desk { tickets: Vec::new() }).build();
    /// let open = ctx.state::<Desk>().tickets.len();
    /// # assert_eq!(open, 0);
    /// ```
    ///
    /// # Panics
    ///
    /// If that domain is disabled or not served. The call then fails as an internal error.
    #[track_caller]
    pub fn state<D: Domain>(&self) -> Arc<D> {
        match self.call.mount().and_then(|mount| mount.state()) {
            Some(state) => state,
            None => self.call.states().get(),
        }
    }

    /// The name that `Builder::mount` was given, if the function was called as part of a mount.
    pub fn mount(&self) -> Option<&str> {
        Some(&self.call.mount()?.name.served)
    }

    /// Tells the server that a list or a resource has changed.
    pub fn notifier(&self) -> Notifier {
        let mut notifier = self.call.notifier();
        notifier.mount = self.call.mount().map(Arc::downgrade).unwrap_or_default();
        notifier
    }

    /// Takes a secret that this call has fetched out of its error, and out of what is logged of that or of
    /// a panic, as the server's own secrets are.
    pub fn redact(&self, secret: Secret) {
        self.call.redact(secret);
    }

    /// When the call times out and its future is dropped.
    pub fn deadline(&self) -> Instant {
        self.call.deadline()
    }

    /// In a completer, what the user has already given for another argument.
    pub fn filled_in(&self, argument: &str) -> Option<&str> {
        self.call.filled_in(argument)
    }

    /// In a resource, the URI that is being read, as the client spelled it.
    pub fn resource_uri(&self) -> Option<&str> {
        self.call.resource_uri()
    }

    /// In a resource, whether the server reads it to check a subscriber's access. It does so when
    /// they subscribe, and before each notification, so this is when to start watching for changes.
    pub fn is_subscription(&self) -> bool {
        self.call.is_subscription()
    }

    /// The domain whose own route the client called, or `None` for `/mcp` and stdio, which serve all.
    pub fn endpoint_domain(&self) -> Option<&str> {
        self.call.endpoint_domain()
    }

    /// Reports that `done` of `total` steps are finished, if the client asked for progress. A
    /// report that does not advance is dropped. Pass a `total` of 0 if it is unknown.
    ///
    /// ```
    /// # async fn shrink(_: &str) {}
    /// async fn shrink_all(ctx: &toolrack::Ctx, photos: Vec<String>) {
    ///     for (done, photo) in photos.iter().enumerate() {
    ///         ctx.progress(done, photos.len(), photo);
    ///         shrink(photo).await;
    ///     }
    /// }
    /// ```
    pub fn progress(&self, done: usize, total: usize, message: impl AsRef<str>) {
        if !self.is_cancelled() {
            let total = (total > 0).then_some(total);
            self.call.progress(done, total, message.as_ref());
        }
    }

    /// Sends a log message to the client, if it asked for that level. For the server's own log,
    /// use `tracing`.
    ///
    /// ```
    /// # let ctx = toolrack::testing::TestCtx::new().build();
    /// ctx.log(toolrack::LogLevel::Warning, "notes.txt is not a picture");
    /// ```
    pub fn log(&self, level: LogLevel, data: impl Into<Value>) {
        if !self.is_cancelled() {
            self.call.log(level, data.into());
        }
    }

    /// The lowest level of [`log`](Self::log) message that the client wants, if it wants any.
    pub fn log_level(&self) -> Option<LogLevel> {
        self.call.log_level()
    }

    /// Whether the call is over: cancelled, timed out or finished. The function's own future is
    /// simply dropped then, so only spawned tasks and blocking work need to ask.
    ///
    /// ```
    /// fn find_factor(ctx: &toolrack::Ctx, number: u64) -> Option<u64> {
    ///     let mut candidates = (2..=number.isqrt()).take_while(|_| !ctx.is_cancelled());
    ///     candidates.find(|factor| number % factor == 0)
    /// }
    /// ```
    pub fn is_cancelled(&self) -> bool {
        // Blocking work keeps the timer from firing, so it must see the deadline itself.
        self.call.is_over() || Instant::now() > self.deadline()
    }

    /// Waits until [`is_cancelled`](Self::is_cancelled).
    ///
    /// ```
    /// # async fn warm_the_cache() {}
    /// fn warm_meanwhile(ctx: &toolrack::Ctx) {
    ///     let ctx = ctx.clone();
    ///     tokio::spawn(async move {
    ///         tokio::select! {
    ///             () = warm_the_cache() => {}
    ///             () = ctx.cancelled() => {}
    ///         }
    ///     });
    /// }
    /// ```
    pub async fn cancelled(&self) {
        if !self.is_cancelled() {
            self.call.ended().await;
        }
    }
}

impl fmt::Debug for Ctx {
    // Headers hold credentials, so they stay out.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ctx")
            .field("caller", self.caller())
            .finish_non_exhaustive()
    }
}
