//! The benchmark's 50 tools on rmcp's macros, with the router built once.

mod serve;

use std::time::Duration;

use bench_shapes::{Addends, Customer, Line, Quote, Stock};
use rmcp::{
    Json, ServerHandler,
    handler::server::{router::tool::ToolRouter, wrapper::Parameters},
    tool, tool_handler, tool_router,
};
use schemars::JsonSchema;
use serde::Deserialize;

struct Bench {
    router: ToolRouter<Self>,
}

#[derive(Deserialize, JsonSchema)]
struct Count {
    count: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Pause {
    ms: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    customer: Customer,
    #[schemars(length(min = 1, max = 100_000))]
    lines: Vec<Line>,
}

#[derive(Deserialize, JsonSchema)]
struct Text {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Query {
    query: String,
    limit: u32,
    exact: bool,
}

#[tool_router]
impl Bench {
    /// Adds two numbers.
    #[tool]
    async fn add_numbers(&self, Parameters(Addends { a, b }): Parameters<Addends>) -> String {
        (a + b).to_string()
    }

    /// Prices an order.
    #[tool]
    async fn quote_order(&self, Parameters(order): Parameters<Order>) -> Json<Quote> {
        Json(bench_shapes::quote(order.customer, &order.lines))
    }

    /// Returns its text.
    #[tool]
    async fn echo_text(&self, Parameters(Text { text }): Parameters<Text>) -> String {
        text
    }

    /// Lists the stock.
    #[tool]
    async fn list_stock(&self, Parameters(Count { count }): Parameters<Count>) -> Json<Stock> {
        Json(bench_shapes::stock(count))
    }

    /// Waits, as a call to a database would.
    #[tool]
    async fn wait_briefly(&self, Parameters(Pause { ms }): Parameters<Pause>) -> String {
        tokio::time::sleep(Duration::from_millis(ms.into())).await;
        "Waited.".to_owned()
    }
}

macro_rules! fillers {
    ($($name:ident)*) => {
        #[tool_router(router = fillers)]
        impl Bench {$(
            /// Finds the items that match a query.
            #[tool]
            async fn $name(&self, Parameters(Query { query, limit, exact }): Parameters<Query>) -> String {
                format!("{query} {limit} {exact}")
            }
        )*}
    };
}
bench_shapes::with_filler_names!(fillers);

#[tool_handler(router = self.router)]
impl ServerHandler for Bench {}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    serve::serve(Bench {
        router: Bench::tool_router() + Bench::fillers(),
    })
    .await
}
