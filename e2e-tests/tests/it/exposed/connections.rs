//! One connection, used in ways that a client library would not.

use std::time::Duration;

use axum::Router;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::sleep,
};
use toolrack::Server;
use toolrack_e2e_tests::{legacy_request, patiently};

use super::{
    listen,
    wire::{HEALTH, Wire, head, post},
};
use crate::fixture;

fn echo(text: &str) -> Value {
    let params = json!({ "name": "echo_text", "arguments": { "text": text } });
    legacy_request(1, "tools/call", params)
}

/// Around the sizes of hyper's buffers, and the size above which a reply is sent without yielding.
const LENGTHS: [usize; 9] = [0, 7900, 8100, 8300, 9, 32_500, 33_000, 300_000, 5];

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
    // Each is small, and together they overfill the system's buffers.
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

#[tokio::test]
async fn the_header_limit_holds_for_a_request_that_comes_with_the_end_of_another() {
    let program = fixture("lab").env("MCP_HEADER_TIMEOUT_SECS", "1");
    let server = program.env("MCP_IDLE_TIMEOUT_SECS", "3600").http().await;
    let mut behind_a_request = Wire::to(&server).await;
    let both = post(&echo("whole")) + "GET /he";
    assert_eq!(behind_a_request.exchange(both).await.text(), "whole");

    let mut behind_a_discarded_body = Wire::to(&server).await;
    let refused = "POST /nowhere HTTP/1.1\r\ncontent-length: 2\r\n\r\n";
    assert_eq!(behind_a_discarded_body.exchange(refused).await.status, 404);
    behind_a_discarded_body.write("{}GET /he").await;

    for mut wire in [behind_a_request, behind_a_discarded_body] {
        assert_eq!(wire.reply().await.unwrap().status, 408);
    }
}

#[tokio::test]
async fn headers_that_trickle_in_get_no_more_time() {
    let program = fixture("lab").env("MCP_HEADER_TIMEOUT_SECS", "1");
    let server = program.http().await;
    let stream = TcpStream::connect(("127.0.0.1", server.port)).await;
    let (reader, mut writer) = stream.unwrap().into_split();
    writer.write_all(b"GET /").await.unwrap();
    tokio::spawn(async move {
        while writer.write_all(b"x").await.is_ok() {
            sleep(Duration::from_millis(50)).await;
        }
    });
    let mut lines = BufReader::new(reader).lines();
    let status = patiently("the refusal", lines.next_line()).await;
    assert_eq!(status.unwrap().unwrap(), "HTTP/1.1 408 Request Timeout");
}

#[tokio::test]
async fn a_request_may_pause_in_the_middle_of_its_headers() {
    let server = fixture("lab").http().await;
    let mut wire = Wire::to(&server).await;
    let request = post(&echo("in pieces"));
    for piece in request.as_bytes().chunks(50) {
        // Long enough for hyper to hand the connection back.
        sleep(Duration::from_millis(400)).await;
        wire.write(piece).await;
    }
    assert_eq!(wire.reply().await.unwrap().text(), "in pieces");
}

#[tokio::test]
async fn a_large_reply_waits_for_a_client_that_has_only_just_sent_its_body_or_closed_its_side() {
    const LENGTH: usize = 20_000_000;
    let route = axum::routing::post(async || "x".repeat(LENGTH));
    let builder = Server::builder().without_environment().domains(["shop"]);
    let builder = builder
        .local_only()
        .public_routes(move |_| Router::new().route("/large", route.clone()));
    let (_server, port) = listen(builder).await;
    for closes_its_side in [false, true] {
        let mut wire = Wire::to_port(port).await;
        wire.write("POST /large HTTP/1.1\r\ncontent-length: 2\r\n\r\n")
            .await;
        wire.readable().await;
        wire.write("{}").await;
        if closes_its_side {
            wire.finish().await;
        }
        sleep(Duration::from_millis(800)).await;
        assert_eq!(wire.reply().await.unwrap().body.len(), LENGTH);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_embedded_listener_fits_the_limit_on_open_files_and_leaves_it_alone() {
    let script = r#"ulimit -Sn 256 && exec "$0""#;
    let program = toolrack_e2e_tests::Program::new("/bin/sh");
    let program = program.args(["-c", script, env!("CARGO_BIN_EXE_fixture")]);
    let program = program.env("MCP_DOMAINS", "lobby");
    let server = program.env("FIXTURE_MAIN", "own listener").http().await;
    let mut silent = Vec::new();
    for _ in 0..300 {
        silent.push(Wire::to(&server).await);
    }
    assert_eq!(Wire::to(&server).await.exchange(HEALTH).await.status, 200);

    let id = server.process.child.id().unwrap();
    let limits = std::fs::read_to_string(format!("/proc/{id}/limits")).unwrap();
    let (_, open_files) = limits.split_once("Max open files").unwrap();
    assert_eq!(open_files.split_whitespace().next(), Some("256"));
}
