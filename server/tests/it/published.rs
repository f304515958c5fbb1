//! What this server publishes: its contract, its generated pages, and its lint.

use std::{fs, path::Path};

use toolrack_e2e_tests::Program;

/// What a command that needs no settings prints. It must succeed.
async fn output_of(arguments: &[&str]) -> String {
    let program = Program::new(env!("CARGO_BIN_EXE_toolrack-server"));
    let finished = program.args(arguments).run().await;
    assert!(
        finished.status.success(),
        "{}{}",
        finished.stdout,
        finished.stderr
    );
    finished.stdout
}

#[tokio::test]
async fn the_contract_is_current() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/contract.json");
    let report = output_of(&["contract", "check", file]).await;
    assert!(report == "No changes.\n", "{report}");
}

#[tokio::test]
async fn the_generated_pages_are_current() {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for (part, page) in [
        ("domains", "docs/domains/tools.md"),
        ("settings", "docs/reference/settings.md"),
    ] {
        let saved = fs::read_to_string(checkout.join(page)).unwrap();
        let current = output_of(&["docs", "--part", part]).await;
        assert!(
            saved.lines().eq(current.lines()),
            "run `cargo run -- docs --part {part} > {page}`"
        );
    }
}

#[tokio::test]
async fn lint_passes() {
    assert!(output_of(&["lint"]).await.ends_with("No problems.\n"));
}

#[tokio::test]
async fn the_list_has_the_events() {
    assert!(output_of(&["list"]).await.contains("battle.finished"));
    let list = output_of(&["list", "--json"]).await;
    let list: serde_json::Value = serde_json::from_str(&list).unwrap();
    let event = &list["events"][1];
    assert_eq!(event["name"], "workflow.waiting");
    assert_eq!(
        event["payloadSchema"]["properties"]["steps"]["type"],
        "array"
    );
}
