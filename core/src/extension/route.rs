//! HTTP routes that an extension or an authenticator adds.

use std::{io, sync::Arc};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture, stream::BoxStream};
use http::{Method, Response, request::Parts};

use crate::{
    api::Caller,
    catalog::Endpoint,
    platform::{MaybeSend, assume_send},
    wire::RpcError,
};

/// What a [`Route`] answers. An error is sent as JSON with its HTTP status, and observers hear of it
/// if it is a refusal. A 401 or a 403 gets the server's challenge.
pub type RouteResult = Result<Response<Bytes>, RpcError>;

/// The body of a request or a response of a [streaming](Route::streaming) route.
pub type ByteStream = BoxStream<'static, io::Result<Bytes>>;

/// What a [streaming](Route::streaming) route answers. An error is sent as that of a [`RouteResult`].
pub type StreamResult = Result<Response<ByteStream>, RpcError>;

/// One method on one HTTP path, which is under the server's base path.
///
/// It gets the `Host` and `Origin` checks, CORS, and the limits on a caller's rate and on a body. Unless
/// it is [`public`](Self::public), it admits the same callers as its [endpoint](RouteRequest::endpoint).
///
/// One segment of the path may be `{domain}`, which matches each domain that is served. A path that
/// belongs to the server, to a domain or to another extension stops startup.
///
/// ```
/// use toolrack::{Extension, extension::{Route, RouteRequest}, http::Response};
///
/// let who_am_i = Route::get("/me", async |request: RouteRequest| {
///     let id = request.caller.id().unwrap_or("anonymous");
///     Ok(Response::new(id.to_owned().into()))
/// });
/// let extension = Extension::unadvertised("who-am-i").route(who_am_i);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Route(pub(crate) RouteParts);

#[derive(Clone)]
pub struct RouteParts {
    pub method: Method,
    pub path: String,
    pub is_under_base_path: bool,
    pub access: RouteAccess,
    pub handler: RouteHandler,
}

#[derive(Clone)]
pub enum RouteHandler {
    Whole(Arc<dyn Fn(RouteRequest) -> BoxFuture<'static, RouteResult> + Send + Sync>),
    Streaming(Arc<StreamingFn>),
}

type StreamingFn =
    dyn Fn(RouteRequest, ByteStream) -> BoxFuture<'static, StreamResult> + Send + Sync;

#[derive(Clone, Copy, PartialEq)]
pub enum RouteAccess {
    Public,
    AsEndpoint,
    /// With the scope that marks the operator.
    Operator(&'static str),
}

/// A request that a [`Route`] has admitted.
pub struct RouteRequest {
    /// The method, URI and headers. Its extensions hold the `Server`.
    pub head: Parts,
    /// The whole body, which is empty for a `GET` and for a streaming route.
    pub body: Bytes,
    /// Who sent it. On a public route this is always the anonymous caller.
    pub caller: Caller,
    /// The endpoint of the `{domain}` in the path, or else the one for all domains.
    pub endpoint: Arc<Endpoint>,
}

impl Route {
    /// Answers `GET` and `HEAD`.
    pub fn get<F>(
        path: impl Into<String>,
        handler: impl Fn(RouteRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = RouteResult> + MaybeSend + 'static,
    {
        let handler = Arc::new(move |request| assume_send(handler(request)).boxed());
        Self::new(Method::GET, path.into(), RouteHandler::Whole(handler))
    }

    /// Answers `POST`.
    pub fn post<F>(
        path: impl Into<String>,
        handler: impl Fn(RouteRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = RouteResult> + MaybeSend + 'static,
    {
        let mut route = Self::get(path, handler);
        route.0.method = Method::POST;
        route
    }

    /// Answers `method`, with bodies that are never held whole. `GET` also answers `HEAD`.
    ///
    /// The request's body has no limit on its size, and does not count against the memory budget, so
    /// both are the handler's to bound. It fails with [`io::ErrorKind::TimedOut`] if it stalls for
    /// `MCP_BODY_TIMEOUT_SECS`. Each request counts toward the rate limit, even on a public route.
    pub fn streaming<F>(
        method: Method,
        path: impl Into<String>,
        handler: impl Fn(RouteRequest, ByteStream) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = StreamResult> + MaybeSend + 'static,
    {
        let handler = Arc::new(move |request, body| assume_send(handler(request, body)).boxed());
        Self::new(method, path.into(), RouteHandler::Streaming(handler))
    }

    fn new(method: Method, path: String, handler: RouteHandler) -> Self {
        Self(RouteParts {
            method,
            path,
            is_under_base_path: true,
            access: RouteAccess::AsEndpoint,
            handler,
        })
    }

    /// Lets anybody call it, and looks at no credentials. A public `GET` does not count toward the
    /// rate limit, so it should be cheap.
    pub fn public(mut self) -> Self {
        self.0.access = RouteAccess::Public;
        self
    }

    /// Keeps it to the server's operator. A caller needs `scope` if the server is exposed, or if the
    /// request comes from another machine or account, or through a proxy.
    pub fn operator_only(mut self, scope: &'static str) -> Self {
        self.0.access = RouteAccess::Operator(scope);
        self
    }

    /// Starts its path at the root of the site, as a path in `/.well-known` must.
    pub fn outside_base_path(mut self) -> Self {
        self.0.is_under_base_path = false;
        self
    }
}

impl From<Route> for RouteParts {
    fn from(route: Route) -> Self {
        route.0
    }
}
