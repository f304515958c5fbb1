//! An entry with `"files": true`.

use serde_json::{Value, json};
use toolrack::testing::TestResult;
use wiremock::{Mock, ResponseTemplate, matchers::path};

use crate::{
    support::{Api, TOKEN, document, names, start, tool},
    upstream::{Era, in_front},
};

async fn api() -> Api {
    let binary = json!({ "type": "string", "format": "binary" });
    let form = json!({ "properties": { "note": { "type": "string" }, "scans": { "type": "array", "items": binary } } });
    let taking = |id: &str, media_type: &str, schema: &Value| json!({ "post": { "operationId": id, "requestBody": { "content": { media_type: { "schema": schema } } } } });
    let paths = json!({
        "/raw": taking("send_raw", "application/octet-stream", &binary),
        "/form": taking("send_form", "multipart/form-data", &form),
        "/report.pdf": { "get": { "operationId": "get_report" } },
    });
    Api::with(
        document(paths),
        json!({ "files": true, "headers": { "X-Key": "${API_TOKEN}" } }),
    )
    .await
}

async fn answering(answer: ResponseTemplate) -> (Api, TestResult) {
    let api = api().await;
    Mock::given(path("/v1/report.pdf"))
        .respond_with(answer)
        .mount(&api.server)
        .await;
    let result = api.client.call("api_get_report", json!({})).await;
    (api, result)
}

#[tokio::test]
async fn an_upload_is_the_body_or_a_part_of_it() {
    let api = api().await;
    let listed = tool(&api.client, "api_send_form").await;
    assert_eq!(listed["_meta"]["openai/fileParams"], json!(["scans"]));

    let bytes = vec![0xff; 600_000];
    let file = api.client.upload("a.bin", bytes.clone()).await;
    let request = api.sent("api_send_raw", json!({ "body": file })).await;
    assert_eq!(request.headers["content-length"], "600000");
    assert!(request.body == bytes);

    let scan = api.client.upload("b.png", "pixels").await;
    let request = api
        .sent("api_send_form", json!({ "note": "hi", "scans": [scan] }))
        .await;
    assert_eq!(
        request.headers["content-length"],
        request.body.len().to_string()
    );
    let body = String::from_utf8(request.body).unwrap();
    let part = "name=\"scans\"; filename=\"b.png\"\r\nContent-Type: image/png\r\n\r\npixels\r\n";
    assert!(
        body.contains(part) && body.contains("\r\n\r\nhi\r\n"),
        "{body}"
    );
}

#[tokio::test]
async fn a_303_after_an_upload_is_followed() {
    let api = api().await;
    let moved = ResponseTemplate::new(303).insert_header("Location", "/v1/done");
    Mock::given(path("/v1/raw"))
        .respond_with(moved)
        .mount(&api.server)
        .await;
    let file = api.client.upload("a.bin", "1").await;
    let last = api.sent("api_send_raw", json!({ "body": file })).await;
    assert_eq!((last.method.as_str(), last.url.path()), ("GET", "/v1/done"));
}

#[tokio::test]
async fn a_binary_answer_or_an_attachment_is_a_download() {
    let ok = |body: &[u8], media_type| ResponseTemplate::new(200).set_body_raw(body, media_type);
    let attached = |header| ok(b"a,b", "text/csv").insert_header("Content-Disposition", header);
    for (answer, name, size) in [
        (
            ok(&vec![0xff; 17 << 20], "application/pdf"),
            "report.pdf",
            17 << 20,
        ),
        (
            attached(r#"attachment; filename="../a b.csv""#),
            "a b.csv",
            3,
        ),
        (
            attached("attachment; filename=e.csv; filename*=UTF-8''%C3%A9.csv"),
            "é.csv",
            3,
        ),
    ] {
        let (api, result) = answering(answer).await;
        let file = api.client.downloads(&result).await.remove(0);
        assert_eq!((file.name(), file.size()), (name, size));
    }
    assert_eq!(
        answering(ok(b"{}", "application/problem+json"))
            .await
            .1
            .text(),
        "{}"
    );
    let missing = ResponseTemplate::new(404).set_body_raw([0xff], "image/png");
    assert_eq!(answering(missing).await.1.error_code(), Some("NOT_FOUND"));
}

#[tokio::test]
async fn a_file_that_quotes_a_credential_is_refused() {
    let body = [&[0xff; 100_000][..], TOKEN.as_bytes()].concat();
    let (_, result) =
        answering(ResponseTemplate::new(200).set_body_raw(body, "application/pdf")).await;
    assert_eq!(result.error_code(), Some("UNAVAILABLE"));
    assert!(!result.text().contains(TOKEN));
}

#[tokio::test]
async fn the_key_is_refused_for_an_mcp_server() {
    let file =
        json!({ "mcpServers": { "notes": { "url": "http://127.0.0.1:1/mcp", "files": true } } });
    let error = start(&[("mcp.json", file.to_string().as_bytes())])
        .await
        .err()
        .unwrap();
    assert!(
        error.contains("is only for an entry with `openapi`"),
        "{error}"
    );
}

#[tokio::test]
async fn an_mcp_upstream_resolves_its_own_files() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Arguments {
        file: toolrack::Upload,
    }

    let read = toolrack::Tool::new("notes", "read", "Reads.").arguments::<Arguments>();
    let read = read.handler(async |_, given: Arguments| given.file.text().await);
    let client = in_front(
        toolrack::Server::builder().tool(read),
        Era::Of2026,
        json!({}),
    )
    .await;
    assert_eq!(names(&client).await, ["up_create_upload", "up_read"]);
    let file = json!({ "download_url": "data:,hello", "file_id": "1" });
    assert_eq!(
        client.call("up_read", json!({ "file": file })).await.text(),
        "hello"
    );
}
