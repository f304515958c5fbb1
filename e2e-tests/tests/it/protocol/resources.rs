use serde_json::{Value, json};
use toolrack::Caller;

use super::{in_memory, pluck};

async fn read(uri: &str) -> Result<Value, Value> {
    let client = in_memory().await;
    let result = client
        .request("resources/read", json!({ "uri": uri }))
        .await?;
    Ok(result["contents"][0].clone())
}

async fn sheets(typed: &str, context: Value) -> Result<Value, Value> {
    let params = json!({
        "ref": { "type": "ref/resource", "uri": "desk://drawers/{drawer}/{sheet}" },
        "argument": { "name": "sheet", "value": typed },
        "context": context,
    });
    let result = in_memory()
        .await
        .request("completion/complete", params)
        .await?;
    Ok(result["completion"].clone())
}

#[tokio::test]
async fn fixed_uris_and_templates_are_listed_apart() {
    let client = in_memory().await.as_caller(Caller::user("ann"));
    let fixed = client.request("resources/list", json!({})).await.unwrap();
    assert_eq!(
        pluck(&fixed["resources"], "uri"),
        ["desk://diary", "desk://motto", "desk://stamp"]
    );
    let templates = client.request("resources/templates/list", json!({})).await;
    assert_eq!(
        pluck(&templates.unwrap()["resourceTemplates"], "uriTemplate"),
        ["desk://drawers/{+path}", "desk://drawers/{drawer}/{sheet}"]
    );
    let guarded = client.request("resources/read", json!({ "uri": "desk://salaries" }));
    assert_eq!(guarded.await.unwrap_err()["code"], 403);
}

#[tokio::test]
async fn text_bytes_and_json_each_have_a_media_type() {
    assert_eq!(
        read("desk://motto").await.unwrap(),
        json!({ "uri": "desk://motto", "mimeType": "text/markdown", "text": "# Tidy" })
    );
    assert_eq!(
        read("desk://stamp").await.unwrap(),
        json!({ "uri": "desk://stamp", "mimeType": "application/octet-stream", "blob": "AP8=" })
    );
    let sheet = read("desk://drawers/top/3").await.unwrap();
    assert_eq!(sheet["mimeType"], "application/json");
}

#[tokio::test]
async fn a_uri_goes_to_the_most_specific_template_with_its_variables_decoded() {
    for (uri, text) in [
        ("desk://drawers/top/3", r#"["top",3]"#),
        ("desk://drawers/caf%C3%A9%2F1/3", r#"["café/1",3]"#),
        ("desk://drawers/007/3", r#"["007",3]"#),
        ("desk://drawers/a/b/c", "clutter at a/b/c"),
    ] {
        assert_eq!(read(uri).await.unwrap()["text"], text);
    }
}

#[tokio::test]
async fn a_missing_resource_is_an_error_that_names_its_uri() {
    for uri in [
        "desk://nothing",
        "desk://motto/",
        "desk://drawers/",
        "desk://drawers/top/0",
    ] {
        let error = read(uri).await.unwrap_err();
        assert_eq!(
            (&error["code"], &error["data"]["uri"]),
            (&json!(-32602), &json!(uri))
        );
    }
    let error = read("desk://drawers/top/three").await.unwrap_err();
    assert_eq!(error["code"], -32602);
    assert!(
        error["message"].as_str().unwrap().contains("sheet"),
        "{error}"
    );
}

#[tokio::test]
async fn a_completer_sees_what_is_filled_in() {
    assert_eq!(
        sheets("1", json!({ "arguments": { "drawer": "top" } }))
            .await
            .unwrap(),
        json!({ "values": ["1", "10", "11", "12"], "total": 4, "hasMore": false })
    );
    let error = sheets("", json!({ "arguments": { "drawer": "secret" } })).await;
    let data = json!({ "toolrack/error": { "code": "NOT_FOUND", "message": "No such drawer." } });
    assert_eq!(
        error.unwrap_err(),
        json!({ "code": -32602, "message": "NOT_FOUND: No such drawer.", "data": data })
    );
}

#[tokio::test]
async fn completions_stop_at_a_hundred() {
    let completion = sheets("", Value::Null).await.unwrap();
    assert_eq!(completion["values"].as_array().unwrap().len(), 100);
    assert_eq!(
        (&completion["total"], &completion["hasMore"]),
        (&json!(150), &json!(true))
    );
}

#[tokio::test]
async fn a_resource_can_ask() {
    let client = in_memory().await.answering([true]);
    let result = client.request("resources/read", json!({ "uri": "desk://diary" }));
    assert_eq!(result.await.unwrap()["contents"][0]["text"], "Dear diary");
}
