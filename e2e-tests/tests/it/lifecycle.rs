//! Starting and stopping, and clients that make either hard.

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use toolrack_e2e_tests::{legacy_request, patiently, request};

use crate::fixture;

fn call(tool: &str, arguments: Value) -> Value {
    request(
        1,
        "tools/call",
        json!({ "name": tool, "arguments": arguments }),
    )
}

#[tokio::test]
async fn a_domain_without_settings_that_fails_to_start_stops_the_server_on_stdio_too() {
    let settings = [
        ("VAULT_TOKEN", "a-long-token"),
        ("VAULT_NAME", "main"),
        ("SAFE_LOCKED", "false"),
    ];
    let program = settings
        .into_iter()
        .fold(fixture(""), |program, (name, value)| {
            program.env(name, value)
        });
    let failed = program.file("no-fuel", "").args(["stdio"]).run().await;
    assert!(
        !failed.status.success() && failed.stderr.contains("engine: There is no fuel."),
        "{failed:?}"
    );
}

#[cfg(unix)]
#[tokio::test]
async fn a_slow_start_names_its_domain_and_a_signal_stops_those_before_it() {
    let process = fixture("boiler,engine").file("cold", "").spawn();
    assert!(
        process
            .logged("waiting for a domain")
            .await
            .contains("engine")
    );
    process.signal("TERM");
    let finished = process.finish().await;
    assert!(
        finished.status.success() && finished.stderr.contains("the boiler stopped"),
        "{finished:?}"
    );
}

#[tokio::test]
async fn a_client_on_stdin_is_told_of_the_stdio_command_and_the_banner_counts_one_tool() {
    let mut server = fixture("kitchen").http().await;
    let stdin = server.process.child.stdin.as_mut().unwrap();
    let hello = format!("{}\n", legacy_request(0, "initialize", json!({})));
    stdin.write_all(hello.as_bytes()).await.unwrap();
    server.process.logged("add the argument `stdio`").await;
    server.process.child.start_kill().unwrap();
    assert!(
        server
            .process
            .finish()
            .await
            .stdout
            .contains("(1 tool registered)")
    );
}

#[cfg(unix)]
#[tokio::test]
async fn a_second_ctrl_c_exits_at_once() {
    let server = fixture("lab,yard")
        .env("MCP_SHUTDOWN_TIMEOUT_SECS", "600")
        .http()
        .await;
    let _call = tokio::spawn(
        server
            .call("/mcp", "sleep_for", json!({ "ms": 59_000 }))
            .open(),
    );
    server.process.logged("sleep started").await;
    server.process.signal("INT");
    server.process.logged("shutting down").await;
    server.process.signal("INT");
    assert_eq!(server.process.finish().await.status.code(), Some(130));
}

#[cfg(unix)]
#[tokio::test]
async fn a_stdio_client_that_stops_reading_stalls_no_timeout_and_no_exit() {
    for signal in [Some("TERM"), None] {
        let program = fixture("lab,yard").env("MCP_SHUTDOWN_TIMEOUT_SECS", "1");
        let mut process = program.args(["stdio"]).spawn();
        let (mut stdin, _unread) = (
            process.child.stdin.take().unwrap(),
            process.child.stdout.take(),
        );
        let large = format!(
            "{}\n",
            call("echo_text", json!({ "text": "x".repeat(100_000) }))
        );
        let lines = large.repeat(8) + &format!("{}\n", call("never_finish", json!({})));
        patiently("stdin", stdin.write_all(lines.as_bytes()))
            .await
            .unwrap();
        assert!(process.logged("never_finish").await.contains("timeout"));
        match signal {
            Some(signal) => process.signal(signal),
            None => drop(stdin),
        }
        assert!(process.finish().await.status.success());
    }
}

#[tokio::test]
async fn a_request_that_is_too_large_is_refused_under_its_id_wherever_that_stands() {
    let mut server = fixture("lab,yard").stdio();
    let params =
        json!({ "name": "echo_text", "arguments": { "id": 1, "text": "x".repeat(5 << 20) } });
    let refused = server
        .exchange(
            &json!({ "jsonrpc": "2.0", "method": "tools/call", "params": params, "id": "last" }),
        )
        .await;
    assert_eq!(
        (&refused["id"], &refused["error"]["code"]),
        (&json!("last"), &json!(413))
    );
    assert_eq!(
        server.exchange(&legacy_request(2, "ping", json!({}))).await["id"],
        2
    );
}

#[tokio::test]
async fn nothing_that_a_client_takes_for_a_line_end_is_sent_raw_in_a_stream() {
    let text = "a\u{2028}b\u{2029}c\u{85}d\u{2026}";
    let mut message = call("echo_loudly", json!({ "text": text }));
    message["params"]["_meta"]["progressToken"] = 1.into();
    let streamed = fixture("lab,yard")
        .http()
        .await
        .post("/mcp", &message)
        .send()
        .await;
    assert_eq!(
        (streamed.header("content-type"), &*streamed.text()),
        ("text/event-stream", text)
    );

    let mut process = fixture("lab,yard").args(["stdio"]).spawn();
    let stdin = process.child.stdin.as_mut().unwrap();
    stdin
        .write_all(format!("{message}\n").as_bytes())
        .await
        .unwrap();
    for sent in [streamed.body, process.finish().await.stdout] {
        assert_eq!(
            sent.matches("a\\u2028b\\u2029c\\u0085d\u{2026}").count(),
            2,
            "{sent}"
        );
    }
}

#[tokio::test]
async fn the_first_result_that_javascript_would_round_is_logged() {
    let mut server = fixture("lab,yard").stdio();
    for number in [1_u64 << 52, (1 << 53) + 1, (1 << 53) + 3] {
        server
            .call("echo_number", json!({ "number": number }))
            .await;
    }
    let log = server.finish().await.1.stderr;
    let lines: Vec<_> = log
        .lines()
        .filter(|line| line.contains("echo_number"))
        .collect();
    assert_eq!(
        lines
            .iter()
            .map(|line| line.contains("2^53"))
            .collect::<Vec<_>>(),
        [false, true, false, false]
    );
}

#[tokio::test]
async fn a_deprecated_tools_counter_starts_at_zero() {
    let metrics = fixture("lab,yard")
        .http()
        .await
        .get("/metrics")
        .send()
        .await
        .body;
    let zero = r#"mcp_calls_total{domain="lab",tool="old_echo",kind="tool",outcome="ok",deprecated="true"} 0"#;
    assert!(metrics.lines().any(|line| line == zero), "{metrics}");
}

#[tokio::test]
async fn an_unavailable_service_is_told_to_the_model_logged_with_its_source_and_counted() {
    let server = fixture("lab,yard").http().await;
    let reply = server.call("/mcp", "reach_bank", json!({})).send().await;
    assert_eq!(reply.text(), "UNAVAILABLE: The bank does not answer.");
    assert!(
        server
            .process
            .logged("The bank does not answer")
            .await
            .contains("connection reset")
    );
    assert!(
        server
            .get("/metrics")
            .send()
            .await
            .body
            .contains(r#"outcome="unavailable""#)
    );
}
