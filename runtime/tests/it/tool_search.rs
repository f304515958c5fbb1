//! `MCP_TOOL_SEARCH`: what is listed, what is found, and what the two proxies call.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::sync::mpsc;
use toolrack::{
    Builder, Call, Caller, Ctx, Definition, Listing, Next, Outcome, Provider, Refusal, Server,
    Tool, ToolError,
    testing::{TestClient, TestResult},
};

fn tool(name: &str, about: &str) -> Tool {
    Tool::new("house", name, about)
}

fn idle(tool: Tool) -> Definition {
    tool.handler(|_: Ctx, _: Value| async {})
}

fn house() -> Builder {
    let room = json!({ "type": "integer", "description": "Its number on the floor plan." });
    let schema = json!({
        "type": "object",
        "properties": { "room": room },
        "required": ["room"],
        "additionalProperties": false,
    });
    let temperature = tool("get_temperature", "Reads a thermometer.").input_schema(schema);
    let temperature = (temperature.read_only()).handler(|_: Ctx, arguments: Value| async move {
        20 + arguments["room"].as_u64().unwrap()
    });
    let unlock = tool("unlock_door", "Unlocks the door.")
        .handler(|ctx: Ctx, _: Value| async move { ctx.confirm("Sure?").await });
    let server = Server::builder().without_environment().domains(["house"]);
    (server
        .setting("MCP_TOOL_SEARCH", "true")
        .tool(temperature)
        .tool(unlock))
    .tool(idle(tool("turn_off_light", "Switches a lamp.")))
    .tool(idle(tool("turn_on_light", "Switches a lamp.")))
    .tool(idle(tool(
        "light",
        "Tells how bright it is outside, by the sensor on the roof.",
    )))
    .tool(idle(
        tool("listGitHubBackups", "Shows copies. 查看备份。").read_only(),
    ))
    .tool(idle(
        tool("open_safe", "Opens the safe's door.").scope("house:safe"),
    ))
    .tool(idle(tool("open_trapdoor", "Opens a secret door.")))
    .filter_tools(|tool, caller| tool.name() != "open_trapdoor" || caller.is_local())
}

fn names(tools: &[Value]) -> Vec<String> {
    (tools
        .iter()
        .map(|tool| tool["name"].as_str().unwrap().to_owned()))
    .collect()
}

async fn definitions(client: &TestClient, arguments: Value) -> Vec<Value> {
    match client.call("search_tools", arguments).await.text() {
        text if text.starts_with("No tool matches.") => Vec::new(),
        text => serde_json::from_str(text).unwrap_or_else(|_| panic!("{text}")),
    }
}

async fn found(client: &TestClient, query: &str) -> Vec<String> {
    names(&definitions(client, json!({ "query": query })).await)
}

async fn through(client: &TestClient, proxy: &str, name: &str, arguments: Value) -> TestResult {
    let call = json!({ "name": name, "arguments": arguments });
    client.call(&format!("call_{proxy}_tool"), call).await
}

#[tokio::test]
async fn the_list_holds_only_the_servers_own_tools() {
    let listed = async |server: Builder| server.test_client().await.unwrap().tools().await;
    let tools = listed(house()).await;
    assert_eq!(
        names(&tools),
        ["call_read_tool", "call_write_tool", "search_tools"]
    );
    let is_read_only = |tool: &Value| tool["annotations"]["readOnlyHint"] == true;
    assert_eq!(
        tools.iter().map(is_read_only).collect::<Vec<_>>(),
        [true, false, true]
    );

    let tools = listed(house().setting("MCP_READ_ONLY", "true")).await;
    assert_eq!(names(&tools), ["call_read_tool", "search_tools"]);
}

#[cfg(all(feature = "tasks", feature = "truncation"))]
#[tokio::test]
async fn the_tools_of_other_extensions_stay_listed() {
    let server = house().tool(idle(tool("heat", "Heats.").task().max_result(500)));
    let tools = server.test_client().await.unwrap().tools().await;
    assert_eq!(
        names(&tools).join(" "),
        "call_read_tool call_write_tool cancel_task get_task_result read_result search_tools"
    );
}

#[tokio::test]
async fn the_names_are_taken_only_in_this_mode() {
    let own = || house().tool(idle(tool("search_tools", "Looks in the shed.")));
    let error = own().test_client().await.err().unwrap().to_string();
    assert!(error.contains("`search_tools` is defined twice") && error.contains("MCP_TOOL_SEARCH"));
    let client = own()
        .setting("MCP_TOOL_SEARCH", "false")
        .test_client()
        .await
        .unwrap();
    assert_eq!(client.call("search_tools", json!({})).await.text(), "Done.");
}

#[tokio::test]
async fn a_search_gives_the_full_definitions_of_the_best_matches() {
    let client = house().test_client().await.unwrap();
    for (query, best) in [
        ("What are the temperatures?", "get_temperature"),
        ("floor plan", "get_temperature"),
        ("turn the light on", "turn_on_light"),
        ("turn the light off", "turn_off_light"),
        (" `Light` ", "light"),
        ("github", "listGitHubBackups"),
        ("backup", "listGitHubBackups"),
        ("备份", "listGitHubBackups"),
    ] {
        assert_eq!(
            found(&client, query).await.first().map(|name| &**name),
            Some(best),
            "{query}"
        );
    }
    assert_eq!(
        found(&client, "light").await,
        ["light", "turn_off_light", "turn_on_light"]
    );
    assert!(found(&client, "the zebra?!").await.is_empty());
    assert_eq!(found(&client, "house").await.len(), 5);

    let plain = house()
        .setting("MCP_TOOL_SEARCH", "false")
        .test_client()
        .await
        .unwrap();
    let mut all = definitions(&client, json!({ "query": "house", "limit": 25 })).await;
    all.sort_by_key(|tool| tool["name"].to_string());
    assert_eq!(all, plain.tools().await);
}

#[tokio::test]
async fn a_search_holds_only_what_the_caller_may_use() {
    let client = house().test_client().await.unwrap();
    assert_eq!(found(&client, "door").await.len(), 3);
    let guest = client.as_caller(Caller::user("guest"));
    for query in ["door", "open_safe door", "open_trapdoor door"] {
        assert_eq!(found(&guest, query).await, ["unlock_door"]);
    }
    assert!(found(&guest, "open_trapdoor").await.is_empty());
    let reader = house()
        .setting("MCP_READ_ONLY", "true")
        .test_client()
        .await
        .unwrap();
    assert!(found(&reader, "unlock_door").await.is_empty());
    let refused = through(&reader, "read", "unlock_door", json!({})).await;
    assert_eq!(refused.error_code(), Some("TOOL_DISABLED"));
}

#[tokio::test]
async fn the_tools_of_apps_stay_listed_and_the_model_cannot_reach_an_apps_own() {
    let of_app = |name, ui: Value| idle(tool(name, "Draws a chart.").meta(json!({ "ui": ui })));
    let server = house()
        .tool(of_app(
            "show_chart",
            json!({ "resourceUri": "ui://house/chart" }),
        ))
        .tool(of_app("zoom_chart", json!({ "visibility": ["app"] })));
    let client = server.test_client().await.unwrap();
    assert_eq!(
        names(&client.tools().await)[3..],
        ["show_chart", "zoom_chart"]
    );
    assert_eq!(found(&client, "zoom_chart").await, ["show_chart"]);
    let refused = through(&client, "write", "zoom_chart", json!({})).await;
    assert_eq!(refused.error_code(), Some("FORBIDDEN"));
    assert_eq!(client.call("zoom_chart", json!({})).await.text(), "Done.");
}

struct Shed(Arc<Mutex<&'static str>>);

impl Provider for Shed {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        listing.add(idle(tool(*self.0.lock().unwrap(), "Tends the garden.")));
        Ok(())
    }
}

#[tokio::test]
async fn a_search_follows_a_refresh() {
    let name = Arc::new(Mutex::new("mow_lawn"));
    let client = house()
        .provider(Shed(name.clone()))
        .test_client()
        .await
        .unwrap();
    assert_eq!(found(&client, "garden").await, ["mow_lawn"]);
    *name.lock().unwrap() = "dig_bed";
    client.server().refresh().await.unwrap();
    assert_eq!(found(&client, "garden").await, ["dig_bed"]);
}

#[tokio::test]
async fn middleware_and_observers_see_the_real_tool_once() {
    let (passed, mut passes) = mpsc::unbounded_channel();
    let (ended, mut ends) = mpsc::unbounded_channel();
    let server = house().middleware(move |call: Call, next: Next| {
        passed
            .send((call.name().to_owned(), call.arguments().clone()))
            .unwrap();
        next.run()
    });
    let server = server.observe(move |call: toolrack::Finished| {
        drop(ended.send((call.name().to_owned(), call.outcome())));
        async {}
    });
    let guest = server
        .test_client()
        .await
        .unwrap()
        .as_caller(Caller::user("guest"));

    let result = through(&guest, "read", "get_temperature", json!({ "room": "2" })).await;
    assert_eq!(result.json::<u64>(), 22);
    assert_eq!(
        ends.recv().await,
        Some(("get_temperature".to_owned(), Outcome::Success))
    );
    let refused = through(&guest, "write", "open_safe", json!({})).await;
    assert_eq!(refused.error_code(), Some("INSUFFICIENT_SCOPE"));
    let refusal = Outcome::Refused(Refusal::MissingScope);
    assert_eq!(ends.recv().await, Some(("open_safe".to_owned(), refusal)));
    assert_eq!(
        passes.try_recv(),
        Ok(("get_temperature".to_owned(), json!({ "room": 2 })))
    );
    assert!(passes.is_empty() && ends.is_empty());
}

#[tokio::test]
async fn a_proxy_takes_arguments_as_models_send_them() {
    let client = house().test_client().await.unwrap();
    let quoted = through(&client, "read", "get_temperature", json!(r#"{"room": 1}"#)).await;
    assert_eq!(quoted.json::<u64>(), 21);
    for call in [
        json!({ "name": "light" }),
        json!({ "name": "light", "arguments": null }),
        json!({ "name": "light", "arguments": "" }),
        json!({ "name": "light", "arguments": "{}", "wait_for_previous": true }),
    ] {
        assert_eq!(client.call("call_write_tool", call).await.text(), "Done.");
    }
    for (call, culprit) in [
        (json!({ "name": "get_temperature" }), "room"),
        (json!({ "name": "get_temperature", "room": 1 }), "room"),
        (
            json!({ "name": "get_temperature", "arguments": "{room" }),
            "arguments",
        ),
        (json!({}), "name"),
    ] {
        let result = client.call("call_read_tool", call).await;
        assert_eq!(result.error_code(), Some("INVALID_ARGUMENTS"));
        assert!(result.text().contains(culprit), "{result:?}");
    }
    assert_eq!(
        client
            .call("get_temperature", json!({ "room": 0 }))
            .await
            .json::<u64>(),
        20
    );
}

#[tokio::test]
async fn a_wrong_name_is_a_tool_error_that_reveals_nothing() {
    let guest = house()
        .test_client()
        .await
        .unwrap()
        .as_caller(Caller::user("guest"));
    let inner = json!({ "name": "turn_on_light" });
    for (proxy, name, code, advice) in [
        (
            "read",
            "turn_on_light",
            "NOT_READ_ONLY",
            "`call_write_tool`",
        ),
        ("read", "call_write_tool", "BAD_INPUT", "directly"),
        (
            "write",
            "turn_on_lihgt",
            "NOT_FOUND",
            "Did you mean `turn_on_light`?",
        ),
        (
            "write",
            "open_trapdor",
            "NOT_FOUND",
            "`open_trapdor`.\nHint",
        ),
        (
            "read",
            "open_trapdoor",
            "NOT_FOUND",
            "`open_trapdoor`.\nHint",
        ),
    ] {
        let result = through(&guest, proxy, name, inner.clone()).await;
        assert_eq!(result.error_code(), Some(code));
        assert!(result.text().contains(advice), "{result:?}");
    }
}

#[cfg(all(feature = "tasks", feature = "truncation"))]
#[tokio::test]
async fn questions_tasks_and_budgets_work_through_a_proxy() {
    let diary = tool("get_diary", "Reads the diary.")
        .read_only()
        .max_result(500);
    let diary = diary.handler(|_: Ctx, _: Value| async { "Rain.\n".repeat(200) });
    let server = house()
        .tool(diary)
        .tool(idle(tool("heat", "Heats.").task()));
    let client = server.test_client().await.unwrap();

    let asked = through(&client.answering([true]), "write", "unlock_door", json!({})).await;
    assert!(asked.json::<bool>());
    let cut = through(&client, "read", "get_diary", json!({})).await;
    assert!(cut.text().len() <= 500 && cut.text().contains("read_result"));

    let declared = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let meta = json!({ "io.modelcontextprotocol/clientCapabilities": declared });
    let call = json!({ "name": "call_write_tool", "arguments": { "name": "heat" }, "_meta": meta });
    let task = client.request("tools/call", call).await.unwrap();
    let result = client
        .call("get_task_result", json!({ "task_id": task["taskId"] }))
        .await;
    assert_eq!(result.text(), "Done.");
}
