//! `fields` together with other features.

use toolrack::{Call, Next};

use super::*;

#[tokio::test]
async fn middleware_sees_the_whole_result() {
    let builder =
        serving(returning(tool(), Json(book(1)))).middleware(|_: Call, next: Next| async {
            let output = next.run().await?;
            output.edit_data(|book| book["title"] = format!("Number {}", book["id"]).into())
        });
    let client = builder.test_client().await.unwrap();
    let result = client
        .call("get_books", json!({ "fields": ["title"] }))
        .await;
    assert_eq!(result.text(), r#"{"title":"Number 1"}"#);
}

#[cfg(feature = "truncation")]
#[tokio::test]
async fn only_what_is_kept_counts_and_the_cursors_lead_to_every_item() {
    let tool = tool()
        .max_result(500)
        .input_schema(json!({ "type": "object" }));
    let tool = tool.handler(|_: Ctx, arguments: Value| async move {
        let last = arguments["cursor"]
            .as_str()
            .map(|id| id.parse::<u32>().unwrap());
        let rest = last.map_or(0, |id| id + 1)..150;
        CursorPage::of(rest.map(book), 100, |book| book.id.to_string())
    });
    let client = serving(tool).test_client().await.unwrap();
    let mut pages = Vec::new();
    let mut arguments = json!({ "fields": ["id"] });
    loop {
        let result = client.call("get_books", arguments.clone()).await;
        assert!(result.text().len() <= 500);
        let page: CursorPage<Value> = result.json();
        pages.push(page.items);
        let Some(cursor) = page.next_cursor else {
            break;
        };
        arguments["cursor"] = cursor.into();
    }
    // Only one whole book fits the budget.
    assert!((20..100).contains(&pages[0].len()), "{}", pages[0].len());
    let expected: Vec<_> = (0..150).map(|id| json!({ "id": id })).collect();
    assert_eq!(pages.concat(), expected);
}

#[cfg(feature = "tasks")]
#[tokio::test(start_paused = true)]
async fn a_task_keeps_its_handle_whole_and_its_result_narrowed() {
    let tool = tool().task().handler(|_: Ctx, _: Value| async {
        tokio::time::sleep(std::time::Duration::from_secs(60)).await;
        Page::of([book(1)], 1, 0)
    });
    let client = serving(tool).test_client().await.unwrap();
    let params = json!({ "name": "get_books", "arguments": { "fields": ["id"] } });
    let handle = client.request("tools/call", params).await.unwrap();
    let id = json!({ "task_id": handle["structuredContent"]["task_id"] });
    let result = client.call("get_task_result", id).await;
    assert_eq!(result.json::<Value>()["items"], json!([{ "id": 1 }]));
}

#[cfg(feature = "tasks")]
#[tokio::test]
async fn other_fields_do_not_make_a_key_run_again() {
    use std::sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    };

    let runs = Arc::new(AtomicU32::new(0));
    let counter = runs.clone();
    let tool = tool().at_most_once().handler(move |_: Ctx, _: Value| {
        std::future::ready(Json(book(counter.fetch_add(1, SeqCst))))
    });
    let client = serving(tool).test_client().await.unwrap();
    let call = async |key: &str| {
        let arguments = json!({ "idempotency_key": "one", "fields": [key] });
        client.call("get_books", arguments).await
    };
    for _ in 0..2 {
        assert_eq!(call("id").await.text(), r#"{"id":0}"#);
    }
    assert_eq!(call("title").await.error_code(), Some("KEY_REUSED"));
    assert_eq!(runs.load(SeqCst), 1);
}

#[cfg(feature = "tool-search")]
#[tokio::test]
async fn a_proxy_passes_on_the_choice_and_the_example() {
    let tool = tool().example("Which book?", json!({ "fields": ["id"] }));
    let builder = serving(returning(tool, Json(book(1)))).setting("MCP_TOOL_SEARCH", "true");
    let client = builder.test_client().await.unwrap();
    let call = async |key: &str| {
        let arguments = json!({ "name": "get_books", "arguments": { "fields": [key] } });
        client.call("call_read_tool", arguments).await
    };
    assert_eq!(call("id").await.text(), r#"{"id":1}"#);
    assert!(call("author").await.text().contains("Example: Which book?"));
}

#[tokio::test]
async fn a_client_without_structured_content_gets_the_narrowed_text() {
    let builder = serving(returning(tool(), ("One book.", Json(book(1)))));
    let client = builder.test_client().await.unwrap();
    let connection = client.server().connect(Caller::local());
    let call = json!({ "name": "get_books", "arguments": { "fields": ["id"] } });
    let hello = json!({ "protocolVersion": "2025-03-26" });
    let exchange = async |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params });
        connection.send(request.to_string().as_bytes()).await;
        serde_json::from_slice::<Value>(&connection.recv().await.unwrap()).unwrap()
    };
    exchange("initialize", hello).await;
    let reply = exchange("tools/call", call).await;
    assert_eq!(reply["result"]["content"][1]["text"], r#"{"id":1}"#);
    assert_eq!(reply["result"].get("structuredContent"), None);
}
