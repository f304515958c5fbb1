//! The settings of events.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct EventSettings {
    /// How long an event is kept for subscribers who are away, in seconds.
    #[schemars(range(min = 60, max = 31_536_000))]
    pub mcp_event_ttl_secs: u32,
    /// The most bytes that kept events may take. Beyond that, the audience that has the most loses its
    /// oldest. The default is 1 GiB in a database, and 64 MiB in memory.
    #[schemars(range(min = 1_048_576))]
    pub mcp_max_event_bytes: Option<u64>,
    /// The most webhook subscriptions to the events of one domain, on all replicas together.
    #[schemars(range(min = 1))]
    pub mcp_max_webhooks: u32,
    /// The most of those that one caller may have.
    #[schemars(range(min = 1))]
    pub mcp_max_webhooks_per_caller: u32,
    /// Origins that may receive webhooks although they are private or use `http:`, separated by commas.
    pub mcp_webhook_trusted_origins: Option<String>,
}

impl Default for EventSettings {
    fn default() -> Self {
        Self {
            mcp_event_ttl_secs: 86_400,
            mcp_max_event_bytes: None,
            mcp_max_webhooks: 1024,
            mcp_max_webhooks_per_caller: 32,
            mcp_webhook_trusted_origins: None,
        }
    }
}
