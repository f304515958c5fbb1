//! Puts what a function gave into the result of its method.

use super::verbatim;
use crate::{
    api::{Outcome, Output, Payload, Resource, error::Verbatim},
    call::{Failed, Invocation, Operation, TaskDelivery},
    catalog::Primitive,
    wire::{
        CachePolicy, Reply, Responder, RpcError,
        results::{CompleteResult, PromptResult, ResourceResult, ToolResult, downgrade, wrap_text},
        tasks::TaskFields,
    },
};

/// What the request asked for, as far as its reply repeats it.
pub(super) enum Subject {
    Named,
    Uri(String),
}

pub(super) fn success(
    responder: Responder<'_>,
    output: Output,
    call: &Invocation,
    subject: &Subject,
) -> Reply {
    let (function, revision) = (&call.function, responder.revision);
    let read = |mut contents: Resource| {
        // Hosts look here for an app's origins.
        contents.meta = function.meta().cloned();
        let named = function
            .location
            .iter()
            .filter(|at| !at.mime_type.is_empty());
        let contents = &[named.fold(contents, |contents, at| {
            contents.with_mime_type(&at.mime_type)
        })];
        let afresh = CachePolicy {
            ttl_ms: 0,
            is_public: false,
        };
        responder.complete(&ResourceResult { contents }, 0, Some(afresh))
    };
    match (&call.operation, function.primitive, output.0, subject) {
        (Operation::Complete(..), _, Payload::Json(values), _) => {
            let values: Vec<_> = serde_json::from_str(&values).unwrap_or_default();
            responder.complete(&CompleteResult::new(&values), 0, None)
        }
        (Operation::Run, _, Payload::Verbatim(result), _) => {
            verbatim::reply(responder, *result, function)
        }
        (Operation::Run, Primitive::Tool, Payload::Text(text), _) => responder.text(&text, false),
        (Operation::Run, Primitive::Tool, Payload::Json(json) | Payload::Page(json), _) => {
            let is_wrapped = function
                .output
                .as_ref()
                .is_some_and(|output| output.is_wrapped());
            typed_result(responder, json, is_wrapped)
        }
        (Operation::Run, Primitive::Tool, Payload::Content(mut blocks), _) => {
            blocks
                .iter_mut()
                .for_each(|block| downgrade(block, revision));
            let result = ToolResult {
                content: &blocks,
                ..ToolResult::default()
            };
            responder.complete(&result, 0, None)
        }
        (Operation::Run, Primitive::Prompt, Payload::Messages(mut messages), _) => {
            messages
                .iter_mut()
                .for_each(|message| downgrade(&mut message.content, revision));
            let (description, messages) = (function.description(), &*messages);
            responder.complete(
                &PromptResult {
                    description,
                    messages,
                },
                0,
                None,
            )
        }
        (_, _, Payload::Text(text) | Payload::Json(text), Subject::Uri(uri)) => {
            read(Resource::text(uri, text))
        }
        (_, _, Payload::Bytes(bytes), Subject::Uri(uri)) => read(Resource::bytes(uri, bytes)),
        _ => responder.error(RpcError::internal(
            "The function gave a result of the wrong kind.",
        )),
    }
}

pub(super) fn task(responder: Responder<'_>, task: &TaskFields, call: &Invocation) -> Reply {
    match call.client.delivery {
        TaskDelivery::Task => responder.task(task),
        _ => typed_result(responder, task.handle(call.function.name()), false),
    }
}

fn typed_result(responder: Responder<'_>, mut json: String, is_wrapped: bool) -> Reply {
    if is_wrapped {
        wrap_text(&mut json);
    }
    responder.structured(&json)
}

/// Only a tool's result can carry a failure; the other methods use JSON-RPC errors.
pub(super) fn failure(
    responder: Responder<'_>,
    failed: Failed,
    call: &Invocation,
    subject: &Subject,
) -> Reply {
    if call.function.primitive == Primitive::Tool {
        let Some(mut result) = failed.verbatim_result() else {
            return responder.text(&failed.text, true);
        };
        result.insert("isError".to_owned(), true.into());
        return verbatim::reply(responder, result, &call.function);
    }
    let Failed {
        outcome,
        code,
        text,
        verbatim,
    } = failed;
    let error = match (outcome, &*code, subject) {
        (_, "NOT_FOUND", Subject::Uri(uri)) => {
            RpcError::unknown_resource(text, uri, responder.revision)
        }
        (Outcome::InvalidArguments, ..) | (_, "NOT_FOUND" | "BAD_INPUT", _) => {
            RpcError::invalid_params(text)
        }
        _ => RpcError::internal(text),
    };
    responder.error(match verbatim.map(|verbatim| *verbatim) {
        Some(Verbatim::Rpc { code, data }) => error.passing_on(code, data),
        _ => error,
    })
}

pub(super) fn cannot_ask(
    responder: Responder<'_>,
    why: &str,
    call: &Invocation,
    subject: &Subject,
) -> Reply {
    let failed = Failed {
        outcome: Outcome::ExpectedError,
        code: "CANNOT_ASK".into(),
        text: format!("CANNOT_ASK: {why}"),
        verbatim: None,
    };
    failure(responder, failed, call, subject)
}
