//! Builds the reply to a call from its result, for the client's revision.

use serde_json::{Map, Value, json, value::to_raw_value};

use crate::{
    api::{Audio, Content, Output, Resource, ResourceLink, ToolError, output::Payload},
    call::{Invocation, Operation, rpc_error},
    catalog::{Primitive, Spec},
    util::decode,
    wire::{
        CachePolicy, Reply, Responder, Revision, RpcError,
        results::{
            PromptResult, ResourceResult, ToolResult, complete_result, downgrade, wrap, wrap_text,
        },
    },
};

pub(super) fn success(responder: Responder<'_>, output: Output, call: &Invocation) -> Reply {
    let function = &call.function;
    let revision = responder.revision;
    let read = |mut contents: Resource| {
        // Hosts look here for an app's origins.
        contents.meta = function.meta().cloned();
        if let Some(at) = &function.location
            && !at.mime_type.is_empty()
        {
            contents = contents.with_mime_type(&at.mime_type);
        }
        let contents = &[contents];
        responder.complete(&ResourceResult { contents }, Some(CachePolicy::NONE))
    };
    match (&call.operation, function.primitive, output.0, &call.uri) {
        (_, _, Payload::Raw(result_type, fields), _) => responder.raw(result_type, &fields),
        (Operation::Method(_), _, Payload::Json(json), _)
            if let Ok(result) = serde_json::from_str::<Option<_>>(&json) =>
        {
            responder.complete(&without_reply_fields(result.unwrap_or_default()), None)
        }
        (Operation::Complete(..), _, Payload::Json(values), _) => {
            let values: Vec<_> = serde_json::from_str(&values).unwrap_or_default();
            responder.complete(&complete_result(&values), None)
        }
        (Operation::Run, _, Payload::Verbatim(result), _) => verbatim(responder, *result, function),
        (Operation::Run, Primitive::Tool, Payload::Text(text), _) => responder.text(&text),
        (Operation::Run, Primitive::Tool, Payload::Json(mut json) | Payload::Page(mut json), _) => {
            if function.wraps_result() {
                wrap_text(&mut json);
            }
            responder.structured(&json)
        }
        (Operation::Run, Primitive::Tool, Payload::Content(mut blocks), _) => {
            for block in &mut blocks {
                downgrade(block, revision);
            }
            responder.complete(&ToolResult { content: &blocks }, None)
        }
        (Operation::Run, Primitive::Tool, Payload::ContentAndJson(both), _) => {
            let (mut blocks, mut json) = *both;
            for block in &mut blocks {
                downgrade(block, revision);
            }
            if !revision.has_structured_output() {
                blocks.push(json.into());
                return responder.complete(&ToolResult { content: &blocks }, None);
            }
            if function.wraps_result() {
                wrap_text(&mut json);
            }
            responder.content_and_structured(&blocks, &json)
        }
        (Operation::Run, Primitive::Prompt, Payload::Messages(mut messages), _) => {
            for message in &mut messages {
                downgrade(&mut message.content, revision);
            }
            let result = PromptResult {
                description: function.description(),
                messages: &messages,
            };
            responder.complete(&result, None)
        }
        (_, _, Payload::Text(text) | Payload::Json(text), Some(uri)) => {
            read(Resource::text(uri, text))
        }
        (_, _, Payload::Bytes(bytes), Some(uri)) => read(Resource::bytes(uri, bytes)),
        _ => responder.error(RpcError::internal(
            "The function gave a result of the wrong kind.",
        )),
    }
}

pub(super) fn failure(responder: Responder<'_>, error: &ToolError, call: &Invocation) -> Reply {
    if let Some(error) = rpc_error(error, call) {
        return responder.error(error);
    }
    let mut blocks = error.verbatim_content().to_vec();
    for block in &mut blocks {
        downgrade_json(block, responder.revision);
    }
    responder.failure(error, &blocks)
}

/// Takes out the fields that describe the reply, which are ours to write.
fn without_reply_fields(mut result: Map<String, Value>) -> Map<String, Value> {
    result.retain(|key, _| !matches!(&**key, "resultType" | "ttlMs" | "cacheScope" | "_meta"));
    result
}

/// Adapts a result that another server wrote to this client's revision.
fn verbatim(responder: Responder<'_>, mut result: Map<String, Value>, spec: &Spec) -> Reply {
    let meta = result.shift_remove("_meta");
    let mut result = without_reply_fields(result);
    let revision = responder.revision;
    if let Some(Value::Array(blocks)) = result.get_mut("content") {
        blocks
            .iter_mut()
            .for_each(|block| downgrade_json(block, revision));
    }
    if let Some(Value::Array(messages)) = result.get_mut("messages") {
        let blocks = messages.iter_mut().filter_map(|it| it.get_mut("content"));
        blocks.for_each(|block| downgrade_json(block, revision));
    }
    if let Some(mut value) = result.shift_remove("structuredContent") {
        if revision.has_structured_output() {
            if !value.is_object() || spec.wraps_result() {
                wrap(&mut value);
            }
            result.insert("structuredContent".to_owned(), value);
        } else {
            add_as_text(&mut result, &value);
        }
    }
    let cache = (spec.primitive == Primitive::Resource).then_some(CachePolicy::NONE);
    let Some(Value::Object(mut meta)) = meta else {
        return responder.complete(&result, cache);
    };
    if !revision.is_modern() {
        result.insert("_meta".to_owned(), meta.into());
        return responder.complete(&result, cache);
    }
    if let Ok(Value::Object(ours)) = decode(responder.meta.get().as_bytes()) {
        meta.extend(ours);
    }
    let meta = &to_raw_value(&meta).expect("JSON values");
    Responder { meta, ..responder }.complete(&result, cache)
}

/// For a client that reads no structured data. Most servers have repeated it in a text block already.
fn add_as_text(result: &mut Map<String, Value>, data: &Value) {
    let mut blocks = match result.shift_remove("content") {
        Some(Value::Array(blocks)) => blocks,
        _ => Vec::new(),
    };
    let mut texts = blocks.iter().filter_map(|block| block["text"].as_str());
    let repeats_it = |text: &str| decode::<Value>(text.as_bytes()).is_ok_and(|said| said == *data);
    if !data.is_null() && !texts.any(repeats_it) {
        blocks.push(json!({ "type": "text", "text": data.to_string() }));
    }
    result.insert("content".to_owned(), blocks.into());
}

fn downgrade_json(block: &mut Value, revision: Revision) {
    let text = |key: &str| block[key].as_str().unwrap_or_default();
    let original: Content = match text("type") {
        "resource_link" => ResourceLink::new(text("uri"), text("name")).into(),
        "audio" => Audio::new(Vec::new(), text("mimeType")).into(),
        _ => return,
    };
    let mut downgraded = original.clone();
    downgrade(&mut downgraded, revision);
    if downgraded != original {
        *block = json!(downgraded);
    }
}
