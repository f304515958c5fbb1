//! Content beside structured data, and middleware that reads, keeps or rewrites any result.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolrack::{
    Builder, Call, Caller, Content, Ctx, Image, Json, Message, Next, Output, PromptOutput,
    Resource, ResourceLink, Server, Tool, ToolOutput,
};

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Hit {
    title: String,
}

fn tool(name: &str) -> Tool {
    Tool::new("wiki", name, "Finds pages.").read_only()
}

fn wiki() -> Builder {
    let one = async |_: Ctx, _: Value| {
        let title = "Ada".to_owned();
        ("Found Ada.", Json(Hit { title }))
    };
    let many = async |_: Ctx, _: Value| {
        let link = ResourceLink::new("wiki://1", "First");
        (vec!["Found two.".into(), Content::from(link)], Json([1, 2]))
    };
    Server::builder()
        .without_environment()
        .domains(["wiki"])
        .tool(tool("find_one").handler(one))
        .tool(tool("find_many").handler(many))
}

/// The result of a call, for a client of a 2025 revision.
async fn call_as_of(server: &Server, revision: &str, name: &str) -> Value {
    let connection = server.connect(Caller::local());
    let mut reply = Value::Null;
    for (method, params) in [
        ("initialize", json!({ "protocolVersion": revision })),
        ("tools/call", json!({ "name": name })),
    ] {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        connection.send(request.to_string().as_bytes()).await;
        reply = serde_json::from_slice(&connection.recv().await.unwrap()).unwrap();
    }
    reply["result"].take()
}

fn output_of(result: impl ToolOutput) -> Output {
    result.into_output().unwrap()
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

#[tokio::test]
async fn a_tuple_gives_its_content_beside_its_data() {
    let client = wiki().test_client().await.unwrap();
    let tools = client.tools().await;
    assert_eq!(tools[0]["outputSchema"]["required"], json!(["result"]));
    assert_eq!(tools[1]["outputSchema"]["required"], json!(["title"]));

    let many = client.call("find_many", json!({})).await;
    assert_eq!(many.raw()["structuredContent"], json!({ "result": [1, 2] }));
    assert_eq!((many.text(), many.json()), ("Found two.", [1, 2]));
    assert_eq!(
        call_as_of(client.server(), "2025-06-18", "find_one").await,
        json!({ "content": [text("Found Ada.")], "structuredContent": { "title": "Ada" } })
    );
    assert_eq!(
        call_as_of(client.server(), "2025-03-26", "find_many").await,
        json!({ "content": [text("Found two."), text("First: wiki://1"), text("[1,2]")] })
    );
}

#[tokio::test]
async fn the_data_of_a_tuple_is_checked_against_its_schema() {
    let spoil =
        async |_: Call, next: Next| next.run().await?.edit_data(|it| it["title"] = 7.into());
    let client = wiki().middleware(spoil).test_client().await.unwrap();
    let result = client.call("find_one", json!({})).await;
    assert_eq!(result.error_code(), Some("INTERNAL_ERROR"));
}

#[cfg(feature = "truncation")]
#[tokio::test]
async fn text_beside_data_is_cut_so_that_both_fit() {
    let long = async |_: Ctx, given: Value| {
        let count = |key: &str| given[key].as_u64().unwrap() as usize;
        let lines = "A line.\n".repeat(count("lines"));
        (lines, Json(vec![7; count("items")]))
    };
    let long = tool("find_all")
        .input_schema(json!({ "type": "object" }))
        .max_result(500)
        .handler(long);
    let client = wiki().tool(long).test_client().await.unwrap();

    // The text alone would fit.
    let given = json!({ "lines": 50, "items": 100 });
    let first = client.call("find_all", given).await;
    assert_eq!(first.json::<Vec<u8>>(), [7; 100]);
    assert!(first.text().len() + 202 <= 500, "{}", first.text());
    let (start, notice) = first.text().split_once("\n[Cut to fit").unwrap();
    let handle = notice.split(' ').rfind(|word| word.starts_with("rest_"));
    let rest = client
        .call("read_result", json!({ "handle": handle }))
        .await;
    assert_eq!(start.to_owned() + rest.text(), "A line.\n".repeat(50));
    assert_eq!(rest.raw().get("structuredContent"), None);

    let given = json!({ "lines": 50, "items": 1000 });
    let whole = client.call("find_all", given).await;
    assert_eq!(whole.json::<Vec<u8>>().len(), 1000);
    assert_eq!(whole.text(), "A line.\n".repeat(50));
}

#[cfg(feature = "tasks")]
#[tokio::test]
async fn a_task_keeps_both_halves_of_a_tuple() {
    let slow = Tool::new("wiki", "index_pages", "Indexes.").task();
    let slow = slow.handler(async |_: Ctx, _: Value| ("Indexed two.", Json([1, 2])));
    let client = wiki().tool(slow).test_client().await.unwrap();
    let params = json!({ "name": "index_pages" });
    let result = client.request("tools/call", params).await.unwrap();
    assert_eq!(result["content"], json!([text("Indexed two.")]));
    assert_eq!(result["structuredContent"], json!({ "result": [1, 2] }));
}

#[tokio::test]
async fn a_kept_output_gives_the_same_reply_again() {
    let kept = Arc::new(Mutex::new(Vec::<Output>::new()));
    let replay = move |_: Call, next: Next| {
        let kept = kept.clone();
        async move {
            if let Some(output) = kept.lock().unwrap().pop() {
                return Ok(output);
            }
            let output = next.run().await?;
            let from_json = Output::verbatim(output.to_json()?);
            *kept.lock().unwrap() = vec![from_json, output.clone()];
            Ok(output)
        }
    };
    let client = wiki().middleware(replay).test_client().await.unwrap();
    let first = client.call("find_many", json!({})).await;
    for _ in 0..2 {
        let again = client.call("find_many", json!({})).await;
        assert_eq!(again.raw(), first.raw());
    }
}

#[test]
fn map_text_reaches_every_text_of_every_kind_of_result() {
    let blocks = || -> Vec<Content> {
        let link = ResourceLink::new("wiki://Ada", "Ada").with_description("Of Ada");
        vec![
            Content::from("Ada").with_annotations(Default::default()),
            Resource::text("wiki://Ada", "Ada").into(),
            Resource::bytes("wiki://Ada", [1]).into(),
            link.into(),
        ]
    };
    let data = || Json(json!({ "Ada": [{ "type": "\"Ada\"\n", "data": "Ada" }] }));
    let both = output_of((blocks(), data()));
    let outputs = [
        output_of("Ada"),
        output_of(data()),
        output_of(blocks()),
        Output::verbatim(both.to_json().unwrap()),
        both,
        PromptOutput::into_output(Message::user("Ada")).unwrap(),
    ];
    for output in outputs {
        let before = json!(output.to_json().unwrap()).to_string();
        let output = output.map_text(|text| text.replace("Ada", "[name]"));
        let after = json!(output.to_json().unwrap()).to_string();
        assert!(before.contains("Ada"));
        assert_eq!(after, before.replace("Ada", "[name]"));
    }
}

#[test]
fn map_text_leaves_numbers_pictures_and_mcps_own_words() {
    let number = output_of(Json((u128::MAX, "a")));
    let number = number.map_text(|text| text.to_uppercase());
    assert_eq!(number.text(), Some(&*format!(r#"[{},"A"]"#, u128::MAX)));

    let picture = output_of(Image::new(*b"abc", "image/png"));
    let before = picture.to_json().unwrap();
    let after = Output::verbatim(before.clone()).map_text(|text| text.to_uppercase());
    assert_eq!(after.to_json().unwrap(), before);
}

#[test]
fn edit_data_also_changes_text_that_repeats_the_data() {
    let data = || Json(json!({ "card": "4242", "name": "Ada" }));
    let pretty = format!("{:#}", data().0);
    let outputs = [
        output_of(data()),
        output_of((pretty, data())),
        Output::verbatim(output_of(data()).to_json().unwrap()),
    ];
    for output in outputs {
        let remove = |data: &mut Value| drop(data.as_object_mut().unwrap().remove("card"));
        let whole = output.edit_data(remove).unwrap().to_json().unwrap();
        assert_eq!(whole["structuredContent"], json!({ "name": "Ada" }));
        assert_eq!(whole["content"], json!([text(r#"{"name":"Ada"}"#)]));
    }
}

#[test]
fn an_integer_is_never_rounded_on_its_way_through_a_value() {
    let fitting = (u64::MAX, i64::MIN, 1e30, u128::MAX.to_string());
    let whole = output_of(Json(fitting.clone())).to_json().unwrap();
    assert_eq!(whole["structuredContent"], json!(fitting));

    for wide in [i128::from(u64::MAX) + 1, i128::from(i64::MIN) - 1] {
        let output = output_of(Json((wide, "a")));
        assert!(output.to_json().is_err());
        assert!(output.clone().edit_data(|it| it[1] = "b".into()).is_err());
        let unchanged = output.clone().edit_data(|_| {}).unwrap();
        assert_eq!(unchanged.text(), output.text());
    }
}

#[cfg(feature = "truncation")]
#[tokio::test]
async fn a_budget_does_not_round_the_data_of_a_tuple() {
    let long = async |_: Ctx, _: Value| ("A line.\n".repeat(200), Json(u128::MAX));
    let long = tool("sum_all").max_result(500).handler(long);
    let client = wiki().tool(long).test_client().await.unwrap();
    let result = client.call("sum_all", json!({})).await;
    assert_eq!(result.json::<u128>(), u128::MAX);
}

#[cfg(feature = "tasks")]
#[tokio::test]
async fn a_key_does_not_replay_a_rounded_tuple() {
    let sum = Tool::new("wiki", "sum_all", "Sums.").at_most_once();
    let sum = sum.handler(async |_: Ctx, _: Value| ("Summed.", Json(u128::MAX)));
    let client = wiki().tool(sum).test_client().await.unwrap();
    let sum = async || {
        client
            .call("sum_all", json!({ "idempotency_key": "a" }))
            .await
    };
    assert_eq!(sum().await.json::<u128>(), u128::MAX);
    let repeat = sum().await;
    assert!(
        repeat.is_error() && repeat.text().contains("beyond 64 bits"),
        "{repeat:?}"
    );
}
