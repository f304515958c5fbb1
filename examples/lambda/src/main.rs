//! Toolrack's tools on AWS Lambda, behind a function URL that streams its replies.

use std::time::Duration;

use toolrack::{
    Server,
    axum::{body::HttpBody, middleware::map_response, response::Response},
    http::header::CONTENT_LENGTH,
    platform::sleep,
    prelude::*,
};

/// Counts.
#[mcp_domain]
struct Counter;

/// Counts to a number, once the user agrees, and reports each step.
#[mcp_tool(domain = "counter", read_only)]
async fn count_to(ctx: &Ctx, #[arg(max = 100)] number: u8) -> String {
    if !ctx.confirm(format!("Count to {number}?")).await {
        return "Did not count.".to_owned();
    }
    for step in 0..number {
        ctx.progress(step.into(), number.into(), "Counting");
        sleep(Duration::from_millis(100)).await;
    }
    format!("Counted to {number}.")
}

toolrack::link!();

#[tokio::main]
async fn main() -> Result<(), lambda_http::Error> {
    tracing_subscriber::fmt().without_time().init();
    // Each instance would make up a key of its own, and refuse the answers to another's questions.
    std::env::var("MCP_STATE_KEY").map_err(|_| "set MCP_STATE_KEY")?;
    let router = Server::builder().router().await?;
    let router = router.layer(map_response(never_empty));
    // Plain `run` would hold back progress until the call has ended.
    lambda_http::run_with_streaming_response(router).await
}

/// A function URL never ends a streamed reply that has no body, such as that to a notification.
async fn never_empty(mut response: Response) -> Response {
    if response.body().is_end_stream() {
        response.headers_mut().remove(CONTENT_LENGTH);
        *response.body_mut() = "\n".into();
    }
    response
}
