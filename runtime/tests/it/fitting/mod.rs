//! Results that fit their `max_result`. The tools are made at run time, so that no other test's
//! server gets `read_result`.

mod handles;
mod pages;
mod text;

use serde_json::{Value, json};
use toolrack::{Builder, Ctx, Definition, Server, Tool, testing::TestClient};

const BUDGET: usize = 500;

fn builder() -> Builder {
    Server::builder().without_environment().domains(["reports"])
}

fn tool(name: &str) -> Tool {
    Tool::new("reports", name, "Gives a lot.").input_schema(json!({ "type": "object" }))
}

fn echoing(tool: Tool) -> Definition {
    tool.handler(|_: Ctx, arguments: Value| async move {
        arguments["text"].as_str().unwrap().to_owned()
    })
}

/// With `echo`, which has a budget.
fn with_echo() -> Builder {
    builder().tool(echoing(tool("echo").max_result(BUDGET)))
}

/// An exposed server, which has none unless it is told of one.
#[cfg(feature = "http")]
async fn without_a_store(builder: Builder) -> TestClient {
    let builder = builder.setting("MCP_PUBLIC_DOMAINS", "reports");
    builder.start().await.unwrap().client()
}

fn lines(count: usize) -> String {
    (0..count).map(|n| format!("This is line {n}.\n")).collect()
}

fn texts(result: &Value) -> Vec<&str> {
    let blocks = result["content"].as_array().unwrap().iter();
    (blocks.filter_map(|block| {
        block["text"]
            .as_str()
            .or(block["resource"]["text"].as_str())
    }))
    .collect()
}

/// As a JavaScript client would measure it.
fn length(result: &Value) -> usize {
    texts(result).join("\n").encode_utf16().count()
}

fn handle_in(result: &Value) -> Option<Value> {
    let (_, end) = texts(result)
        .pop()?
        .split_once("call read_result with the handle ")?;
    Some(json!({ "handle": end.split(' ').next() }))
}

/// This reply and all that follow it, each checked against the budget and without its notice.
async fn parts_from(client: &TestClient, first: &Value, budget: usize) -> Vec<Value> {
    let (mut parts, mut part) = (Vec::new(), first.clone());
    loop {
        assert!(length(&part) <= budget, "{part}");
        let Some(handle) = handle_in(&part) else {
            parts.push(part);
            return parts;
        };
        part["content"].as_array_mut().unwrap().pop();
        parts.push(part);
        let next = client.call("read_result", handle).await;
        assert!(!next.is_error(), "{}", next.text());
        part = next.raw().clone();
    }
}

async fn whole_from(client: &TestClient, first: &Value, budget: usize) -> String {
    let parts = parts_from(client, first, budget).await;
    parts.iter().flat_map(texts).collect()
}
