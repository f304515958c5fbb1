//! What a test can make up: a context, and a request's headers and extensions.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolrack::{Server, prelude::*, testing::TestCtx};

#[mcp_domain]
#[derive(Default)]
struct Ferry {
    fare: u32,
}

#[derive(Clone)]
struct Port(&'static str);

struct Fare(u32);

impl FromCall for Fare {
    async fn from_call(ctx: &Ctx) -> Result<Self, ToolError> {
        ctx.require_scope("ferry:ride")?;
        Ok(Self(ctx.state::<Ferry>().fare))
    }
}

/// Says what the request carried.
#[mcp_tool(domain = Ferry)]
async fn show_ticket(ctx: &Ctx, #[arg(header = "Deck")] deck: u8) -> String {
    let seat = ctx.headers().map(|headers| headers.get("x-seat"));
    let port = ctx.extension::<Port>().map(|port| port.0);
    format!("{deck} {seat:?} {port:?}")
}

#[tokio::test]
async fn a_client_and_a_context_carry_the_same_headers_and_extensions() {
    let (bare, full) = ("1 None None", r#"1 Some(Some("9a")) Some("Dover")"#);
    let client = Server::builder().domains(["ferry"]).test_client().await;
    let client = client.unwrap();
    let sender = client.with_header("X-Seat", "9a");
    let sender = sender.with_extension(Port("Dover"));
    for (client, expected) in [(sender, full), (client, bare)] {
        let result = client.call("show_ticket", json!({ "deck": 1 })).await;
        assert_eq!(result.text(), expected);
    }

    let sender = TestCtx::new().with_header("X-Seat", "9a");
    let sender = sender.with_extension(Port("Dover"));
    assert_eq!(show_ticket(&sender.build(), 1).await, full);
    assert_eq!(show_ticket(&TestCtx::new().build(), 1).await, bare);
}

#[tokio::test]
async fn a_value_is_built_from_the_caller_and_the_state() {
    let call = TestCtx::new().with_state(Ferry { fare: 12 });
    let stranger = call.clone().as_caller(Caller::user("bob")).build();
    assert_eq!(call.build().get::<Fare>().await.unwrap().0, 12);
    let refusal = stranger.get::<Fare>().await.err().unwrap();
    assert_eq!(refusal.code(), "INSUFFICIENT_SCOPE");
}

#[tokio::test]
async fn questions_get_the_answers_in_order() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Car {
        metres: u8,
    }
    let answers = [
        json!(true),
        json!({ "metres": "4" }),
        Value::Null,
        json!("Calm."),
    ];
    let ctx = TestCtx::new().answering(answers).build();
    assert!(ctx.can_ask() && !TestCtx::new().build().can_ask());
    assert!(ctx.confirm("Board?").await);
    assert_eq!(ctx.ask("Car?").await, Answer::Accepted(Car { metres: 4 }));
    assert_eq!(ctx.ask::<String>("Pet?").await, Answer::Declined);
    assert_eq!(ctx.sample("How is the sea?").await, "Calm.");
    assert_eq!(ctx.once("seat", async { Ok(9) }).await.unwrap(), 9);
}

#[tokio::test]
#[should_panic = "No answer is left for the question"]
async fn a_question_without_an_answer_fails_the_test() {
    TestCtx::new().build().confirm("Board?").await;
}

#[tokio::test]
#[should_panic = "does not fit the question"]
async fn so_does_an_answer_that_does_not_fit() {
    let ctx = TestCtx::new().answering(["many"]).build();
    let _ = ctx.ask::<u8>("How many?").await;
}

#[tokio::test(start_paused = true)]
async fn a_context_is_cancelled_at_its_deadline() {
    let ctx = TestCtx::new().with_timeout(Duration::from_secs(5)).build();
    assert!(!ctx.is_cancelled());
    ctx.cancelled().await;
    assert!(ctx.is_cancelled());
    assert_eq!(ctx.elapsed().as_secs(), 5);
}
