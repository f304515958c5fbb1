//! A log that nobody reads, and a log that quotes a user.

use std::process::Stdio;

use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, Command},
};
use toolrack_e2e_tests::{Post, patiently, request};

use crate::fixture;

/// Each call logs its caller, so that these overfill the pipe and the queue.
const CALLS: usize = 700;
const NAME_LENGTH: usize = 10_000;

async fn after_many_calls() -> Child {
    let secret = "0123456789abcdef";
    let mut child = Command::new(env!("CARGO_BIN_EXE_fixture"))
        .args(["--domains", "lab", "--env-file", "/dev/null"])
        .env_clear()
        .envs([("PORT", "0"), ("LOG_FORMAT", "json")])
        .env(
            "MCP_API_KEYS",
            format!("{}:{secret}", "n".repeat(NAME_LENGTH)),
        )
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let banner = patiently("the banner", lines.next_line()).await;
    let banner = banner.unwrap().unwrap();
    let url = format!(
        "http://127.0.0.1:{}/mcp",
        banner.rsplit(' ').next().unwrap()
    );
    let params = json!({ "name": "echo_text", "arguments": { "text": "hi" } });
    let call = Post::to(&url, &request(1, "tools/call", params)).bearer(secret);
    for _ in 0..CALLS {
        assert_eq!(call.clone().send().await.text(), "hi");
    }
    child
}

async fn terminate(child: &Child) {
    let kill = format!("kill -TERM {}", child.id().unwrap());
    let sent = Command::new("sh").args(["-c", &kill]).status().await;
    assert!(sent.unwrap().success());
}

#[tokio::test]
async fn an_unread_log_stops_neither_calls_nor_the_exit() {
    let mut child = after_many_calls().await;
    terminate(&child).await;
    assert!(patiently("the exit", child.wait()).await.unwrap().success());
}

#[tokio::test]
async fn each_line_is_written_or_counted_as_dropped() {
    let mut child = after_many_calls().await;
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    let mut log = String::new();
    let mut line = String::new();
    while !line.contains("were dropped") {
        line.clear();
        let read = patiently("the count", stderr.read_line(&mut line)).await;
        assert_ne!(read.unwrap(), 0);
        log += &line;
    }
    terminate(&child).await;
    patiently("the rest", stderr.read_to_string(&mut log))
        .await
        .unwrap();

    let count: serde_json::Value = serde_json::from_str(&line).unwrap();
    let written = log.matches(r#""outcome":"ok""#).count() as u64;
    assert_eq!(written + count["dropped"].as_u64().unwrap(), CALLS as u64);
    assert!(log.contains("shutting down"));
}

#[tokio::test]
async fn text_that_a_tool_logs_forges_no_line_and_drives_no_terminal() {
    let mut server = fixture("lab").env("FIXTURE_MAIN", "logging tool").stdio();
    let text = "a\nERROR forged\r\u{1b}[2J\u{9b}";
    server.call("log_text", json!({ "text": text })).await;
    let log = server.finish().await.1.stderr;
    let lines: Vec<_> = log.lines().filter(|line| line.contains("forged")).collect();
    assert_eq!(lines.len(), 1, "{log}");
    assert!(!lines[0].contains(char::is_control), "{log}");
    assert!(
        lines[0].ends_with(r"field=a\nERROR forged\r\u{1b}[2J\u{9b}"),
        "{log}"
    );
}
