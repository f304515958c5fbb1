//! A program that writes its own `main`.

use serde_json::json;
use toolrack_e2e_tests::text_of;

use crate::fixture;

#[tokio::test]
async fn the_programs_panic_hook_is_called_and_is_given_no_secret() {
    let token = "hunter2-hunter2";
    let program = fixture("lab,vault")
        .env("VAULT_TOKEN", token)
        .env("VAULT_NAME", "main");
    let mut server = program.env("FIXTURE_MAIN", "panic hook").stdio();
    server.call("panic_now", json!({})).await;
    server.call("leak_token", json!({ "how": "panic" })).await;
    let log = server.finish().await.1.stderr;
    assert_eq!(log.matches("own hook: ").count(), 2, "{log}");
    assert!(log.contains("\nthe lab is on fire\n"), "{log}");
    assert!(log.contains("\nGET /open?token=[secret] failed\n"), "{log}");
    assert_eq!(log.matches("toolrack: panic").count(), 2, "{log}");
    assert!(!log.contains(token), "{log}");
}

#[tokio::test]
async fn without_a_hook_of_its_own_a_panic_is_only_logged() {
    let mut server = fixture("lab").stdio();
    server.call("panic_now", json!({})).await;
    let log = server.finish().await.1.stderr;
    assert!(
        log.contains("on fire") && !log.contains("thread '"),
        "{log}"
    );
}

#[tokio::test]
async fn the_settings_of_http_do_not_stop_stdio() {
    for main in ["builder on stdio", "server on stdio"] {
        for (name, value) in [
            ("MCP_PUBLIC_URL", "https://mcp.example.test"),
            ("MCP_API_KEYS", "ada:short"),
            ("MCP_RATE_LIMIT", "plenty"),
        ] {
            let mut server = fixture("lab")
                .env("FIXTURE_MAIN", main)
                .env(name, value)
                .stdio();
            let reply = server.call("echo_text", json!({ "text": "hello" })).await;
            assert_eq!(text_of(&reply), "hello", "{main}, {name}");
        }
    }
}

#[tokio::test]
async fn they_still_stop_that_server_from_serving_http() {
    let builder = || {
        let builder = toolrack::Server::builder()
            .without_environment()
            .domains(["desk"]);
        builder
            .local_only()
            .setting("MCP_PUBLIC_URL", "https://mcp.example.test")
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = builder().start().await.unwrap();
    for error in [
        server.serve_http(listener).await.unwrap_err(),
        builder().router().await.unwrap_err(),
    ] {
        assert!(error.to_string().contains("anyone could call"), "{error}");
    }
}

/// After a call: whether the process has a watchdog thread, and whether it handles SIGTERM.
#[cfg(target_os = "linux")]
async fn process_changes(main: &str) -> (bool, bool) {
    let mut server = fixture("lab")
        .env("FIXTURE_MAIN", main)
        .env("TOKIO_WORKER_THREADS", "2")
        .stdio();
    server.call("sleep_for", json!({ "ms": 50 })).await;
    let folder = format!("/proc/{}", server.process.child.id().unwrap());
    let has_watchdog = std::fs::read_dir(format!("{folder}/task"))
        .unwrap()
        .filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("comm")).ok())
        .any(|name| name.contains("watch"));
    let status = std::fs::read_to_string(format!("{folder}/status")).unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:"));
    let caught = u64::from_str_radix(caught.unwrap().trim(), 16).unwrap();
    const SIGTERM: u64 = 1 << 14;
    (has_watchdog, caught & SIGTERM != 0)
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn only_the_command_line_starts_a_watchdog_and_handles_signals() {
    assert_eq!(process_changes("run_main").await, (true, true));
    assert_eq!(process_changes("builder on stdio").await, (false, false));
    assert_eq!(process_changes("server on stdio").await, (false, false));
}

#[tokio::test]
async fn an_embedded_server_installs_no_panic_hook_and_no_logger() {
    let mut server = fixture("lab")
        .env("FIXTURE_MAIN", "server on stdio")
        .stdio();
    server.call("panic_now", json!({})).await;
    let log = server.finish().await.1.stderr;
    assert!(
        log.contains("thread '") && !log.contains("toolrack:"),
        "{log}"
    );
}

#[tokio::test]
async fn under_a_subcommand_the_help_and_the_hints_name_it() {
    for (words, code, text) in [
        ("mcp list", 0, "echo_text"),
        ("mcp --help", 0, "Usage: fixture mcp [OPTIONS]"),
        ("mcp call", 2, "Usage: fixture mcp call <TOOL>"),
        ("mcp call zzzzzzzz", 1, "The `fixture mcp list` command"),
        (
            "mcp contract check none.json",
            1,
            "`fixture mcp contract write`",
        ),
        ("mcp settings", 0, "`fixture mcp settings`"),
        ("mcp docs", 0, "`fixture mcp docs`"),
        ("call zzzzzzzz", 1, "The `list` command"),
    ] {
        let ran = fixture("lab").args(words.split(' ')).run().await;
        assert_eq!(ran.status.code(), Some(code), "{ran:?}");
        assert!(
            ran.stdout.contains(text) || ran.stderr.contains(text),
            "{ran:?}"
        );
    }
    let mut server = fixture("lab").args(["mcp"]).stdio();
    let reply = server.call("echo_text", json!({ "text": "hello" })).await;
    assert_eq!(text_of(&reply), "hello");
}

#[tokio::test]
async fn stdio_can_be_the_default_and_http_still_be_asked_for() {
    use tokio::io::AsyncWriteExt;

    let program = || fixture("lab").env("FIXTURE_MAIN", "stdio by default");
    // As with the command `stdio`, the folder's `.env` is not read.
    let mut server = program().file(".env", "MCP_MAX_DEPTH=deep").spawn();
    let ping = b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n";
    server
        .child
        .stdin
        .as_mut()
        .unwrap()
        .write_all(ping)
        .await
        .unwrap();
    let finished = server.finish().await;
    assert_eq!(
        finished.stdout,
        "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n"
    );

    let help = program().args(["--help"]).run().await.stdout;
    assert!(help.contains("With no command, it serves stdio."), "{help}");
    let server = program().env("MCP_TRANSPORT", "http").http().await;
    assert_eq!(server.get("/health").send().await.status, 200);
}
