//! `contract check`, with another server's `tools/list` as the old side.

use serde_json::{Value, json};
use toolrack_e2e_tests::Finished;

use crate::fixture;

/// In the form in which schemars, and so rmcp, writes schemas.
const REPLY: &str = include_str!("tools-list.json");

const REPORT: &str = "\
BREAKING   tool `count_pages`, input.query: clients send `limit`, `order`, `query` at the top level, and not inside it; put `#[arg(flatten)]` on this parameter
compatible tool `count_pages`, output: the result is now typed
2 changes, 1 breaking.
";

async fn check(file: impl AsRef<[u8]>) -> Finished {
    let program = fixture("wiki").file("old.json", file);
    program.args(["contract", "check", "old.json"]).run().await
}

fn tools() -> Value {
    serde_json::from_str::<Value>(REPLY).unwrap()["result"]["tools"].take()
}

#[tokio::test]
async fn a_forgotten_flatten_is_all_that_differs_however_the_list_was_saved() {
    let tools = tools();
    let reply = json!({ "jsonrpc": "2.0", "id": 2, "result": { "tools": tools } });
    let hello = json!({ "jsonrpc": "2.0", "id": 1, "result": { "capabilities": { "tools": {} } } });
    let first_page = json!({ "tools": [tools[0]], "nextCursor": "2" });
    let last_page = json!({ "tools": [tools[1], tools[2]], "nextCursor": null });
    let draft_07 = REPLY.replace("$defs", "definitions").replace(
        "https://json-schema.org/draft/2020-12/schema",
        "http://json-schema.org/draft-07/schema#",
    );
    let windows = format!("\u{feff}{}", REPLY.replace('\n', "\r\n"));
    let texts = [
        REPLY.to_owned(),
        reply["result"].to_string(),
        tools.to_string(),
        format!("data: \r\nid: 0\r\n\r\nevent: message\r\ndata: {reply}\r\n\r\n"),
        format!("{hello}\n{reply}\n"),
        format!("{first_page}\n{last_page}\n"),
        REPLY
            .replace("putSchema", "put_schema")
            .replace("readOnlyHint", "read_only_hint"),
        draft_07,
        windows.clone(),
    ];
    let utf_16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in texts.map(String::into_bytes).into_iter().chain([utf_16]) {
        let checked = check(&file).await;
        assert_eq!(
            checked.stdout,
            REPORT,
            "{checked:?}\n{}",
            String::from_utf8_lossy(&file)
        );
        assert_eq!(checked.status.code(), Some(1));
    }
}

#[tokio::test]
async fn real_changes_are_found_behind_the_other_spelling() {
    #[rustfmt::skip]
    let cases = [
        ("/0/name", json!("find"), "BREAKING   tool `find`: removed"),
        ("/0/inputSchema/properties/limit/format", json!("uint64"), "BREAKING   tool `search_pages`, input.limit: maximum 4294967295 added"),
        ("/0/inputSchema/$defs/Order/enum", json!(["newest", "best", "oldest"]), r#"BREAKING   tool `search_pages`, input.order: choice "oldest" removed"#),
        ("/0/outputSchema/$defs/Hit/properties/views/type", json!("integer"), "BREAKING   tool `search_pages`, output.hits[].views: type changed"),
        ("/0/annotations", json!({ "openWorldHint": false }), "BREAKING   tool `search_pages`: openWorldHint changed from false to true"),
    ];
    for (pointer, value, line) in cases {
        let mut tools = tools();
        *tools.pointer_mut(pointer).unwrap() = value;
        let checked = check(tools.to_string()).await;
        assert!(checked.stdout.contains(line), "{line}\n{checked:?}");
    }
}

#[tokio::test]
async fn a_servers_own_list_shows_no_change() {
    let domains = "wiki,shop,lab,lounge,desk";
    let list = fixture(domains).args(["list", "--json"]).run().await.stdout;
    let program = fixture(domains).file("old.json", list);
    let checked = program.args(["contract", "check", "old.json"]).run().await;
    assert_eq!(checked.stdout, "No changes.\n", "{checked:?}");
    assert!(checked.status.success());
}

#[tokio::test]
async fn a_file_that_would_leave_tools_unchecked_is_refused() {
    let tools = tools();
    let mut twin = tools[0].clone();
    twin["description"] = "Another.".into();
    for (file, why) in [
        (
            json!({ "tools": tools, "nextCursor": "2" }),
            "tools are missing",
        ),
        (
            json!({ "id": 2, "error": { "message": "No session" } }),
            "No session",
        ),
        (json!({ "tools": [] }), "lists no tool"),
        (json!({ "name": "shop" }), "lists no tool"),
        (
            json!([tools[0], { "name": "bare" }]),
            "tool number 2: missing field `inputSchema`",
        ),
        (json!([tools[0], twin]), "two tools"),
        (
            json!([{ "name": "odd", "inputSchema": { "type": "Object" } }]),
            "\"odd\"",
        ),
    ] {
        let checked = check(file.to_string()).await;
        assert!(
            !checked.status.success() && checked.stderr.contains(why),
            "{checked:?}"
        );
    }
    let cut_short = check(&REPLY[..REPLY.len() / 2]).await;
    assert!(
        cut_short.stderr.contains("EOF while parsing"),
        "{cut_short:?}"
    );
}

#[tokio::test]
async fn a_list_is_never_overwritten() {
    let program = fixture("wiki").file("old.json", REPLY.replace("limit", "contract_version"));
    let written = program.args(["contract", "write", "old.json"]).run().await;
    assert!(written.stderr.contains("left as it is"), "{written:?}");
}
