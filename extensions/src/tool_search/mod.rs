//! Lists a search in place of a long list of tools: `search_tools`, and two proxies that call what it finds.

mod index;
mod proxies;
mod search_tools;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use toolrack_core::{Extension, Spec};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// Lists search_tools, call_read_tool and call_write_tool in place of the tools.
    mcp_tool_search: bool,
}

/// `MCP_TOOL_SEARCH`.
pub fn extension() -> Extension {
    Extension::unadvertised("tool-search").settings(|extension, settings: Settings, server| {
        if !settings.mcp_tool_search {
            return Ok(extension);
        }
        let tools = proxies::tools(server).chain([search_tools::tool(server)]);
        let extension = tools.fold(extension, |extension, tool| {
            extension.tool(tool, "MCP_TOOL_SEARCH", |_| true)
        });
        Ok(extension
            .filter_list(stays_listed)
            .on_call(proxies::redirect))
    })
}

/// A host learns only from the list that a tool has an app, serves one, or takes its attachments.
fn stays_listed(tool: &Spec) -> bool {
    let is_for_host = |meta: &Value| meta["ui"].is_object() || meta["openai/fileParams"].is_array();
    tool.is_built_in() || tool.meta().is_some_and(is_for_host)
}
