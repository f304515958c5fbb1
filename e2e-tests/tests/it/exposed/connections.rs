//! One connection, used in ways that a client library would not.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;
use toolrack_e2e_tests::legacy_request;

use super::wire::{HEALTH, Wire, head, post};
use crate::fixture;

fn echo(text: &str) -> Value {
    let params = json!({ "name": "echo_text", "arguments": { "text": text } });
    legacy_request(1, "tools/call", params)
}

/// Around the sizes at which a request is no longer read ahead, and a reply no longer held back.
const LENGTHS: [usize; 9] = [0, 1800, 1900, 2100, 9, 32_500, 33_000, 300_000, 5];

#[tokio::test]
async fn replies_of_any_size_keep_their_order() {
    let server = fixture("lab").http().await;
    let texts = LENGTHS.map(|length| "x".repeat(length));
    let mut wire = Wire::to(&server).await;
    for text in &texts {
        assert_eq!(wire.exchange(post(&echo(text))).await.text(), *text);
    }
    // All at once, with nothing read until the last is sent. They fit the system's buffers.
    let texts = texts.iter().filter(|text| text.len() < 100_000);
    let requests: String = texts.clone().map(|text| post(&echo(text))).collect();
    wire.write(requests).await;
    for text in texts {
        assert_eq!(wire.reply().await.unwrap().text(), *text);
    }
}

#[tokio::test]
async fn a_request_may_come_a_few_bytes_at_a_time() {
    let server = fixture("lab").http().await;
    let mut wire = Wire::to(&server).await;
    for _ in 0..2 {
        for piece in post(&echo("slowly")).as_bytes().chunks(7) {
            wire.write(piece).await;
            sleep(Duration::from_millis(1)).await;
        }
        assert_eq!(wire.reply().await.unwrap().text(), "slowly");
    }
}

#[tokio::test]
async fn a_client_that_reads_late_gets_every_reply() {
    let server = fixture("lab").http().await;
    let mut wire = Wire::to(&server).await;
    let list = post(&legacy_request(1, "tools/list", json!({})));
    let first = wire.exchange(&list).await.body;
    // Each is small enough to be held back, and together they overfill the system's buffers.
    assert!(first.len() < 30_000);
    let pages = 6_000_000 / first.len();
    wire.write(list.repeat(pages)).await;
    sleep(Duration::from_millis(500)).await;
    for _ in 0..pages {
        assert_eq!(wire.reply().await.unwrap().body, first);
    }
    assert_eq!(wire.exchange(HEALTH).await.status, 200);
}

#[tokio::test]
async fn a_client_may_close_its_side_after_a_request() {
    let server = fixture("lab").http().await;
    let mut wire = Wire::to(&server).await;
    wire.write(post(&echo("last"))).await;
    wire.finish().await;
    assert_eq!(wire.reply().await.unwrap().text(), "last");
    assert!(wire.reply().await.is_none());
}

#[tokio::test]
async fn a_client_that_asks_first_is_told_to_send_its_body() {
    let server = fixture("lab").http().await;
    let (mut wire, body) = (Wire::to(&server).await, echo("then").to_string());
    let asking = format!("expect: 100-continue\r\ncontent-length: {}", body.len());
    assert_eq!(wire.exchange(head(&asking)).await.status, 100);
    assert_eq!(wire.exchange(body).await.text(), "then");
}

#[tokio::test]
async fn the_limits_between_requests_spare_a_connection_in_use() {
    let program = fixture("lab").env("MCP_HEADER_TIMEOUT_SECS", "1");
    let server = program.env("MCP_IDLE_TIMEOUT_SECS", "2").http().await;
    let (mut busy, mut waiting) = tokio::join!(Wire::to(&server), Wire::to(&server));
    let params = json!({ "name": "sleep_for", "arguments": { "ms": 2500 } });
    waiting
        .write(post(&legacy_request(1, "tools/call", params)))
        .await;
    for _ in 0..10 {
        assert_eq!(busy.exchange(HEALTH).await.status, 200);
        sleep(Duration::from_millis(300)).await;
    }
    assert_eq!(waiting.reply().await.unwrap().status, 200);
}

#[tokio::test]
async fn each_request_must_finish_its_headers_but_a_blank_line_begins_none() {
    let server = fixture("lab")
        .env("MCP_HEADER_TIMEOUT_SECS", "1")
        .http()
        .await;
    let (mut slow, mut blank) = tokio::join!(Wire::to(&server), Wire::to(&server));
    for (wire, rest) in [(&mut blank, "\r\n"), (&mut slow, "GET /he")] {
        assert_eq!(wire.exchange(HEALTH).await.status, 200);
        wire.write(rest).await;
    }
    assert_eq!(slow.reply().await.unwrap().status, 408);
    assert_eq!(blank.exchange(HEALTH).await.status, 200);
}
