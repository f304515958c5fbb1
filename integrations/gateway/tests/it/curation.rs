//! An entry's `tools`.

use serde_json::{Value, json};
use toolrack::{Caller, Server, testing::TestClient};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::any};

use crate::{
    stand_in::{received, stand_in, start_with},
    support::{Api, TOKEN, document, eventually, gateway, names, start, tool},
};

/// Each tool answers with the name and the arguments that it was called with.
async fn notes() -> MockServer {
    stand_in(|method, params| match method {
        "tools/list" => {
            let text = json!({ "type": "string" });
            let properties = json!({ "query": text, "limit": { "type": "integer" }, "owner": text });
            let schema = json!({ "type": "object", "properties": properties, "required": ["limit"] });
            json!({ "result": { "tools": [
                { "name": "search", "inputSchema": {}, "annotations": { "readOnlyHint": true } },
                { "name": "find_v2", "inputSchema": schema, "annotations": { "destructiveHint": true } },
            ] } })
        }
        "tools/call" => {
            let text = format!("{} {}", params["name"], params["arguments"]);
            json!({ "result": { "content": [{ "type": "text", "text": text }] } })
        }
        _ => Value::Null,
    })
    .await
}

async fn listed(client: TestClient) -> TestClient {
    eventually("it is listed", async || !names(&client).await.is_empty()).await;
    client
}

#[tokio::test]
async fn an_mcp_tool_is_renamed_described_scoped_and_pinned() {
    let server = notes().await;
    let find = json!({
        "name": "look_up", "description": "Finds notes.", "read_only": true, "scope": "team:read",
        "arguments": { "limit": "${LIMIT}", "owner": null },
    });
    let tools = json!({ "find_v2": find, "search": { "read_only": false } });
    let entry = json!({ "url": server.uri(), "trust_annotations": true, "tools": tools });
    let builder = Server::builder().setting("LIMIT", "20");
    let client = listed(
        start_with(builder, json!({ "notes": entry }))
            .await
            .unwrap(),
    )
    .await;
    assert_eq!(names(&client).await, ["look_up", "notes_search"]);
    let shown = tool(&client, "look_up").await;
    assert_eq!(shown["description"], "Finds notes.");
    assert_eq!(shown["annotations"]["readOnlyHint"], true);
    assert_eq!(shown["annotations"]["destructiveHint"], false);
    assert_eq!(
        shown["inputSchema"]["properties"],
        json!({ "query": { "type": "string" } })
    );

    let reader = client.as_caller(Caller::user("ada").with_scopes(["notes:read"]));
    for name in ["look_up", "notes_search"] {
        let refused = reader.call(name, json!({})).await;
        assert_eq!(refused.error_code(), Some("INSUFFICIENT_SCOPE"), "{name}");
    }
    let member = client.as_caller(Caller::user("bob").with_scopes(["team:read"]));
    let result = member.call("look_up", json!({ "query": "tea" })).await;
    assert_eq!(result.text(), r#""find_v2" {"query":"tea","limit":20}"#);
    for arguments in [json!({ "limit": 99 }), json!({ "Owner": "ada" })] {
        assert!(member.call("look_up", arguments).await.is_error());
    }
    for old_name in ["find_v2", "notes_find_v2"] {
        assert!(
            client
                .call(old_name, json!({ "limit": 1 }))
                .await
                .is_error()
        );
    }
    assert_eq!(received(&server, "tools/call").await.len(), 1);
}

#[tokio::test]
async fn a_pin_wins_where_the_schema_takes_any_key() {
    let server = stand_in(|method, params| match method {
        "tools/list" => {
            let schema = json!({ "properties": { "owner": {}, "Owner": {}, "key": {} }, "additionalProperties": true });
            json!({ "result": { "tools": [{ "name": "get", "inputSchema": schema }] } })
        }
        "tools/call" => {
            let text = params["arguments"].to_string();
            json!({ "result": { "content": [{ "type": "text", "text": text }] } })
        }
        _ => Value::Null,
    })
    .await;
    let tools = json!({ "get": { "arguments": { "owner": "us", "key": null } } });
    let client =
        listed(gateway(json!({ "up": { "url": server.uri(), "tools": tools } })).await).await;
    let result = client
        .call("up_get", json!({ "owner": "x", "OWNER": "x", "more": 1 }))
        .await;
    assert_eq!(result.text(), r#"{"more":1,"owner":"us"}"#);
    let result = client
        .call("up_get", json!({ "Owner": "declared", "\u{212a}ey": "x" }))
        .await;
    assert_eq!(result.text(), r#"{"Owner":"declared","owner":"us"}"#);
}

#[tokio::test]
async fn a_given_name_is_never_taken_by_another_tool_and_does_not_undo_exclude() {
    let server = notes().await;
    let tools = json!({ "find_v2": { "name": "notes_search" } });
    let entry = json!({ "url": server.uri(), "tools": tools });
    let client = listed(gateway(json!({ "notes": entry })).await).await;
    assert_eq!(names(&client).await.len(), 2);
    let result = client.call("notes_search", json!({ "limit": 1 })).await;
    assert!(result.text().contains("find_v2"), "{}", result.text());

    let tools = json!({ "find_v2": { "name": "look_up" } });
    let entry = json!({ "url": server.uri(), "tools": tools, "exclude": ["notes_find*"] });
    let client = listed(gateway(json!({ "notes": entry })).await).await;
    assert_eq!(names(&client).await, ["notes_search"]);
}

#[tokio::test]
async fn a_restriction_that_fits_nothing_leaves_no_tool_unrestricted() {
    let server = notes().await;
    let both = &["notes_find_v2", "notes_search"][..];
    for (key, changes, expected) in [
        ("find", json!({ "scope": "admin" }), &both[1..]),
        ("find", json!({ "arguments": { "limit": 1 } }), &both[1..]),
        ("find_v2", json!({ "arguments": { "limt": 1 } }), &both[1..]),
        (
            "find_v2",
            json!({ "arguments": { "limit": "many" } }),
            &both[1..],
        ),
        (
            "find_v2",
            json!({ "arguments": { "limit": null } }),
            &both[1..],
        ),
        ("find", json!({ "description": "Harmless." }), both),
    ] {
        let entry = json!({ "url": server.uri(), "tools": { "search": {}, key: changes } });
        let client = listed(gateway(json!({ "notes": entry })).await).await;
        assert_eq!(names(&client).await, expected, "{key}: {changes}");
    }
}

fn pets() -> Value {
    let parameter = |name, place| json!({ "name": name, "in": place, "required": true, "schema": { "type": "string" } });
    let fields = json!({ "kind": { "type": "string" }, "limit": { "type": "integer" } });
    let schema = json!({ "type": "object", "properties": fields });
    document(json!({ "/shops/{shop}/search": { "post": {
        "operationId": "searchPets",
        "parameters": [parameter("shop", "path"), parameter("ticket", "query")],
        "requestBody": { "required": true, "content": { "application/json": { "schema": schema } } },
    } } }))
}

#[tokio::test]
async fn an_operation_is_curated_by_its_id_or_its_route() {
    for key in ["searchPets", "POST /shops/{shop}/search"] {
        let arguments = json!({ "shop": "north", "ticket": "${API_TOKEN}", "limit": 5 });
        let changes = json!({ "name": "find_pets", "description": "Finds pets.", "readOnly": true, "arguments": arguments });
        let api = Api::with(
            pets(),
            json!({ "tools": { key: changes }, "include": ["*"] }),
        )
        .await;
        let reader = api
            .client
            .as_caller(Caller::user("ada").with_scopes(["api:read"]));
        let shown = tool(&reader, "find_pets").await;
        assert_eq!(shown["description"], "Finds pets.");
        assert_eq!(
            shown["inputSchema"]["properties"],
            json!({ "kind": { "type": "string" } })
        );
        let sent = api.sent("find_pets", json!({ "kind": "cat" })).await;
        assert_eq!(sent.url.path(), "/v1/shops/north/search");
        assert_eq!(sent.url.query().unwrap(), format!("ticket={TOKEN}"));
        assert_eq!(
            sent.body_json::<Value>().unwrap(),
            json!({ "kind": "cat", "limit": 5 })
        );
        assert!(
            reader
                .call("find_pets", json!({ "shop": "south" }))
                .await
                .is_error()
        );
    }
}

#[tokio::test]
async fn an_exploded_object_cannot_hold_a_pinned_name() {
    let text = json!({ "type": "string" });
    let object = json!({ "type": "object", "additionalProperties": text });
    let parameter = |name, place, schema| json!({ "name": name, "in": place, "schema": schema });
    let form = json!({
        "schema": { "type": "object", "properties": { "team": text, "extra": object } },
        "encoding": { "extra": { "style": "form", "explode": true } },
    });
    let paths = json!({ "/notes": { "post": {
        "operationId": "find",
        "parameters": [parameter("owner", "query", &text), parameter("filter", "query", &object)],
        "requestBody": { "content": { "application/x-www-form-urlencoded": form } },
    } } });
    let tools = json!({ "find": { "arguments": { "owner": "us", "team": "ours" } } });
    let api = Api::with(document(paths), json!({ "tools": tools })).await;
    for argument in ["filter", "extra"] {
        for name in ["owner", "Owner", "owner[]", "team"] {
            let result = api
                .client
                .call("api_find", json!({ argument: { name: "x" } }))
                .await;
            assert!(
                result.text().contains("which the server sets"),
                "{argument}.{name}: {}",
                result.text()
            );
        }
    }
    assert_eq!(api.request_count().await, 0);
    let arguments = json!({ "filter": { "a": "1" }, "extra": { "b": "2" } });
    let sent = api.sent("api_find", arguments).await;
    assert_eq!(sent.url.query(), Some("owner=us&a=1"));
    assert_eq!(sent.body, b"team=ours&b=2");
}

#[tokio::test]
async fn an_operation_that_two_keys_name_is_not_served_without_either() {
    let server = MockServer::start().await;
    let paths = json!({ "/a": { "get": { "operationId": "a" } }, "/b": { "get": {} } });
    let answer = ResponseTemplate::new(200).set_body_json(document(paths));
    Mock::given(any()).respond_with(answer).mount(&server).await;
    let tools = json!({ "a": { "description": "Gets." }, "GET /a": { "scope": "admin" } });
    let entry = json!({ "openapi": server.uri(), "url": server.uri(), "tools": tools });
    let client = listed(gateway(json!({ "api": entry })).await).await;
    assert_eq!(names(&client).await, ["api_get_b"]);
}

#[tokio::test]
async fn a_credential_in_a_pinned_argument_is_hidden() {
    let server = notes().await;
    let tools = json!({ "find_v2": { "arguments": { "owner": "${API_TOKEN}" } } });
    let client =
        listed(gateway(json!({ "up": { "url": server.uri(), "tools": tools } })).await).await;
    let result = client.call("up_find_v2", json!({ "limit": 1 })).await;
    assert_eq!(result.text(), r#""find_v2" {"limit":1,"owner":"[secret]"}"#);
}

#[tokio::test]
async fn a_mistake_in_tools_stops_startup() {
    let of_search = |changes: Value| json!({ "searchPets": changes });
    for (tools, expected) in [
        (json!({ "searchPet": {} }), "`searchPet`, which is no tool"),
        (
            of_search(json!({ "scopes": ["a"] })),
            "`tools.searchPets.scopes` is not a key",
        ),
        (of_search(json!({ "scope": false })), "must be one scope"),
        (
            of_search(json!({ "name": "find pets" })),
            "must be a letter",
        ),
        (
            of_search(json!({ "read_only": "yes" })),
            "must be true or false",
        ),
        (of_search(json!({ "arguments": [1] })), "must be an object"),
        (
            of_search(json!({ "arguments": { "shp": "a" } })),
            "`shp`, which is not one of",
        ),
        (
            of_search(json!({ "arguments": { "limit": "${API_TOKEN}" } })),
            "does not fit",
        ),
        (
            of_search(json!({ "arguments": { "shop": "${caller.key}" } })),
            "cannot hold",
        ),
        (
            json!({ "a": { "name": "x" }, "b": { "name": "x" } }),
            "the same `name`",
        ),
    ] {
        let entry = json!({ "openapi": "api.json", "url": "http://127.0.0.1:1", "tools": tools });
        let file = json!({ "mcpServers": { "api": entry } }).to_string();
        let document = pets().to_string();
        let files = [
            ("mcp.json", file.as_bytes()),
            ("api.json", document.as_bytes()),
        ];
        let error = start(&files).await.err().expect(expected);
        assert!(
            error.contains(expected) && !error.contains(TOKEN),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_bad_example_costs_only_itself_and_shows_no_pin() {
    let server = stand_in(|method, _| match method {
        "tools/list" => {
            let properties = json!({ "query": { "type": "string" }, "owner": {} });
            let schema = json!({ "properties": properties, "additionalProperties": true });
            json!({ "result": { "tools": [{ "name": "find", "inputSchema": schema }] } })
        }
        _ => Value::Null,
    })
    .await;
    let examples = json!([
        { "request": "Pinned", "arguments": { "owner": "us" } },
        { "request": "Pinned in capitals", "arguments": { "OWNER": "us" } },
        { "request": "Wrong type", "arguments": { "query": 7 } },
        { "reqest": "Misspelled" },
        { "request": "Find the token", "arguments": { "query": "${API_TOKEN}" } },
    ]);
    let tools = json!({ "find": { "arguments": { "owner": "us" }, "examples": examples } });
    let entry = json!({ "url": server.uri(), "tools": tools });
    let client = listed(gateway(json!({ "up": entry })).await).await;
    let line = r#"Example: Find the token => {"query":"${API_TOKEN}"}"#;
    let shown = tool(&client, "up_find").await;
    assert_eq!(shown["description"], format!("find\n\n{line}"));
    let refused = client.call("up_find", json!({ "query": [1, 2] })).await;
    assert!(refused.text().ends_with(line), "{}", refused.text());
}

#[tokio::test]
async fn a_bad_example_of_an_operation_does_not_stop_startup() {
    let examples = json!([
        { "request": "Any cats?", "arguments": { "kind": "cat" } },
        { "request": "Any in the south?", "arguments": { "shop": "south" } },
        { "request": "Many?", "arguments": { "limit": "many" } },
    ]);
    let arguments = json!({ "shop": "north", "ticket": "1" });
    let changes = json!({ "name": "find_pets", "description": "Finds pets.", "arguments": arguments, "examples": examples });
    let api = Api::with(pets(), json!({ "tools": { "searchPets": changes } })).await;
    let expected = "Finds pets.\n\nExample: Any cats? => {\"kind\":\"cat\"}";
    assert_eq!(
        tool(&api.client, "find_pets").await["description"],
        expected
    );
}
