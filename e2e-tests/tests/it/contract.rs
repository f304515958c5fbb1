//! `contract`. The binary cannot change, so each test changes the file: the build that came before.

use std::fs;

use serde_json::{Value, json};
use toolrack_e2e_tests::Finished;

use crate::fixture;

/// As the first release wrote it. Never regenerate it.
const VERSION_1: &str = include_str!("contract-v1.json");

async fn check(file: impl AsRef<[u8]>) -> Finished {
    let program = fixture("shop").file("contract.json", file);
    program
        .args(["contract", "check", "contract.json"])
        .run()
        .await
}

/// The outcome, and what the file holds afterwards.
async fn write_over(before: Option<&str>) -> (Finished, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("contract.json");
    if let Some(before) = before {
        fs::write(&path, before).unwrap();
    }
    let written = fixture("shop")
        .args(["contract", "write"])
        .args([&path])
        .run()
        .await;
    (written, fs::read_to_string(path).unwrap())
}

/// The version 1 file with one value set, or removed if it is null.
fn edited(pointer: &str, value: Value) -> String {
    let mut contract: Value = serde_json::from_str(VERSION_1).unwrap();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let parent = contract
        .pointer_mut(parent)
        .unwrap()
        .as_object_mut()
        .unwrap();
    match value {
        Value::Null => parent.remove(key),
        value => parent.insert(key.to_owned(), value),
    };
    contract.to_string()
}

#[tokio::test]
async fn what_is_written_needs_no_settings_covers_disabled_tools_and_passes() {
    let (written, file) = write_over(None).await;
    assert!(written.status.success(), "{written:?}");
    assert!(file.contains("\n    \"shutter_shop\": {\n"), "{file}");
    assert_eq!(check(file).await.stdout, "No changes.\n");
}

#[tokio::test]
async fn a_version_1_file_opens_however_an_editor_saved_it() {
    let windows = format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"));
    let utf_16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [VERSION_1.as_bytes(), windows.as_bytes(), &utf_16] {
        let checked = check(file).await;
        assert_eq!(checked.stdout, "No changes.\n", "{checked:?}");
    }
}

#[tokio::test]
async fn each_change_is_named_and_only_a_breaking_one_fails() {
    let gone = |deprecated| json!({"route": "/shop/mcp", "description": "", "deprecated": deprecated, "input": {}});
    let (input, order) = (
        "/tools/list_orders/input",
        "/tools/list_orders/output/properties/result/items",
    );
    let at = |base: &str, rest: &str| format!("{base}/{rest}");
    #[rustfmt::skip]
    let cases = [
        (at("/tools", "get_order"), gone(false), "BREAKING   tool `get_order`: removed"),
        (at("/tools", "get_order"), gone(true), "compatible tool `get_order`: removed after its deprecation"),
        (at("/tools", "list_orders"), Value::Null, "compatible tool `list_orders`: added"),
        (at("/prompts", "say_bye"), gone(false), "BREAKING   prompt `say_bye`: removed"),
        (at("/resources/receipt", "uri"), json!("shop://{id}"), "BREAKING   resource `receipt`: URI changed"),
        (at("/tools/list_orders", "route"), json!("/old/mcp"), "BREAKING   tool `list_orders`: route changed"),
        (at("/tools/list_orders", "scope"), Value::Null, r#"BREAKING   tool `list_orders`: scope "shop:read" added"#),
        (at("/tools/shutter_shop", "scope"), json!("a"), r#"compatible tool `shutter_shop`: scope "a" removed"#),
        (at("/tools/shutter_shop", "annotations"), json!({"readOnlyHint": true}), "BREAKING   tool `shutter_shop`: readOnlyHint"),
        (at("/tools/shutter_shop", "output"), json!({}), "BREAKING   tool `shutter_shop`, output: the result is no longer typed"),
        (at("/tools/shutter_shop", "task"), json!("required"), "compatible tool `shutter_shop`: it is no longer a task"),
        (at("/tools/shutter_shop", "resume"), json!(true), "BREAKING   tool `shutter_shop`: it no longer resumes"),
        (at("/tools/shutter_shop", "at_most_once"), json!(true), "BREAKING   tool `shutter_shop`: it no longer runs at most once"),
        (at("/tools/list_orders", "unlisted"), json!(true), "compatible tool `list_orders`: now listed"),
        (at("/tools/list_orders", "description"), json!(""), "compatible tool `list_orders`: description changed"),
        (at(input, "properties/sort"), json!({}), "BREAKING   tool `list_orders`, input.sort: removed"),
        (at(input, "properties/limit"), Value::Null, "compatible tool `list_orders`, input.limit: added"),
        (at(input, "required"), Value::Null, "BREAKING   tool `list_orders`, input.like: now required"),
        (input.to_owned(), json!({"type": "object", "additionalProperties": false}), "BREAKING   tool `list_orders`, input.like: added, and required"),
        (at(input, "properties/limit/type"), json!("number"), "BREAKING   tool `list_orders`, input.limit: type changed"),
        (at(input, "properties/limit/maximum"), json!(99), "BREAKING   tool `list_orders`, input.limit: maximum changed from 99 to 50"),
        (at(input, "properties/limit/maximum"), json!(20), "compatible tool `list_orders`, input.limit: maximum changed from 20 to 50"),
        (at(input, "properties/limit/default"), json!(20), "BREAKING   tool `list_orders`, input.limit: default changed"),
        (at(input, "properties/limit/novel"), json!(1), "BREAKING   tool `list_orders`, input.limit: novel 1 removed"),
        (at(input, "properties/like/items/properties/status/enum"), json!(["open", "paid", "lost"]), r#"BREAKING   tool `list_orders`, input.like[].status: choice "lost" removed"#),
        (at(input, "properties/like/items/properties/status/enum"), json!(["open"]), r#"compatible tool `list_orders`, input.like[].status: choice "paid" added"#),
        (at(order, "properties/total"), json!({}), "BREAKING   tool `list_orders`, output.result[].total: removed"),
        (at(order, "properties/item"), Value::Null, "compatible tool `list_orders`, output.result[].item: added"),
        (at(order, "properties/note/type"), json!("string"), "BREAKING   tool `list_orders`, output.result[].note: type changed"),
        (at(order, "properties/status/enum"), json!(["open"]), r#"BREAKING   tool `list_orders`, output.result[].status: choice "paid" added"#),
    ];
    for (pointer, value, line) in cases {
        let checked = check(edited(&pointer, value)).await;
        assert!(checked.stdout.starts_with(line), "{line}\n{checked:?}");
        assert_eq!(
            checked.status.success(),
            line.starts_with("compatible"),
            "{checked:?}"
        );
    }
}

#[tokio::test]
async fn an_unlisted_tool_is_recorded_in_version_3() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("contract.json");
    let contract = |action| {
        let program = fixture("shop").env("FIXTURE_MAIN", "unlisted tool");
        program.args(["contract", action]).args([&path]).run()
    };
    assert!(contract("write").await.status.success());
    let written = fs::read_to_string(&path).unwrap();
    let mut file: Value = serde_json::from_str(&written).unwrap();
    assert_eq!(file["contract_version"], 3);
    assert_eq!(contract("check").await.stdout, "No changes.\n");
    let removed = check(written).await.stdout;
    assert!(
        removed.starts_with("BREAKING   tool `shop.old_search`: removed"),
        "{removed}"
    );

    file["tools"]["shop.old_search"]["unlisted"] = false.into();
    for (deprecated, line) in [
        (false, "BREAKING   tool `shop.old_search`: unlisted without"),
        (true, "compatible tool `shop.old_search`: unlisted after"),
    ] {
        file["tools"]["shop.old_search"]["deprecated"] = deprecated.into();
        fs::write(&path, file.to_string()).unwrap();
        let checked = contract("check").await;
        assert!(checked.stdout.starts_with(line), "{checked:?}");
    }
}

#[tokio::test]
async fn a_file_from_a_newer_version_is_neither_checked_nor_replaced() {
    let newer = r#"{"contract_version": 5, "tools": []}"#;
    let (written, file) = write_over(Some(newer)).await;
    assert_eq!(file, newer);
    for refused in [written, check(newer).await] {
        assert!(!refused.status.success());
        assert!(
            refused.stderr.contains("has contract version 5"),
            "{refused:?}"
        );
    }
}

#[tokio::test]
async fn only_a_contract_is_replaced() {
    let (refused, file) = write_over(Some("[package]\n")).await;
    assert!(
        !refused.status.success() && file == "[package]\n",
        "{refused:?}"
    );

    let conflicted = format!("<<<<<<< ours\n{VERSION_1}");
    let checked = check(&conflicted).await;
    assert!(
        !checked.status.success() && checked.stderr.contains("line 1"),
        "{checked:?}"
    );
    // Other domains' entries could not be kept from it, so only a whole contract replaces it.
    let (refused, file) = write_over(Some(&conflicted)).await;
    assert!(
        !refused.status.success() && file == conflicted,
        "{refused:?}"
    );
    let whole = crate::fixture("").file("contract.json", conflicted);
    assert!(
        whole
            .args(["contract", "write", "contract.json"])
            .run()
            .await
            .status
            .success()
    );
}

#[tokio::test]
async fn a_mistyped_schema_fails() {
    let pointer = "/tools/list_orders/input/properties/limit/type";
    let checked = check(edited(pointer, json!("Integer"))).await;
    assert!(!checked.status.success(), "{checked:?}");
    assert!(checked.stderr.contains("`list_orders`") && checked.stderr.contains("limit/type"));
}

#[tokio::test]
async fn a_missing_file_fails() {
    let checked = fixture("shop")
        .args(["contract", "check", "none.json"])
        .run()
        .await;
    assert!(
        !checked.status.success() && checked.stderr.contains("contract write"),
        "{checked:?}"
    );
}
