//! What a `Download` becomes, and how its link is served.

use serde_json::json;

use crate::support::{
    ADA, BOB, Site, assert_code, builder, count_data, embedded, exposed, files_in, header, http,
    in_folder, object, text,
};

#[tokio::test]
async fn a_link_serves_an_attachment_in_ranges_on_any_replica() {
    let folder = tempfile::tempdir().unwrap();
    let one = Site::start(exposed(folder.path())).await;
    let two = Site::start(exposed(folder.path())).await;
    let arguments = json!({ "name": "a.csv", "text": "0123456789", "times": 60_000 });
    let result = one.call(ADA, "export_text", arguments).await;
    let link = &result["content"][1];
    assert_eq!(
        (&link["type"], &link["name"]),
        (&json!("resource_link"), &json!("a.csv"))
    );
    assert!(text(&result).ends_with(link["uri"].as_str().unwrap()));

    let whole = two.get(&result).send().await.unwrap();
    assert_eq!(header(&whole, "content-type"), "text/csv");
    assert_eq!(header(&whole, "content-length"), "600000");
    assert_eq!(header(&whole, "cache-control"), "no-store");
    let etag = header(&whole, "etag").to_owned();
    assert_eq!(whole.text().await.unwrap(), "0123456789".repeat(60_000));
    for (range, if_range, status, start, length) in [
        ("bytes=2-4", &*etag, 206, "234", 3),
        ("bytes=262143-", &etag, 206, "345", 337_857),
        ("bytes=-2", &etag, 206, "89", 2),
        ("bytes=599999-700000", &etag, 206, "9", 1),
        ("bytes=600000-", &etag, 416, "", 0),
        ("bytes=2-4", "\"stale\"", 200, "012", 600_000),
        ("bytes=0-1,4-5", &etag, 200, "012", 600_000),
        ("lines=1", &etag, 200, "012", 600_000),
    ] {
        let request = two
            .get(&result)
            .header("range", range)
            .header("if-range", if_range);
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), status, "{range}");
        let body = response.text().await.unwrap();
        assert!(body.starts_with(start) && body.len() == length, "{range}");
    }
    let head = http().head(two.local(&link["uri"])).send().await.unwrap();
    assert_eq!(header(&head, "content-length"), "600000");

    // The link is all that another tool needs, and it is not fetched.
    let file = object(link["uri"].as_str().unwrap());
    let measured = two.call(BOB, "measure_file", json!({ "file": file })).await;
    assert_eq!(measured["structuredContent"]["result"], 600_000);
}

#[tokio::test]
async fn a_name_or_a_type_never_becomes_a_header_a_path_or_a_page() {
    let folder = tempfile::tempdir().unwrap();
    let site = Site::start(exposed(folder.path())).await;
    for media_type in [
        "text/html",
        "image/svg+xml",
        "Text/JavaScript",
        "text/css",
        "text/plain\r\nx-evil: 1",
    ] {
        let arguments = json!({ "name": "../../é\"\r\nx-evil: 1;.html", "media_type": media_type, "text": "<script>" });
        let response = site
            .get(&site.call(ADA, "export_text", arguments).await)
            .send()
            .await
            .unwrap();
        assert_eq!(
            header(&response, "content-disposition"),
            "attachment; filename=\"__x-evil_ 1_.html\"; filename*=UTF-8''%C3%A9%22x-evil%3A%201%3B.html"
        );
        assert_eq!(
            header(&response, "content-type"),
            "application/octet-stream"
        );
        assert_eq!(header(&response, "x-content-type-options"), "nosniff");
        assert!(header(&response, "content-security-policy").starts_with("sandbox;"));
        assert!(!response.headers().contains_key("x-evil"));
    }
    assert!(
        files_in(folder.path())
            .iter()
            .all(|path| !path.to_string_lossy().contains("evil"))
    );
}

#[tokio::test]
async fn without_http_it_is_a_path_beside_the_other_content() {
    let client = builder().test_client().await.unwrap();
    let result = client.call("export_temporary", json!({})).await;
    let lines: Vec<_> = result.text().lines().collect();
    let ["Before.", about, path, "After."] = lines[..] else {
        panic!("{lines:?}");
    };
    assert!(about.starts_with(r#"The file "note.txt" (8 B)"#), "{about}");
    assert!(path.ends_with(".txt"));
    assert_eq!(std::fs::read_to_string(path).unwrap(), "fleeting");

    let file = object(result.raw()["content"][2]["uri"].as_str().unwrap());
    assert!(
        client
            .call("read_file", json!({ "file": file }))
            .await
            .text()
            .ends_with("fleeting")
    );
    let client = embedded(builder()).await;
    assert_code(
        &client.call("create_upload", json!({})).await,
        "NO_UPLOAD_LINK",
    );
}

#[tokio::test]
async fn from_path_copies() {
    let client = builder().test_client().await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.csv");
    std::fs::write(&path, "old").unwrap();
    let result = client.call("export_path", json!({ "path": path })).await;
    assert_eq!(result.json::<u32>(), 7);
    std::fs::write(&path, "new").unwrap();
    let file = client.downloads(&result).await.remove(0);
    assert_eq!((file.name(), file.media_type()), ("a.csv", "text/csv"));
    assert_eq!(file.text().await.unwrap(), "old");
    for path in [folder.path().join("absent"), folder.path().to_owned()] {
        let result = client.call("export_path", json!({ "path": path })).await;
        assert!(
            result.is_error() && !result.text().contains(path.to_str().unwrap()),
            "{}",
            result.text()
        );
    }
}

#[tokio::test]
async fn a_stream_that_fails_or_is_too_large_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let server = in_folder(folder.path()).setting("MCP_MAX_FILE_BYTES", "12000000");
    let client = server
        .setting("MCP_MAX_FILE_BYTES_PER_CALLER", "20000000")
        .test_client()
        .await
        .unwrap();
    let export =
        |pieces, fails| client.call("export_stream", json!({ "pieces": pieces, "fails": fails }));
    assert_code(&export(2, true).await, "UNAVAILABLE");
    assert_code(&export(13, false).await, "FILE_TOO_LARGE");
    assert!(files_in(folder.path()).is_empty());

    // A file of unknown size reserves more than it needs, and then gives that back.
    for pieces in [9, 10] {
        let result = export(pieces, false).await;
        assert_eq!(
            client.downloads(&result).await[0].size(),
            pieces * 1_000_000
        );
    }
    let refused = export(2, false).await;
    assert_code(&refused, "FILE_QUOTA_EXCEEDED");
    assert!(refused.text().contains("has run"));
    assert_eq!(count_data(folder.path()), 2);
}
