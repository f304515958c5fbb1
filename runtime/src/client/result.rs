use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::{ClientError, ErrorKind};
use crate::transport::memory::{Success, text_of_result};

/// The result of a tool that has succeeded.
#[derive(Clone, Debug)]
pub struct ToolResult {
    reply: Success,
    text: String,
    is_wrapped: bool,
}

impl ToolResult {
    pub(super) fn new(reply: Success, is_wrapped: bool) -> Self {
        Self {
            text: text_of_result(&reply.result),
            reply,
            is_wrapped,
        }
    }

    /// Its text blocks, with a line break between them. This is what a model should read.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its structured data as the tool returned it, so not wrapped in `{"result": ...}`. A
    /// [`Value`] rounds an integer beyond 64 bits, and [`json`](Self::json) does not.
    pub fn data(&self) -> Option<&Value> {
        let structured = self.raw().get("structuredContent")?;
        if self.is_wrapped {
            structured.get("result")
        } else {
            Some(structured)
        }
    }

    /// Its [data](Self::data) as a `T`. The error's kind is [`ErrorKind::Decode`].
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ClientError> {
        let error = |why: String| ClientError::internal(why).with_kind(ErrorKind::Decode);
        let path: &[&str] = if self.is_wrapped {
            &["structuredContent", "result"]
        } else {
            &["structuredContent"]
        };
        let Some(data) = self.reply.json_at(path) else {
            return Err(error("The result is not typed.".to_owned()));
        };
        serde_json::from_str(data)
            .map_err(|why| error(format!("The result has another type: {why}.")))
    }

    /// The result as a remote client would get it, with pictures and other blocks in `content`.
    pub fn raw(&self) -> &Value {
        &self.reply.result
    }
}
