use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::{ClientError, ErrorKind};
use crate::transport::memory::text_of_result;

/// The result of a tool that has succeeded.
#[derive(Clone, Debug)]
pub struct ToolResult {
    raw: Value,
    text: String,
    is_wrapped: bool,
}

impl ToolResult {
    pub(super) fn new(raw: Value, is_wrapped: bool) -> Self {
        Self {
            text: text_of_result(&raw),
            raw,
            is_wrapped,
        }
    }

    /// Its text blocks, with a line break between them. This is what a model should read.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its structured data as the tool returned it, so not wrapped in `{"result": ...}`.
    pub fn data(&self) -> Option<&Value> {
        let structured = self.raw.get("structuredContent")?;
        if self.is_wrapped {
            structured.get("result")
        } else {
            Some(structured)
        }
    }

    /// Its [data](Self::data) as a `T`. The error's kind is [`ErrorKind::Decode`].
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ClientError> {
        let error = |why: String| ClientError::internal(why).with_kind(ErrorKind::Decode);
        let Some(data) = self.data() else {
            return Err(error("The result is not typed.".to_owned()));
        };
        T::deserialize(data).map_err(|why| error(format!("The result has another type: {why}.")))
    }

    /// The result as a remote client would get it, with pictures and other blocks in `content`.
    pub fn raw(&self) -> &Value {
        &self.raw
    }
}
