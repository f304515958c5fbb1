use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
};
use toolrack::{
    Builder, Server,
    testing::{TestClient, TestResult},
};

pub const ADA: &str = "ada-key-0123456789abcdef";
pub const BOB: &str = "bob-key-0123456789abcdef";
pub const PUBLIC_URL: &str = "https://mcp.example.com";

pub fn builder() -> Builder {
    Server::builder().without_environment().name("papers", "1")
}

/// A client of a local server that may come to serve HTTP, which a test client's cannot.
pub async fn embedded(server: Builder) -> TestClient {
    let server = server.local_only().setting("MCP_STORE_URL", "memory:");
    server
        .setting("MCP_FILES_URL", "temp:")
        .start()
        .await
        .unwrap()
        .client()
}

pub fn url_of(path: &Path) -> String {
    url::Url::from_file_path(path).unwrap().into()
}

pub fn in_folder(folder: &Path) -> Builder {
    builder().setting("MCP_FILES_URL", url_of(folder))
}

/// An exposed server, whose links lead nowhere until [`Site::local`] has changed them.
pub fn exposed(folder: &Path) -> Builder {
    in_folder(folder)
        .setting("MCP_PUBLIC_URL", PUBLIC_URL)
        .setting("MCP_STORE_URL", "memory:")
        .setting("MCP_RATE_LIMIT", "100000")
        .setting("MCP_API_KEYS", format!("ada:{ADA},bob:{BOB}"))
}

pub fn object(url: impl Into<String>) -> Value {
    json!({ "download_url": url.into(), "file_id": "file-1" })
}

pub fn http() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap()
}

#[track_caller]
pub fn assert_code(result: &TestResult, code: &str) {
    assert_eq!(result.error_code(), Some(code), "{}", result.text());
}

pub fn text(result: &Value) -> &str {
    result["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("{result}"))
}

/// Every file under `folder`, in order.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.path().is_dir() {
            files.extend(files_in(&entry.path()));
        } else {
            files.push(entry.path());
        }
    }
    files.sort();
    files
}

/// How many files under `folder` hold a file's bytes, whole or not.
pub fn count_data(folder: &Path) -> usize {
    let is_data = |path: &&PathBuf| {
        path.file_name()
            .unwrap()
            .to_string_lossy()
            .starts_with("data")
    };
    files_in(folder).iter().filter(is_data).count()
}

pub async fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("never so: {what}");
}

/// Serves a router on loopback until the test ends, and gives its origin.
pub async fn serve(router: axum::Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let app = router.into_make_service_with_connect_info::<std::net::SocketAddr>();
    tokio::spawn(async { axum::serve(listener, app).await });
    origin
}

/// A server on HTTP.
pub struct Site {
    pub url: String,
}

impl Site {
    pub async fn start(builder: Builder) -> Self {
        let server = builder.start().await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move { server.serve_http(listener).await.unwrap() });
        Self { url }
    }

    /// The result of a call by a client of 2025. An empty key is none.
    pub async fn call(&self, key: &str, tool: &str, arguments: Value) -> Value {
        let params = json!({ "name": tool, "arguments": arguments });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let mut request = http().post(format!("{}/mcp", self.url)).json(&body);
        request = request
            .header("accept", "application/json")
            .header("mcp-protocol-version", "2025-11-25");
        if !key.is_empty() {
            request = request.bearer_auth(key);
        }
        let reply: Value = request.send().await.unwrap().json().await.unwrap();
        assert!(reply["result"].is_object(), "{reply}");
        reply["result"].clone()
    }

    /// A link of any replica, as one to this replica.
    pub fn local(&self, link: &Value) -> String {
        let link = link.as_str().unwrap_or_else(|| panic!("no link: {link}"));
        let path = link.strip_prefix(PUBLIC_URL);
        let link = path.map_or(link.to_owned(), |path| format!("{}{path}", self.url));
        assert!(link.starts_with(&self.url), "{link}");
        link
    }

    /// What `create_upload` gives Ada.
    pub async fn create(&self, arguments: Value) -> Value {
        let result = self.call(ADA, "create_upload", arguments).await;
        assert!(result["structuredContent"].is_object(), "{result}");
        result["structuredContent"].clone()
    }

    pub fn put(&self, created: &Value) -> RequestBuilder {
        http().put(self.local(&created["upload_url"]))
    }

    pub async fn send(&self, created: &Value, body: impl Into<reqwest::Body>) -> u16 {
        self.put(created)
            .body(body)
            .send()
            .await
            .unwrap()
            .status()
            .as_u16()
    }

    /// Sends the head of a `PUT` with one more header, and then `start`.
    pub async fn begin(&self, created: &Value, header: &str, start: &[u8]) -> TcpStream {
        let link = self.local(&created["upload_url"]);
        let target = link.strip_prefix(&self.url).unwrap();
        let mut stream = TcpStream::connect(&self.url["http://".len()..])
            .await
            .unwrap();
        let head = format!("PUT {target} HTTP/1.1\r\nhost: localhost\r\n{header}\r\n\r\n");
        stream
            .write_all(&[head.as_bytes(), start].concat())
            .await
            .unwrap();
        stream
    }

    /// Asks for the file that a result links to.
    pub fn get(&self, result: &Value) -> RequestBuilder {
        http().get(self.local(&result["content"][1]["uri"]))
    }
}

pub async fn status_of(stream: &mut TcpStream) -> u16 {
    let mut start = [0; 12];
    tokio::io::AsyncReadExt::read_exact(stream, &mut start)
        .await
        .unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

pub fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers()[name].to_str().unwrap()
}
