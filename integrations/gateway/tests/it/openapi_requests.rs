//! What reaches the API.

use serde_json::{Value, json};

use crate::support::{Api, TOKEN, document, tool};

fn getting(path: &str, parameters: Value) -> Value {
    document(json!({ path: { "get": { "operationId": "get", "parameters": parameters } } }))
}

fn posting(media_type: &str, media: Value) -> Value {
    let body = json!({ "required": true, "content": { media_type: media } });
    document(json!({ "/x/{id}": { "post": { "operationId": "post", "requestBody": body } } }))
}

/// The expected texts follow RFC 6570 and the table of styles in OpenAPI 3.1.1.
#[tokio::test]
async fn every_style_is_written_as_specified() {
    let values = [json!("a b"), json!(["x", "y"]), json!({ "R": 1, "G": 2 })];
    for (place, style, explode, expected) in [
        ("path", "simple", false, ["a%20b", "x,y", "R,1,G,2"]),
        ("path", "simple", true, ["a%20b", "x,y", "R=1,G=2"]),
        ("path", "label", false, [".a%20b", ".x,y", ".R,1,G,2"]),
        ("path", "label", true, [".a%20b", ".x.y", ".R=1.G=2"]),
        (
            "path",
            "matrix",
            false,
            [";c=a%20b", ";c=x,y", ";c=R,1,G,2"],
        ),
        ("path", "matrix", true, [";c=a%20b", ";c=x;c=y", ";R=1;G=2"]),
        ("query", "form", false, ["c=a%20b", "c=x,y", "c=R,1,G,2"]),
        ("query", "form", true, ["c=a%20b", "c=x&c=y", "R=1&G=2"]),
        (
            "query",
            "spaceDelimited",
            false,
            ["c=a%20b", "c=x%20y", "c=R%201%20G%202"],
        ),
        (
            "query",
            "pipeDelimited",
            false,
            ["c=a%20b", "c=x%7Cy", "c=R%7C1%7CG%7C2"],
        ),
        (
            "query",
            "deepObject",
            true,
            ["c=a%20b", "c%5B0%5D=x&c%5B1%5D=y", "c%5BR%5D=1&c%5BG%5D=2"],
        ),
        ("header", "simple", false, ["a b", "x,y", "R,1,G,2"]),
        ("header", "simple", true, ["a b", "x,y", "R=1,G=2"]),
        ("cookie", "form", false, ["c=a%20b", "c=x,y", "c=R,1,G,2"]),
        ("cookie", "form", true, ["c=a%20b", "c=x; c=y", "R=1; G=2"]),
    ] {
        let parameter =
            json!({ "name": "c", "in": place, "style": style, "explode": explode, "schema": {} });
        let path = if place == "path" { "/{c}" } else { "/" };
        let api = Api::new(getting(path, json!([parameter]))).await;
        for (value, expected) in values.iter().zip(expected) {
            let request = api.sent("api_get", json!({ "c": value })).await;
            let found = match place {
                "path" => request.url.path().strip_prefix("/v1/").unwrap(),
                "query" => request.url.query().unwrap(),
                "header" => request.headers["c"].to_str().unwrap(),
                _ => request.headers["cookie"].to_str().unwrap(),
            };
            assert_eq!(found, expected, "{place} {style} {explode}");
        }
    }
}

#[tokio::test]
async fn awkward_parameters_keep_their_own_names_upstream() {
    let api = Api::new(getting("/{id}", json!([
        { "name": "id", "in": "query", "schema": { "type": "integer" } },
        { "name": "Date<", "in": "query", "schema": { "type": "string" } },
        { "name": "$where", "in": "query", "content": { "application/json": { "schema": { "type": "object" } } } },
    ]))).await;
    let arguments = json!({ "id": "a", "id_query": 3.0, "Date_lt": "x&y=z", "where": { "a": 1 } });
    let url = api.sent("api_get", arguments).await.url;
    assert_eq!(url.path(), "/v1/a");
    assert_eq!(
        url.query(),
        Some("id=3&Date%3C=x%26y%3Dz&%24where=%7B%22a%22%3A1%7D")
    );
}

#[tokio::test]
async fn no_argument_leaves_its_segment_or_its_header() {
    let document = getting(
        "/pets/{id}/toys",
        json!([{ "name": "X-Note", "in": "header" }]),
    );
    let api = Api::new(document.clone()).await;
    for id in [
        "",
        ".",
        "..",
        "../admin",
        "1/secrets",
        "a\\b",
        "//127.0.0.1:1",
    ] {
        let result = api.client.call("api_get", json!({ "id": id })).await;
        assert!(result.is_error(), "{id}");
    }
    let result = api
        .client
        .call("api_get", json!({ "id": "1", "X-Note": "a\r\nHost: b" }))
        .await;
    assert_eq!(result.error_code(), Some("BAD_INPUT"));
    assert_eq!(api.request_count().await, 0);
    let url = api
        .sent("api_get", json!({ "id": "%2e%2e?a#b{id}" }))
        .await
        .url;
    assert_eq!(
        (url.path(), url.query()),
        ("/v1/pets/%252e%252e%3Fa%23b%7Bid%7D/toys", None)
    );

    let api = Api::with(document, json!({ "allow_slashes": true })).await;
    let url = api
        .sent("api_get", json!({ "id": "group/project" }))
        .await
        .url;
    assert_eq!(url.path(), "/v1/pets/group%2Fproject/toys");
    assert!(
        api.client
            .call("api_get", json!({ "id": "a/../b" }))
            .await
            .is_error()
    );
}

#[tokio::test]
async fn what_the_operator_sets_is_not_an_argument() {
    let declared = [
        ("header", "x-api-key"),
        ("header", "Authorization"),
        ("header", "Host"),
        ("query", "key"),
        ("cookie", "session"),
        ("cookie", "theme"),
    ];
    let mut parameters: Vec<_> = (declared.iter())
        .map(|(place, name)| json!({ "in": place, "name": name }))
        .collect();
    parameters.push(json!({ "in": "query", "name": "filter", "schema": { "type": "object" } }));
    let entry = json!({ "url": "/?key=k1", "allow_short_credentials": true, "headers": { "X-API-Key": "${API_TOKEN}", "Cookie": "session=s1" } });
    let api = Api::with(getting("/x", parameters.into()), entry).await;
    let schema = tool(&api.client, "api_get").await["inputSchema"].take();
    let arguments: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    assert_eq!(arguments, ["theme", "filter"]);

    let request = api
        .sent(
            "api_get",
            json!({ "theme": "a; session=s2", "filter": { "b": 1 } }),
        )
        .await;
    assert_eq!(
        (request.url.path(), request.url.query()),
        ("/x", Some("key=k1&b=1"))
    );
    assert_eq!(request.headers["x-api-key"], TOKEN);
    assert_eq!(
        request.headers["cookie"],
        "session=s1; theme=a%3B%20session=s2"
    );
    let result = api
        .client
        .call("api_get", json!({ "filter": { "key": "mine" } }))
        .await;
    assert_eq!(result.error_code(), Some("BAD_INPUT"));
}

#[tokio::test]
async fn a_form_is_sent_as_a_form() {
    let media = json!({
        "schema": { "properties": { "id": { "type": "integer" }, "tags": { "type": "array" }, "meta": { "type": "object" }, "raw": { "type": "object" } } },
        "encoding": { "meta": { "style": "deepObject", "explode": true } },
    });
    let api = Api::new(posting("application/x-www-form-urlencoded", media)).await;
    let arguments =
        json!({ "id": "p", "id_body": 7, "tags": ["a+", "b"], "meta": { "k": "v" }, "raw": {} });
    let request = api.sent("api_post", arguments).await;
    assert_eq!(
        request.headers["content-type"],
        "application/x-www-form-urlencoded"
    );
    assert_eq!(
        String::from_utf8(request.body).unwrap(),
        "id=7&tags=a%2B&tags=b&meta%5Bk%5D=v&raw=%7B%7D"
    );
}

#[tokio::test]
async fn files_are_sent_as_parts_or_as_the_body() {
    let binary = json!({ "type": "string", "format": "binary" });
    let fields = json!({ "note": { "type": "string" }, "meta": { "type": "object" }, "files": { "type": "array", "items": binary } });
    let api = Api::new(posting(
        "multipart/form-data",
        json!({ "schema": { "properties": fields } }),
    ))
    .await;
    let files = json!([{ "text": "hi", "name": "a\"\r\n.txt", "media_type": "text/plain" }, { "base64": "AAE=" }]);
    let request = api
        .sent(
            "api_post",
            json!({ "id": "p", "note": "n", "meta": { "a": 1 }, "files": files }),
        )
        .await;
    let content_type = request.headers["content-type"].to_str().unwrap();
    let boundary = content_type
        .strip_prefix("multipart/form-data; boundary=")
        .unwrap();
    let body = String::from_utf8(request.body.clone())
        .unwrap()
        .replace(boundary, "B");
    let part = "--B\r\nContent-Disposition: form-data; name=";
    assert_eq!(
        body,
        format!(
            "{part}\"note\"\r\n\r\nn\r\n\
         {part}\"meta\"\r\nContent-Type: application/json\r\n\r\n{{\"a\":1}}\r\n\
         {part}\"files\"; filename=\"a\\\"%0D%0A.txt\"\r\nContent-Type: text/plain\r\n\r\nhi\r\n\
         {part}\"files\"; filename=\"files\"\r\nContent-Type: application/octet-stream\r\n\r\n\0\u{1}\r\n--B--\r\n"
        )
    );

    let api = Api::new(posting("image/png", json!({ "schema": binary }))).await;
    let request = api
        .sent(
            "api_post",
            json!({ "id": "p", "body": { "base64": "/wA=" } }),
        )
        .await;
    assert_eq!(request.headers["content-type"], "image/png");
    assert_eq!(request.body, [255, 0]);
    let result = api
        .client
        .call("api_post", json!({ "id": "p", "body": { "base64": "?" } }))
        .await;
    assert_eq!(result.error_code(), Some("BAD_INPUT"));
}

/// What follows `name=` in the head of each part.
fn parts(request: &wiremock::Request) -> Vec<String> {
    let body = String::from_utf8_lossy(&request.body);
    let heads = body
        .lines()
        .filter_map(|it| it.strip_prefix("Content-Disposition: form-data; name="));
    heads.map(|it| it.replace('"', "")).collect()
}

#[tokio::test]
async fn a_multipart_body_has_at_most_a_thousand_parts() {
    let fields = json!({ "tags": { "type": "array", "items": { "type": "string" } } });
    let api = Api::new(posting(
        "multipart/form-data",
        json!({ "schema": { "properties": fields } }),
    ))
    .await;
    let arguments = |count| json!({ "id": "p", "tags": vec!["a"; count] });
    let empty = api.sent("api_post", arguments(0)).await;
    assert!(empty.body.starts_with(b"--") && empty.body.ends_with(b"--\r\n"));
    let full = api.sent("api_post", arguments(1000)).await;
    assert_eq!(parts(&full).len(), 1000);
    let refused = api.client.call("api_post", arguments(1001)).await;
    assert_eq!(refused.error_code(), Some("BAD_INPUT"));
}

#[tokio::test]
async fn multipart_is_chosen_where_it_carries_a_file() {
    for (format, value, expected) in [
        ("binary", json!({ "text": "hi" }), "multipart/form-data"),
        ("byte", json!("aGk="), "application/json"),
    ] {
        let media = json!({ "schema": { "properties": { "photo": { "type": "string", "format": format } } } });
        let mut document = posting("application/json", media.clone());
        document["paths"]["/x/{id}"]["post"]["requestBody"]["content"]["multipart/form-data"] =
            media;
        let api = Api::new(document).await;
        let request = api
            .sent("api_post", json!({ "id": "p", "photo": value }))
            .await;
        assert!(
            request.headers["content-type"]
                .to_str()
                .unwrap()
                .starts_with(expected)
        );
    }
}

#[tokio::test]
async fn a_file_in_a_union_is_sent_as_a_file() {
    let binary = json!({ "$ref": "#/components/schemas/File" });
    let files = json!({ "type": "array", "items": binary });
    let fields = json!({
        "image": { "oneOf": [binary, files] },
        "more": { "anyOf": [files, { "type": "null" }] },
        "source": { "oneOf": [{ "allOf": [binary] }, { "type": "string" }] },
    });
    let mut document = posting(
        "multipart/form-data",
        json!({ "schema": { "properties": fields } }),
    );
    document["components"] =
        json!({ "schemas": { "File": { "type": "string", "format": "binary" } } });
    let (api, file) = (
        Api::new(document).await,
        json!({ "text": "hi", "name": "a" }),
    );
    let arguments = json!({ "id": "p", "image": file, "more": [file], "source": "library" });
    assert_eq!(
        parts(&api.sent("api_post", arguments).await),
        ["image; filename=a", "more; filename=a", "source"]
    );
    let arguments = json!({ "id": "p", "image": [file, file], "source": file });
    assert_eq!(
        parts(&api.sent("api_post", arguments).await),
        [
            "image; filename=a",
            "image; filename=a",
            "source; filename=a"
        ]
    );
}

#[tokio::test]
async fn parts_follow_the_order_of_the_document() {
    let fields =
        json!({ "key": { "type": "string" }, "file": { "type": "string", "format": "binary" } });
    let open = json!({ "properties": fields, "additionalProperties": true });
    let union = json!({ "oneOf": [open, { "properties": { "link": { "type": "string" } } }] });
    for schema in [open, union] {
        let api = Api::new(posting("multipart/form-data", json!({ "schema": schema }))).await;
        let body = json!({ "file": { "text": "hi" }, "key": "k", "other": "o" });
        let request = api
            .sent("api_post", json!({ "id": "p", "body": body }))
            .await;
        assert_eq!(parts(&request), ["other", "key", "file; filename=file"]);
    }
}

#[tokio::test]
async fn a_required_parameter_that_is_left_out_gets_its_default() {
    let mut document = getting(
        "/{user}",
        json!([
            { "name": "user", "in": "path", "required": true, "schema": { "type": "string", "default": "me" } },
            { "name": "version", "in": "query", "required": true, "schema": { "$ref": "#/components/schemas/Version" } },
            { "name": "limit", "in": "query", "schema": { "type": "integer", "default": 5 } },
        ]),
    );
    document["components"] =
        json!({ "schemas": { "Version": { "type": "integer", "default": 3 } } });
    let api = Api::new(document).await;
    for (arguments, path, query) in [
        (json!({}), "/v1/me", "version=3"),
        (json!({ "version": null }), "/v1/me", "version=3"),
        (
            json!({ "user": "ada", "version": 4 }),
            "/v1/ada",
            "version=4",
        ),
    ] {
        let url = api.sent("api_get", arguments).await.url;
        assert_eq!((url.path(), url.query()), (path, Some(query)));
    }
}

#[tokio::test]
async fn allow_reserved_keeps_what_cannot_change_the_request() {
    let api = Api::new(getting(
        "/{id}",
        json!([
            { "name": "id", "in": "path", "allowReserved": true },
            { "name": "q", "in": "query", "allowReserved": true },
        ]),
    ))
    .await;
    let arguments = json!({ "id": "a:b@c;?#", "q": "a/b:c,d?%2F 5%&e=f+#[];g" });
    let url = api.sent("api_get", arguments).await.url;
    assert_eq!(url.path(), "/v1/a:b@c%3B%3F%23");
    assert_eq!(
        url.query(),
        Some("q=a/b:c,d?%2F%205%25%26e%3Df%2B%23%5B%5D%3Bg")
    );

    let media = json!({ "schema": { "properties": { "to": { "type": "string" } } }, "encoding": { "to": { "allowReserved": true } } });
    let api = Api::new(posting("application/x-www-form-urlencoded", media)).await;
    let request = api
        .sent("api_post", json!({ "id": "p", "to": "a@b&c" }))
        .await;
    assert_eq!(request.body, b"to=a@b%26c");
}
