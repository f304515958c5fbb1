//! `call_read_tool` and `call_write_tool`. There are two, so that a client can let one of them run
//! without asking its user.
//!
//! A call of one becomes a call of the tool that it names before it is admitted. A proxy itself runs
//! only if that fails, to say why.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    api::{Caller, Ctx, ToolError},
    call::{
        access, arguments,
        context::CallState,
        limits::{Permit, QuotaKey},
        pipeline::Pipeline,
    },
    catalog::{BuiltIn, Endpoint, Function, Primitive, Spec, Tool},
};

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

pub fn proxies(is_read_only: bool) -> impl Iterator<Item = BuiltIn> {
    let read = proxy(READ, |name| {
        let about = "Calls a tool that `search_tools` has found, if its annotations have `readOnlyHint: true`.";
        Tool::new("", name, about).read_only()
    });
    let write = proxy(WRITE, |name| {
        let about =
            "Calls a tool that `search_tools` has found, and that may change or delete something.";
        Tool::new("", name, about).destructive(true)
    });
    [read].into_iter().chain((!is_read_only).then_some(write))
}

fn proxy(name: &'static str, describe: fn(&str) -> Tool) -> BuiltIn {
    let define = move |name: &str| describe(name).arguments::<Proxied>().handler(explain);
    BuiltIn::new(name, "MCP_TOOL_SEARCH", |_| true, define)
}

pub fn is_proxy(tool: &Spec) -> bool {
    tool.is_built_in() && matches!(tool.name(), READ | WRITE)
}

impl Pipeline {
    /// The tool that a call of a proxy is meant for, with its arguments and the memory that repair
    /// took. The caller may still lack the credentials for it.
    pub fn unwrap_call<'a>(
        &self,
        endpoint: &'a Endpoint,
        proxy: &Function,
        sent: &mut Value,
        caller: &Caller,
        quota: QuotaKey,
    ) -> Option<(&'a Arc<Function>, Value, Option<Permit>)> {
        self.ignored.remove(proxy, sent);
        let memory = arguments::check(proxy, sent, &self.limits, quota).ok()?;
        let tool = target(endpoint, proxy, sent["name"].as_str()?, caller).ok()?;
        let own = Some(sent["arguments"].take()).filter(Value::is_object);
        Some((
            tool,
            own.unwrap_or_else(|| Map::new().into()),
            memory.map(|memory| *memory),
        ))
    }
}

fn target<'a>(
    endpoint: &'a Endpoint,
    proxy: &Function,
    name: &str,
    caller: &Caller,
) -> Result<&'a Arc<Function>, ToolError> {
    let found = endpoint.find(Primitive::Tool, name);
    let Some(tool) = found.filter(|tool| !endpoint.hides(tool, caller)) else {
        let unknown = access::unknown(endpoint, Primitive::Tool, name, caller);
        return Err(ToolError::not_found(unknown).with_hint("Find its name with `search_tools`."));
    };
    if is_proxy(tool) {
        return Err(ToolError::bad_input(format!("Call `{name}` directly.")));
    }
    if tool.is_app_only() {
        return Err(ToolError::forbidden(format!(
            "Only an app may call `{name}`."
        )));
    }
    // One that cannot run has a better error coming.
    let could_run = tool.is_enabled() && tool.allows(caller);
    if proxy.name() == READ && !tool.is_read_only() && could_run {
        let message = format!("`{name}` is not read-only, so it was not run.");
        let hint = match tool.is_built_in() {
            true => "Call it directly.".to_owned(),
            false => format!("Call it with `{WRITE}`."),
        };
        return Err(ToolError::new("NOT_READ_ONLY", message).with_hint(hint));
    }
    Ok(tool)
}

async fn explain(ctx: Ctx, call: Proxied) -> Result<String, ToolError> {
    let state = CallState::of(&ctx);
    let endpoint = state.endpoint()?;
    target(&endpoint, &state.call.function, &call.name, ctx.caller())?;
    Err(ToolError::unavailable(
        "The server's tools changed during the call, and nothing was run. Try again.",
    ))
}
