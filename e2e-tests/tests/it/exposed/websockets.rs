//! A WebSocket on a route of the user's.

use std::time::Duration;

use axum::{
    Router,
    extract::ws::{WebSocket, WebSocketUpgrade},
    routing::get,
};
use futures_util::{SinkExt, StreamExt};
use serde_json::json;
use tokio::{net::TcpStream, time::sleep};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async,
    tungstenite::{Error, client::IntoClientRequest},
};
use toolrack::{Builder, Server};
use toolrack_e2e_tests::{legacy_request, patiently};

use super::{
    ANN, listen,
    wire::{self, Wire},
};

type Client = WebSocketStream<MaybeTlsStream<TcpStream>>;

async fn echo(mut socket: WebSocket) {
    while let Some(Ok(message)) = socket.recv().await {
        let _ = socket.send(message).await;
    }
}

fn builder() -> Builder {
    let route = || get(async |upgrade: WebSocketUpgrade| upgrade.on_upgrade(echo));
    Server::builder()
        .without_environment()
        .domains(["shop"])
        .setting("MCP_API_KEYS", format!("ann:{ANN}"))
        .routes(move |_| Router::new().route("/private", route()))
        .public_routes(move |_| Router::new().route("/public", route()))
}

/// The error is the status of the refusal.
async fn connect(port: u16, path: &str, key: Option<&str>) -> Result<Client, u16> {
    let url = format!("ws://127.0.0.1:{port}{path}");
    let mut request = url.into_client_request().unwrap();
    if let Some(key) = key {
        let bearer = format!("Bearer {key}").parse().unwrap();
        request.headers_mut().insert("authorization", bearer);
    }
    match patiently("the handshake", connect_async(request)).await {
        Ok((client, _)) => Ok(client),
        Err(Error::Http(response)) => Err(response.status().as_u16()),
        Err(error) => panic!("{error}"),
    }
}

async fn assert_echoes(client: &mut Client, text: &str) {
    client.send(text.into()).await.unwrap();
    let reply = patiently("the echo", client.next()).await.unwrap().unwrap();
    assert_eq!(reply.to_text().unwrap(), text);
}

#[tokio::test]
async fn messages_go_both_ways_on_public_and_private_routes() {
    let (_server, port) = listen(builder()).await;
    assert_eq!(connect(port, "/private", None).await.err(), Some(401));
    for (path, key) in [("/public", None), ("/private", Some(ANN))] {
        let mut client = connect(port, path, key).await.unwrap();
        assert_echoes(&mut client, "hello").await;
        assert_echoes(&mut client, &"x".repeat(1_000_000)).await;
    }
}

#[tokio::test]
async fn no_time_limit_closes_a_quiet_one_and_a_shutdown_does_not_wait_for_it() {
    let builder = builder()
        .setting("MCP_HEADER_TIMEOUT_SECS", "1")
        .setting("MCP_IDLE_TIMEOUT_SECS", "1")
        .setting("MCP_BODY_TIMEOUT_SECS", "1")
        .setting("MCP_SHUTDOWN_TIMEOUT_SECS", "3600");
    let (server, port) = listen(builder).await;
    let mut client = connect(port, "/public", None).await.unwrap();
    sleep(Duration::from_millis(1600)).await;
    assert_echoes(&mut client, "still here").await;
    patiently("the shutdown", server.shutdown()).await;
    assert_echoes(&mut client, "and still").await;
}

#[tokio::test]
async fn they_may_take_half_of_the_connections() {
    let (_server, port) = listen(builder().setting("MCP_MAX_CONNECTIONS", "4")).await;
    let first = connect(port, "/public", None).await.unwrap();
    let _second = connect(port, "/public", None).await.unwrap();
    assert_eq!(connect(port, "/public", None).await.err(), Some(503));
    // It gets past the limit on connections, and is asked for its key.
    assert_eq!(ping(port).await, 401);

    drop(first);
    patiently("room", async {
        while connect(port, "/public", None).await.is_err() {
            sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn one_counts_as_a_connection_and_is_never_evicted() {
    let (_server, port) = listen(builder().setting("MCP_MAX_CONNECTIONS", "1")).await;
    let mut client = connect(port, "/public", None).await.unwrap();
    assert_echoes(&mut client, "before").await;
    assert_eq!(ping(port).await, 503);
    assert_echoes(&mut client, "after").await;
}

async fn ping(port: u16) -> u16 {
    let ping = wire::post(&legacy_request(1, "ping", json!({})));
    Wire::to_port(port).await.exchange(ping).await.status
}
