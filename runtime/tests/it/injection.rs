//! Parameters that the server builds for a call.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use serde_json::json;
use toolrack::{Builder, Call, Next, Server, prelude::*, testing::TestClient};

#[mcp_domain]
#[derive(Default)]
struct Hotel {
    lookups: AtomicUsize,
    /// Each open `Room` holds a clone.
    keys: Arc<()>,
}

struct Guest(String);

impl FromCall for Guest {
    async fn from_call(ctx: &Ctx) -> Result<Self, ToolError> {
        ctx.state::<Hotel>().lookups.fetch_add(1, SeqCst);
        tokio::task::yield_now().await;
        match ctx.caller().claim("guest").as_deref() {
            None => Err(ToolError::absent("You are no guest.")),
            Some("banned") => Err(ToolError::forbidden("You are banned.")),
            Some("lookalike") => Err(ToolError::new("ABSENT", "Only the code is the same.")),
            Some("unreadable") => Err(ToolError::internal("the register is down")),
            Some("explosive") => panic!("the register is on fire"),
            Some(name) => Ok(Self(name.to_owned())),
        }
    }
}

struct Room {
    guest: Arc<Guest>,
    _ctx: Ctx,
    _key: Arc<()>,
}

impl FromCall for Room {
    async fn from_call(ctx: &Ctx) -> Result<Self, ToolError> {
        let (guest, again) = tokio::join!(ctx.get::<Guest>(), ctx.get::<Guest>());
        again?;
        Ok(Self {
            guest: guest?,
            _ctx: ctx.clone(),
            _key: ctx.state::<Hotel>().keys.clone(),
        })
    }
}

struct Hen;
struct Egg;

impl FromCall for Hen {
    async fn from_call(ctx: &Ctx) -> Result<Self, ToolError> {
        ctx.get::<Egg>().await.map(|_| Self)
    }
}

impl FromCall for Egg {
    async fn from_call(ctx: &Ctx) -> Result<Self, ToolError> {
        ctx.get::<Hen>().await.map(|_| Self)
    }
}

/// Opens the guest's room.
#[mcp_tool(domain = Hotel)]
async fn open_room(room: &Room, floor: u8, guest: &Guest, caller: &Caller) -> String {
    assert!(std::ptr::eq(&*room.guest, guest));
    format!("{} as {} on {floor}", caller.id().unwrap(), guest.0)
}

/// Greets whoever comes in.
#[mcp_tool(domain = Hotel)]
fn greet_visitor(guest: Option<&Guest>) -> &str {
    guest.map_or("stranger", |guest| &guest.0)
}

/// Serves breakfast.
#[mcp_tool(domain = Hotel)]
async fn serve_breakfast(_: &Egg) {}

/// Asks for the bill.
#[mcp_prompt(domain = Hotel)]
fn ask_for_bill(guest: &Guest) -> String {
    format!("The bill of {}.", guest.0)
}

/// The guest's bill.
#[mcp_resource(domain = Hotel, uri = "hotel://bills/{night}")]
fn hotel_bill(guest: &Guest, night: u8) -> String {
    format!("{} owes night {night}.", guest.0)
}

fn hotel() -> Builder {
    Server::builder().domains(["hotel"])
}

fn as_guest(client: &TestClient, name: &str) -> TestClient {
    client.as_caller(Caller::user("7").with_claim("guest", name))
}

fn lookups(client: &TestClient) -> usize {
    client.server().state::<Hotel>().lookups.swap(0, SeqCst)
}

#[tokio::test]
async fn a_value_is_built_once_a_call_whoever_asks() {
    let client = hotel().middleware(|call: Call, next: Next| async move {
        let _ = call.ctx().get::<Guest>().await;
        next.run().await
    });
    let client = client.test_client().await.unwrap();
    for name in ["ada", "bob"] {
        let guest = as_guest(&client, name);
        let result = guest.call("open_room", json!({ "floor": 2 })).await;
        assert_eq!(result.text(), format!("user:7 as {name} on 2"));
        assert_eq!(lookups(&client), 1);
    }
    let banned = as_guest(&client, "banned");
    let result = banned.call("open_room", json!({ "floor": 2 })).await;
    assert_eq!(result.text(), "FORBIDDEN: You are banned.");
    assert_eq!(lookups(&client), 1);
}

#[tokio::test]
async fn an_injected_parameter_is_no_argument_and_is_not_built_for_invalid_ones() {
    let client = as_guest(&hotel().test_client().await.unwrap(), "ada");
    let tools = client.tools().await;
    let tool = tools.iter().find(|tool| tool["name"] == "open_room");
    let properties = tool.unwrap()["inputSchema"]["properties"].as_object();
    assert_eq!(Vec::from_iter(properties.unwrap().keys()), ["floor"]);

    let posing = json!({ "floor": 2, "guest": "bob" });
    let result = client.call("open_room", posing).await;
    assert_eq!(result.error_code(), Some("INVALID_ARGUMENTS"));
    assert_eq!(lookups(&client), 0);
}

#[tokio::test]
async fn only_absence_reads_as_none() {
    let client = hotel().test_client().await.unwrap();
    let greeting = client.call("greet_visitor", json!({})).await;
    assert_eq!(greeting.text(), "stranger");
    let required = client.call("open_room", json!({ "floor": 2 })).await;
    assert_eq!(required.text(), "ABSENT: You are no guest.");

    for (name, code) in [
        ("ada", None),
        ("banned", Some("FORBIDDEN")),
        ("lookalike", Some("ABSENT")),
        ("unreadable", Some("INTERNAL_ERROR")),
        ("explosive", Some("INTERNAL_ERROR")),
    ] {
        let guest = as_guest(&client, name);
        let result = guest.call("greet_visitor", json!({})).await;
        assert_eq!(result.error_code(), code, "{name}");
        assert_ne!(result.text(), "stranger");
    }
}

#[tokio::test]
async fn a_value_is_dropped_with_its_call_even_if_it_holds_the_context() {
    let client = as_guest(&hotel().test_client().await.unwrap(), "ada");
    let result = client.call("open_room", json!({ "floor": 2 })).await;
    assert!(!result.is_error());
    assert_eq!(Arc::strong_count(&client.server().state::<Hotel>().keys), 1);
}

#[tokio::test]
async fn types_that_need_each_other_fail_instead_of_waiting() {
    let client = hotel().test_client().await.unwrap();
    let result = client.call("serve_breakfast", json!({})).await;
    assert_eq!(result.error_code(), Some("INTERNAL_ERROR"));
}

#[tokio::test]
async fn prompts_and_resources_take_the_same_parameters() {
    let stranger = hotel().test_client().await.unwrap();
    let ada = as_guest(&stranger, "ada");
    let (prompt, bill) = (
        json!({ "name": "ask_for_bill" }),
        json!({ "uri": "hotel://bills/3" }),
    );
    let got = ada.request("prompts/get", prompt.clone()).await.unwrap();
    assert_eq!(got["messages"][0]["content"]["text"], "The bill of ada.");
    let read = ada.request("resources/read", bill.clone()).await.unwrap();
    assert_eq!(read["contents"][0]["text"], "ada owes night 3.");
    assert!(stranger.request("prompts/get", prompt).await.is_err());
    assert!(stranger.request("resources/read", bill).await.is_err());
}
