//! HTTP written by hand, for what a client library would not send.

use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};
use toolrack_e2e_tests::{HttpServer, Reply, patiently};

pub struct Wire(BufReader<TcpStream>);

pub const HEALTH: &str = "GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n";

/// The head of a POST to `/mcp`, with one more header.
pub fn head(header: &str) -> String {
    format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n{header}\r\n\r\n"
    )
}

pub fn post(message: &Value) -> String {
    let body = message.to_string();
    head(&format!("content-length: {}", body.len())) + &body
}

impl Wire {
    pub async fn to(server: &HttpServer) -> Self {
        Self::to_port(server.port).await
    }

    pub async fn to_port(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    pub async fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).await.unwrap();
    }

    /// Sends no more, and goes on reading.
    pub async fn finish(&mut self) {
        self.0.shutdown().await.unwrap();
    }

    /// Waits until a reply has begun, and leaves it unread.
    pub async fn readable(&mut self) {
        patiently("a reply", self.0.fill_buf()).await.unwrap();
    }

    pub async fn exchange(&mut self, bytes: impl AsRef<[u8]>) -> Reply {
        self.write(bytes).await;
        self.reply().await.expect("a reply")
    }

    /// `None` if the server closes the connection instead.
    pub async fn reply(&mut self) -> Option<Reply> {
        let status = self.line().await.split(' ').nth(1)?.parse().unwrap();
        let mut reply = Reply {
            status,
            headers: Default::default(),
            body: String::new(),
        };
        while let Some((name, value)) = self.line().await.split_once(": ") {
            let name = reqwest::header::HeaderName::try_from(name).unwrap();
            reply.headers.insert(name, value.parse().unwrap());
        }
        if reply.header("transfer-encoding") != "chunked" {
            reply.body = self
                .text(reply.header("content-length").parse().unwrap_or(0))
                .await;
            return Some(reply);
        }
        loop {
            let length = usize::from_str_radix(&self.line().await, 16).unwrap();
            reply.body += &self.text(length).await;
            self.line().await;
            if length == 0 {
                return Some(reply);
            }
        }
    }

    async fn line(&mut self) -> String {
        let mut line = String::new();
        patiently("a line", self.0.read_line(&mut line))
            .await
            .unwrap();
        line.trim_end().to_owned()
    }

    async fn text(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        patiently("a body", self.0.read_exact(&mut bytes))
            .await
            .unwrap();
        String::from_utf8(bytes).unwrap()
    }
}
