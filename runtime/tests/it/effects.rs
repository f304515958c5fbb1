//! What a tool says of its effects, and what an error says of them.

use std::{future::pending, time::Duration};

use serde_json::{Value, json};
use toolrack::{Call, Definition, Next, Server, Tool, prelude::*, testing::TestClient};

fn tool(name: &str) -> Tool {
    Tool::new("till", name, "Does something.").timeout(Duration::from_secs(1))
}

/// The middleware fails before or after the function, if the tool's name says so.
async fn serving(definition: Definition) -> TestClient {
    let middleware = async |call: Call, next: Next| match call.name() {
        "fail_before" => Err(ToolError::internal("too early")),
        "stall_before" => pending().await,
        "fail_after" => next.run().await.and(Err(ToolError::internal("too late"))),
        _ => next.run().await,
    };
    let builder = Server::builder().domains(["till"]).middleware(middleware);
    builder.tool(definition).test_client().await.unwrap()
}

#[tokio::test]
async fn every_hint_that_follows_is_stated_with_the_title_and_none_is_guessed() {
    let hints = [
        "readOnlyHint",
        "destructiveHint",
        "idempotentHint",
        "openWorldHint",
    ];
    let (yes, no) = (Some(true), Some(false));
    for (tool, expected) in [
        (tool("act"), [None, None, None, None]),
        (tool("act").read_only(), [yes, no, yes, None]),
        (
            tool("act").read_only().idempotent(false).open_world(true),
            [yes, no, no, yes],
        ),
        (tool("act").destructive(true), [no, yes, None, None]),
        (tool("act").destructive(false), [no, no, None, None]),
        (tool("act").idempotent(true), [None, None, yes, None]),
    ] {
        let client = serving(tool.handler(|_: Ctx, _: Value| async {})).await;
        let annotations = &client.tools().await[0]["annotations"];
        assert_eq!(hints.map(|hint| annotations[hint].as_bool()), expected);
        assert_eq!(annotations["title"], "Act");
    }
}

#[tokio::test(start_paused = true)]
async fn the_error_of_a_write_says_whether_it_ran() {
    let succeeding =
        |tool: Tool| tool.handler(|_: Ctx, _: Value| async { Json(json!({ "paid": "yes" })) });
    let mistyped = |tool: Tool| {
        let schema = json!({ "type": "object", "properties": { "paid": { "type": "boolean" } } });
        succeeding(tool.output_schema(schema))
    };
    let failing = |tool: Tool| {
        tool.handler(|_: Ctx, _: Value| async { Err::<(), _>(ToolError::internal("halfway")) })
    };
    let stalling = |tool: Tool| tool.handler(|_: Ctx, _: Value| pending::<()>());
    let not_finite = |tool: Tool| tool.handler(|_: Ctx, _: Value| async { f64::NAN });
    for (definition, expected) in [
        (
            mistyped(tool("pay")),
            "INTERNAL_ERROR: `pay` ran to its end",
        ),
        (
            succeeding(tool("fail_after")),
            "INTERNAL_ERROR: `fail_after` ran to its end",
        ),
        (
            failing(tool("pay")),
            "INTERNAL_ERROR: `pay` started, and may have taken effect.",
        ),
        (
            not_finite(tool("pay")),
            "INTERNAL_ERROR: `pay` started, and may have taken effect.",
        ),
        (
            stalling(tool("pay")),
            "TIMEOUT: `pay` did not finish within 1s, and may still take effect.\nHint: Check",
        ),
        (
            succeeding(tool("fail_before")),
            "INTERNAL_ERROR: The server failed.",
        ),
        (
            succeeding(tool("stall_before")),
            "TIMEOUT: `stall_before` did not finish within 1s and was stopped.",
        ),
        (
            mistyped(tool("look").read_only()),
            "INTERNAL_ERROR: The server failed.",
        ),
        (
            stalling(tool("look").read_only()),
            "TIMEOUT: `look` did not finish within 1s and was stopped.",
        ),
    ] {
        let name = definition.spec().name().to_owned();
        let result = serving(definition).await.call(&name, json!({})).await;
        assert!(result.text().starts_with(expected), "{}", result.text());
    }
}
