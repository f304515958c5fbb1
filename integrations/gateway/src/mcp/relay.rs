//! Passes one call to the upstream, and its questions and its result back.

use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolrack::{Ctx, Handler, Output, ToolError, ToolOutput};

use super::{client::relays_roots, errors, upstream::Upstream};

const MAX_ROUNDS: usize = 32;

pub(super) enum Target {
    Tool { name: String, is_typed: bool },
    Prompt { name: String },
    Resource,
}

pub(super) struct Relay(pub Arc<Upstream>, pub Target);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct InputRequired {
    #[serde(default)]
    input_requests: Map<String, Value>,
    request_state: Option<String>,
}

impl Handler for Relay {
    fn call<'a>(
        &'a self,
        ctx: &'a Ctx,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(async move {
            let Self(upstream, target) = self;
            let named = |name: &str| json!({ "name": name, "arguments": arguments });
            let (method, params) = match target {
                Target::Tool { name, .. } => ("tools/call", named(name)),
                Target::Prompt { name } => ("prompts/get", named(name)),
                Target::Resource => ("resources/read", json!({ "uri": ctx.resource_uri() })),
            };
            let result = upstream.request_with_input(ctx, method, params).await?;
            match target {
                Target::Tool { is_typed, .. } => tool_output(result, *is_typed),
                _ => Ok(Output::verbatim(result)),
            }
        })
    }
}

impl Upstream {
    /// Sends a request, and passes the upstream's questions to the caller until there is a result.
    ///
    /// This is the client's side of elicitation. The pipeline runs the whole handler again after
    /// each answer, so `ctx.once` keeps the earlier rounds from being sent a second time.
    async fn request_with_input(
        &self,
        ctx: &Ctx,
        method: &str,
        first: Value,
    ) -> Result<Map<String, Value>, ToolError> {
        let mut params = first.clone();
        for round in 0..MAX_ROUNDS {
            let mut finished = Map::new();
            let step = async {
                let result = self.request(ctx, method, params).await?;
                if result
                    .get("resultType")
                    .is_some_and(|kind| kind == "input_required")
                {
                    return Ok(Some(serde_json::from_value::<InputRequired>(
                        result.into(),
                    )?));
                }
                finished = result;
                Ok(None)
            };
            let Some(questions) = ctx.once(&format!("upstream-{round}"), step).await? else {
                return Ok(finished);
            };
            let asked = (questions.input_requests.into_iter()).map(|(key, request)| async move {
                // A server may ask although it was not offered roots.
                if request["method"] == "roots/list" && !relays_roots(ctx) {
                    return (key, json!({ "roots": [] }));
                }
                let answer = ctx
                    .ask_verbatim(request)
                    .key(format!("{round}-{key}"))
                    .await;
                (key, answer)
            });
            let answers: Map<_, _> = join_all(asked).await.into_iter().collect();
            params = first.clone();
            if !answers.is_empty() {
                params["inputResponses"] = answers.into();
            }
            if let Some(state) = questions.request_state {
                params["requestState"] = state.into();
            }
        }
        let message = format!("The call was still asking questions after {MAX_ROUNDS} rounds.");
        Err(ToolError::new("TOO_MANY_ROUNDS", message))
    }
}

fn tool_output(mut result: Map<String, Value>, is_typed: bool) -> Result<Output, ToolError> {
    let failed = result.shift_remove("isError").is_some_and(|is| is == true);
    result.entry("content").or_insert(json!([]));
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let structured = result.get("structuredContent");
    if failed {
        return Err(errors::of_tool(blocks, structured));
    }
    // Plain text goes on as a tool's own would, so that middleware can read it.
    if let ([block], None, false) = (blocks, structured, is_typed)
        && let Some(text) = block["text"].as_str()
        && block.get("annotations").or(block.get("_meta")).is_none()
    {
        return text.into_output();
    }
    Ok(Output::verbatim(result))
}
