//! Takes a request to its route.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{body::Body, response::Response};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use http::{Method, Request, StatusCode, header, request::Parts};
use toolrack_core::{
    Caller, Refusal,
    extension::{Endpoint, RouteRequest, RpcError},
    internal::{Phase, RouteAccess, RouteHandler, RouteParts},
    util::catch_panic,
};
use tower::{Layer, ServiceExt, service_fn};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::{
    app::App,
    body::{self, IncomingBody},
    catalog,
    connection_info::ConnectionInfo,
    mcp,
    paths::{ANY_DOMAIN, BuiltInRoute},
    response,
};

impl App {
    /// The head is in an `Arc` from the start. By value, each nested future would hold a copy of it.
    pub(super) async fn handle<B: IncomingBody>(
        &self,
        head: Arc<Parts>,
        body: B,
        remote: ConnectionInfo,
    ) -> Response {
        let route = BuiltInRoute::of(head.uri.path(), &self.config.base_path);
        // A load balancer probes the health routes by IP address, so they accept any `Host`.
        let check_host = !matches!(route, Some(BuiltInRoute::Health | BuiltInRoute::Ready));
        if let Some(refusal) = self.check_host_and_origin(&head, check_host) {
            return refusal;
        }
        if !head.headers.contains_key(header::ORIGIN) {
            return self.serve(head, body, remote).await;
        }
        let serve = service_fn(|request: Request<B>| {
            let (head, body) = request.into_parts();
            (self.serve(Arc::new(head), body, remote)).map(Ok::<_, Infallible>)
        });
        let request = Request::from_parts(Arc::unwrap_or_clone(head), body);
        // It is boxed so that the future of a request without an `Origin` stays small.
        let Ok(response) = Box::pin(cors().layer(serve).oneshot(request)).await;
        response
    }

    pub(super) fn check_host_and_origin(&self, head: &Parts, check_host: bool) -> Option<Response> {
        let why = self.config.hosts.check(head, check_host).err()?;
        let error = RpcError::refused(Refusal::ForeignSite, why);
        Some(self.refuse(&Caller::anonymous(), error))
    }

    async fn serve(
        &self,
        head: Arc<Parts>,
        body: impl IncomingBody,
        remote: ConnectionInfo,
    ) -> Response {
        let route = BuiltInRoute::of(head.uri.path(), &self.config.base_path);
        if let Some(BuiltInRoute::Mcp(domain)) = route
            && let Some(endpoint) = self.driver.pipeline.registry.endpoint(domain)
        {
            return match head.method {
                Method::POST => mcp::post(self, endpoint, head, body, remote).await,
                Method::GET => Box::pin(mcp::get(self, endpoint, head, remote)).await,
                _ => only_methods("POST"),
            };
        }
        // It is boxed so that the future of an MCP request stays small.
        let response = Box::pin(self.serve_other(route, &head, body, remote)).await;
        response.unwrap_or_else(|| {
            let base = &self.config.base_path;
            let why = format!("No such route. MCP is at {base}/mcp and {base}/<domain>/mcp, over Streamable HTTP and not HTTP+SSE; GET {base}/ lists them.");
            response::of(RpcError::refused(Refusal::Unknown, why).reply(None))
        })
    }

    /// Serves all that is not MCP. `None` means that there is no such route.
    async fn serve_other(
        &self,
        route: Option<BuiltInRoute<'_>>,
        head: &Parts,
        body: impl IncomingBody,
        remote: ConnectionInfo,
    ) -> Option<Response> {
        Some(match route {
            None => self.serve_extension(head, body, remote).await?,
            Some(BuiltInRoute::Mcp(_)) => return None,
            _ if !matches!(head.method, Method::GET | Method::HEAD) => only_methods("GET, HEAD"),
            Some(BuiltInRoute::Ready) if self.driver.lifecycle.has_reached(Phase::Draining) => {
                response::json(StatusCode::SERVICE_UNAVAILABLE, r#"{"status":"draining"}"#)
            }
            Some(BuiltInRoute::Health | BuiltInRoute::Ready) => {
                response::json(StatusCode::OK, r#"{"status":"ok"}"#)
            }
            Some(BuiltInRoute::Catalog) => catalog::get(self, head, remote).await,
        })
    }

    async fn serve_extension(
        &self,
        head: &Parts,
        body: impl IncomingBody,
        remote: ConnectionInfo,
    ) -> Option<Response> {
        let path = head.uri.path().trim_end_matches('/');
        let routes: Vec<_> = self.config.routes.at(path).collect();
        let mut segments = routes.first()?.path.split('/').zip(path.split('/'));
        let domain = segments.find_map(|(own, sent)| (own == ANY_DOMAIN).then_some(sent));
        let endpoint = self.driver.pipeline.registry.endpoint(domain)?;
        let method = match &head.method {
            &Method::HEAD => &Method::GET,
            method => method,
        };
        let Some(route) = routes.iter().find(|route| route.method == method) else {
            let allowed = routes.iter().map(|route| match route.method.as_str() {
                "GET" => "GET, HEAD",
                other => other,
            });
            let mut allowed: Vec<_> = allowed.collect();
            allowed.sort_unstable();
            return Some(only_methods(&allowed.join(", ")));
        };
        let caller = match route.access {
            RouteAccess::Public => Caller::anonymous(),
            _ => match self.config.auth.admit(head, remote, &endpoint).await {
                Ok(caller) => caller,
                Err(error) => return Some(self.refuse_credentials(error, &endpoint)),
            },
        };
        let result = self
            .run_route(route, &caller, &endpoint, head, body, remote)
            .await;
        Some(result.unwrap_or_else(|error| {
            let refusal = error.refusal;
            let mut reply = self.driver.refuse(&caller, None, error);
            // MCP sends some errors with 200, which on any other route would mean success.
            reply.status = match (reply.status, refusal) {
                (200, None) => 500,
                (200, Some(Refusal::Unknown)) => 404,
                (200, Some(_)) => 400,
                (status, _) => status,
            };
            self.respond(reply, &caller, &endpoint, None)
        }))
    }

    async fn run_route(
        &self,
        route: &RouteParts,
        caller: &Caller,
        endpoint: &Arc<Endpoint>,
        head: &Parts,
        body: impl IncomingBody,
        remote: ConnectionInfo,
    ) -> Result<Response, RpcError> {
        let is_post = route.method == Method::POST;
        let is_streaming = matches!(route.handler, RouteHandler::Streaming(_));
        if is_post || is_streaming || route.access != RouteAccess::Public {
            self.limit_rate(caller, head, remote)?;
        }
        if let RouteAccess::Operator(scope) = route.access
            && (self.config.is_exposed || !remote.is_local(head))
            && !caller.has_scope(scope)
        {
            return Err(RpcError::denied(
                &route.path,
                Some(scope),
                caller.is_anonymous(),
            ));
        }
        let limits = &self.driver.pipeline.limits;
        // The body counts against the memory budget until the handler has finished.
        let mut memory = limits.memory(self.quota(caller, head, remote));
        let mut request = RouteRequest {
            head: head.clone(),
            body: Bytes::new(),
            caller: caller.clone(),
            endpoint: endpoint.clone(),
        };
        request
            .head
            .extensions
            .extend(self.route_extensions.clone());
        let failed = |_| RpcError::internal("The route failed.");
        let handler = match &route.handler {
            RouteHandler::Whole(handler) => handler,
            RouteHandler::Streaming(handler) => {
                let body = body::chunks(Body::new(body), self.config.body_timeout).boxed();
                let response = catch_panic(async { handler(request, body).await }).await;
                return Ok(response.map_err(failed)??.map(Body::from_stream));
            }
        };
        if is_post {
            let length = body::declared_length(&body, &head.headers);
            request.body =
                body::read(body, length, limits, self.config.body_timeout, &mut memory).await?;
        }
        let response = catch_panic(async { handler(request).await }).await;
        Ok(response.map_err(failed)??.map(Body::from))
    }
}

/// It allows whichever origin the request names, so it is only for one that has passed the origin check.
fn cors() -> CorsLayer {
    CorsLayer::new()
        .allow_origin(AllowOrigin::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
        .expose_headers([
            header::WWW_AUTHENTICATE,
            header::RETRY_AFTER,
            mcp::SESSION.clone(),
        ])
        .max_age(Duration::from_secs(600))
}

fn only_methods(allowed: &str) -> Response {
    response::method_not_allowed(allowed, &format!("This route takes {allowed}."))
}
