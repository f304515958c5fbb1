//! Icons, annotations, `_meta`, titled choices, conversations for the model, and misfit answers.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolrack::{Annotations, Icon, Image, Role, Server, Theme, prelude::*};
use toolrack_e2e_tests::{Post, legacy_request, request};

use super::{answered, call, question, serve, with_forms, with_meta};

/// A studio.
#[mcp_domain]
struct Studio;

fn hints() -> Value {
    json!({ "example.com/cost": 3 })
}

fn for_the_user() -> Annotations {
    Annotations::new()
        .audience([Role::User])
        .priority(7.0)
        .last_modified("2026-01-12T15:00:58Z")
}

/// Draws.
#[mcp_tool(domain = Studio, icon = "dot.svg", meta = hints)]
async fn draw_dot() -> Content {
    Content::from(Image::new([1], "image/png")).with_annotations(for_the_user())
}

/// The price list.
#[mcp_resource(domain = Studio, uri = "studio://prices", annotations = for_the_user)]
async fn prices() -> &'static str {
    "Free."
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Paper {
    #[schemars(title = "Cold pressed")]
    Cold,
    Hot,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "read through Debug")]
struct Order {
    paper: Option<Paper>,
    spares: Vec<Paper>,
    #[schemars(range(max = 9))]
    sheets: u8,
}

/// Takes an order.
#[mcp_tool(domain = Studio)]
async fn order_paper(ctx: &Ctx) -> String {
    format!("{:?}", ctx.ask::<Order>("Which paper?").await)
}

/// Goes on with a conversation, or opens a page.
#[mcp_tool(domain = Studio)]
async fn consult(ctx: &Ctx, url: Option<String>) -> String {
    match url {
        Some(url) => format!("{:?}", ctx.ask_to_open(url).message("Look.").await),
        None => {
            ctx.sample_messages([
                Message::user("Blue?"),
                Message::assistant("No."),
                Message::user("Red?"),
            ])
            .await
        }
    }
}

async fn studio() -> String {
    let builder = Server::builder()
        .without_environment()
        .domains(["studio"])
        .local_only();
    let icon = Icon::at("https://studio.example.test/icon.png")
        .with_size("48x48")
        .with_theme(Theme::Dark);
    serve(builder.icon(icon).router().await.unwrap()).await
}

async fn ask(url: &str, message: &Value) -> Value {
    Post::to(url, message).send().await.json()
}

#[tokio::test]
async fn icons_annotations_and_meta_are_published() {
    let url = studio().await;
    let tool = &ask(&url, &request(1, "tools/list", json!({}))).await["result"]["tools"][1];
    assert_eq!(
        tool["icons"],
        json!([{ "src": "data:image/svg+xml;base64,PHN2Zy8+", "mimeType": "image/svg+xml" }])
    );
    assert_eq!(tool["_meta"], hints());

    let annotations =
        json!({ "audience": ["user"], "priority": 1.0, "lastModified": "2026-01-12T15:00:58Z" });
    let drawn = &ask(&url, &call("draw_dot", json!({}))).await["result"];
    assert_eq!(
        drawn["content"],
        json!([{ "type": "image", "data": "AQ==", "mimeType": "image/png", "annotations": annotations }])
    );
    let listed = ask(&url, &request(1, "resources/list", json!({}))).await;
    assert_eq!(listed["result"]["resources"][0]["annotations"], annotations);

    let icons = json!([{ "src": "https://studio.example.test/icon.png", "sizes": ["48x48"], "theme": "dark" }]);
    let discovered = &ask(&url, &request(1, "server/discover", json!({}))).await["result"];
    let server_in =
        |result: &Value| result["_meta"]["io.modelcontextprotocol/serverInfo"]["icons"].clone();
    assert_eq!(
        [server_in(discovered), server_in(drawn)],
        [icons.clone(), Value::Null]
    );
    let hello = ask(
        &url,
        &legacy_request(0, "initialize", json!({ "protocolVersion": "2025-11-25" })),
    )
    .await;
    assert_eq!(hello["result"]["serverInfo"]["icons"], icons);
}

#[tokio::test]
async fn choices_have_titles_and_a_misfit_answer_is_asked_for_again_with_the_reason() {
    let (url, order) = (studio().await, with_forms(call("order_paper", json!({}))));
    let asked = ask(&url, &order).await;
    let fields = &question(&asked).1["requestedSchema"]["properties"];
    let choices = fields["paper"]["oneOf"].as_array().unwrap();
    assert!(
        choices.contains(&json!({ "const": "cold", "title": "Cold pressed" }))
            && choices.contains(&json!({ "const": "hot", "title": "hot" })),
        "{fields}"
    );
    assert_eq!(
        (fields["paper"].get("enum"), &fields["spares"]["items"]),
        (None, &json!({ "anyOf": choices }))
    );

    let filled_in =
        |sheets| json!({ "action": "accept", "content": { "spares": ["cold"], "sheets": sheets } });
    let again = ask(&url, &answered(&order, &asked, filled_in(10))).await;
    let message =
        "Which paper?\n\nThe last answer did not fit. `sheets` must be an integer from 0 to 9.";
    assert_eq!(question(&again).1["message"], message);
    let done = ask(&url, &answered(&order, &again, filled_in(9))).await;
    assert_eq!(
        done["result"]["content"][0]["text"],
        "Accepted(Order { paper: None, spares: [Cold], sheets: 9 })"
    );

    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": { "elicitation": {} } });
    let session = Post::to(&url, &legacy_request(0, "initialize", hello))
        .send()
        .await;
    let older = Post::to(&url, &super::legacy_call("order_paper", json!({})));
    let asked = older
        .header("mcp-session-id", session.header("mcp-session-id"))
        .events()
        .await
        .next()
        .await
        .unwrap();
    let paper = &asked["params"]["requestedSchema"]["properties"]["paper"];
    assert!(
        paper["enumNames"]
            .as_array()
            .unwrap()
            .contains(&json!("Cold pressed"))
            && paper.get("oneOf").is_none(),
        "{paper}"
    );
}

#[tokio::test]
async fn sampling_takes_a_conversation_and_a_page_needs_a_valid_address() {
    let url = studio().await;
    let able = json!({ "sampling": {}, "elicitation": { "url": {} } });
    let consult = async |arguments| {
        ask(
            &url,
            &with_meta(
                call("consult", arguments),
                "clientCapabilities",
                able.clone(),
            ),
        )
        .await
    };
    let asked = consult(json!({})).await;
    assert_eq!(
        super::pluck(&question(&asked).1["messages"], "role"),
        ["user", "assistant", "user"]
    );
    for address in ["/pay", "https://example.test/a b", ""] {
        let failed = consult(json!({ "url": address })).await;
        assert!(
            toolrack_e2e_tests::text_of(&failed).starts_with("INTERNAL_ERROR"),
            "{address}"
        );
    }
}
