//! `call_read_tool` and `call_write_tool`. There are two, so that a client can let one of them run
//! without asking its user.
//!
//! A call of one becomes a call of the tool that it names before it is admitted. A proxy itself runs
//! only if that fails, to say why.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolrack_core::{
    Caller, Ctx, Definition, Primitive, Spec, Tool, ToolError,
    extension::{Endpoint, Function, ServerHandle, ToolCall},
};

use super::{index::is_app_only, search_tools::endpoint_of};

const READ: &str = "call_read_tool";
const WRITE: &str = "call_write_tool";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Proxied {
    /// The tool's name, as `search_tools` gave it.
    name: String,
    /// The tool's arguments, as its `inputSchema` describes them.
    #[expect(dead_code, reason = "they are taken from the JSON, without a copy")]
    arguments: Option<Map<String, Value>>,
}

pub(super) fn tools(server: &ServerHandle) -> impl Iterator<Item = Definition> {
    let read = Tool::new(
        "",
        READ,
        "Calls a tool that `search_tools` has found, if its annotations have `readOnlyHint: true`.",
    );
    let write = Tool::new(
        "",
        WRITE,
        "Calls a tool that `search_tools` has found, and that may change or delete something.",
    );
    let write = (!server.is_read_only()).then(|| (WRITE, write.destructive(true)));
    [(READ, read.read_only())]
        .into_iter()
        .chain(write)
        .map(|(name, tool)| {
            let server = server.clone();
            tool.arguments::<Proxied>()
                .handler(move |ctx, call| explain(server.clone(), name, ctx, call))
        })
}

fn is_proxy(tool: &Spec) -> bool {
    tool.is_built_in() && matches!(tool.name(), READ | WRITE)
}

/// Sends a call of a proxy to the tool that it names, if it can.
pub(super) fn redirect(call: &mut ToolCall<'_>) {
    if !is_proxy(call.tool()) || !call.validate() {
        return;
    }
    let name = call.arguments()["name"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    if let Ok(tool) = target(call.endpoint(), call.tool().name(), &name, call.caller()) {
        let arguments = Some(call.arguments()["arguments"].take()).filter(Value::is_object);
        call.redirect(tool, arguments.unwrap_or_else(|| Map::new().into()));
    }
}

fn target<'a>(
    endpoint: &'a Endpoint,
    proxy: &str,
    name: &str,
    caller: &Caller,
) -> Result<&'a Arc<Function>, ToolError> {
    let found = endpoint.find(Primitive::Tool, name);
    let Some(tool) = found.filter(|tool| !endpoint.is_filtered_out(tool, caller)) else {
        let unknown = endpoint.unknown_tool(name, caller);
        return Err(ToolError::not_found(unknown).with_hint("Find its name with `search_tools`."));
    };
    if is_proxy(tool) {
        return Err(ToolError::bad_input(format!("Call `{name}` directly.")));
    }
    if is_app_only(tool) {
        return Err(ToolError::forbidden(format!(
            "Only an app may call `{name}`."
        )));
    }
    // A tool that cannot run is refused later, with a more useful error.
    let could_run = tool.is_enabled() && tool.allows(caller);
    if proxy == READ && !tool.is_read_only() && could_run {
        let message = format!("`{name}` is not read-only, so it was not run.");
        let hint = if tool.is_built_in() {
            "Call it directly.".to_owned()
        } else {
            format!("Call it with `{WRITE}`.")
        };
        return Err(ToolError::new("NOT_READ_ONLY", message).with_hint(hint));
    }
    Ok(tool)
}

async fn explain(
    server: ServerHandle,
    proxy: &str,
    ctx: Ctx,
    call: Proxied,
) -> Result<String, ToolError> {
    let endpoint = endpoint_of(&server, &ctx)?;
    target(&endpoint, proxy, &call.name, ctx.caller())?;
    Err(ToolError::unavailable(
        "The server's tools changed during the call, and nothing was run. Try again.",
    ))
}
