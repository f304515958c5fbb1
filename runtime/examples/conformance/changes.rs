//! Lists and a resource that change.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use toolrack::{Listing, Prompt, Provider, Tool, prelude::*, serde_json::Value};

static HAS_TOOL: AtomicBool = AtomicBool::new(false);
static HAS_PROMPT: AtomicBool = AtomicBool::new(false);

/// A tool and a prompt that come and go.
pub struct Toggled;

impl Provider for Toggled {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        let say = |_: Ctx, _: Value| async { "Here for now." };
        if HAS_TOOL.load(Relaxed) {
            listing
                .add(Tool::new("conformance", "test_passing_tool", "Comes and goes.").handler(say));
        }
        if HAS_PROMPT.load(Relaxed) {
            listing.add(
                Prompt::new("conformance", "test_passing_prompt", "Comes and goes.").handler(say),
            );
        }
        Ok(())
    }
}

/// Changes the list of tools.
#[mcp_tool(domain = "conformance")]
async fn test_trigger_tool_change(ctx: &Ctx) -> Result<(), ToolError> {
    HAS_TOOL.fetch_not(Relaxed);
    Ok(ctx.notifier().refresh().await?)
}

/// Changes the list of prompts.
#[mcp_tool(domain = "conformance")]
async fn test_trigger_prompt_change(ctx: &Ctx) -> Result<(), ToolError> {
    HAS_PROMPT.fetch_not(Relaxed);
    Ok(ctx.notifier().refresh().await?)
}

/// A resource that clients can subscribe to.
#[mcp_resource(domain = "conformance", uri = "test://watched-resource", changes)]
async fn watched_resource() -> &'static str {
    "Watch this."
}

/// Says that the watched resource has changed.
#[mcp_tool(domain = "conformance")]
async fn test_trigger_resource_update(ctx: &Ctx) {
    ctx.notifier().resource_updated("test://watched-resource");
}
