//! The settings that are read on every transport. Their doc comments are the text of `.env.example`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::api::Secret;

const MIB: usize = 1024 * 1024;

/// Read on every transport.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct GeneralSettings {
    /// The domains to serve, separated by commas. Unset serves all of them.
    pub mcp_domains: Option<String>,
    /// Serves only what providers add, such as the gateway's entries. No domain that is compiled in
    /// starts.
    pub mcp_providers_only: bool,
    /// Lists and serves only the tools that are marked read_only.
    pub mcp_read_only: bool,
    /// Further keys that clients add to a call, separated by commas. They are dropped unless the
    /// tool declares them.
    pub mcp_ignored_arguments: Option<String>,
    /// Encrypts the state of questions, sign-in and webhooks; replicas share it. At least 32 characters.
    /// Unset, each process makes up its own.
    #[schemars(length(min = 32))]
    pub mcp_state_key: Option<Secret>,
    /// A second key that opens that state, while you replace MCP_STATE_KEY.
    #[schemars(length(min = 32))]
    pub mcp_second_state_key: Option<Secret>,
    /// Where tasks, idempotency keys and messages between replicas are kept: memory:, sqlite://FILE
    /// or postgres://HOST/DATABASE. Unset, a file in your data directory, or nowhere when exposed.
    pub mcp_store_url: Option<Secret>,
    /// The room in the store for tasks and idempotency keys with their results, in bytes. The rest
    /// of results that were cut has as much again. Unset, 16 GiB in a database and 512 MiB in memory.
    #[schemars(range(min = 4096))]
    pub mcp_max_stored_bytes: Option<u64>,
    /// The most of that room that one caller may use, in bytes. Unset, 8 GiB in a database and 128 MiB
    /// in memory.
    #[schemars(range(min = 4096))]
    pub mcp_max_stored_bytes_per_caller: Option<u64>,
    /// How long the user may take over a question, in seconds.
    #[schemars(range(min = 1, max = 86_400))]
    pub mcp_state_ttl_secs: u32,
    /// The largest request, in bytes.
    #[schemars(range(min = 1024))]
    pub mcp_max_body_bytes: usize,
    /// The deepest nesting of JSON in a request.
    #[schemars(range(min = 8, max = 256))]
    pub mcp_max_depth: usize,
    /// The most calls that run at once.
    #[schemars(range(min = 1))]
    pub mcp_max_in_flight: usize,
    /// The most open questions and listeners. Over HTTP, each holds a connection.
    #[schemars(range(min = 1))]
    pub mcp_max_waiting: usize,
    /// How often a silent call sends something, so that proxies and clients keep waiting, in seconds.
    #[schemars(range(min = 1))]
    pub mcp_keep_alive_secs: u32,
    /// The memory that large requests and large replies may take together, in bytes.
    #[schemars(range(min = 1_048_576))]
    pub mcp_max_buffered_bytes: usize,
    /// How long calls in flight get to finish at shutdown, in seconds. Unset, 25 on HTTP and 5 on
    /// stdio.
    pub mcp_shutdown_timeout_secs: Option<u32>,
}

impl Default for GeneralSettings {
    fn default() -> Self {
        Self {
            mcp_domains: None,
            mcp_providers_only: false,
            mcp_read_only: false,
            mcp_ignored_arguments: None,
            mcp_state_key: None,
            mcp_second_state_key: None,
            mcp_store_url: None,
            mcp_max_stored_bytes: None,
            mcp_max_stored_bytes_per_caller: None,
            mcp_state_ttl_secs: 600,
            mcp_max_body_bytes: 4 * MIB,
            mcp_max_depth: 128,
            mcp_max_in_flight: 1024,
            mcp_max_waiting: 1536,
            mcp_keep_alive_secs: 15,
            mcp_max_buffered_bytes: 128 * MIB,
            mcp_shutdown_timeout_secs: None,
        }
    }
}

/// The items of a comma-separated setting.
pub fn split_list(list: Option<&str>) -> impl Iterator<Item = &str> {
    let items = list.unwrap_or_default().split(',');
    items.map(str::trim).filter(|item| !item.is_empty())
}
