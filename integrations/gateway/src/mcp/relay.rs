//! Passes one call to the upstream, and its questions and its result back.

use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};

use serde_json::{Map, Value, json};
use toolrack::{Ctx, Handler, Output, ToolError, ToolOutput};

use super::{
    capabilities::relays_roots,
    errors,
    json::restore_decimals,
    round::{Answers, Request, RoundEnd},
    upstream::Upstream,
};
use crate::caller_tokens::CallerTokens;

const MAX_ROUNDS: usize = 32;

pub(super) enum Target {
    Tool { name: String, is_typed: bool },
    Prompt { name: String },
    Resource,
}

impl Target {
    /// rmcp passes on any object as a result, which would count as a success here, and then fail in
    /// the caller's client.
    fn is_answered_by(&self, result: &Map<String, Value>) -> bool {
        let is_list_with = |list: &Value, key: &str| {
            let items = list.as_array();
            items.is_some_and(|items| items.iter().all(|item| item[key].is_string()))
        };
        let member = |key| result.get(key).unwrap_or(&Value::Null);
        match self {
            Self::Tool { .. } => {
                // The official clients take a missing `content` for an empty one.
                (member("content").is_null() || is_list_with(member("content"), "type"))
                    && (member("isError").is_null() || member("isError").is_boolean())
            }
            Self::Prompt { .. } => is_list_with(member("messages"), "role"),
            Self::Resource => is_list_with(member("contents"), "uri"),
        }
    }
}

pub(super) struct Relay(pub Arc<Upstream>, pub Target);

impl Handler for Relay {
    fn call<'a>(
        &'a self,
        ctx: &'a Ctx,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(async move {
            let Self(upstream, target) = self;
            let method = match target {
                Target::Tool { .. } => "tools/call",
                Target::Prompt { .. } => "prompts/get",
                Target::Resource => "resources/read",
            };
            let params = || match target {
                Target::Tool { name, .. } | Target::Prompt { name } => {
                    json!({ "name": name, "arguments": arguments })
                }
                Target::Resource => json!({ "uri": ctx.resource_uri() }),
            };
            let mut result = upstream.request(ctx, method, &params).await?;
            if !target.is_answered_by(&result) {
                return Err(errors::malformed(&upstream.entry, method));
            }
            remove_protocol_meta(&mut result);
            let renames = upstream.renames.borrow();
            match target {
                Target::Tool { name, is_typed } => {
                    renames.apply_to_handles(name, &mut result);
                    return tool_output(result, *is_typed);
                }
                Target::Resource => renames.apply_to_pages(&mut result),
                Target::Prompt { .. } => {}
            }
            Ok(Output::verbatim(result))
        })
    }
}

impl Upstream {
    /// Sends a request, and passes the upstream's questions to the caller until there is a result.
    ///
    /// This is the client's side of elicitation. The pipeline runs the whole handler again after
    /// each answer, so `ctx.once` keeps the earlier rounds from being sent a second time.
    pub async fn request(
        &self,
        ctx: &Ctx,
        method: &str,
        params: &(dyn Fn() -> Value + Sync),
    ) -> Result<Map<String, Value>, ToolError> {
        let request = Request {
            ctx,
            method,
            params,
        };
        let tokens = CallerTokens::get(&self.entry, ctx).await?;
        let mut answers = None;
        for round in 0..MAX_ROUNDS {
            let mut finished = Map::new();
            let step = async {
                match self.run_round(&request, &tokens, answers).await? {
                    RoundEnd::Questions(questions) => return Ok(Some(questions)),
                    RoundEnd::Result(result) => finished = result,
                }
                Ok(None)
            };
            let Some(questions) = ctx.once(&format!("upstream-{round}"), step).await? else {
                return Ok(finished);
            };
            let asked = (questions.requests.into_iter()).map(|(key, mut request)| async move {
                // A server may ask although it was not offered roots.
                if request["method"] == "roots/list" && !relays_roots(ctx) {
                    return (key, json!({ "roots": [] }));
                }
                restore_decimals(&mut request);
                let answer = ctx
                    .ask_verbatim(request)
                    .key(format!("{round}-{key}"))
                    .await;
                (key, answer)
            });
            answers = Some(Answers {
                responses: join_all(asked).await.into_iter().collect(),
                recipient: questions.recipient,
            });
        }
        let message = format!("The call was still asking questions after {MAX_ROUNDS} rounds.");
        Err(ToolError::new("TOO_MANY_ROUNDS", message))
    }
}

/// Takes the keys out of a result's `_meta` that are about the upstream's connection and tasks.
fn remove_protocol_meta(result: &mut Map<String, Value>) {
    if let Some(Value::Object(meta)) = result.get_mut("_meta") {
        meta.retain(|key, _| !key.starts_with("io.modelcontextprotocol/"));
        if meta.is_empty() {
            result.shift_remove("_meta");
        }
    }
}

fn tool_output(mut result: Map<String, Value>, is_typed: bool) -> Result<Output, ToolError> {
    let failed = result.shift_remove("isError").is_some_and(|is| is == true);
    if result.get("content").is_none_or(Value::is_null) {
        result.insert("content".to_owned(), json!([]));
    }
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let structured = result.get("structuredContent");
    if failed {
        let error = errors::of_tool(blocks, structured);
        return Err(match result.shift_remove("_meta") {
            Some(Value::Object(meta)) => error.with_verbatim_meta(meta),
            _ => error,
        });
    }
    // Plain text goes on as a tool's own would, so that middleware can read it.
    if let ([block], None, false) = (blocks, structured, is_typed)
        && let Some(text) = block["text"].as_str()
        && !result.contains_key("_meta")
        && block.get("annotations").or(block.get("_meta")).is_none()
    {
        return text.into_output();
    }
    Ok(Output::verbatim(result))
}
