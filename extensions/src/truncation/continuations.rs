//! The later parts of results in the store, and `read_result`, which hands them over.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolrack_core::{
    Call, Caller, Ctx, Definition, Output, Tool, ToolError,
    extension::ServerHandle,
    store::{Key, Put, Store, Write},
    util::decode,
};

use super::part::{Handles, Part, locate};

pub const READ_RESULT: &str = "read_result";

const KIND: &str = "result";
const LIFETIME: Duration = Duration::from_secs(60 * 60);

#[derive(Clone)]
pub struct Continuations {
    store: Arc<dyn Store>,
    server: ServerHandle,
}

#[derive(Serialize, Deserialize)]
struct StoredParts<Parts> {
    domain: String,
    scope: Option<String>,
    parts: Parts,
}

impl Continuations {
    /// `None` on a server without a store.
    pub fn new(server: &ServerHandle) -> Option<Self> {
        let store = server.store()?.clone();
        let server = server.clone();
        Some(Self { store, server })
    }

    pub fn tool(self) -> Definition {
        let about =
            "Gives the next part of a result that was cut to fit. It does not run the tool again.";
        let handle =
            json!({ "type": "string", "description": "The handle at the end of the last part." });
        let tool = Tool::new("", READ_RESULT, about).input_schema(json!({
            "type": "object",
            "properties": { "handle": handle },
            "required": ["handle"],
            "additionalProperties": false,
        }));
        let tool = tool.read_only().idempotent(true).open_world(false);
        tool.handler(move |ctx, arguments| self.clone().read(ctx, arguments))
    }

    /// Stores all of the parts or none, and says which.
    pub(super) async fn store_parts(&self, call: &Call, handles: &Handles, parts: &[Part]) -> bool {
        let tool = call.spec();
        // The first part of a task's result may be sent again much later.
        let lifetime = LIFETIME + tool.result_lifetime();
        let mut written = Vec::new();
        for (number, parts) in parts.chunks(handles.parts_per_record).enumerate() {
            let stored = StoredParts {
                domain: tool.domain().to_owned(),
                scope: tool.scope().map(str::to_owned),
                parts,
            };
            let key = key_of(call.ctx().caller(), handles.record(number));
            let write =
                Write::new(json!(stored).to_string(), lifetime).limits(self.server.store_limits());
            let error = match self.store.put(&key, None, write).await {
                Ok(Put::Stored(version, usage)) => {
                    self.server.report_store_usage(&key, usage);
                    written.push((key, version));
                    continue;
                }
                Ok(_) => {
                    "no room (MCP_MAX_STORED_BYTES, MCP_MAX_STORED_BYTES_PER_CALLER)".to_owned()
                }
                Err(error) => error.to_string(),
            };
            tracing::warn!(target: "toolrack", domain = tool.domain(), tool = tool.name(), error, "could not store the rest of a result");
            for (key, version) in written {
                if self.store.delete(&key, version).await.is_err() {
                    break;
                }
            }
            return false;
        }
        true
    }

    async fn read(self, ctx: Ctx, arguments: Value) -> Result<Output, ToolError> {
        let unknown = || {
            ToolError::not_found("You have no result with this handle. It may have expired.")
                .with_hint("Copy the handle exactly, or repeat the call that gave the first part.")
        };
        let handle = arguments["handle"].as_str();
        let (id, place) = handle.and_then(locate).ok_or_else(unknown)?;
        let key = key_of(ctx.caller(), id.to_owned());
        let record = self.store.get(&key).await.map_err(|error| {
            ToolError::unavailable("The server cannot reach its store. Try again shortly.")
                .with_source(error)
        })?;
        let stored: StoredParts<Vec<Part>> = decode(&record.ok_or_else(unknown)?.value)?;
        if ctx
            .endpoint_domain()
            .is_some_and(|domain| domain != stored.domain)
        {
            return Err(unknown());
        }
        if let Some(scope) = &stored.scope {
            ctx.require_scope(scope)?;
        }
        let part = stored.parts.into_iter().nth(place);
        part.map(Output::from).ok_or_else(unknown)
    }
}

/// The key of a record. All anonymous callers count as one owner.
fn key_of(caller: &Caller, id: String) -> Key {
    Key::new(KIND, caller.owner().unwrap_or_default(), id)
}
