//! The proxy for HTTP.
//!
//! To the server, each request comes from this process, and so from the local user. Whether the
//! client really is that user is therefore checked here, by Toolrack's own code: every request passes
//! through one private route of a server that is `local_only`.

mod forward;
mod listener;
mod upstream;

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result};
use axum::{
    Router, extract::Request, http::Uri, middleware::map_request, routing::any, serve::ListenerExt,
};
use tokio::net::TcpListener;

use self::forward::{ClientUri, Proxy, forward};
use super::{settings::Settings, stand_in, supervisor::Supervisor};

const FORWARD_PATH: &str = "/forward";

pub struct Front {
    listener: TcpListener,
    allowed_origins: String,
}

impl Front {
    pub async fn bind(settings: &Settings) -> Result<Self> {
        let variables = settings.read_local()?;
        let (host, port) = (variables.host(), variables.port()?);
        let listener = (TcpListener::bind((&*host, port)).await)
            .with_context(|| format!("cannot listen on port {port}; set PORT to another"))?;
        Ok(Self {
            listener,
            allowed_origins: settings.allowed_origins.clone(),
        })
    }

    pub async fn serve(self, supervisor: Supervisor) -> Result<()> {
        let proxy = Arc::new(Proxy::new(supervisor));
        let guarded = stand_in::builder(&self.allowed_origins)
            .local_only()
            .routes(move |_| {
                Router::new()
                    .route(FORWARD_PATH, any(forward))
                    .with_state(proxy.clone())
            })
            .router()
            .await?;
        let app = Router::new()
            .fallback_service(guarded)
            .layer(map_request(route_to_forward));

        let address = self.listener.local_addr()?;
        println!("MCP is at http://{address}/mcp, and the console at http://{address}/console");
        let listener = self
            .listener
            .tap_io(|stream| drop(stream.set_nodelay(true)));
        // The client's address is what its account is looked up by.
        let app = app.into_make_service_with_connect_info::<SocketAddr>();
        Ok(axum::serve(listener, app).await?)
    }
}

async fn route_to_forward(mut request: Request) -> Request {
    let uri = std::mem::replace(request.uri_mut(), Uri::from_static(FORWARD_PATH));
    request.extensions_mut().insert(ClientUri(uri));
    request
}
