//! The option `fields`.

mod crossings;
mod shapes;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use toolrack::{Builder, Ctx, Definition, Server, Tool, ToolOutput, prelude::*};

#[derive(Clone, Serialize, JsonSchema)]
struct Book {
    id: u32,
    title: String,
    blurb: String,
}

fn book(id: u32) -> Book {
    let title = format!("Volume {id}");
    Book {
        id,
        title,
        blurb: "Long. ".repeat(30),
    }
}

fn tool() -> Tool {
    Tool::new("shelf", "get_books", "Gives books.")
        .read_only()
        .fields()
}

fn returning<R: ToolOutput + Clone + Send + Sync + 'static>(tool: Tool, result: R) -> Definition {
    tool.handler(move |_: Ctx, _: Value| std::future::ready(result.clone()))
}

fn serving(tool: Definition) -> Builder {
    Server::builder()
        .without_environment()
        .domains(["shelf"])
        .tool(tool)
}

async fn refusal(tool: Definition) -> String {
    let started = serving(tool).test_client().await;
    started.err().expect("it started").to_string()
}

#[mcp_domain]
struct Bookcase;

#[mcp_tools]
impl Bookcase {
    /// Lists books.
    #[mcp_tool(read_only, fields, example("Which titles are there?", fields = ["title"]))]
    async fn list_bookcase(&self, #[arg(flatten)] paging: Paging) -> Page<Book> {
        paging.page_of((0..3).map(book))
    }
}

#[tokio::test]
async fn a_mounted_method_is_narrowed_only_when_asked() {
    let builder = Server::builder().without_environment().domains(["attic"]);
    let client = builder
        .mount("attic", Bookcase)
        .test_client()
        .await
        .unwrap();
    let tool = client.tools().await.remove(0);
    let expected = json!({
        "type": "array",
        "items": { "type": "string", "enum": ["id", "title", "blurb"] },
        "description": "Keys to return of each item. Default: all.",
    });
    assert_eq!(tool["inputSchema"]["properties"]["fields"], expected);
    assert_eq!(tool["inputSchema"].get("required"), None);
    let paging = json!(["items", "total", "limit", "offset", "has_more"]);
    assert_eq!(tool["outputSchema"]["required"], paging);

    let call = async |arguments| client.call("attic_list_bookcase", arguments).await;
    let narrowed = call(json!({ "limit": 1, "fields": ["title", "id", "id"] })).await;
    let expected =
        r#"{"items":[{"id":0,"title":"Volume 0"}],"total":3,"limit":1,"offset":0,"has_more":true}"#;
    assert_eq!(narrowed.text(), expected);

    let whole = json!(Page::of((0..3).map(book), 20, 0));
    for arguments in [
        json!({}),
        json!({ "fields": [] }),
        json!({ "fields": null }),
    ] {
        assert_eq!(call(arguments).await.json::<Value>(), whole);
    }
    let repaired = call(json!({ "fields": r#"["id"]"# })).await;
    assert_eq!(repaired.json::<Value>()["items"][0], json!({ "id": 0 }));
    let refused = call(json!({ "fields": ["titel"] })).await;
    assert_eq!(refused.error_code(), Some("INVALID_ARGUMENTS"));
    assert!(
        refused.text().contains("did you mean `title`?"),
        "{}",
        refused.text()
    );
}

#[tokio::test]
async fn the_function_is_not_given_the_argument() {
    let tool = tool().handler(|_: Ctx, arguments: Value| async move {
        Json(Book {
            title: arguments.to_string(),
            ..book(1)
        })
    });
    let client = serving(tool).test_client().await.unwrap();
    let result = client
        .call("get_books", json!({ "fields": ["title"] }))
        .await;
    assert_eq!(result.text(), r#"{"title":"{}"}"#);
}

#[tokio::test]
async fn a_result_without_keys_stops_startup() {
    let map = std::collections::BTreeMap::from([("a".to_owned(), book(1))]);
    for tool in [
        returning(tool(), "Text."),
        returning(tool(), 7),
        returning(tool(), Json(vec!["a"])),
        returning(tool(), Json(vec![vec![book(1)]])),
        returning(tool(), Json(map)),
        returning(tool(), Json(json!({ "id": 1 }))),
        returning(tool(), Page::of([1], 1, 0)),
    ] {
        let error = refusal(tool).await;
        assert!(
            error.contains("tool `get_books`") && error.contains("no keys for `fields`"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_taken_name_or_an_example_with_an_unknown_key_stops_startup() {
    let schema = json!({ "type": "object", "properties": { "fields": { "type": "string" } } });
    let error = refusal(returning(tool().input_schema(schema), Json(book(1)))).await;
    assert!(error.contains("which it already has"), "{error}");

    let tool = tool().example("Who wrote it?", json!({ "fields": ["author"] }));
    let error = refusal(returning(tool, Json(book(1)))).await;
    for part in ["tool `get_books`", "Who wrote it?", "`fields[0]`"] {
        assert!(error.contains(part), "{error}");
    }
}

#[tokio::test]
async fn the_function_must_still_return_every_key() {
    let schema =
        json!({ "type": "object", "properties": { "id": {}, "title": {} }, "required": ["title"] });
    let tool = returning(tool().output_schema(schema), Json(json!({ "id": 1 })));
    let client = serving(tool).test_client().await.unwrap();
    let result = client.call("get_books", json!({ "fields": ["id"] })).await;
    assert_eq!(result.error_code(), Some("INTERNAL_ERROR"));
}
