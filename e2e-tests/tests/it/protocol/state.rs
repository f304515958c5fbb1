//! `requestState`, between processes.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use toolrack_e2e_tests::{HttpServer, Program, text_of};

use super::{answered, call, desk, question, touch, with_forms, yes};

const ANN: &str = "the-secret-of-ann";
const BOB: &str = "the-secret-of-bob";
const KEY: &str = "a key that all of the replicas share";

fn replica() -> Program {
    desk()
        .env("MCP_STATE_KEY", KEY)
        .env("MCP_API_KEYS", format!("ann:{ANN},bob:{BOB}"))
}

async fn send(server: &HttpServer, key: &str, request: &Value) -> Value {
    server.post("/mcp", request).bearer(key).send().await.json()
}

/// Ann starts to buy ink. Returns the request with which she would agree.
async fn agreement(server: &HttpServer) -> Value {
    let request = with_forms(call("buy_item", json!({ "item": "ink", "count": 2 })));
    let asked = send(server, ANN, &request).await;
    assert_eq!(question(&asked).1["message"], "Buy 2 ink for 10?");
    answered(&request, &asked, yes())
}

#[track_caller]
fn assert_refused(reply: &Value, why: &str) {
    assert_eq!(reply["error"]["code"], -32602, "{reply}");
    assert!(text_of(reply).contains(why), "{reply}");
}

#[tokio::test]
async fn another_replica_takes_the_next_round_and_repeats_no_step() {
    let (first, second) = tokio::join!(replica().http(), replica().http());
    let mut request = agreement(&first).await;
    let bought = format!(
        "Bought for 10, reserved by {}.",
        first.process.child.id().unwrap()
    );
    drop(first);
    assert_eq!(text_of(&send(&second, ANN, &request).await), bought);

    // A client may write the same arguments in another way.
    request["params"]["arguments"] = json!({ "count": 2.0, "item": "ink" });
    assert_eq!(text_of(&send(&second, ANN, &request).await), bought);
}

#[tokio::test]
async fn state_is_refused_if_any_character_changes() {
    let (first, second) = tokio::join!(replica().http(), replica().http());
    let mut request = agreement(&first).await;
    let state = request["params"]["requestState"]
        .as_str()
        .unwrap()
        .to_owned();
    let altered = (0..state.len()).map(|at| {
        let other = if &state[at..=at] == "A" { "B" } else { "A" };
        [&state[..at], other, &state[at + 1..]].concat()
    });
    for tampered in altered.chain([0, 20, 40].map(|length| state[..length].to_owned())) {
        request["params"]["requestState"] = tampered.into();
        assert_refused(&send(&second, ANN, &request).await, "not valid");
    }
}

#[tokio::test]
async fn state_is_refused_for_another_caller_tool_or_arguments() {
    let (first, second) = tokio::join!(replica().http(), replica().http());
    let request = agreement(&first).await;
    assert_refused(&send(&second, BOB, &request).await, "not valid");
    for (param, other) in [
        ("name", json!("sell_item")),
        ("arguments", json!({ "item": "ink", "count": 200 })),
    ] {
        let mut borrowed = request.clone();
        borrowed["params"][param] = other;
        assert_refused(&send(&second, ANN, &borrowed).await, "not valid");
    }
}

#[tokio::test]
async fn without_a_shared_key_only_the_same_process_goes_on() {
    let alone = || replica().env("MCP_STATE_KEY", "").http();
    let (first, second) = tokio::join!(alone(), alone());
    let request = agreement(&first).await;
    assert_refused(&send(&second, ANN, &request).await, "MCP_STATE_KEY");
    assert!(text_of(&send(&first, ANN, &request).await).starts_with("Bought"));
}

#[tokio::test]
async fn state_expires() {
    let hasty = replica().env("MCP_STATE_TTL_SECS", "1");
    let (first, second) = tokio::join!(hasty.http(), replica().http());
    let request = agreement(&first).await;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_refused(&send(&second, ANN, &request).await, "expired");
}

#[tokio::test]
async fn a_question_that_has_changed_is_asked_again() {
    let server = replica().http().await;
    let request = agreement(&server).await;
    touch(&server.process, "dear");
    let again = send(&server, ANN, &request).await;
    assert_eq!(question(&again).1["message"], "Buy 2 ink for 12?");
    let reply = send(&server, ANN, &answered(&request, &again, yes())).await;
    assert!(text_of(&reply).starts_with("Bought for 12"), "{reply}");
}

#[tokio::test]
async fn the_client_cannot_read_the_state() {
    let server = replica().http().await;
    let request = agreement(&server).await;
    let state = request["params"]["requestState"].as_str().unwrap();
    for part in state.split('.') {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("steps"));
    }
}

#[tokio::test]
async fn a_second_key_opens_state_and_seals_none() {
    let rotated = replica().env("MCP_STATE_KEY", KEY.to_uppercase());
    let rotated = rotated.env("MCP_SECOND_STATE_KEY", KEY);
    let (old, new) = tokio::join!(replica().http(), rotated.http());
    assert!(text_of(&send(&new, ANN, &agreement(&old).await).await).starts_with("Bought"));
    assert_refused(&send(&old, ANN, &agreement(&new).await).await, "not valid");
}
