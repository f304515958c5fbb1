//! rmcp at its best: stateless, JSON replies, one shared handler, and pipes on stdio.

use std::{error::Error, sync::Arc};

use axum::serve::ListenerExt;
use rmcp::{
    ServerHandler, ServiceExt,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};

pub async fn serve(handler: impl ServerHandler) -> Result<(), Box<dyn Error>> {
    if std::env::args().nth(1).as_deref() == Some("stdio") {
        handler
            .serve(rmcp::transport::io::stdio_pipes())
            .await?
            .waiting()
            .await?;
        return Ok(());
    }
    let handler = Arc::new(handler);
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let service = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    // With the usual backlog of 128, a thousand clients would wait for their connections.
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], std::env::var("PORT")?.parse()?).into())?;
    let listener = socket
        .listen(4096)?
        .tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, axum::Router::new().route_service("/mcp", service)).await?)
}
