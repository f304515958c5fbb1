//! The benchmark's 50 tools on Toolrack.

use std::{env, process::ExitCode, time::Duration};

use axum::{Router, serve::ListenerExt};
use bench_shapes::{Addends, Customer, Line, Quote, Stock};
use toolrack::{Builder, Server, Tool, prelude::*, serde_json::Value};

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The benchmark's tools.
#[mcp_domain]
struct Bench;

/// Adds two numbers.
#[mcp_tool(domain = "bench")]
async fn add_numbers(a: f64, b: f64) -> f64 {
    a + b
}

/// Prices an order.
#[mcp_tool(domain = "bench")]
async fn quote_order(
    customer: Customer,
    #[arg(min_len = 1, max_len = 100_000)] lines: Vec<Line>,
) -> Json<Quote> {
    Json(bench_shapes::quote(customer, &lines))
}

/// Returns its text.
#[mcp_tool(domain = "bench")]
async fn echo_text(text: String) -> String {
    text
}

/// Lists the stock.
#[mcp_tool(domain = "bench")]
async fn list_stock(count: u32) -> Json<Stock> {
    Json(bench_shapes::stock(count))
}

/// Waits, as a call to a database would.
#[mcp_tool(domain = "bench")]
async fn wait_briefly(ms: u32) -> String {
    tokio::time::sleep(Duration::from_millis(ms.into())).await;
    "Waited.".to_owned()
}

/// What listeners watch.
#[mcp_resource(domain = "bench", uri = "bench://news", changes)]
async fn news() -> &'static str {
    "Nothing new."
}

/// Tells the listeners. It is a prompt, so that each server has the same tools.
#[mcp_prompt(domain = "bench")]
async fn announce(ctx: &Ctx) -> &'static str {
    ctx.notifier().resource_updated("bench://news");
    "Announced."
}

macro_rules! fillers {
    ($($name:ident)*) => {$(
        /// Finds the items that match a query.
        #[mcp_tool(domain = "bench")]
        async fn $name(query: String, limit: u32, exact: bool) -> String {
            format!("{query} {limit} {exact}")
        }
    )*};
}
bench_shapes::with_filler_names!(fillers);

/// For hostile load.
#[mcp_domain]
struct Lobby;

/// Holds any value for a while.
#[mcp_tool(domain = "lobby")]
async fn hold_luggage(ms: u32, luggage: Value) -> bool {
    tokio::time::sleep(Duration::from_millis(ms.into())).await;
    luggage.is_null()
}

/// Returns this many bytes, after a while.
#[mcp_tool(domain = "lobby")]
async fn claim_luggage(ms: u32, bytes: u32) -> String {
    tokio::time::sleep(Duration::from_millis(ms.into())).await;
    "x".repeat(bytes as usize)
}

/// Fails, with an error that the server searches for secrets.
#[mcp_tool(domain = "lobby")]
async fn find_luggage() -> Result<(), ToolError> {
    Err(ToolError::not_found("No luggage has that label.").with_hint("Ask at the desk."))
}

/// For the same work in a free function, a method and a mounted method.
#[mcp_domain]
struct Sums;

/// Adds two numbers.
#[mcp_tool(domain = "sums")]
async fn add_freely(_sums: &Sums, a: f64, b: f64) -> f64 {
    a + b
}

#[mcp_tools]
impl Sums {
    /// Adds two numbers.
    #[mcp_tool]
    async fn add(&self, a: f64, b: f64) -> f64 {
        a + b
    }
}

fn main() -> ExitCode {
    let server = Server::builder().domains(["bench"]);
    match env::var("VARIANT").as_deref() {
        Ok("lobby") => Server::builder().domains(["lobby"]).run_main(),
        Ok("mounted") => {
            let server = Server::builder().domains(["sums", "staging"]);
            server.mount("staging", Sums).run_main()
        }
        Ok("run-time") => {
            let tool =
                Tool::new("bench", "sum_numbers", "Adds two numbers.").arguments::<Addends>();
            let tool = tool.handler(|_, Addends { a, b }| async move { a + b });
            server.tool(tool).run_main()
        }
        Ok("router") => {
            in_a_plain_app(server).expect("a port and sound settings");
            ExitCode::SUCCESS
        }
        _ => server.run_main(),
    }
}

/// With axum's own listener, and tracing's usual logger.
#[tokio::main]
async fn in_a_plain_app(server: Builder) -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().init();
    let app = Router::new().merge(server.router().await?);
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", env::var("PORT")?.parse()?)).await?;
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, app).await?)
}
