//! The benchmark's 50 tools on flymcprust.

use std::time::Duration;

use bench_shapes::{Customer, Line, Quote, Stock};
use flymcprust::{prelude::*, transport::http};

/// Adds two numbers.
#[tool]
async fn add_numbers(a: f64, b: f64) -> f64 {
    a + b
}

/// Prices an order.
#[tool]
async fn quote_order(
    customer: Customer,
    #[schemars(length(min = 1, max = 100_000))] lines: Vec<Line>,
) -> Json<Quote> {
    Json(bench_shapes::quote(customer, &lines))
}

/// Returns its text.
#[tool]
async fn echo_text(text: String) -> String {
    text
}

/// Lists the stock.
#[tool]
async fn list_stock(count: u32) -> Json<Stock> {
    Json(bench_shapes::stock(count))
}

/// Waits, as a call to a database would.
#[tool]
async fn wait_briefly(ms: u32) -> String {
    tokio::time::sleep(Duration::from_millis(ms.into())).await;
    "Waited.".to_owned()
}

macro_rules! fillers {
    ($($name:ident)*) => {
        $(
            /// Finds the items that match a query.
            #[tool]
            async fn $name(query: String, limit: u32, exact: bool) -> String {
                format!("{query} {limit} {exact}")
            }
        )*

        fn server() -> Result<Server, Box<dyn std::error::Error>> {
            let server = Server::builder("bench", "0.0.0").tool::<add_numbers>().tool::<quote_order>().tool::<echo_text>();
            let server = server.tool::<list_stock>().tool::<wait_briefly>();
            Ok(server$(.tool::<$name>())*.build()?)
        }
    };
}
bench_shapes::with_filler_names!(fillers);

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = server()?;
    if std::env::args().nth(1).as_deref() == Some("stdio") {
        return Ok(server.serve_stdio().await?);
    }
    // Accepted connections inherit TCP_NODELAY, which flymcprust does not set itself.
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    socket.bind(([127, 0, 0, 1], std::env::var("PORT")?.parse()?).into())?;
    let service = http::StreamableHttpService::new(server);
    Ok(http::serve(
        socket.listen(1024)?,
        service,
        "/mcp",
        std::future::pending(),
    )
    .await?)
}
