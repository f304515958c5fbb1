//! One connection, used in ways that a client library would not.

use serde_json::{Value, json};
use toolrack_e2e_tests::legacy_request;

use super::wire::{Wire, post};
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
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        assert_eq!(wire.reply().await.unwrap().text(), "slowly");
    }
}
