//! One caller, one domain or one tool against the rest.

use serde_json::json;
use toolrack_e2e_tests::{HttpServer, Program, legacy_request, patiently};

use super::{
    ANN, BOB, guarded_club,
    wire::{self, HEALTH, Wire},
};
use crate::fixture;

async fn has_metric(server: &HttpServer, line: &str) {
    let scrape = server.get("/metrics").bearer(ANN);
    patiently(line, async {
        while !scrape
            .clone()
            .send()
            .await
            .body
            .lines()
            .any(|found| found == line)
        {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_caller_can_take_most_of_the_slots_but_not_those_of_other_callers_and_domains() {
    let server = guarded_club().env("MCP_MAX_IN_FLIGHT", "64").http().await;
    let params = json!({ "name": "hold_luggage", "arguments": { "luggage": 1, "ms": 50_000 } });
    let hold = server
        .post("/mcp", &legacy_request(1, "tools/call", params))
        .bearer(ANN);
    let _held: Vec<_> = (0..64).map(|_| tokio::spawn(hold.clone().open())).collect();
    has_metric(&server, r#"mcp_refusals_total{reason="busy"} 16"#).await;
    has_metric(&server, "mcp_calls_in_flight 48").await;

    for (key, tool, status) in [
        (ANN, "name_visitor", 503),
        (BOB, "name_visitor", 200),
        (ANN, "name_cook", 200),
    ] {
        assert_eq!(
            server
                .call("/mcp", tool, json!({}))
                .bearer(key)
                .send()
                .await
                .status,
            status,
            "{tool}"
        );
    }
}

#[tokio::test]
async fn stalled_bodies_leave_memory_for_other_callers() {
    let server = guarded_club().http().await;
    let head = wire::head(&format!(
        "authorization: Bearer {ANN}\r\ncontent-length: 4194304"
    ));
    let mut stalled = Vec::new();
    for _ in 0..8 {
        let mut wire = Wire::to(&server).await;
        wire.write(head.clone() + &" ".repeat(4_194_000)).await;
        stalled.push(wire);
    }
    server.process.logged("MCP_MAX_BUFFERED_BYTES").await;
    let large = json!({ "luggage": "x".repeat(4_000_000) });
    let reply = server
        .call("/mcp", "hold_luggage", large)
        .bearer(BOB)
        .send()
        .await;
    assert_eq!(reply.status, 200, "{reply:?}");
}

#[tokio::test]
async fn wrong_keys_are_all_counted_and_logged_at_a_bounded_rate() {
    let mut server = guarded_club().http().await;
    for _ in 0..100 {
        server
            .call("/mcp", "name_cook", json!({}))
            .bearer("a-wrong-key")
            .send()
            .await;
    }
    has_metric(
        &server,
        r#"mcp_refusals_total{reason="unauthenticated"} 100"#,
    )
    .await;
    let line = server.process.logged("refused").await;
    assert!(
        line.contains("unauthenticated") && line.contains("not valid"),
        "{line}"
    );
    server.process.child.start_kill().unwrap();
    let log = server.process.finish().await.stderr;
    assert!(
        log.matches("refused").count() <= 30 && !log.contains("a-wrong-key"),
        "{log}"
    );
}

#[tokio::test]
async fn a_tool_that_blocks_its_thread_holds_up_nobody_else_and_is_named() {
    let server = fixture("desk")
        .env("TOKIO_WORKER_THREADS", "4")
        .http()
        .await;
    // On an open connection, the worker that waits for I/O is the one that runs the tool.
    let mut wire = Wire::to(&server).await;
    wire.exchange(HEALTH).await;
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    wire.write(wire::post(&legacy_request(
        1,
        "tools/call",
        json!({ "name": "block_for_go" }),
    )))
    .await;
    server.process.logged("waiting for go").await;
    assert_eq!(server.get("/health").send().await.status, 200);

    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    std::fs::write(server.process.folder().join("go"), "").unwrap();
    assert!(
        server
            .process
            .logged("blocked its thread")
            .await
            .contains("block_for_go")
    );
}

#[cfg(unix)]
#[tokio::test]
async fn health_answers_under_more_connections_than_the_process_may_open() {
    for (limit, is_lowered) in [("-n 256", true), ("-Sn 256", false)] {
        let script = format!(r#"ulimit {limit} && exec "$0""#);
        let program = Program::new("/bin/sh").args(["-c", &script, env!("CARGO_BIN_EXE_fixture")]);
        let server = program
            .env("MCP_DOMAINS", "lobby")
            .env("MCP_MAX_CONNECTIONS", "400")
            .http()
            .await;
        let mut silent = Vec::new();
        for _ in 0..300 {
            silent.push(Wire::to(&server).await);
        }
        assert_eq!(Wire::to(&server).await.exchange(HEALTH).await.status, 200);
        // Under the lower limit, the first connection gives way once its time to speak has passed.
        tokio::time::sleep(std::time::Duration::from_millis(600)).await;
        let call = wire::post(&legacy_request(1, "ping", json!({})));
        assert_eq!(Wire::to(&server).await.exchange(&call).await.status, 200);
        if is_lowered {
            assert!(silent[0].reply().await.is_none());
        } else {
            assert_eq!(silent[0].exchange(&call).await.status, 200);
        }
    }
}

#[tokio::test]
async fn the_connection_that_has_been_idle_longest_gives_way() {
    let server = guarded_club().env("MCP_MAX_CONNECTIONS", "4").http().await;
    // A connection counts as idle a moment after its reply has arrived.
    let pause = || tokio::time::sleep(std::time::Duration::from_millis(50));
    let (mut calling, mut recent, mut stalled, mut oldest) = tokio::join!(
        Wire::to(&server),
        Wire::to(&server),
        Wire::to(&server),
        Wire::to(&server)
    );
    let params = json!({ "name": "hold_luggage", "arguments": { "luggage": 1, "ms": 1000 } });
    let call = wire::post(&legacy_request(1, "tools/call", params));
    calling.write(call.replacen("/mcp", "/lobby/mcp", 1)).await;
    server.process.logged("holding luggage").await;
    assert_eq!(oldest.exchange(HEALTH).await.status, 200);
    pause().await;
    // It has been refused, and holds its connection by never sending its body.
    assert_eq!(
        stalled
            .exchange(wire::head("content-length: 2"))
            .await
            .status,
        401
    );
    pause().await;
    assert_eq!(recent.exchange(HEALTH).await.status, 200);
    pause().await;

    let ping = wire::post(&legacy_request(1, "ping", json!({}))).replacen("/mcp", "/lobby/mcp", 1);
    let mut newcomers = Vec::new();
    for evicted in [&mut oldest, &mut stalled] {
        let mut newcomer = Wire::to(&server).await;
        assert_eq!(newcomer.exchange(&ping).await.status, 200);
        assert!(evicted.reply().await.is_none());
        newcomers.push(newcomer);
    }
    assert_eq!(recent.exchange(HEALTH).await.status, 200);
    assert_eq!(calling.reply().await.unwrap().status, 200);
}

#[tokio::test]
async fn so_does_one_whose_client_neither_reads_its_replies_nor_sends_its_body() {
    let unread = "GET /console HTTP/1.1\r\nhost: localhost\r\n\r\n".repeat(500);
    let unsent = wire::head(&format!("authorization: Bearer {BOB}\r\ncontent-length: 2"));
    for stalling in [unread, unsent] {
        let program = guarded_club().env("MCP_BODY_TIMEOUT_SECS", "600");
        let server = program.env("MCP_MAX_CONNECTIONS", "1").http().await;
        let mut stalled = Wire::to(&server).await;
        stalled.write(stalling).await;
        let call = server.call("/mcp", "name_cook", json!({})).bearer(ANN);
        patiently("room", async {
            while call.clone().send().await.status != 200 {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
        })
        .await;
    }
}
