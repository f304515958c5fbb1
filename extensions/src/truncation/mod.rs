//! Keeps a tool's reply within its `max_result`.
//!
//! A result is cut into parts after the middleware, and before a task's result is stored. The reply is
//! the first part. The others go to the store at once, so `read_result` only has to hand one over.

mod budget;
mod continuations;
mod pages;
mod part;
mod text;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolrack_core::{Extension, Primitive, extension::ToolCall};

use self::{
    budget::Truncator,
    continuations::{Continuations, READ_RESULT},
};

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// The most characters of any tool's reply. A longer text or page is cut, and says how to go on.
    #[schemars(range(min = 500))]
    mcp_max_result_chars: Option<usize>,
}

/// The option `max_result`, and `MCP_MAX_RESULT_CHARS`. With `cuts` false it accepts both and cuts
/// nothing, for a process that ends before anyone could ask for the rest.
pub fn extension(cuts: bool) -> Extension {
    let extension = Extension::unadvertised("truncation").claim_option("max_result");
    extension.settings(move |mut extension, settings: Settings, server| {
        let continuations = Continuations::new(server);
        if let Some(continuations) = &continuations {
            let cause = "`max_result` or MCP_MAX_RESULT_CHARS";
            extension = extension
                .tool(continuations.clone().tool(), cause, |tool| {
                    tool.max_result().is_some()
                })
                .on_call(redirect_cursor);
        }
        let truncator = Arc::new(Truncator::new(continuations));
        Ok(extension
            .on_definition(move |definition| {
                let is_cut = cuts && definition.spec().primitive() == Primitive::Tool;
                let own = &mut definition.options_mut().max_result;
                let lowest = own.iter().chain(&settings.mcp_max_result_chars).min();
                *own = lowest.copied().filter(|_| is_cut);
                Ok(())
            })
            .on_result(budget::may_be_too_long, move |call, result| {
                truncator.clone().truncate(call, result)
            }))
    })
}

/// The rest of a page that was cut is in the store, and its tool would not know our cursor.
fn redirect_cursor(call: &mut ToolCall<'_>) {
    let tool = call.tool();
    if tool.max_result().is_some()
        && let Some(reader) = call.endpoint().find(Primitive::Tool, READ_RESULT)
        && reader.is_built_in()
        && let Some(cursor) = part::cursor_among(call.arguments(), tool.name())
    {
        let arguments = json!({ "handle": cursor });
        call.redirect(reader, arguments);
    }
}
