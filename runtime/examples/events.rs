//! A server with one event, which `.ci/checks/events` and the benchmark drive.
//!
//! With `TENANT_SECRET`, the bearer token `SECRET.acme` is the user `admin` of the tenant `acme`.

use std::process::ExitCode;

use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolrack::{Server, extension::bearer_token, http::request::Parts, prelude::*};

/// The shop's orders.
#[mcp_domain]
struct Orders;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Shipped {
    id: u32,
    region: String,
}

/// An order has shipped.
#[mcp_event(domain = "orders", name = "order.shipped")]
fn order_shipped(
    event: &Shipped,
    /// Only the orders of this region.
    region: Option<String>,
) -> bool {
    region.is_none_or(|region| region == event.region)
}

/// Ships the orders with these ids, several at a time.
#[mcp_tool(domain = "orders")]
async fn ship_orders(
    ctx: &Ctx,
    /// The first id.
    first: u32,
    /// How many orders.
    #[arg(default = 1, max = 1000)]
    count: u32,
    /// Where they go.
    region: String,
) -> Result<(), ToolError> {
    let emits = stream::iter(first..first.saturating_add(count)).map(|id| {
        let region = region.clone();
        ctx.emit(Shipped { id, region })
    });
    emits.buffered(50).try_collect().await
}

fn main() -> ExitCode {
    let Ok(secret) = std::env::var("TENANT_SECRET") else {
        return Server::builder().run_main();
    };
    let login = move |request: Parts| {
        let token = bearer_token(&request).and_then(|token| str::from_utf8(token).ok());
        let tenant = token.and_then(|token| token.strip_prefix(&secret)?.strip_prefix('.'));
        std::future::ready(tenant.map(|tenant| Caller::user("admin").with_tenant(tenant)))
    };
    Server::builder().authenticate(login).run_main()
}
