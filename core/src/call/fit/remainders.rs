//! The later parts of results in the store, and `read_result`, which hands them over.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    handle::{Handles, locate},
    part::Part,
};
use crate::{
    api::{Caller, Ctx, Output, ToolError},
    call::{context::CallState, invocation::Invocation},
    catalog::{BuiltIn, Definition, Handler, Spec, Tool},
    settings::GeneralSettings,
    store::{Key, Limits, Put, Store, Write},
    wire::decode,
};

pub const READ_RESULT: &str = "read_result";

const KIND: &str = "result";
const LIFETIME: Duration = Duration::from_secs(60 * 60);

#[derive(Clone)]
pub struct Remainders {
    store: Arc<dyn Store>,
    limits: Limits,
    /// How long a task or an `at_most_once` call may go on giving its first part.
    retention: Duration,
}

#[derive(Serialize, Deserialize)]
struct Stored<Parts> {
    domain: String,
    scope: Option<String>,
    parts: Parts,
}

impl Remainders {
    /// It does not touch the store.
    pub fn new(store: Arc<dyn Store>, settings: &GeneralSettings, retention: Duration) -> Self {
        let limits = Limits {
            owner_bytes: settings.mcp_max_stored_bytes_per_caller as u64,
            total_bytes: settings.mcp_max_stored_bytes as u64,
            ..Limits::NONE
        };
        Self {
            store,
            limits,
            retention,
        }
    }

    pub fn tool(&self) -> BuiltIn {
        let (reader, cause) = (self.clone(), "`max_result` or MCP_MAX_RESULT_CHARS");
        let serves = |tool: &Spec| tool.max_result.is_some();
        BuiltIn::new(READ_RESULT, cause, serves, |name| reader.define(name))
    }

    fn define(self, name: &str) -> Definition {
        let about =
            "Gives the next part of a result that was cut to fit. It does not run the tool again.";
        let handle =
            json!({ "type": "string", "description": "The handle at the end of the last part." });
        let tool = Tool::new("", name, about).input_schema(json!({
            "type": "object",
            "properties": { "handle": handle },
            "required": ["handle"],
            "additionalProperties": false,
        }));
        let tool = tool.read_only().idempotent(true).open_world(false);
        tool.handled_by(self)
    }

    /// Stores all of the parts or none, and says which.
    pub(super) async fn keep(&self, call: &Invocation, handles: &Handles, parts: &[Part]) -> bool {
        let tool = &call.function;
        let lifetime = match tool.is_task() || tool.is_at_most_once() {
            true => LIFETIME + self.retention,
            false => LIFETIME,
        };
        let mut written = Vec::new();
        for (number, parts) in parts.chunks(handles.parts_per_record).enumerate() {
            let stored = Stored {
                domain: tool.domain().to_owned(),
                scope: tool.scope().map(str::to_owned),
                parts,
            };
            let key = key_of(&call.client.caller, handles.record(number));
            let write = Write::new(json!(stored).to_string(), lifetime).limits(self.limits);
            let error = match self.store.put(&key, None, write).await {
                Ok(Put::Stored(version)) => {
                    written.push((key, version));
                    continue;
                }
                Ok(_) => {
                    "no room (MCP_MAX_STORED_BYTES, MCP_MAX_STORED_BYTES_PER_CALLER)".to_owned()
                }
                Err(error) => error.to_string(),
            };
            let (domain, tool) = (tool.domain(), tool.name());
            tracing::warn!(target: "toolrack", domain, tool, error, "could not store the rest of a result");
            for (key, version) in written {
                if self.store.delete(&key, version).await.is_err() {
                    break;
                }
            }
            return false;
        }
        true
    }

    async fn read(&self, ctx: &Ctx, handle: &str) -> Result<Output, ToolError> {
        let unknown = || {
            ToolError::not_found("You have no result with this handle. It may have expired.")
                .with_hint("Copy the handle exactly, or repeat the call that gave the first part.")
        };
        let (id, place) = locate(handle).ok_or_else(unknown)?;
        let key = key_of(ctx.caller(), id.to_owned());
        let record = self.store.get(&key).await.map_err(|error| {
            ToolError::unavailable("The server cannot reach its store. Try again shortly.")
                .with_source(error)
        })?;
        let stored: Stored<Vec<Part>> = decode(&record.ok_or_else(unknown)?.value)?;
        let reach = CallState::of(ctx).call.function.reached_domain();
        if reach.is_some_and(|domain| domain != stored.domain) {
            return Err(unknown());
        }
        if let Some(scope) = &stored.scope {
            ctx.require_scope(scope)?;
        }
        let part = stored.parts.into_iter().nth(place);
        part.map(Output::from).ok_or_else(unknown)
    }
}

impl Handler for Remainders {
    fn call<'a>(
        &'a self,
        ctx: &'a Ctx,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(self.read(ctx, arguments["handle"].as_str().unwrap_or_default()))
    }
}

/// Anonymous callers are one owner.
fn key_of(caller: &Caller, id: String) -> Key {
    Key::new(KIND, caller.owner().unwrap_or_default(), id)
}
