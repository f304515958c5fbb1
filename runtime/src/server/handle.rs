use std::{fmt, sync::Arc, time::Duration};

use tokio::sync::OnceCell;
#[cfg(feature = "cli")]
use toolrack_core::internal::StartedDomains;
use toolrack_core::{
    Caller, Connection, Domain, Notifier, Redactor, RefreshError, internal::Driver,
};

/// Hosts send SIGKILL 30 seconds after SIGTERM.
const DEFAULT_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(25);

/// A running MCP server, from [`Builder::start`](crate::Builder::start). It is cheap to clone.
///
/// `toolrack::main!()` is `Server::builder().run_main()` in a `main`.
///
/// ```
/// # #[tokio::main] async fn main() {
/// # use toolrack::{Ctx, Server, Tool, serde_json::Value};
/// # let tool = Tool::new("shop", "count_teapots", "Counts.").handler(|_: Ctx, _: Value| async { 12_u32 });
/// let server = Server::builder().tool(tool).without_environment().local_only().start().await.unwrap();
/// assert_eq!(server.client().tools().await[0]["name"], "count_teapots");
/// server.shutdown().await;
/// # }
/// ```
#[derive(Clone)]
pub struct Server(pub(super) Arc<Running>);

pub(super) struct Running {
    pub driver: Arc<Driver>,
    #[cfg(feature = "cli")]
    pub domains: Arc<StartedDomains>,
    #[cfg(feature = "cli")]
    pub service_checks: Vec<toolrack_core::internal::ServiceCheck>,
    pub shutdown_timeout: Option<Duration>,
    pub has_shut_down: OnceCell<()>,
    pub arguments: Vec<String>,
    /// `None` under the commands that serve no HTTP. An error stops only an attempt to serve it.
    #[cfg(feature = "http")]
    pub http: Option<Result<Arc<crate::transport::http::Config>, toolrack_core::StartupError>>,
    #[cfg(feature = "http")]
    pub additions: Additions,
    #[cfg(feature = "sign-in")]
    pub operator: toolrack_extensions::sign_in::Operator,
}

/// What the user adds to the HTTP side.
#[cfg(feature = "http")]
#[derive(Default)]
pub(super) struct Additions {
    pub routes: Vec<FromServer<axum::Router>>,
    pub public_routes: Vec<FromServer<axum::Router>>,
    pub layers: Vec<Box<dyn Fn(axum::Router) -> axum::Router + Send + Sync>>,
    /// Set along with any of those, so that a server which has none compiles no axum router.
    pub router: Option<fn(&Server) -> axum::Router>,
}

#[cfg(feature = "http")]
pub(super) type FromServer<T> = Box<dyn Fn(&Server) -> T + Send + Sync>;

impl Server {
    /// A domain's struct, whether it was built from settings or given to the builder.
    ///
    /// # Panics
    ///
    /// If that domain is disabled or not served; see [`try_state`](Self::try_state).
    #[track_caller]
    pub fn state<D: Domain>(&self) -> Arc<D> {
        self.driver().pipeline.registry.config.states.get()
    }

    /// A domain's struct, unless that domain is disabled or not served.
    pub fn try_state<D: Domain>(&self) -> Option<Arc<D>> {
        self.driver().pipeline.registry.config.states.find().ok()
    }

    /// The struct that [`Builder::mount`](crate::Builder::mount) was given with this name, unless
    /// that mount is not served or is of another domain.
    pub fn mounted_state<D: Domain>(&self, name: &str) -> Option<Arc<D>> {
        self.driver().pipeline.registry.config.states.mounted(name)
    }

    /// In a [`command`](crate::Builder::command), the words after its name.
    pub fn arguments(&self) -> &[String] {
        &self.0.arguments
    }

    /// Lists every provider again; see [`Notifier::refresh`].
    pub async fn refresh(&self) -> Result<(), RefreshError> {
        self.notifier().refresh().await
    }

    /// Tells those who have subscribed to this resource to read it again.
    pub fn resource_updated(&self, uri: impl AsRef<str>) {
        self.notifier().resource_updated(uri);
    }

    /// Does those two things alone, and does not keep the server alive.
    pub fn notifier(&self) -> Notifier {
        self.driver().pipeline.registry.notifier.clone()
    }

    /// Takes the server's secrets out of text.
    pub fn redactor(&self) -> Redactor {
        (self.driver().pipeline.registry.config.redactor).clone()
    }

    /// Opens a connection for a client of a transport of your own, who has signed in as `caller`.
    /// Any caller but the [local](Caller::local) one is held to the rate limit, and an anonymous one
    /// is served only if every domain is public.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # use toolrack::{Caller, Ctx, Server, Tool, serde_json::Value};
    /// # let tool = Tool::new("shop", "count_teapots", "Counts.").handler(|_: Ctx, _: Value| async { 12_u32 });
    /// let server = Server::builder().tool(tool).without_environment().local_only().start().await.unwrap();
    /// let connection = server.connect(Caller::local());
    /// connection.send(br#"{"jsonrpc": "2.0", "id": 1, "method": "ping"}"#).await;
    /// assert_eq!(connection.recv().await.unwrap(), br#"{"jsonrpc":"2.0","id":1,"result":{}}"#);
    /// # }
    /// ```
    pub fn connect(&self, caller: Caller) -> Connection {
        let driver = self.driver();
        let mut peer = driver.direct_peer(caller);
        peer.listens = true;
        if !peer.caller.is_local() {
            peer.quota = driver
                .pipeline
                .limits
                .remote_quota(&peer.caller, None, false);
        }
        Connection::new(driver.clone(), peer)
    }

    /// Stops taking connections, lets calls in flight finish, waits for the observers, and stops the
    /// providers and domains. A call that outlasts `MCP_SHUTDOWN_TIMEOUT_SECS` gets an error that
    /// says so. Calling it again only waits for the first call.
    pub async fn shutdown(&self) {
        self.shut_down_within(DEFAULT_SHUTDOWN_TIMEOUT).await;
    }

    pub(super) async fn shut_down_within(&self, default: Duration) {
        let shut_down = async || {
            self.driver()
                .drain(self.0.shutdown_timeout.unwrap_or(default))
                .await;
            self.driver().pipeline.registry.stop().await;
        };
        self.0.has_shut_down.get_or_init(shut_down).await;
    }

    pub(crate) fn driver(&self) -> &Arc<Driver> {
        &self.0.driver
    }

    #[cfg(feature = "cli")]
    pub(crate) fn service_checks(&self) -> &[toolrack_core::internal::ServiceCheck] {
        &self.0.service_checks
    }

    #[cfg(feature = "cli")]
    pub(crate) fn domains(&self) -> &StartedDomains {
        &self.0.domains
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.driver().identity.name;
        f.debug_struct("Server")
            .field("name", name)
            .finish_non_exhaustive()
    }
}
