//! Events: declaring, emitting, polling, streams and webhooks.

mod emitting;
mod format;
mod polling;
#[cfg(feature = "http")]
pub mod receiver;
mod streams;
#[cfg(feature = "http")]
mod webhooks;

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolrack::{
    Builder, Connection, Server, events::Audience, prelude::*, store::MemoryStore,
    testing::TestClient,
};

const PATIENCE: Duration = Duration::from_secs(120);

/// Sends parcels.
#[mcp_domain]
#[derive(Default)]
struct Postroom {
    /// Its subscribers never hear of this region.
    closed_region: &'static str,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Dispatched {
    pub id: u32,
    pub region: String,
}

#[mcp_tools]
impl Postroom {
    /// A parcel has left.
    #[mcp_event(name = "parcel.dispatched", scope = "postroom:read")]
    fn dispatched(
        &self,
        event: &Dispatched,
        caller: &Caller,
        /// Only this region.
        #[arg(max_len = 8)]
        region: Option<String>,
    ) -> bool {
        assert_ne!(event.region, "atlantis", "no such region");
        let is_allowed = event.region != "vault" || caller.has_scope("postroom:vault");
        is_allowed
            && event.region != self.closed_region
            && region.is_none_or(|it| it == event.region)
    }

    /// Sends a parcel.
    #[mcp_tool]
    async fn dispatch_parcel(ctx: &Ctx, id: u32, region: String) -> Result<(), ToolError> {
        ctx.emit(Dispatched { id, region }).await
    }
}

/// Announces things to everybody.
#[mcp_domain]
struct Crier;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Cried {
    text: String,
}

/// Something was announced.
#[mcp_event(domain = Crier)]
fn cried(_: &Cried) -> bool {
    true
}

/// Sends a parcel of another domain.
#[mcp_tool(domain = Crier)]
async fn cry_and_dispatch(ctx: &Ctx) -> Result<(), ToolError> {
    ctx.emit(parcel(1)).await
}

const EVENT: &str = "parcel.dispatched";

pub fn parcel(id: u32) -> Dispatched {
    let region = "eu".to_owned();
    Dispatched { id, region }
}

fn postroom() -> Builder {
    let builder = Server::builder().without_environment();
    builder
        .domains(["postroom", "crier"])
        .setting("MCP_RATE_LIMIT", "0")
}

fn on(store: &Arc<MemoryStore>) -> Builder {
    postroom().store(store.clone())
}

fn reader(id: &str, tenant: &str) -> Caller {
    Caller::user(id)
        .with_tenant(tenant)
        .with_scopes(["postroom:read"])
}

fn tenant(name: &str) -> Audience {
    Audience::Tenant(name.to_owned())
}

async fn emit(server: &Server, audience: Audience, id: u32) {
    server.emit_to(audience, parcel(id)).await.unwrap();
}

/// Emits this many bytes, in events of the id 0.
async fn flood(server: &Server, audience: Audience, bytes: usize) {
    let region = "x".repeat(100_000);
    for _ in 0..bytes / region.len() {
        let event = Dispatched {
            id: 0,
            region: region.clone(),
        };
        server.emit_to(audience.clone(), event).await.unwrap();
    }
}

fn ids(payloads: &[Value]) -> Vec<u64> {
    payloads
        .iter()
        .map(|it| it["id"].as_u64().unwrap())
        .collect()
}

async fn poll(client: &TestClient, mut params: Value) -> Value {
    params["name"] = EVENT.into();
    client.request("events/poll", params).await.unwrap()
}

fn polled_ids(page: &Value) -> Vec<u64> {
    let events = page["events"].as_array().unwrap().iter();
    events
        .map(|it| it["data"]["id"].as_u64().unwrap())
        .collect()
}

fn message(method: &str, mut params: Value) -> String {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params }).to_string()
}

async fn receive(connection: &Connection) -> Value {
    let message = tokio::time::timeout(PATIENCE, connection.recv()).await;
    serde_json::from_slice(&message.expect("a message comes").unwrap()).unwrap()
}
