//! The builder's and the server's HTTP side.

use std::{convert::Infallible, sync::Arc};

use axum::{Router, extract::Request, response::IntoResponse, routing::Route};
use http::request::Parts;
use toolrack_core::{
    StartupError, extension::Authenticator, platform::MaybeSend, util::catch_panic,
};
use tower::{Layer, Service};

use super::{
    builder::Builder,
    handle::{FromServer, Server},
    start::Mode,
};
use crate::transport::http::{App, Login, LoginFn};

impl Builder {
    /// Plugs in your app's own login: an async function from an HTTP request's head to its
    /// [`Caller`](crate::Caller). See [`Login`] for what it may return. A second call stops startup.
    ///
    /// ```
    /// use toolrack::{Caller, Server, http::request::Parts};
    ///
    /// /// What an outer layer of your app puts in the request.
    /// #[derive(Clone)]
    /// struct Session {
    ///     user_id: String,
    /// }
    ///
    /// let builder = Server::builder().authenticate(|request: Parts| async move {
    ///     let session = request.extensions.get::<Session>()?;
    ///     Some(Caller::user(&session.user_id).with_scopes(["shop:read"]))
    /// });
    /// ```
    pub fn authenticate<F, Fut>(mut self, login: F) -> Self
    where
        F: Fn(Parts) -> Fut + Send + Sync + 'static,
        Fut: Future<Output: Login> + MaybeSend + 'static,
    {
        self.logins += 1;
        self.authenticator(LoginFn(login))
    }

    /// Adds an [`Authenticator`], which can also have a challenge and routes of its own. There can
    /// be several, and each request then goes to the first that knows its caller.
    pub fn authenticator(mut self, authenticator: impl Authenticator) -> Self {
        self.authenticators.push(Arc::new(authenticator));
        self
    }

    /// Puts every route under this path, such as `/ai`.
    pub fn base_path(mut self, path: impl Into<String>) -> Self {
        self.base_path = path.into();
        self
    }

    /// Adds routes of your own that need credentials, as a private domain does. They share the
    /// caller's rate limit, and find the [`Caller`](crate::Caller) in the request's extensions.
    ///
    /// ```
    /// use toolrack::{Caller, Server, axum::{Extension, Router, routing::get}};
    ///
    /// async fn who_am_i(Extension(caller): Extension<Caller>) -> String {
    ///     caller.id().unwrap_or_default().to_owned()
    /// }
    ///
    /// let builder = Server::builder().routes(|_| Router::new().route("/me", get(who_am_i)));
    /// ```
    pub fn routes(mut self, routes: impl Fn(&Server) -> Router + Send + Sync + 'static) -> Self {
        self.additions.router = Some(Server::router);
        self.additions.routes.push(Box::new(routes));
        self
    }

    /// Adds routes of your own that anybody may call, such as a webhook.
    ///
    /// ```
    /// use toolrack::{Server, axum::{Router, routing::post}};
    ///
    /// let builder = Server::builder().public_routes(|_| Router::new().route("/hook", post(async || "thanks")));
    /// ```
    pub fn public_routes(
        mut self,
        routes: impl Fn(&Server) -> Router + Send + Sync + 'static,
    ) -> Self {
        self.additions.router = Some(Server::router);
        self.additions.public_routes.push(Box::new(routes));
        self
    }

    /// Wraps every route, ours and yours, as [`Router::layer`] does. It runs before authentication.
    ///
    /// ```
    /// use toolrack::{Server, axum::{middleware::map_response, response::Response}, http::HeaderValue};
    ///
    /// async fn no_index(mut response: Response) -> Response {
    ///     response.headers_mut().insert("x-robots-tag", HeaderValue::from_static("noindex"));
    ///     response
    /// }
    ///
    /// let builder = Server::builder().layer(map_response(no_index));
    /// ```
    pub fn layer<L>(mut self, layer: L) -> Self
    where
        L: Layer<Route> + Clone + Send + Sync + 'static,
        L::Service: Service<Request, Response: IntoResponse, Error: Into<Infallible>, Future: Send>
            + Clone
            + Send
            + Sync
            + 'static,
    {
        self.additions.router = Some(Server::router);
        self.additions
            .layers
            .push(Box::new(move |router| router.layer(layer.clone())));
        self
    }

    /// Adds metrics of your own to `/metrics`. `render` gives them in Prometheus's text format, as
    /// every metrics library can. It needs the feature `metrics`.
    ///
    /// ```
    /// # fn count_open_tickets() -> u32 { 3 }
    /// let builder = toolrack::Server::builder().metrics(|_| format!("open_tickets {}", count_open_tickets()));
    /// ```
    pub fn metrics(mut self, render: impl Fn(&Server) -> String + Send + Sync + 'static) -> Self {
        self.custom_metrics.push(Arc::new(move |request| {
            render(request.extensions.get().expect("a route has its server"))
        }));
        self
    }

    /// Starts the server and returns its routes, to merge into your own axum app. The domains are
    /// stopped when the last clone of it is dropped.
    ///
    /// It is [`start`](Self::start) and then [`Server::router`].
    ///
    /// ```
    /// use toolrack::{Server, StartupError, axum::Router};
    ///
    /// async fn with_tools(app: Router) -> Result<Router, StartupError> {
    ///     Ok(app.merge(Server::builder().base_path("/ai").router().await?))
    /// }
    /// ```
    pub async fn router(self) -> Result<Router, StartupError> {
        let server = self.start_as(Mode::Embedded).await?;
        server.or_shut_down(async { Ok(server.router()) }).await
    }

    /// Starts the server and returns it as a handler for any transport of rmcp.
    ///
    /// It cannot know who reaches that transport, so it counts as exposed unless it is
    /// [`local_only`](Self::local_only), as a [`router`](Self::router) does. Over HTTP it checks
    /// the same credentials, origins and rate. Any other transport carries no credentials: its
    /// caller is the local user if the handler is not exposed, and otherwise anonymous.
    #[cfg(feature = "rmcp")]
    pub async fn rmcp_handler(self) -> Result<crate::transport::rmcp::RmcpHandler, StartupError> {
        let server = self.start_as(Mode::Embedded).await?;
        Ok(crate::transport::rmcp::RmcpHandler::new(server.app()).await)
    }
}

impl Server {
    /// Its routes, to merge into your own axum app. That app owns the connections, so the limits on
    /// those are its own; call [`shutdown`](Self::shutdown) when it stops.
    ///
    /// # Panics
    ///
    /// If a route of yours takes the path of another, in a [`command`](Builder::command), or if the
    /// server is [`local_only`](Builder::local_only) and a setting of HTTP is wrong.
    /// [`Builder::router`] returns those mistakes as errors.
    #[inline]
    pub fn router(&self) -> Router {
        let additions = &self.0.additions;
        let merged = |all: &[FromServer<Router>]| {
            all.iter().map(|routes| routes(self)).reduce(Router::merge)
        };
        let router = self
            .app()
            .router(merged(&additions.routes), merged(&additions.public_routes));
        additions
            .layers
            .iter()
            .fold(router, |router, layer| layer(router))
    }

    pub(crate) fn app(&self) -> Arc<App> {
        let config = match &self.0.http {
            Some(Ok(config)) => config.clone(),
            Some(Err(problems)) => panic!("{problems}"),
            None => panic!("a server under a command serves no HTTP"),
        };
        let mut route_extensions = http::Extensions::new();
        route_extensions.insert(self.clone());
        App::new(self.driver().clone(), config, route_extensions)
    }

    /// Runs a step that builds the routes, and shuts the server down if it fails. A panic counts as a
    /// failure: the user's closures may panic, and axum does for a path that is taken twice.
    pub(super) async fn or_shut_down<T>(
        &self,
        step: impl Future<Output = Result<T, StartupError>>,
    ) -> Result<T, StartupError> {
        let result = match &self.0.http {
            Some(Err(problems)) => Ok(Err(problems.clone())),
            _ => catch_panic(step).await,
        };
        let result =
            result.unwrap_or_else(|panicked| Err(format!("adding your routes {panicked}").into()));
        if result.is_err() {
            self.shutdown().await;
        }
        result
    }
}
