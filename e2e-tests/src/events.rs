use reqwest::Response;
use serde_json::Value;

use crate::{Post, patiently};

/// An event stream that is still open.
pub struct Events {
    response: Response,
    unread: Vec<u8>,
}

impl Post {
    /// Sends it, and expects an event stream.
    pub async fn events(self) -> Events {
        let response = self.open().await.expect("a response");
        if response.headers()["content-type"] != "text/event-stream" {
            panic!("not a stream: {:?}", response.text().await);
        }
        Events {
            response,
            unread: Vec::new(),
        }
    }
}

impl Events {
    /// The next message, or `None` once the stream has ended.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                if let Some(json) = line.strip_prefix(b"data: ") {
                    return Some(serde_json::from_slice(json).expect("JSON"));
                }
            }
            let chunk = patiently("an event", self.response.chunk()).await;
            self.unread.extend(chunk.expect("a whole stream")?);
        }
    }
}
