//! A Toolrack server as the upstream, in either era.

use std::net::SocketAddr;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
};
use toolrack::{Builder, testing::TestClient};

use crate::{
    stand_in::{start_with, with_keys},
    support::{eventually, names},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    Of2025,
    Of2026,
}

pub const ERAS: [Era; 2] = [Era::Of2025, Era::Of2026];

/// A gateway whose callers can sign in, with the one entry `up`.
pub async fn in_front(upstream: Builder, era: Era, mut entry: Value) -> TestClient {
    let upstream = upstream.without_environment().local_only();
    let upstream = upstream.setting("MCP_STORE_URL", "memory:");
    let server = upstream.start().await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut address = listener.local_addr().unwrap();
    tokio::spawn(async move { server.serve_http(listener).await });
    if era == Era::Of2025 {
        address = without_discovery(address).await;
    }
    entry["url"] = format!("http://{address}/mcp").into();
    let client = start_with(with_keys(), json!({ "up": entry }))
        .await
        .unwrap();
    eventually("it is listed", async || !names(&client).await.is_empty()).await;
    client
}

/// A proxy that refuses a connection which starts with `server/discover`, as a 2025 server would.
async fn without_discovery(server: SocketAddr) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let forward = async move |client: TcpStream| {
        let mut client = BufReader::new(client);
        if String::from_utf8_lossy(client.fill_buf().await?).contains("server/discover") {
            let refusal = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\r\n";
            return client.write_all(refusal).await;
        }
        let mut server = TcpStream::connect(server).await?;
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(async move { forward(client).await });
        }
    });
    address
}
