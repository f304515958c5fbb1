//! `MCP_TOOL_SEARCH`: what is listed, what is found, and what the two proxies call.

#[cfg(feature = "embeddings")]
mod embeddings;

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
async fn a_search_ranks_by_words() {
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
}

#[tokio::test]
async fn the_best_matches_come_whole_and_the_rest_as_a_name_and_one_line() {
    let server = || {
        let about = "Gives the oven's heat.\nIn degrees. It is slow.\n\nMore.";
        let oven = tool("get_oven", about).output_schema(json!({ "type": "object" }));
        let stove = tool("get_stove", &format!("Gives the heat, {}", "é".repeat(200)));
        house().tool(idle(oven)).tool(idle(stove))
    };
    let client = server().test_client().await.unwrap();
    let plain = server().setting("MCP_TOOL_SEARCH", "false");
    let listed = plain.test_client().await.unwrap().tools().await;
    let mut oven = listed[0].clone();
    assert!(
        oven.as_object_mut()
            .unwrap()
            .remove("outputSchema")
            .is_some()
    );
    let search = async |query| definitions(&client, json!({ "query": query })).await;

    let line = format!("Gives the heat, {}…", "é".repeat(52));
    let stove = json!({ "name": "get_stove", "description": line });
    assert_eq!(search("oven heat").await, [oven, stove]);
    let oven = json!({ "name": "get_oven", "description": "Gives the oven's heat." });
    assert_eq!(search("stove heat").await, [listed[1].clone(), oven]);

    for (query, whole) in [("lamp", 2), ("turn_on_light", 1), ("house", 3)] {
        let found = search(query).await;
        let with_schema = found.iter().filter(|it| it["inputSchema"].is_object());
        assert_eq!(with_schema.count(), whole, "{query}");
    }
}

#[tokio::test]
async fn a_search_takes_several_queries_and_gives_each_tool_once() {
    let client = house().test_client().await.unwrap();
    let search =
        json!({ "query": "light", "queries": ["thermometer", "turn_on_light"], "limit": 3 });
    let found = definitions(&client, search).await;
    assert_eq!(
        names(&found),
        [
            "light",
            "turn_off_light",
            "turn_on_light",
            "get_temperature"
        ]
    );
    let is_whole: Vec<_> = found
        .iter()
        .map(|it| it["inputSchema"].is_object())
        .collect();
    assert_eq!(is_whole, [true, false, true, true]);

    let search = json!({ "queries": ["zebra", "roof", "yak"] });
    let reply = client.call("search_tools", search).await;
    let (found, note) = reply.text().rsplit_once('\n').unwrap();
    assert_eq!(
        names(&serde_json::from_str::<Vec<_>>(found).unwrap()),
        ["light"]
    );
    assert!(
        note.starts_with(r#"No tool matches "zebra" or "yak"."#),
        "{note}"
    );

    for (search, code) in [
        (json!({}), "BAD_INPUT"),
        (json!({ "queries": [] }), "BAD_INPUT"),
        (json!({ "queries": vec!["door"; 11] }), "INVALID_ARGUMENTS"),
        (
            json!({ "queries": ["x".repeat(2001)] }),
            "INVALID_ARGUMENTS",
        ),
    ] {
        let refused = client.call("search_tools", search).await;
        assert_eq!(refused.error_code(), Some(code));
    }
}

#[tokio::test]
async fn a_deprecated_tool_comes_last_unless_it_is_named() {
    let old = tool("lamp", "A lamp, a lamp.").deprecated("Use light.");
    let client = house().tool(idle(old)).test_client().await.unwrap();
    assert_eq!(
        found(&client, "lamps").await,
        ["turn_off_light", "turn_on_light", "lamp"]
    );
    assert_eq!(found(&client, "lamp").await[0], "lamp");
}

#[tokio::test]
async fn the_requests_of_examples_are_searched() {
    let note = tool("add_note", "Stores text.").example("Remember that Ada likes tea", json!({}));
    let client = house().tool(idle(note)).test_client().await.unwrap();
    assert_eq!(found(&client, "remember a fact").await, ["add_note"]);
}

#[cfg(feature = "tasks")]
#[tokio::test]
async fn an_argument_that_an_extension_adds_is_not_searched() {
    let pay = tool("pay_bill", "Pays a bill.").at_most_once();
    let client = house().tool(idle(pay)).test_client().await.unwrap();
    assert!(found(&client, "idempotency").await.is_empty());
}

#[tokio::test]
async fn an_abbreviation_does_not_end_the_line_of_a_match() {
    let about = "Lists bills, e.g. Ada's, approx. a year of them. Oldest first.";
    let bills = house().tool(idle(tool("list_bills", about)));
    let bills = bills.tool(idle(tool(
        "pay_invoice",
        "Pays an invoice, or settles bills.",
    )));
    let client = bills.test_client().await.unwrap();
    let matches = definitions(&client, json!({ "query": "pay invoice settles bills" })).await;
    assert_eq!(
        matches[1]["description"],
        "Lists bills, e.g. Ada's, approx. a year of them."
    );
}

/// How the description of `search_tools` ends, which a reply with no match must agree with.
async fn named_domains(client: &TestClient) -> String {
    let tools = client.tools().await;
    let search = tools
        .iter()
        .find(|it| it["name"] == "search_tools")
        .unwrap();
    let description = search["description"].as_str().unwrap();
    let (_, domains) = description.split_once(" Domains: ").unwrap();
    let reply = client
        .call("search_tools", json!({ "query": "zebra" }))
        .await;
    assert_eq!(reply.text().split_once(" Domains: ").unwrap().1, domains);
    domains.to_owned()
}

#[tokio::test]
async fn only_the_domains_with_a_tool_for_the_caller_are_named() {
    let of = |domain, name| Tool::new(domain, name, "Works.");
    let server = || {
        let server = Server::builder().without_environment();
        (server.setting("MCP_TOOL_SEARCH", "true"))
            .domains(["attic", "cellar", "loft", "porch", "strongroom"])
            .tool(idle(of("attic", "dust")))
            .tool(idle(of("cellar", "drain").unlisted()))
            .tool(idle(of("loft", "air")))
            .tool(idle(
                of("porch", "zoom").meta(json!({ "ui": { "visibility": ["app"] } })),
            ))
            .tool(idle(of("strongroom", "count").scope("strongroom:read")))
    };
    let filtered = server().filter_tools(|tool, caller| tool.name() != "dust" || caller.is_local());
    for (server, for_guest) in [(server(), "attic, loft."), (filtered, "loft.")] {
        let client = server.test_client().await.unwrap();
        let guest = client.as_caller(Caller::user("guest"));
        // The list that one caller gets must not be kept for the other.
        for _ in 0..2 {
            assert_eq!(named_domains(&client).await, "attic, loft, strongroom.");
            assert_eq!(named_domains(&guest).await, for_guest);
        }
    }
}

#[tokio::test]
async fn at_most_fifty_domains_are_named() {
    let domains: Vec<_> = (10..62).map(|n| format!("room{n}")).collect();
    let mut server = Server::builder().without_environment().domains(&domains);
    for domain in &domains {
        server = server.tool(idle(Tool::new(
            domain,
            format!("sweep_{domain}"),
            "Sweeps.",
        )));
    }
    let server = server.setting("MCP_TOOL_SEARCH", "true");
    let named = named_domains(&server.test_client().await.unwrap()).await;
    assert!(named.ends_with("room58, room59 and 2 more."), "{named}");
}

#[tokio::test]
async fn hidden_tools_do_not_change_the_order_of_the_others() {
    let open = || {
        house()
            .tool(idle(tool("first", "Handles mergers.")))
            .tool(idle(tool("second", "Handles layoffs.")))
    };
    let hidden = |n| idle(tool(&format!("secret_{n}"), "Plans mergers.").scope("house:board"));
    let with_hidden = (0..5).fold(open(), |server, n| server.tool(hidden(n)));
    let mut replies = Vec::new();
    for server in [open(), with_hidden] {
        let client = server.test_client().await.unwrap();
        let guest = client.as_caller(Caller::user("guest"));
        replies.push(definitions(&guest, json!({ "query": "mergers layoffs" })).await);
    }
    assert_eq!(names(&replies[0]), ["first", "second"]);
    assert_eq!(replies[0], replies[1]);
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
