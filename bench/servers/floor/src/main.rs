//! The floor: a bare axum handler that adds two numbers. It checks nothing, and orders its replies
//! as Toolrack does.

use std::{future::poll_fn, mem::replace, task::Poll};

use axum::{Json, Router, routing::post, serve::ListenerExt};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Request {
    id: u64,
    params: Params,
}

#[derive(Deserialize)]
struct Params {
    arguments: Addends,
}

#[derive(Deserialize)]
struct Addends {
    a: f64,
    b: f64,
}

#[derive(Serialize)]
struct Reply {
    jsonrpc: &'static str,
    id: u64,
    result: f64,
}

async fn add(Json(request): Json<Request>) -> Json<Reply> {
    let Addends { a, b } = request.params.arguments;
    let_others_run().await;
    Json(Reply {
        jsonrpc: "2.0",
        id: request.id,
        result: a + b,
    })
}

async fn let_others_run() {
    let mut has_waited = false;
    poll_fn(|cx| {
        if replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let listener =
        tokio::net::TcpListener::bind(("127.0.0.1", std::env::var("PORT")?.parse()?)).await?;
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, Router::new().route("/mcp", post(add))).await?)
}
