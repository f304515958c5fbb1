//! Takes a request to its route.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::response::Response;
use futures_util::FutureExt;
use http::{Method, Request, StatusCode, header, request::Parts};
use toolrack_core::{Caller, Refusal, extension::RpcError, internal::Phase};
use tower::{Layer, ServiceExt, service_fn};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::{
    app::App, body::IncomingBody, catalog, console, mcp, metrics, paths::Route, remote::Remote,
    response,
};

impl App {
    /// The head is shared from the start, or each future on its way would hold two copies of it.
    pub(super) async fn handle(
        &self,
        head: Arc<Parts>,
        body: impl IncomingBody,
        remote: Remote,
    ) -> Response {
        let route = Route::of(head.uri.path(), &self.config.base_path);
        // A load balancer probes by IP address.
        let check_host = !matches!(route, Some(Route::Health | Route::Ready));
        if let Some(refusal) = self.check_site(&head, check_host) {
            return refusal;
        }
        if !head.headers.contains_key(header::ORIGIN) {
            return self.serve(head, body, remote).await;
        }
        let request = Request::from_parts(Arc::unwrap_or_clone(head), body);
        Box::pin(self.serve_browser(request, remote)).await
    }

    pub(super) fn check_site(&self, head: &Parts, check_host: bool) -> Option<Response> {
        let why = self.config.site.admit(head, check_host).err()?;
        Some(self.refuse(
            &Caller::anonymous(),
            RpcError::refused(Refusal::ForeignSite, why),
        ))
    }

    async fn serve_browser<B: IncomingBody>(
        &self,
        request: Request<B>,
        remote: Remote,
    ) -> Response {
        let serve = service_fn(|request: Request<B>| {
            let (head, body) = request.into_parts();
            (self.serve(Arc::new(head), body, remote)).map(Ok::<_, Infallible>)
        });
        let Ok(response) = cors().layer(serve).oneshot(request).await;
        response
    }

    async fn serve(&self, head: Arc<Parts>, body: impl IncomingBody, remote: Remote) -> Response {
        let route = Route::of(head.uri.path(), &self.config.base_path);
        if let Some(Route::Mcp(domain)) = route
            && let Some(endpoint) = self.driver.pipeline.registry.endpoint(domain)
        {
            return match head.method {
                Method::POST => mcp::post(self, endpoint, head, body, remote).await,
                Method::GET => Box::pin(mcp::get(self, endpoint, head, remote)).await,
                _ => response::method_not_allowed("POST", "This route takes POST."),
            };
        }
        Box::pin(self.serve_page(route, &head, remote)).await
    }

    async fn serve_page(&self, route: Option<Route<'_>>, head: &Parts, remote: Remote) -> Response {
        let page = match route.filter(|&route| self.config.serves(route)) {
            None | Some(Route::Mcp(_)) => None,
            _ if !matches!(head.method, Method::GET | Method::HEAD) => Some(read_only()),
            Some(Route::Ready) if self.driver.lifecycle.has_reached(Phase::Draining) => Some(
                response::json(StatusCode::SERVICE_UNAVAILABLE, r#"{"status":"draining"}"#),
            ),
            Some(Route::Health | Route::Ready) => {
                Some(response::json(StatusCode::OK, r#"{"status":"ok"}"#))
            }
            Some(Route::Catalog) => Some(catalog::get(self, head, remote).await),
            Some(Route::Console) => Some(console::get(&head.uri)),
            Some(Route::Metrics) => Some(metrics::get(self, head, remote).await),
        };
        page.or_else(|| self.well_known(head)).unwrap_or_else(|| {
            let base = &self.config.base_path;
            let why = format!("No such route. MCP is at {base}/mcp and {base}/<domain>/mcp, over Streamable HTTP and not HTTP+SSE; GET {base}/ lists them.");
            response::of(RpcError::refused(Refusal::Unknown, why).reply(None))
        })
    }

    fn well_known(&self, head: &Parts) -> Option<Response> {
        let document = self.config.auth.document_at(head.uri.path())?;
        Some(match head.method {
            Method::GET | Method::HEAD => response::json(StatusCode::OK, document),
            _ => read_only(),
        })
    }
}

/// Only for a request whose origin has been checked, which is why it can mirror that.
fn cors() -> CorsLayer {
    CorsLayer::new()
        .allow_origin(AllowOrigin::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .allow_methods([Method::GET, Method::POST, Method::DELETE])
        .expose_headers([
            header::WWW_AUTHENTICATE,
            header::RETRY_AFTER,
            mcp::SESSION.clone(),
        ])
        .max_age(Duration::from_secs(600))
}

fn read_only() -> Response {
    response::method_not_allowed("GET, HEAD", "This route takes GET, HEAD.")
}
