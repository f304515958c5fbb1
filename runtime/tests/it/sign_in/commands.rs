//! `grants`, `sign-out` and `check`, in a process of their own beside a server on the same SQLite file.

use std::process::{Command, ExitCode};

use super::*;

const FETCHED: &str = "a-token-that-a-call-has-fetched";

fn builder(provider: &str, store: &str, secret: &str) -> Builder {
    let crash = async |ctx: Ctx, _: Value| -> String {
        ctx.redact(toolrack::Secret::new(FETCHED));
        panic!("{FETCHED} is no good")
    };
    tools()
        .tool(Tool::new("counter", "crash", "Panics.").handler(crash))
        .setting("MCP_STORE_URL", store)
        .setting("MCP_PUBLIC_URL", ISSUER)
        .setting("MCP_SIGN_IN", "github")
        .setting("MCP_SIGN_IN_PROVIDER_URL", provider)
        .setting("MCP_SIGN_IN_CLIENT_ID", "app")
        .setting("MCP_SIGN_IN_CLIENT_SECRET", secret)
        .setting("MCP_SIGN_IN_ALLOW", "anyone=counter:* countr:read")
}

/// The command line changes its process, so it cannot run among the other tests.
#[tokio::test]
#[ignore = "`run` starts it as a program"]
async fn program() {
    let Ok(words) = std::env::var("SIGN_IN_COMMAND") else {
        return;
    };
    let words: Vec<_> = words.split('\t').collect();
    let arguments = [&["counter"], &words[3..]].concat();
    let code = builder(words[0], words[1], words[2])
        .run_cli_from(arguments)
        .await;
    std::process::exit((code != ExitCode::SUCCESS).into());
}

/// `words` are the three arguments of `builder`, and then the command's.
async fn run(words: &[&str], is_success: bool, expected: &str) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([
        "--exact",
        "sign_in::commands::program",
        "--ignored",
        "--nocapture",
    ]);
    command.env("SIGN_IN_COMMAND", words.join("\t"));
    let output = tokio::task::spawn_blocking(move || command.output()).await;
    let output = output.unwrap().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        output.status.success() == is_success && text.contains(expected) && !text.contains(FETCHED),
        "{text}"
    );
}

#[tokio::test]
async fn an_operator_checks_lists_and_signs_out() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    let store = &format!("sqlite://{}", folder.path().join("store.db").display());
    let (url, secret) = (&*mock.url, mock::SECRET);
    run(
        &[url, store, secret, "check"],
        true,
        ": https://mcp.test/oauth/callback\n",
    )
    .await;
    run(
        &[url, store, "a-wrong-secret", "check"],
        false,
        "incorrect_client_credentials",
    )
    .await;

    let site = Site::start(builder(url, store, secret)).await;
    let tokens = site.sign_in(&mock, "ada").await;
    run(
        &[url, "", secret, "grants"],
        false,
        "needs the server's MCP_STORE_URL",
    )
    .await;
    run(
        &[url, store, secret, "grants"],
        true,
        &(mock.caller("github", 1) + "\t\"ada\"\t\"Notes\""),
    )
    .await;
    run(
        &[url, store, secret, "sign-out", "ada"],
        false,
        "is not signed in",
    )
    .await;
    run(
        &[url, store, secret, "sign-out", &mock.caller("github", 1)],
        true,
        "is signed out",
    )
    .await;
    assert_eq!(site.call(&tokens, "who").await.status, 401);
    assert_eq!(site.refresh(&tokens).await.field("error"), "invalid_grant");
}

#[tokio::test]
async fn a_panic_is_logged_without_the_calls_token() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    let store = format!("sqlite://{}", folder.path().join("store.db").display());
    let words = [&*mock.url, &store, mock::SECRET, "call", "crash"];
    run(&words, false, "[secret] is no good").await;
}

#[tokio::test]
async fn check_names_what_is_wrong() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    let (url, secret) = (&*mock.url, mock::SECRET);
    let file = folder.path().join("store.db");
    let store = &format!("sqlite://{}", file.display());
    run(
        &[url, store, secret, "check"],
        true,
        "store for sign-in: ok",
    )
    .await;
    run(&[url, store, secret, "check"], true, "\"countr:read\"").await;
    run(
        &[url, store, "wrong", "check"],
        false,
        "Check MCP_SIGN_IN_CLIENT_ID",
    )
    .await;

    std::fs::write(folder.path().join("file"), "").unwrap();
    let unreachable = &format!("sqlite://{}/file/store.db", folder.path().display());
    run(
        &[url, unreachable, secret, "check"],
        false,
        "store for sign-in: FAILED",
    )
    .await;
    mock.state().is_down = true;
    run(
        &[url, store, secret, "check"],
        false,
        "Check that the provider is up",
    )
    .await;
}
