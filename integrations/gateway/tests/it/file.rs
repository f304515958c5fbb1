//! The gateway file, as people keep it.

use serde_json::json;
use toolrack::Server;
use toolrack_gateway::Gateway;

use crate::{
    log::Log,
    support::{TOKEN, names, start},
};

const DOCUMENT: &str = "
openapi: 3.1.0
paths:
  /pets:
    get: &listing
      operationId: findPets
      responses: {200: {description: Pets}}
    post:
      <<: *listing
      operationId: addPet
";

async fn served(file: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    let client = start(&[
        ("mcp.json", file.as_ref()),
        ("pets.yaml", DOCUMENT.as_bytes()),
    ])
    .await?;
    Ok(names(&client).await)
}

fn with_entry(more: &str) -> String {
    format!(
        r#"{{"mcpServers": {{"pets": {{"openapi": "pets.yaml", "url": "http://127.0.0.1:1", {more}}}}}}}"#
    )
}

#[tokio::test]
async fn a_file_is_read_as_people_save_it() {
    let file = r#"{ // VS Code's own.
      "inputs": [{"id": "api-token"}],
      "servers": {
        "my pets": {
          "openapi": "${workspaceFolder}/pets.yaml", /* Here. */
          "URL": "http://127.0.0.1:${PETS_PORT:-1}",
          "headers": {"X-A": "${input:api-token}", "X-B": "${env:API_TOKEN}", "X-C": "$${KEPT}"},
          "autoApprove": [], "includeTools": "FIND*",
        },
        "off": {"command": "${UNSET}", "disabled": true},
        "old": {"type": "sse", "url": "http://127.0.0.1:1/sse"},
      },
    }"#;
    let windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [file.as_bytes(), windows.as_bytes(), &utf16] {
        assert_eq!(served(bytes).await.unwrap(), ["my_pets_findPets"]);
    }
}

#[tokio::test]
async fn each_mistake_is_named_and_no_value_is_quoted() {
    for (more, expected) in [
        (
            r#""headers": {"A": "${NO_ONE}", "B": "${NO_TWO}"}"#,
            "NO_ONE, which is not set; in",
        ),
        (
            r#""headers": {"A": "x\n${API_TOKEN}"}"#,
            "HTTP does not allow",
        ),
        (
            r#""prefix": "${API_TOKEN}""#,
            "`prefix` must be true or false",
        ),
        (r#""excludes": ["add*"]"#, "Did you mean `exclude`?"),
        (
            r#""exclude": ["a"], "exclude": ["b"]"#,
            r#"the key "exclude" twice"#,
        ),
        (r#""command": "x""#, "cannot be used with"),
        (r#""timeout_secs": -1"#, "must be above 0"),
        (r#""scope": "a b""#, "must be one scope"),
        (r#""a": 1 "b": 2"#, "line 1"),
    ] {
        let error = served(with_entry(more)).await.unwrap_err();
        assert!(
            error.contains(expected) && !error.contains(TOKEN),
            "{error}"
        );
    }
    for (file, expected) in [
        ("", "it is empty"),
        (r#"{"pets": {}}"#, "`mcpServers` or `servers`"),
        (
            r#"{"servers": {"a": {"openapi": "none.yaml"}}}"#,
            "none.yaml: it cannot be read",
        ),
        (
            r#"{"servers": {"a": {"openapi": "pets.yaml"}}}"#,
            "give the entry a `url`",
        ),
        (
            r#"{"servers": {"a": {"openapi": "mcp.json"}}}"#,
            "not OpenAPI 3",
        ),
    ] {
        let error = served(file).await.unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn an_entry_chooses_what_is_served() {
    for (more, expected) in [
        (r#""prefix": false"#, &["addPet", "findPets"][..]),
        (r#""exclude": ["POST *"]"#, &["pets_findPets"][..]),
        (
            r#""include": ["*Pet*"], "exclude": ["pets_f*s"]"#,
            &["pets_addPet"][..],
        ),
        (r#""include": []"#, &[][..]),
    ] {
        assert_eq!(served(with_entry(more)).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn without_a_file_the_lists_are_static() {
    let tool = toolrack::Tool::new("own", "get_one", "One.");
    let tool = tool.handler(|_, _: serde_json::Value| async { 1 });
    let builder = || {
        Server::builder()
            .tool(tool.clone())
            .provider(Gateway::from_settings())
    };
    let client = builder().test_client().await.unwrap();
    let listed = client.request("tools/list", json!({})).await.unwrap();
    assert_eq!(listed["ttlMs"], 60_000);

    let slip = builder()
        .setting("MCP_GATEWAY_FIL", "x")
        .test_client()
        .await;
    let error = slip.err().unwrap().to_string();
    assert!(error.contains("Did you mean MCP_GATEWAY_FILE?"), "{error}");
}

#[tokio::test]
async fn other_clients_lists_of_tools_are_honoured() {
    for more in [
        r#""allowedTools": ["findPets"]"#,
        r#""enabled_tools": ["findPets"]"#,
        r#""Tools": ["findPets"], "toolFilters": null"#,
        r#""tools": ["*"], "blockedTools": ["addPet"]"#,
        r#""disallowed-tools": ["addPet"], "read_only": false, "shared": true"#,
    ] {
        let served = served(with_entry(more)).await;
        assert_eq!(served.unwrap(), ["pets_findPets"], "{more}");
    }
}

#[tokio::test]
async fn a_key_that_would_narrow_what_is_served_is_never_ignored() {
    for (more, expected) in [
        (r#""scopes": ["admin"]"#, "Did you mean `scope`?"),
        (r#""scpoe": "admin""#, "Did you mean `scope`?"),
        (r#""disbaled": true"#, "Did you mean `disabled`?"),
        (r#""alowedTools": []"#, "Did you mean `allowedTools`?"),
        (r#""read_only": true"#, "`read_only` is not supported"),
        (r#""ReadOnly": "true""#, "`read_only` is not supported"),
        (r#""raed_only": true"#, "Did you mean `read_only`?"),
        (
            r#""tools": {"addPet": false}"#,
            "`tools.addPet` must be an object",
        ),
        (r#""tools": [{"name": "addPet"}]"#, "`tools` must be a list"),
        (r#""disabledTools": true"#, "`disabledTools` must be a list"),
        (r#""toolFilters": {"allowed": []}"#, "`toolFilters` is not"),
        (r#""denylist": ["addPet"]"#, "`denylist` is not"),
        (r#""prompts": false"#, "`prompts` is not"),
        (
            r#""exclude": [], "Exclude": ["addPet"]"#,
            "`Exclude` repeats",
        ),
        (r#""tools": ["*"], "include": ["findPets"]"#, "Keep one"),
    ] {
        let error = served(with_entry(more)).await.expect_err(more);
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn other_unknown_keys_are_logged_without_their_values() {
    let log = Log::start();
    let more = r#""alwaysAllow": ["kept-quiet"], "tool_timeout_sec": 5, "shared": true"#;
    let file = with_entry(more).replace(r#""pets":"#, r#""unknown_keys":"#);
    let file = file.replacen('{', r#"{"disabledServers": [], "#, 1);
    assert_eq!(served(file).await.unwrap().len(), 2);
    let lines = log.lines(&["WARN", "unknown_keys", "ignored"]);
    assert!(
        lines[0].contains("alwaysAllow, tool_timeout_sec\""),
        "{lines:?}"
    );
    assert!(log.lines(&["kept-quiet"]).is_empty());
    assert_eq!(log.lines(&["WARN", "disabledServers"]).len(), 1);
}
