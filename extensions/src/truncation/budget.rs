//! Decides whether a reply is too long, and what is sent in its place.

use std::{
    borrow::Cow,
    collections::HashSet,
    sync::{Arc, Mutex},
};

use serde_json::{Map, Value, json};
use toolrack_core::{
    Call, Content, Output, Primitive, Spec,
    extension::{CallResult, Payload},
    util::lock,
};

use super::{
    continuations::Continuations,
    pages,
    part::{Handles, MAX_NOTICE_CHARS, Part, length},
    text,
};

/// Above this, Claude Code puts a result into a file. Gemini CLI has cut it by then.
const LONG_RESULT_CHARS: usize = 50_000;

/// The kinds of result whose length is limited.
enum LimitedResult<'a> {
    Blocks(Cow<'a, Map<String, Value>>),
    /// Blocks, and the length of the data beside them. The data counts, since some clients get it as text.
    BlocksAndData(Map<String, Value>, usize),
    Page(&'a str),
    Json(&'a str),
}

pub(super) struct Truncator {
    /// `None` on a server without a store.
    continuations: Option<Continuations>,
    /// The tools whose authors have been warned.
    warned: Mutex<HashSet<String>>,
}

/// The quick test that every call takes. It counts bytes, and so may say yes too often.
pub(super) fn may_be_too_long(function: &Spec, result: &CallResult) -> bool {
    let bytes = match result.as_ref().map(Output::payload) {
        Ok(Payload::Text(text) | Payload::Json(text) | Payload::Page(text)) => text.len(),
        Ok(Payload::Content(blocks)) => text_bytes(blocks),
        Ok(Payload::ContentAndJson(both)) => text_bytes(&both.0) + both.1.len(),
        _ => LimitedResult::of(result).map_or(0, |body| body.length()),
    };
    bytes > function.max_result().unwrap_or(LONG_RESULT_CHARS)
        && function.primitive() == Primitive::Tool
}

fn text_bytes(blocks: &[Content]) -> usize {
    blocks.iter().map(|block| block.text_bytes() + 1).sum()
}

impl Truncator {
    pub fn new(continuations: Option<Continuations>) -> Self {
        Self {
            continuations,
            warned: Mutex::default(),
        }
    }

    pub async fn truncate(self: Arc<Self>, call: Call, result: CallResult) -> CallResult {
        let Some(first) = self.first_part(&call, &result).await else {
            return result;
        };
        match (result, first) {
            (Err(error), Part::Result(first)) => {
                let blocks = first["content"].as_array().into_iter().flatten();
                let (texts, others): (Vec<_>, Vec<_>) =
                    blocks.partition(|it| it["text"].is_string());
                let texts: Vec<_> = texts.iter().filter_map(|it| it["text"].as_str()).collect();
                Err(error
                    .with_text(texts.join("\n"))
                    .with_verbatim_content(others.into_iter().cloned().collect()))
            }
            (_, first) => Ok(first.into()),
        }
    }

    /// Stores the other parts. `None` leaves the reply as it is.
    async fn first_part(&self, call: &Call, result: &CallResult) -> Option<Part> {
        let tool = call.spec();
        if tool.max_result().is_none() && lock(&self.warned).contains(tool.name()) {
            return None;
        }
        let characters = match result.as_ref().map(Output::payload) {
            // A `LimitedResult` would copy the text, which many large results at once could not afford.
            Ok(Payload::Text(text)) => length(text),
            _ => LimitedResult::of(result)?.length(),
        };
        if characters <= tool.max_result().unwrap_or(LONG_RESULT_CHARS) {
            return None;
        }
        let Some(budget) = tool.max_result() else {
            let advice = "a result is longer than some clients take; give the tool a `max_result`, set MCP_MAX_RESULT_CHARS, or return a `Page`";
            self.warn_once(tool, characters, advice);
            return None;
        };
        let body = LimitedResult::of(result)?;
        let handles = self.continuations.as_ref().map(|_| Handles::new(budget));
        let mut parts = body.cut(tool, budget, handles.as_ref());
        if let (Some(continuations), Some(handles), [_, later @ ..]) =
            (&self.continuations, &handles, &*parts)
            && !continuations.store_parts(call, handles, later).await
        {
            parts = body.cut(tool, budget, None);
        }
        let first = parts.into_iter().next();
        let is_too_long = first.as_ref().is_none_or(|part| match part {
            Part::Json(json) => length(json) > budget,
            Part::Result(result) => text::length_of(result) + body.data_length() > budget,
        });
        if is_too_long {
            let advice = "a result is over its `max_result` and cannot be cut: a `Json` and a page's item stay whole, and a `CursorPage` needs a store";
            self.warn_once(tool, characters, advice);
        }
        first
    }

    fn warn_once(&self, tool: &Spec, characters: usize, advice: &str) {
        // A built-in tool only passes on what another has given.
        if lock(&self.warned).insert(tool.name().to_owned()) && !tool.is_built_in() {
            tracing::warn!(target: "toolrack", domain = tool.domain(), tool = tool.name(), characters, "{advice}");
        }
    }
}

impl<'a> LimitedResult<'a> {
    fn of(result: &'a CallResult) -> Option<Self> {
        let blocks = |blocks: Value| {
            Self::Blocks(Cow::Owned(Map::from_iter([("content".to_owned(), blocks)])))
        };
        Some(match result.as_ref().map(Output::payload) {
            // A JSON-RPC error is for the client's program, and has no content to go on in.
            Err(error) if error.rpc_code().is_some() => return None,
            Err(error) => {
                let text = json!(Content::from(error.to_string()));
                blocks([&[text], error.verbatim_content()].concat().into())
            }
            Ok(Payload::Text(text)) => blocks(json!([Content::from(text.as_str())])),
            Ok(Payload::Content(content)) => blocks(json!(content)),
            Ok(Payload::ContentAndJson(both)) => {
                let whole = result.as_ref().ok()?.to_json().ok()?;
                Self::BlocksAndData(whole, length(&both.1) + 1)
            }
            Ok(Payload::Verbatim(result)) => Self::Blocks(Cow::Borrowed(result)),
            Ok(Payload::Page(json)) => Self::Page(json),
            Ok(Payload::Json(json)) => Self::Json(json),
            Ok(_) => return None,
        })
    }

    fn length(&self) -> usize {
        match self {
            Self::Blocks(result) => text::length_of(result),
            Self::BlocksAndData(result, data) => text::length_of(result) + data,
            Self::Page(json) | Self::Json(json) => length(json),
        }
    }

    fn data_length(&self) -> usize {
        match self {
            Self::BlocksAndData(_, data) => *data,
            _ => 0,
        }
    }

    fn cut(&self, tool: &Spec, budget: usize, handles: Option<&Handles>) -> Vec<Part> {
        match self {
            Self::Blocks(result) => text::cut(result, budget, 0, handles),
            Self::BlocksAndData(result, data) if data + MAX_NOTICE_CHARS < budget => {
                text::cut(result, budget, *data, handles)
            }
            // No cut can make it fit, so the text has the whole budget to itself.
            Self::BlocksAndData(result, _) if text::length_of(result) <= budget => Vec::new(),
            Self::BlocksAndData(result, _) => text::cut(result, budget, 0, handles),
            Self::Page(json) => pages::cut(json, tool, budget, handles),
            Self::Json(_) => Vec::new(),
        }
    }
}
