//! A server that faces the internet: who gets in, its limits, what it records, and how it stops.

mod access;
mod check_token;
mod connections;
mod embedded;
mod fairness;
mod hosted;
mod introspection;
mod keys;
mod limits;
mod mutations;
mod oauth;
mod provider;
mod recipes;
mod records;
mod refusals;
mod replies;
#[cfg(unix)]
mod shutdown;
mod site;
mod startup;
mod tenants;
#[cfg(unix)]
mod traces;
mod websockets;
mod wire;

use std::net::SocketAddr;

use axum::Router;
use tokio::net::TcpListener;
use toolrack::{Builder, Server};
use toolrack_e2e_tests::Program;

use crate::fixture;

const ANN: &str = "ann-secret-0123456789";
const BOB: &str = "bob-secret-0123456789";
/// Only ever a name: nothing connects to it.
const PUBLIC_URL: &str = "https://mcp.example.test";

/// On loopback, with no authentication.
fn club() -> Program {
    fixture("lobby,lounge,kitchen")
}

/// `lobby` is public. Ann holds every scope, and Bob only `lobby:*`.
fn guarded_club() -> Program {
    club()
        .env("MCP_PUBLIC_DOMAINS", "lobby")
        .env("MCP_API_KEYS", format!("ann:{ANN}, bob:{BOB}:lobby:*"))
}

/// Serves on loopback until the test ends, and returns the address.
async fn host(app: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let app = app.into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

/// Serves with the server's own listener in this process, and returns its port.
async fn listen(builder: Builder) -> (Server, u16) {
    let server = builder.start().await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let serving = server.clone();
    tokio::spawn(async move { serving.serve_http(listener).await.unwrap() });
    (server, port)
}
