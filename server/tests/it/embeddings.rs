//! What the log says of an embeddings API that fails.

use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};
use toolrack_e2e_tests::{Program, patiently, text_of};

const KEY: &str = "sk-0123456789abcdef";

#[tokio::test]
async fn an_outage_is_logged_once_and_without_the_key() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let mut server = Program::new(env!("CARGO_BIN_EXE_toolrack-server"))
        .env("MCP_DOMAINS", "basics")
        .env("MCP_TOOL_SEARCH", "true")
        .env("MCP_EMBEDDINGS_URL", url)
        .env("MCP_EMBEDDINGS_MODEL", "tiny")
        .env("MCP_EMBEDDINGS_KEY", KEY)
        .stdio();
    // A third attempt shows that two have failed. OpenAI's refusal quotes the key, as this one does.
    for _ in 0..3 {
        let (mut socket, _) = patiently("a request", listener.accept()).await.unwrap();
        let mut request = Vec::new();
        while !request.ends_with(b"]}") {
            assert!(socket.read_buf(&mut request).await.unwrap() > 0);
        }
        let length = KEY.len();
        let head = format!("HTTP/1.1 401 No\r\nconnection: close\r\ncontent-length: {length}");
        let refusal = format!("{head}\r\n\r\n{KEY}");
        socket.write_all(refusal.as_bytes()).await.unwrap();
    }
    let found = server.call("search_tools", json!({ "query": "add" })).await;
    assert!(text_of(&found).contains("add_numbers"), "{found}");

    let log = server.finish().await.1.stderr;
    assert_eq!(log.matches("the embeddings API fails").count(), 1, "{log}");
    assert!(
        log.contains("check MCP_EMBEDDINGS_KEY") && !log.contains(KEY),
        "{log}"
    );
}

#[tokio::test]
async fn check_tries_the_embeddings_api_and_the_storage_for_files() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let checked = Program::new(env!("CARGO_BIN_EXE_toolrack-server"))
        .env("MCP_DOMAINS", "basics")
        .env("MCP_TOOL_SEARCH", "true")
        .env("MCP_EMBEDDINGS_URL", url)
        .env("MCP_EMBEDDINGS_MODEL", "tiny")
        .env("MCP_FILES_URL", "temp:")
        .args(["check"])
        .run()
        .await;
    for line in ["embeddings API: FAILED.", "storage for files: ok"] {
        assert!(checked.stdout.contains(line), "{}", checked.stdout);
    }
    assert_eq!(checked.status.code(), Some(1));
}
