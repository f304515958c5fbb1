//! Decides whether a reply is too long, and what is sent in its place.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::{
    handle::Handles,
    pages,
    part::{Part, length},
    remainders::Remainders,
    text,
};
use crate::{
    api::{Content, Output, Payload, error::Verbatim},
    call::{ending::Ending, invocation::Invocation},
    catalog::{Function, Primitive, Warning},
};

/// Above this, Claude Code puts a result into a file. Gemini CLI has cut it by then.
const LONG: usize = 50_000;

/// What can be too long.
enum Body<'a> {
    Blocks(Cow<'a, Map<String, Value>>),
    Page(&'a str),
    Json(&'a str),
}

/// The quick test that every call takes. It counts bytes, and so may say yes too often.
pub(in crate::call) fn may_be_too_long(ending: &Ending, function: &Function) -> bool {
    let bytes = match ending {
        Ending::Done(Output(payload)) => match payload {
            Payload::Text(text) | Payload::Json(text) | Payload::Page(text) => text.len(),
            Payload::Content(blocks) => blocks.iter().map(|it| it.text_bytes() + 1).sum(),
            Payload::Verbatim(result) => text::length_of(result),
            Payload::Messages(_) | Payload::Bytes(_) => 0,
        },
        Ending::Failed(failed) => match failed.verbatim_result() {
            Some(result) => text::length_of(&result),
            None => failed.text.len(),
        },
        _ => 0,
    };
    bytes > function.max_result.unwrap_or(LONG)
        && function.primitive == Primitive::Tool
        && (function.max_result.is_some() || !function.stats.has_had(Warning::ReturnsTooMuch))
}

pub(in crate::call) async fn cut(
    ending: Ending,
    call: &Invocation,
    remainders: Option<&Remainders>,
) -> Ending {
    let Some(first) = first_part(&ending, call, remainders).await else {
        return ending;
    };
    match (ending, first) {
        (Ending::Failed(mut failed), Part::Result(result)) => {
            let blocks = result["content"].as_array().into_iter().flatten();
            let (texts, more): (Vec<_>, Vec<_>) = blocks.partition(|it| it["text"].is_string());
            let texts: Vec<_> = texts.iter().filter_map(|it| it["text"].as_str()).collect();
            failed.text = texts.join("\n");
            if let Some(Verbatim::Content(blocks)) = failed.verbatim.as_deref_mut() {
                *blocks = more.into_iter().cloned().collect();
            }
            Ending::Failed(failed)
        }
        (_, first) => Ending::Done(first.into()),
    }
}

/// Stores the other parts. `None` leaves the reply as it is.
async fn first_part(
    ending: &Ending,
    call: &Invocation,
    remainders: Option<&Remainders>,
) -> Option<Part> {
    let tool = &*call.function;
    let characters = match ending {
        // A body of text is a copy, which many large results at once could not afford.
        Ending::Done(Output(Payload::Text(text))) => length(text),
        _ => Body::of(ending)?.length(),
    };
    if characters <= tool.max_result.unwrap_or(LONG) {
        return None;
    }
    let Some(budget) = tool.max_result else {
        let advice = "a result is longer than some clients take; give the tool a `max_result`, set MCP_MAX_RESULT_CHARS, or return a `Page`";
        remark(tool, characters, advice);
        return None;
    };
    let body = Body::of(ending)?;
    let handles = remainders.map(|_| Handles::new(budget));
    let mut parts = body.cut(tool, budget, handles.as_ref());
    if let (Some(remainders), Some(handles), [_, later @ ..]) = (remainders, &handles, &*parts)
        && !remainders.keep(call, handles, later).await
    {
        parts = body.cut(tool, budget, None);
    }
    let first = parts.into_iter().next();
    let is_too_long = first.as_ref().is_none_or(|part| match part {
        Part::Json(json) => length(json) > budget,
        Part::Result(result) => text::length_of(result) > budget,
    });
    if is_too_long {
        let advice = "a result is over its `max_result` and cannot be cut: a `Json` and a page's item stay whole, and a `CursorPage` needs a store";
        remark(tool, characters, advice);
    }
    first
}

fn remark(tool: &Function, characters: usize, advice: &str) {
    // A built-in tool passes on what another has given.
    if tool.stats.is_first(Warning::ReturnsTooMuch) && !tool.is_built_in() {
        let (domain, tool) = (tool.domain(), tool.name());
        tracing::warn!(target: "toolrack", domain, tool, characters, "{advice}");
    }
}

impl<'a> Body<'a> {
    fn of(ending: &'a Ending) -> Option<Self> {
        let blocks = |blocks: &[Content]| {
            let content = ("content".to_owned(), json!(blocks));
            Self::Blocks(Cow::Owned(Map::from_iter([content])))
        };
        Some(match ending {
            Ending::Failed(failed) => match failed.verbatim_result() {
                Some(result) => Self::Blocks(Cow::Owned(result)),
                None => blocks(&[failed.text.as_str().into()]),
            },
            Ending::Done(Output(Payload::Text(text))) => blocks(&[text.as_str().into()]),
            Ending::Done(Output(Payload::Content(content))) => blocks(content),
            Ending::Done(Output(Payload::Verbatim(result))) => Self::Blocks(Cow::Borrowed(result)),
            Ending::Done(Output(Payload::Page(json))) => Self::Page(json),
            Ending::Done(Output(Payload::Json(json))) => Self::Json(json),
            _ => return None,
        })
    }

    fn length(&self) -> usize {
        match self {
            Self::Blocks(result) => text::length_of(result),
            Self::Page(json) | Self::Json(json) => length(json),
        }
    }

    fn cut(&self, tool: &Function, budget: usize, handles: Option<&Handles>) -> Vec<Part> {
        match self {
            Self::Blocks(result) => text::cut(result, budget, handles),
            Self::Page(json) => pages::cut(json, tool, budget, handles),
            Self::Json(_) => Vec::new(),
        }
    }
}
