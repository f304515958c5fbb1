//! Tools, prompts and resources that are made at run time.

use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use toolrack::{
    Builder, Caller, Definition, Listing, Prompt, Provider, ResourceLink, ResourcePage,
    ResourceTemplate, Server, Tool, prelude::*, testing::TestClient,
};

/// Has one linked tool, beside which providers add theirs.
#[mcp_domain]
struct Archive {
    shelves: Vec<&'static str>,
}

/// Counts the shelves.
#[mcp_tool(domain = Archive, read_only)]
async fn count_shelves(archive: &Archive) -> usize {
    archive.shelves.len()
}

/// Lists whatever the test has put in it, or fails.
#[derive(Clone)]
pub struct Changing(Arc<Mutex<Option<Vec<Definition>>>>);

impl Changing {
    pub fn new(definitions: impl IntoIterator<Item = Definition>) -> Self {
        Self(Arc::new(Mutex::new(Some(
            definitions.into_iter().collect(),
        ))))
    }

    pub fn set(&self, definitions: impl IntoIterator<Item = Definition>) {
        *self.0.lock().unwrap() = Some(definitions.into_iter().collect());
    }
}

impl Provider for Changing {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        let definitions = self.0.lock().unwrap().clone();
        for definition in
            definitions.ok_or_else(|| ToolError::unavailable("The catalog is down."))?
        {
            listing.add(definition);
        }
        Ok(())
    }
}

pub fn saying(domain: &str, name: &str, text: &'static str) -> Definition {
    Tool::new(domain, name, "Says something.").handler(move |_: Ctx, _: Value| async move { text })
}

fn archive() -> Builder {
    let shelves = vec!["maps", "deeds"];
    Server::builder()
        .domains(["archive"])
        .state(Archive { shelves })
}

async fn names(client: &TestClient) -> Vec<Value> {
    client
        .tools()
        .await
        .iter()
        .map(|tool| tool["name"].clone())
        .collect()
}

#[tokio::test]
async fn a_run_time_tool_is_validated_repaired_scoped_and_typed_like_a_linked_one() {
    let months = json!({ "type": "integer", "maximum": 12 });
    let tool = Tool::new("reports", "sum_sales", "Sums sales.")
        .input_schema(json!({ "type": "object", "properties": { "months": months } }))
        .scope("reports:read")
        .read_only()
        .handler(
            |_: Ctx, arguments: Value| async move { arguments["months"].as_i64().unwrap() * 10 },
        );
    let client = Server::builder()
        .domains(["reports"])
        .tool(tool)
        .test_client()
        .await
        .unwrap();

    for months in [json!(3), json!("3"), json!(3.0)] {
        assert_eq!(
            client
                .call("sum_sales", json!({ "months": months }))
                .await
                .json::<i64>(),
            30
        );
    }
    let too_many = client.call("sum_sales", json!({ "months": 13 })).await;
    assert_eq!(too_many.error_code(), Some("INVALID_ARGUMENTS"));
    let guest = client.as_caller(Caller::user("guest"));
    assert_eq!(
        guest.call("sum_sales", json!({})).await.error_code(),
        Some("INSUFFICIENT_SCOPE")
    );
    assert!(guest.tools().await.is_empty());
    let listed = &client.tools().await[0];
    assert_eq!(
        listed["annotations"],
        json!({ "readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "title": listed["title"] })
    );
    assert_eq!(
        listed["outputSchema"]["properties"]["result"]["type"],
        "integer"
    );
}

#[tokio::test]
async fn every_mistake_in_a_definition_stops_startup_and_names_its_place() {
    let untyped =
        Tool::new("archive", "get_it", "Gets it.").input_schema(json!({ "type": "string" }));
    let blank = Tool::new("archive", "get_blank", " ").scope("two words");
    let nowhere = ResourceTemplate::new("archive", "lost", "Lost.", "lost://{");
    let builder = archive()
        .tool(saying("archive", "get sales", ""))
        .tool(saying("health", "get_pulse", ""))
        .tool(untyped.handler(|_: Ctx, _: Value| async {}))
        .tool(blank.handler(|_: Ctx, _: Value| async {}))
        .tool(nowhere.handler(|_: Ctx, _: Value| async { "" }));
    let error = builder.test_client().await.err().unwrap();
    let problems: Vec<_> = error.problems().collect();
    let expected = [
        "`get sales`",
        "own routes",
        r#""type": "object""#,
        "description; its scope",
        "`lost`",
    ];
    assert_eq!(problems.len(), expected.len(), "{error}");
    for (problem, expected) in problems.iter().zip(expected) {
        assert!(
            problem.contains(expected) && problem.contains("providers.rs:"),
            "{problem}"
        );
    }

    let twin = archive().tool(saying("archive", "count-shelves", ""));
    let error = twin.test_client().await.err().unwrap().to_string();
    assert!(
        error.contains("`count-shelves` is defined twice"),
        "{error}"
    );
}

#[tokio::test]
async fn a_refresh_swaps_the_catalog_and_a_running_call_keeps_the_old_one() {
    let gate = Arc::new(Semaphore::new(0));
    let waited = gate.clone();
    let slow = Tool::new("archive", "get_old", "Waits.").handler(move |_: Ctx, _: Value| {
        let gate = waited.clone();
        async move { gate.acquire().await.map(|_| "old") }
    });
    let provider = Changing::new([slow]);
    let client = archive()
        .provider(provider.clone())
        .test_client()
        .await
        .unwrap();
    let swap = async {
        provider.set([saying("archive", "get_new", "new")]);
        client.server().refresh().await.unwrap();
        gate.add_permits(1);
    };
    let (old, ()) = tokio::join!(biased; client.call("get_old", json!({})), swap);
    assert_eq!(old.text(), "old");
    assert_eq!(names(&client).await, ["count_shelves", "get_new"]);
    assert!(
        client
            .call("get_old", json!({}))
            .await
            .text()
            .starts_with("Unknown tool")
    );
}

#[tokio::test]
async fn a_bad_refresh_costs_only_its_own_provider() {
    let (good, bad) = (
        Changing::new([]),
        Changing::new([saying("archive", "get_kept", "kept")]),
    );
    let client = archive()
        .provider(bad.clone())
        .provider(good.clone())
        .test_client()
        .await
        .unwrap();

    bad.set([saying("archive", "count_shelves", "usurped")]);
    good.set([saying("archive", "get_first", "")]);
    let error = client.server().refresh().await.unwrap_err().to_string();
    assert!(error.contains("defined twice"), "{error}");
    assert_eq!(
        names(&client).await,
        ["count_shelves", "get_first", "get_kept"]
    );

    *bad.0.lock().unwrap() = None;
    let error = client.server().refresh().await.unwrap_err().to_string();
    assert!(
        error.contains("`Changing`") && error.contains("is down"),
        "{error}"
    );
    assert_eq!(client.call("get_kept", json!({})).await.text(), "kept");
    assert!(archive().provider(bad).test_client().await.is_err());
}

struct Shelves;

impl Provider for Shelves {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        for shelf in &listing.state::<Archive>()?.shelves {
            listing.add(saying("archive", &format!("list_{shelf}"), shelf));
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_provider_reads_a_domains_state_and_is_left_out_with_that_domain() {
    let client = archive().provider(Shelves).test_client().await.unwrap();
    assert_eq!(
        names(&client).await,
        ["count_shelves", "list_deeds", "list_maps"]
    );
    let other = Server::builder()
        .domains(["other"])
        .tool(saying("other", "get_other", ""));
    assert_eq!(
        names(&other.provider(Shelves).test_client().await.unwrap()).await,
        ["get_other"]
    );
}

#[tokio::test]
async fn a_filtered_tool_is_unknown_to_that_caller_alone() {
    let builder =
        archive().filter_tools(|spec, caller| spec.name() != "count_shelves" || caller.is_local());
    let client = builder.test_client().await.unwrap();
    assert!(!client.call("count_shelves", json!({})).await.is_error());
    let guest = client.as_caller(Caller::user("guest"));
    assert!(guest.tools().await.is_empty());
    for name in ["count_shelves", "count_shelve"] {
        assert_eq!(
            guest.call(name, json!({})).await.text(),
            format!("Unknown tool `{name}`.")
        );
    }
}

#[tokio::test]
async fn a_read_only_server_serves_only_the_tools_that_are_marked_so() {
    let builder = archive().tool(saying("archive", "get_unmarked", "ran"));
    let client = builder
        .setting("MCP_READ_ONLY", "true")
        .test_client()
        .await
        .unwrap();
    assert_eq!(names(&client).await, ["count_shelves"]);
    let refused = client.call("get_unmarked", json!({})).await;
    assert!(
        refused.is_error() && refused.text().contains("MCP_READ_ONLY"),
        "{refused:?}"
    );
}

#[derive(Deserialize, JsonSchema)]
struct Letter {
    /// Who gets it.
    to: String,
    pages: Option<u8>,
}

#[tokio::test]
async fn a_run_time_prompt_takes_typed_arguments_and_completes_them() {
    let prompt = Prompt::new("archive", "write_letter", "Drafts a letter.")
        .arguments::<Letter>()
        .complete("to", |_, typed| async move { Ok(vec![typed + "da"]) })
        .handler(
            |_: Ctx, letter: Letter| async move { format!("{} {:?}", letter.to, letter.pages) },
        );
    let client = archive().tool(prompt).test_client().await.unwrap();

    let listed = client.request("prompts/list", json!({})).await.unwrap();
    let to = json!({ "name": "to", "required": true, "description": "Who gets it." });
    assert_eq!(listed["prompts"][0]["arguments"][0], to);
    let params = json!({ "name": "write_letter", "arguments": { "to": "Ada", "pages": "2" } });
    let got = client.request("prompts/get", params).await.unwrap();
    assert_eq!(got["messages"][0]["content"]["text"], "Ada Some(2)");
    let reference = json!({ "type": "ref/prompt", "name": "write_letter" });
    let params = json!({ "ref": reference, "argument": { "name": "to", "value": "A" } });
    let offered = client.request("completion/complete", params).await.unwrap();
    assert_eq!(offered["completion"]["values"], json!(["Ada"]));
}

fn drawer(name: &'static str, pages: u32) -> Definition {
    ResourceTemplate::new("archive", name, "A drawer.", format!("{name}://{{sheet}}"))
        .list(move |ctx, cursor| async move {
            let page = cursor.map_or(Ok(1), |cursor| cursor.trim_start_matches("p:").parse())?;
            let link = ResourceLink::new(format!("{name}://{page}"), ctx.caller().id().unwrap());
            Ok(ResourcePage::new(
                vec![link],
                (page < pages).then(|| format!("p:{}", page + 1)),
            ))
        })
        .handler(|_: Ctx, variables: Value| async move { variables["sheet"].to_string() })
}

#[tokio::test]
async fn templates_list_their_resources_in_pages_for_each_caller() {
    let fixed = ResourceTemplate::new("archive", "plan", "The plan.", "plan://all");
    let builder = archive().tool(fixed.handler(|_: Ctx, _: Value| async { "the plan" }));
    let client = builder
        .tool(drawer("deed", 2))
        .tool(drawer("map", 1))
        .test_client()
        .await
        .unwrap();
    let client = client.as_caller(Caller::user("ada"));

    let (mut pages, mut params) = (Vec::new(), json!({}));
    loop {
        let page = client.request("resources/list", params).await.unwrap();
        let resources = page["resources"].as_array().unwrap();
        assert_eq!(resources.last().unwrap()["name"], "user:ada");
        pages.push(
            resources
                .iter()
                .map(|item| item["uri"].clone())
                .collect::<Value>(),
        );
        let Some(cursor) = page.get("nextCursor") else {
            break;
        };
        params = json!({ "cursor": cursor });
    }
    assert_eq!(
        json!(pages),
        json!([["plan://all", "deed://1"], ["deed://2"], ["map://1"]])
    );
    let read = client
        .request("resources/read", json!({ "uri": "deed://2" }))
        .await
        .unwrap();
    assert_eq!(
        read["contents"],
        json!([{ "uri": "deed://2", "mimeType": "text/plain", "text": "\"2\"" }])
    );
    let stray = client
        .request("resources/list", json!({ "cursor": "nothing:1" }))
        .await;
    assert_eq!(stray.unwrap_err()["code"], -32602);
}

#[tokio::test]
async fn keys_that_a_client_adds_are_dropped_unless_the_tool_declares_them() {
    let schema = json!({ "type": "object", "properties": { "action": {}, "limit": {} }, "additionalProperties": false });
    let echo = Tool::new("archive", "get_echo", "Echoes.").input_schema(schema);
    let builder = archive()
        .tool(echo.handler(|_: Ctx, arguments: Value| async move { arguments.to_string() }));
    let client = builder
        .setting("MCP_IGNORED_ARGUMENTS", "trace, user")
        .test_client()
        .await
        .unwrap();

    let n8n = json!({ "toolCallId": "1", "sessionId": "s", "action": "send", "chatInput": "hi", "tool": "t" });
    assert_eq!(
        client.call("get_echo", n8n).await.text(),
        r#"{"action":"send"}"#
    );
    let others = json!({ "limit": 1, "wait_for_previous": true, "user": "u" });
    assert_eq!(
        client.call("get_echo", others).await.text(),
        r#"{"limit":1}"#
    );
    for stray in [
        json!({ "sessionId": "s" }),
        json!({ "toolCallId": "1", "limt": 1 }),
    ] {
        assert_eq!(
            client.call("get_echo", stray).await.error_code(),
            Some("INVALID_ARGUMENTS")
        );
    }
}

/// Gives a tool for each time that it has been listed, once the test lets it.
struct Gated {
    entered: Arc<Semaphore>,
    released: Arc<Semaphore>,
    listings: Mutex<usize>,
}

impl Provider for Gated {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        self.entered.add_permits(1);
        self.released.acquire().await.unwrap().forget();
        let mut listings = self.listings.lock().unwrap();
        *listings += 1;
        listing.add(saying("archive", &format!("listing_{listings}"), ""));
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_refresh_finishes_without_its_caller_and_those_that_wait_share_one() {
    let (entered, released) = (Arc::new(Semaphore::new(0)), Arc::new(Semaphore::new(1)));
    let provider = Gated {
        entered: entered.clone(),
        released: released.clone(),
        listings: Mutex::new(0),
    };
    let builder = archive()
        .without_environment()
        .local_only()
        .provider(provider);
    let server = builder.start().await.unwrap();
    let moment = std::time::Duration::from_millis(10);
    for _ in 0..20 {
        assert!(
            tokio::time::timeout(moment, server.refresh())
                .await
                .is_err()
        );
    }
    released.add_permits(20);
    tokio::time::sleep(moment).await;
    assert_eq!(
        names(&server.client()).await,
        ["count_shelves", "listing_3"]
    );
    assert_eq!(entered.available_permits(), 3);
}

#[tokio::test(start_paused = true)]
async fn no_provider_is_listed_once_it_has_been_stopped() {
    let (entered, released) = (Arc::new(Semaphore::new(0)), Arc::new(Semaphore::new(2)));
    let provider = Gated {
        entered: entered.clone(),
        released,
        listings: Mutex::new(0),
    };
    let builder = archive()
        .without_environment()
        .local_only()
        .provider(provider);
    let server = builder.start().await.unwrap();
    server.shutdown().await;
    server.refresh().await.unwrap();
    assert_eq!(entered.available_permits(), 1);
}
