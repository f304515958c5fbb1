//! What the options change in a server's lists, and what stops it from starting.

use serde_json::{Value, json};
use toolrack::{Builder, Ctx};

use super::{Journal, builder, extended, tool};

async fn names(server: Builder) -> Vec<Value> {
    let tools = server.test_client().await.unwrap().tools().await;
    tools.iter().map(|tool| tool["name"].clone()).collect()
}

#[tokio::test]
async fn the_two_tools_are_listed_beside_a_task_tool_whatever_else_is_hidden() {
    let journal = Journal::default();
    let reader = || builder().tool(journal.tool(tool("export").task().read_only()));
    for server in [
        reader(),
        reader().setting("MCP_READ_ONLY", "true"),
        reader().filter_tools(|tool, _| tool.name() == "export"),
    ] {
        assert_eq!(
            names(server).await,
            ["cancel_task", "export", "get_task_result"]
        );
    }
    let tools = reader().test_client().await.unwrap().tools().await;
    assert_eq!(tools[1].get("outputSchema"), None);
}

#[tokio::test]
async fn their_names_are_free_in_a_server_without_tasks() {
    let journal = Journal::default();
    let own = || journal.tool(tool("cancel_task"));
    assert_eq!(names(builder().tool(own())).await, ["cancel_task"]);
    let client = builder().tool(own()).test_client().await.unwrap();
    let refused = extended(&client, "tasks/get", json!({ "taskId": "x" })).await;
    assert_eq!(refused.unwrap_err()["code"], -32601);

    let error = journal
        .server()
        .tool(own())
        .test_client()
        .await
        .err()
        .unwrap()
        .to_string();
    assert!(error.contains("`cancel_task` is defined twice"), "{error}");
}

#[tokio::test]
async fn a_tool_may_take_its_key_itself() {
    let schema = |required: &[&str]| json!({ "type": "object", "properties": { "idempotency_key": { "type": "string" } }, "required": required });
    let pay = |required| {
        let pay = tool("pay").at_most_once().input_schema(schema(required));
        pay.handler(
            |_: Ctx, arguments: Value| async move { arguments["idempotency_key"].to_string() },
        )
    };
    let client = builder()
        .tool(pay(&["idempotency_key"]))
        .test_client()
        .await
        .unwrap();
    assert_eq!(
        client
            .call("pay", json!({ "idempotency_key": "k" }))
            .await
            .text(),
        r#""k""#
    );
    assert!(
        pay(&[])
            .check()
            .unwrap_err()
            .contains("must be a required string")
    );
}

#[test]
fn resume_needs_task_and_excludes_at_most_once() {
    for (options, why) in [
        (tool("pay").resume(), "only a `task`"),
        (tool("pay").task().resume().at_most_once(), "cannot both"),
    ] {
        assert!(
            Journal::default()
                .tool(options)
                .check()
                .unwrap_err()
                .contains(why)
        );
    }
}

#[cfg(feature = "http")]
#[tokio::test(start_paused = true)]
async fn an_exposed_server_without_a_store_runs_tasks_as_calls_and_refuses_the_rest() {
    let journal = Journal::default();
    let exposed = |options| {
        builder()
            .setting("MCP_PUBLIC_DOMAINS", "jobs")
            .tool(journal.tool(options))
            .start()
    };
    let client = exposed(tool("export").task()).await.unwrap().client();
    assert_eq!(client.tools().await.len(), 1);
    let params = json!({ "name": "export", "arguments": { "do": "sleep:100" } });
    let result = extended(&client, "tools/call", params).await.unwrap();
    assert_eq!(result["structuredContent"], json!({ "result": 1 }));

    for options in [tool("export").task_required(), tool("pay").at_most_once()] {
        let error = exposed(options).await.unwrap_err().to_string();
        assert!(
            error.contains("needs a store. Set MCP_STORE_URL"),
            "{error}"
        );
    }
}
