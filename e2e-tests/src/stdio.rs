use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::ChildStdout,
};

use crate::{Finished, Process, Program, legacy_request, patiently, request};

/// A binary that serves stdio.
pub struct StdioServer {
    /// The process.
    pub process: Process,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Program {
    /// Starts its `stdio` command.
    pub fn stdio(self) -> StdioServer {
        self.args(["stdio"]).connect()
    }

    /// Starts it with the arguments that it has, which make it serve stdio.
    pub fn connect(self) -> StdioServer {
        let mut process = self.spawn();
        let lines = BufReader::new(process.child.stdout.take().expect("piped")).lines();
        StdioServer { process, lines }
    }
}

impl StdioServer {
    /// Writes these bytes and nothing more.
    pub async fn write(&mut self, bytes: impl AsRef<[u8]>) {
        let stdin = self.process.child.stdin.as_mut().expect("still open");
        patiently("stdin", stdin.write_all(bytes.as_ref()))
            .await
            .expect("the server reads");
    }

    /// Sends a message.
    pub async fn send(&mut self, message: &Value) {
        self.write(format!("{message}\n")).await;
    }

    /// The next message, or `None` once stdout has closed. A line that is not JSON fails the test.
    pub async fn next(&mut self) -> Option<Value> {
        let line = patiently("a message", self.lines.next_line())
            .await
            .expect("text")?;
        Some(serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error} in {line:?}")))
    }

    /// Sends a message and returns the next one.
    pub async fn exchange(&mut self, message: &Value) -> Value {
        self.send(message).await;
        self.next().await.expect("a reply")
    }

    /// Calls a tool as a client of 2026-07-28.
    pub async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.exchange(&request(
            1,
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        ))
        .await
    }

    /// Shakes hands as a 2025 client.
    pub async fn initialize(&mut self, revision: &str, capabilities: Value) -> Value {
        let client = json!({ "name": "test", "version": "1" });
        let params = json!({ "protocolVersion": revision, "capabilities": capabilities, "clientInfo": client });
        let reply = self
            .exchange(&legacy_request(0, "initialize", params))
            .await;
        self.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))
            .await;
        reply
    }

    /// Closes stdin, and returns the remaining messages and how the process ended.
    pub async fn finish(mut self) -> (Vec<Value>, Finished) {
        drop(self.process.child.stdin.take());
        let mut rest = Vec::new();
        while let Some(message) = self.next().await {
            rest.push(message);
        }
        (rest, self.process.finish().await)
    }
}
