//! Fits a result that another server wrote to this client's revision.

use serde_json::{Map, Value, json};

use crate::{
    api::{Audio, Content, ResourceLink},
    catalog::{Primitive, Spec},
    wire::{
        CachePolicy, Reply, Responder, Revision, decode,
        results::{downgrade, wrap},
    },
};

pub(super) fn reply(
    responder: Responder<'_>,
    mut result: Map<String, Value>,
    spec: &Spec,
) -> Reply {
    // These describe the reply, which is ours.
    result.retain(|key, _| !matches!(&**key, "resultType" | "ttlMs" | "cacheScope" | "_meta"));
    let revision = responder.revision;
    if let Some(Value::Array(blocks)) = result.get_mut("content") {
        blocks.iter_mut().for_each(|block| fit(block, revision));
    }
    if let Some(Value::Array(messages)) = result.get_mut("messages") {
        let blocks = messages.iter_mut().filter_map(|it| it.get_mut("content"));
        blocks.for_each(|block| fit(block, revision));
    }
    if let Some(mut value) = result.shift_remove("structuredContent") {
        if revision.has_structured_output() {
            if !value.is_object() || spec.output.iter().any(|output| output.is_wrapped()) {
                wrap(&mut value);
            }
            result.insert("structuredContent".to_owned(), value);
        } else {
            add_as_text(&mut result, &value);
        }
    }
    let afresh = (spec.primitive == Primitive::Resource).then_some(CachePolicy {
        ttl_ms: 0,
        is_public: false,
    });
    responder.complete(&result, 0, afresh)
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

fn fit(block: &mut Value, revision: Revision) {
    let text = |key: &str| block[key].as_str().unwrap_or_default();
    let original: Content = match text("type") {
        "resource_link" => ResourceLink::new(text("uri"), text("name")).into(),
        "audio" => Audio::new(Vec::new(), text("mimeType")).into(),
        _ => return,
    };
    let mut fitted = original.clone();
    downgrade(&mut fitted, revision);
    if fitted != original {
        *block = json!(fitted);
    }
}
