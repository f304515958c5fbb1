use reqwest::{
    Client, Method, Response,
    header::{HeaderMap, HeaderName},
};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use crate::{Process, Program, patiently, request, text_of};

/// A binary that serves HTTP on a free port of loopback.
pub struct HttpServer {
    /// The process.
    pub process: Process,
    /// The port.
    pub port: u16,
    client: Client,
}

impl Program {
    /// Starts it and waits until it listens.
    pub async fn http(self) -> HttpServer {
        let mut process = self.env("PORT", "0").spawn();
        let stdout = process.child.stdout.as_mut().expect("piped");
        // A byte at a time, which leaves the rest of the banner in the pipe.
        let mut line = String::new();
        while let Ok(byte) = patiently("the banner", stdout.read_u8()).await
            && byte != b'\n'
        {
            line.push(byte.into());
        }
        match line
            .strip_prefix("MCP servers listening on port ")
            .map(str::parse)
        {
            Some(Ok(port)) => HttpServer {
                process,
                port,
                client: client(),
            },
            _ => panic!("the server did not start: {:?}", process.finish().await),
        }
    }
}

fn client() -> Client {
    let client = Client::builder().no_proxy().tls_certs_only([]);
    client.build().expect("a client")
}

impl HttpServer {
    /// The address of a path.
    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// A request with no headers and no body.
    pub fn bare(&self, method: Method, path: &str) -> Post {
        Post {
            client: self.client.clone(),
            method,
            url: self.url(path),
            headers: HeaderMap::new(),
            body: Vec::new(),
        }
    }

    /// A GET.
    pub fn get(&self, path: &str) -> Post {
        self.bare(Method::GET, path)
    }

    /// A message, with the headers that a correct client of its revision would send.
    pub fn post(&self, path: &str, message: &Value) -> Post {
        self.bare(Method::POST, path).carrying(message)
    }

    /// A tool call of 2026-07-28.
    pub fn call(&self, path: &str, tool: &str, arguments: Value) -> Post {
        self.post(
            path,
            &request(
                1,
                "tools/call",
                json!({ "name": tool, "arguments": arguments }),
            ),
        )
    }
}

/// A request that has not been sent.
#[derive(Clone)]
#[must_use]
pub struct Post {
    client: Client,
    method: Method,
    url: String,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Post {
    /// As [`HttpServer::post`], for a server that runs inside the test.
    pub fn to(url: &str, message: &Value) -> Self {
        let bare = Self {
            client: client(),
            method: Method::POST,
            url: url.to_owned(),
            headers: HeaderMap::new(),
            body: Vec::new(),
        };
        bare.carrying(message)
    }

    fn carrying(self, message: &Value) -> Self {
        let mut post = self
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .body(message.to_string());
        let params = &message["params"];
        if let Some(revision) = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()
        {
            post = post.header("mcp-protocol-version", revision);
            post = post.header("mcp-method", message["method"].as_str().unwrap_or_default());
            if let Some(name) = params["name"].as_str().or(params["uri"].as_str()) {
                post = post.header("mcp-name", name);
            }
        }
        post
    }

    /// Sets a header, in place of any earlier value.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let name = HeaderName::try_from(name).expect("a header name");
        self.headers
            .insert(name, value.parse().expect("a header value"));
        self
    }

    /// Replaces the method.
    pub fn method(mut self, method: Method) -> Self {
        self.method = method;
        self
    }

    /// Removes a header.
    pub fn without(mut self, name: &str) -> Self {
        self.headers.remove(name);
        self
    }

    /// Sends a token.
    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    /// Replaces the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    /// Sends it, and returns once the head of the response has arrived.
    pub async fn open(self) -> reqwest::Result<Response> {
        let request = self
            .client
            .request(self.method, self.url)
            .headers(self.headers)
            .body(self.body);
        patiently("a response", request.send()).await
    }

    /// Sends it and reads the whole response.
    pub async fn send(self) -> Reply {
        let response = self.open().await.expect("a response");
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Reply {
            status,
            headers,
            body: patiently("the body", response.text())
                .await
                .expect("a body"),
        }
    }
}

/// A whole HTTP response.
#[derive(Debug)]
pub struct Reply {
    /// The status.
    pub status: u16,
    /// The headers.
    pub headers: HeaderMap,
    /// The body.
    pub body: String,
}

impl Reply {
    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().expect("ASCII"))
    }

    /// Each message of an event stream, or the one of a JSON body.
    pub fn messages(&self) -> Vec<Value> {
        let parse =
            |json| serde_json::from_str(json).unwrap_or_else(|error| panic!("{error} in {self:?}"));
        match self.header("content-type") {
            "text/event-stream" => self
                .body
                .lines()
                .filter_map(|line| line.strip_prefix("data: "))
                .map(parse)
                .collect(),
            _ => vec![parse(&self.body)],
        }
    }

    /// The last message.
    pub fn json(&self) -> Value {
        self.messages().pop().expect("a message")
    }

    /// The first text block of the result, or the message of the error.
    pub fn text(&self) -> String {
        text_of(&self.json()).to_owned()
    }
}
