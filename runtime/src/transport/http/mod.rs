//! Stateless HTTP: any replica answers any request.

mod auth;
mod body;
mod catalog;
mod config;
mod connection;
mod console;
#[cfg(feature = "rmcp")]
mod foreign;
mod listen;
mod mcp;
mod metrics;
mod mirror;
mod rate;
mod response;
mod site;
mod stream;

use std::{
    convert::Infallible,
    net::{IpAddr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub use auth::Login;
pub(crate) use auth::LoginFn;
use axum::{BoxError, Router, extract::ConnectInfo, response::Response};
use bytes::Bytes;
pub(crate) use config::{Config, Placement};
use foldhash::HashMap;
use futures_util::FutureExt;
use http::{Method, Request, StatusCode, header};
pub(crate) use listen::Listener;
use tower::{Layer, ServiceExt, service_fn};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use self::response::refusal;
use crate::protocol::{Endpoint, Protocol};

pub(crate) struct App {
    pub protocol: Arc<Protocol>,
    config: Config,
    /// By path, without a trailing slash.
    routes: HashMap<String, Route>,
    stopping: AtomicBool,
}

#[derive(Clone, Copy)]
enum Route {
    /// The index of one domain, or `None` for all of them.
    Mcp(Option<usize>),
    Catalog,
    Console,
    Health,
    Metrics,
    /// The index of an OAuth document.
    WellKnown(usize),
}

/// A request's body, from hyper or from axum.
trait IncomingBody:
    http_body::Body<Data = Bytes, Error: Into<BoxError> + Send> + Unpin + Send + 'static
{
}

impl<B: http_body::Body<Data = Bytes, Error: Into<BoxError> + Send> + Unpin + Send + 'static>
    IncomingBody for B
{
}

impl App {
    pub fn new(protocol: Arc<Protocol>, config: Config) -> Arc<Self> {
        let base = &config.base_path;
        let mut routes = HashMap::from_iter([
            (base.clone(), Route::Catalog),
            (format!("{base}/console"), Route::Console),
            (format!("{base}/health"), Route::Health),
            (format!("{base}/metrics"), Route::Metrics),
            (config.route_of(None), Route::Mcp(None)),
        ]);
        for (index, endpoint) in protocol.endpoints.iter().enumerate() {
            routes.insert(config.route_of(endpoint.domain), Route::Mcp(Some(index)));
        }
        for (index, resource) in config.auth.resources().iter().enumerate() {
            routes.insert(resource.document_path.clone(), Route::WellKnown(index));
        }
        config.auth.warm_up();
        Arc::new(Self {
            protocol,
            config,
            routes,
            stopping: AtomicBool::new(false),
        })
    }

    pub fn console_path(&self) -> String {
        format!("{}/console", self.config.base_path)
    }

    pub fn route_of(&self, domain: &str) -> String {
        self.config.route_of(Some(domain))
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    fn endpoint(&self, index: Option<usize>) -> &Endpoint {
        index.map_or(&self.protocol.everything, |index| {
            &self.protocol.endpoints[index]
        })
    }

    async fn handle(
        self: Arc<Self>,
        request: Request<impl IncomingBody>,
        peer: Option<IpAddr>,
    ) -> Response {
        let path = request.uri().path();
        let route = self
            .routes
            .get(path.strip_suffix('/').unwrap_or(path))
            .copied();
        // A load balancer probes by IP address.
        let check_host = !matches!(route, Some(Route::Health));
        if let Err(why) = self.config.site.admit(&request, check_host) {
            return refusal(StatusCode::FORBIDDEN, why);
        }
        if !request.headers().contains_key(header::ORIGIN) {
            return self.serve(route, request, peer).await;
        }
        Box::pin(self.serve_browser(route, request, peer)).await
    }

    /// The origin has been checked, so CORS can mirror it. A preflight never reaches `serve`.
    async fn serve_browser(
        &self,
        route: Option<Route>,
        request: Request<impl IncomingBody>,
        peer: Option<IpAddr>,
    ) -> Response {
        let cors = CorsLayer::new()
            .allow_origin(AllowOrigin::mirror_request())
            .allow_headers(AllowHeaders::mirror_request())
            .allow_methods([Method::GET, Method::POST, Method::DELETE])
            .expose_headers([header::WWW_AUTHENTICATE, header::RETRY_AFTER])
            .max_age(Duration::from_secs(600));
        let serve = service_fn(|request| self.serve(route, request, peer).map(Ok::<_, Infallible>));
        let Ok(response) = cors.layer(serve).oneshot(request).await;
        response
    }

    async fn serve(
        &self,
        route: Option<Route>,
        request: Request<impl IncomingBody>,
        peer: Option<IpAddr>,
    ) -> Response {
        let (head, body) = request.into_parts();
        let reading = matches!(head.method, Method::GET | Method::HEAD);
        match route {
            Some(Route::Mcp(index)) if head.method == Method::POST => {
                mcp::post(self, self.endpoint(index), head, body, peer).await
            }
            Some(Route::Mcp(_)) => response::method_not_allowed("POST"),
            Some(_) if !reading => response::method_not_allowed("GET, HEAD"),
            Some(Route::Health) => response::json(StatusCode::OK, r#"{"status":"ok"}"#),
            Some(Route::Catalog) => Box::pin(catalog::get(self, &head, peer)).await,
            Some(Route::Console) => console::get(&head.uri),
            Some(Route::Metrics) => Box::pin(metrics::get(self, &head, peer)).await,
            Some(Route::WellKnown(index)) => response::json(
                StatusCode::OK,
                self.config.auth.resources()[index].document.clone(),
            ),
            None => {
                let base = &self.config.base_path;
                let why = format!(
                    "No such route. MCP is at {base}/mcp and {base}/<domain>/mcp; GET {base}/ lists them."
                );
                refusal(StatusCode::NOT_FOUND, why)
            }
        }
    }
}

/// Claims exactly the app's own paths, so that it merges with any other router.
pub(crate) fn router(app: Arc<App>) -> Router {
    let paths: Vec<_> = app
        .routes
        .keys()
        .flat_map(|path| [path.clone(), format!("{path}/")])
        .collect();
    let service = service_fn(move |request: axum::extract::Request| {
        let peer = request
            .extensions()
            .get::<ConnectInfo<SocketAddr>>()
            .map(|peer| peer.ip());
        app.clone().handle(request, peer).map(Ok::<_, Infallible>)
    });
    let paths = paths.iter().filter(|path| !path.is_empty());
    paths.fold(Router::new(), |router, path| {
        router.route_service(path, service.clone())
    })
}
