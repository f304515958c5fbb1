//! Lists a search in place of a long list of tools: `search_tools`, and two proxies that call what it finds.

#[cfg(feature = "embeddings")]
mod embeddings;
mod index;
mod proxies;
mod ranking;
mod reply;
mod search_tools;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use toolrack_core::{Extension, Spec};

use self::search_tools::Searcher;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// Lists search_tools, call_read_tool and call_write_tool in place of the tools.
    mcp_tool_search: bool,
    #[cfg(feature = "embeddings")]
    #[serde(flatten)]
    embeddings: embeddings::Settings,
}

/// `MCP_TOOL_SEARCH`, and with the feature `embeddings` also `MCP_EMBEDDINGS_URL`.
pub fn extension() -> Extension {
    Extension::unadvertised("tool-search").settings(|extension, settings: Settings, server| {
        if !settings.mcp_tool_search {
            return Ok(extension);
        }
        #[cfg(feature = "embeddings")]
        let (extension, embeddings) = embeddings::add_to(extension, settings.embeddings)?;
        let searcher = Searcher {
            server: server.clone(),
            indexes: Default::default(),
            #[cfg(feature = "embeddings")]
            embeddings,
        };
        let tools = proxies::tools(server).chain([searcher.into_tool()]);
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
