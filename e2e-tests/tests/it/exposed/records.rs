//! The log and the Prometheus metrics.

use serde_json::{Value, json};

use super::{ANN, provider::Provider};
use crate::fixture;

#[tokio::test]
async fn a_line_of_the_text_log_is_one_line_whatever_its_caller_is_called() {
    let provider = Provider::start().await;
    let program = provider.guard(fixture("lab")).env("RUST_LOG", "info");
    let server = program.http().await;
    for (subject, written) in [
        ("ann", r#""oauth:ann""#),
        ("zoë", r#""oauth:zoë""#),
        ("a\" b=\"\\", r#""oauth:a\" b=\"\\""#),
        ("new\n\u{1b}[2J", r#""oauth:new\n\u{1b}[2J""#),
    ] {
        let token = provider.token("/mcp", json!({ "sub": subject }));
        let call = server.call("/mcp", "echo_text", json!({ "text": "hi" }));
        call.bearer(&token).send().await;
        let line = server.process.logged(written).await;
        let (time, rest) = line.split_once(' ').unwrap();
        assert_eq!(time.len(), "2026-01-05T09:30:00.123456Z".len(), "{line}");
        let start =
            r#" INFO toolrack: tools/call domain="lab" tool="echo_text" outcome="ok" elapsed_ms="#;
        let (elapsed, caller) =
            (rest.strip_prefix(start).and_then(|it| it.split_once(' '))).expect(&line);
        assert!(elapsed.parse::<f64>().is_ok(), "{line}");
        assert_eq!(caller, format!("caller={written}"));
    }
}

#[tokio::test]
async fn the_log_names_each_call_and_holds_no_argument_result_or_credential() {
    let provider = Provider::start().await;
    let program = provider
        .guard(fixture("lab"))
        .env("MCP_API_KEYS", format!("ann:{ANN}"));
    let mut server = program
        .env("LOG_FORMAT", "json")
        .env("RUST_LOG", "trace")
        .http()
        .await;
    let token = provider.token("/mcp", json!({ "sub": "line\nbreak" }));
    for (credential, tool, arguments) in [
        (ANN, "echo_text", json!({ "text": "confidential" })),
        (ANN, "count_numbers", json!({ "numbers": "confidential" })),
        ("confidential-but-wrong", "echo_text", json!({})),
        (ANN, "panic_now", json!({})),
        (&token, "old_echo", json!({ "text": "confidential" })),
    ] {
        server
            .call("/mcp", tool, arguments)
            .bearer(credential)
            .send()
            .await;
    }
    server.process.logged(r#""deprecated":true"#).await;
    server.process.child.start_kill().unwrap();
    let log = server.process.finish().await.stderr;

    assert!(
        ["confidential", ANN, &token]
            .iter()
            .all(|text| !log.contains(text)),
        "{log}"
    );
    let lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let calls: Vec<_> = lines
        .filter(|line| line["message"] == "tools/call" && line["elapsed_ms"].is_number())
        .map(|line| {
            json!([
                line["domain"],
                line["tool"],
                line["outcome"],
                line["caller"]
            ])
        })
        .collect();
    let expected = [
        json!(["lab", "echo_text", "ok", "key:ann"]),
        json!(["lab", "count_numbers", "invalid_arguments", "key:ann"]),
        json!(["lab", "panic_now", "panic", "key:ann"]),
        json!(["lab", "old_echo", "ok", "oauth:line\nbreak"]),
    ];
    assert_eq!(calls, expected);
}

#[tokio::test]
async fn a_subject_cannot_start_a_line_of_the_text_log() {
    let provider = Provider::start().await;
    let server = provider.guard(fixture("lab")).http().await;
    let token = provider.token("/mcp", json!({ "sub": "line\nbreak" }));
    server
        .call("/mcp", "echo_text", json!({ "text": "" }))
        .bearer(&token)
        .send()
        .await;
    assert!(server.process.logged("break").await.contains("echo_text"));
}

#[tokio::test]
async fn metrics_count_by_tool_and_outcome_and_take_no_label_from_a_caller() {
    let server = fixture("lab").http().await;
    let text = json!({ "text": "made_up" });
    for (tool, arguments) in [
        ("echo_text", &text),
        ("echo_text", &text),
        ("echo_text", &json!({})),
        ("old_echo", &text),
        ("made_up", &text),
    ] {
        server.call("/mcp", tool, arguments.clone()).send().await;
    }
    let metrics = server.get("/metrics").send().await.body;
    let labels = |tool, outcome, deprecated| {
        format!(
            r#"domain="lab",tool="{tool}",kind="tool",outcome="{outcome}",deprecated="{deprecated}""#
        )
    };
    let ok = labels("echo_text", "ok", false);
    for line in [
        format!("mcp_calls_total{{{ok}}} 2"),
        format!(
            "mcp_calls_total{{{}}} 1",
            labels("echo_text", "invalid_arguments", false)
        ),
        format!("mcp_calls_total{{{}}} 1", labels("old_echo", "ok", true)),
        format!(r#"mcp_call_duration_seconds_bucket{{{ok},le="300"}} 2"#),
        format!(r#"mcp_call_duration_seconds_bucket{{{ok},le="+Inf"}} 2"#),
        format!("mcp_call_duration_seconds_count{{{ok}}} 2"),
        "mcp_calls_in_flight 0".to_owned(),
    ] {
        assert!(
            metrics.lines().any(|found| found == line),
            "{line} is not in\n{metrics}"
        );
    }
    assert!(!metrics.contains("made_up"));
}
