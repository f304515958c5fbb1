//! Upload links, over HTTP.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::support::{
    ADA, BOB, PUBLIC_URL, Site, count_data, eventually, exposed, files_in, header, http, in_folder,
    object, serve, status_of, text, url_of,
};

#[tokio::test]
async fn a_link_of_one_replica_takes_one_file_on_another() {
    let folder = tempfile::tempdir().unwrap();
    let one = Site::start(exposed(folder.path())).await;
    let two = Site::start(exposed(folder.path())).await;
    let created = one.create(json!({ "file_name": "a.csv" })).await;
    let link = created["upload_url"].as_str().unwrap();
    let key = link
        .strip_prefix(&format!("{PUBLIC_URL}/mcp/upload?key="))
        .unwrap();
    assert_eq!(key.len(), 32);
    let arguments = json!({ "file": created["file"] });
    assert!(
        text(&one.call(ADA, "read_file", arguments.clone()).await).starts_with("FILE_NOT_UPLOADED")
    );
    assert!(
        text(&one.call(BOB, "read_file", arguments.clone()).await).starts_with("FILE_NOT_FOUND")
    );

    assert_eq!(two.send(&created, "a,b").await, 201);
    assert_eq!(one.send(&created, "c,d").await, 409);
    assert_eq!(
        text(&one.call(ADA, "read_file", arguments.clone()).await),
        "a.csv text/csv 3 a,b"
    );
    assert!(text(&two.call(BOB, "read_file", arguments).await).starts_with("FILE_NOT_FOUND"));

    // Neither the link's key nor the file's id reads the file back.
    for key in [
        key,
        created["file"]["file_id"].as_str().unwrap(),
        "",
        "../x",
    ] {
        let response = http()
            .get(format!("{}/mcp/download?key={key}", one.url))
            .send()
            .await;
        assert_eq!(response.unwrap().status(), 404);
    }
    for path in files_in(folder.path()) {
        let stored = format!(
            "{} {}",
            path.display(),
            std::fs::read_to_string(&path).unwrap()
        );
        assert!(!stored.contains(key), "{stored}");
    }
}

#[tokio::test]
async fn of_two_puts_that_race_on_two_replicas_one_wins_whole() {
    let folder = tempfile::tempdir().unwrap();
    let one = Site::start(exposed(folder.path())).await;
    let two = Site::start(exposed(folder.path())).await;
    let created = one.create(json!({})).await;
    let mut first = one.begin(&created, "content-length: 4", b"aa").await;
    let mut second = two.begin(&created, "content-length: 4", b"bb").await;
    eventually("both are being written", || count_data(folder.path()) == 2).await;
    first.write_all(b"aa").await.unwrap();
    second.write_all(b"bb").await.unwrap();
    let winner = match (status_of(&mut first).await, status_of(&mut second).await) {
        (201, 409) => "aaaa",
        (409, 201) => "bbbb",
        statuses => panic!("{statuses:?}"),
    };
    assert!(
        text(
            &two.call(ADA, "read_file", json!({ "file": created["file"] }))
                .await
        )
        .ends_with(winner)
    );
    assert_eq!(count_data(folder.path()), 1);
}

#[tokio::test]
async fn a_half_sent_file_leaves_nothing_and_its_link_works_again() {
    let folder = tempfile::tempdir().unwrap();
    let site = Site::start(exposed(folder.path())).await;
    let created = site.create(json!({})).await;
    let before = files_in(folder.path());
    let stream = site
        .begin(&created, "content-length: 2000000", &vec![0; 1_000_000])
        .await;
    eventually("it is being written", || count_data(folder.path()) == 1).await;
    drop(stream);
    eventually("it is gone", || files_in(folder.path()) == before).await;
    assert_eq!(site.send(&created, "whole").await, 201);
}

#[tokio::test]
async fn a_sender_that_stalls_is_cut_off() {
    let folder = tempfile::tempdir().unwrap();
    let site = Site::start(exposed(folder.path())).await;
    let impatient = Site::start(exposed(folder.path()).setting("MCP_BODY_TIMEOUT_SECS", "1")).await;
    let created = site.create(json!({})).await;
    let mut stream = impatient.begin(&created, "content-length: 9", b"1").await;
    assert_eq!(status_of(&mut stream).await, 408);
    assert_eq!(count_data(folder.path()), 0);
}

#[tokio::test]
async fn a_file_that_its_tool_would_refuse_is_refused_as_soon_as_that_is_known() {
    let folder = tempfile::tempdir().unwrap();
    let site = Site::start(exposed(folder.path())).await;
    for (arguments, code) in [
        (
            json!({ "tool": "read_table", "size": 11 }),
            "FILE_TOO_LARGE",
        ),
        (
            json!({ "tool": "read_table", "file_name": "a.pdf", "mime_type": "application/pdf" }),
            "FILE_NOT_ACCEPTED",
        ),
        (json!({ "tool": "say_hello" }), "BAD_INPUT"),
    ] {
        assert!(text(&site.call(ADA, "create_upload", arguments).await).starts_with(code));
    }
    let created = site.create(json!({ "tool": "read_table" })).await;
    assert_eq!(created["max_size"], 10);
    // None of these bodies ever ends.
    for (head, start, status) in [
        ("content-length: 11", "", 413),
        ("transfer-encoding: chunked", "b\r\n12345678901\r\n", 413),
        ("content-length: 3\r\ncontent-type: image/png", "", 415),
    ] {
        let mut stream = site.begin(&created, head, start.as_bytes()).await;
        assert_eq!(status_of(&mut stream).await, status, "{head}");
    }
    assert_eq!(count_data(folder.path()), 0);

    // A browser on a machine with Excel sends this type for a CSV file.
    let picked = format!(
        "{}&name=C%3A%5Ctemp%5Cb.csv",
        site.local(&created["upload_url"])
    );
    let put = http()
        .put(picked)
        .header("content-type", "application/vnd.ms-excel");
    assert_eq!(put.body("1,2").send().await.unwrap().status(), 201);
    let result = site
        .call(ADA, "read_table", json!({ "table": created["file"] }))
        .await;
    assert_eq!(text(&result), "b.csv text/csv 3 1,2");
}

#[tokio::test]
async fn uploads_under_way_on_two_replicas_share_their_owners_quota() {
    let folder = tempfile::tempdir().unwrap();
    let replica =
        || Site::start(exposed(folder.path()).setting("MCP_MAX_FILE_BYTES_PER_CALLER", "1000"));
    let (one, two) = (replica().await, replica().await);
    let (first, second) = (one.create(json!({})).await, one.create(json!({})).await);
    let mut unfinished = one.begin(&first, "content-length: 600", b"1").await;
    eventually("it is being written", || count_data(folder.path()) == 1).await;
    let refused = two.put(&second).body(vec![0; 600]).send().await.unwrap();
    assert_eq!(refused.status(), 413);
    assert!(
        refused
            .text()
            .await
            .unwrap()
            .contains("MCP_MAX_FILE_BYTES_PER_CALLER")
    );
    let mut unannounced = two
        .begin(
            &second,
            "transfer-encoding: chunked",
            format!("191\r\n{}\r\n", "x".repeat(401)).as_bytes(),
        )
        .await;
    assert_eq!(status_of(&mut unannounced).await, 413);

    let of_bob = two.call(BOB, "create_upload", json!({})).await;
    assert_eq!(
        two.send(&of_bob["structuredContent"], vec![0; 1000]).await,
        201
    );
    assert_eq!(two.send(&second, vec![0; 400]).await, 201);
    unfinished.write_all(&[0; 599]).await.unwrap();
    assert_eq!(status_of(&mut unfinished).await, 201);
    assert!(
        text(&two.call(ADA, "create_upload", json!({})).await).starts_with("FILE_QUOTA_EXCEEDED")
    );
}

#[tokio::test]
async fn a_browser_gets_a_page_in_which_a_name_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let site = Site::start(exposed(folder.path())).await;
    let created = site.create(json!({ "file_name": "<img src=x>.csv" })).await;
    let open = async || {
        http()
            .get(site.local(&created["upload_url"]))
            .send()
            .await
            .unwrap()
    };
    let page = open().await;
    assert!(header(&page, "content-security-policy").starts_with("default-src 'none'"));
    let html = page.text().await.unwrap();
    assert!(
        html.contains("&lt;img src=x&gt;.csv") && html.contains(r#"type="file""#),
        "{html}"
    );
    assert_eq!(site.send(&created, "1").await, 201);
    assert_eq!(open().await.status(), 409);
    let posted = http()
        .post(site.local(&created["upload_url"]))
        .send()
        .await
        .unwrap();
    assert_eq!(header(&posted, "allow"), "GET, HEAD, PUT");
}

#[tokio::test]
async fn links_of_a_local_router_have_its_host_and_its_prefix_and_no_path_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let server = in_folder(folder.path())
        .local_only()
        .base_path("/ai")
        .setting("MCP_STORE_URL", "memory:");
    let router = server
        .setting("MCP_FILES_ROOT", folder.path())
        .router()
        .await
        .unwrap();
    let site = Site {
        url: serve(router).await + "/ai",
    };
    let created = site.call("", "create_upload", json!({})).await["structuredContent"].take();
    assert_eq!(site.send(&created, "a,b").await, 201);
    // A task that resumes does not see its request.
    let copied = site
        .call("", "archive_file", json!({ "file": created["file"] }))
        .await;
    assert_eq!(
        site.get(&copied)
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap(),
        "a,b"
    );

    let path = folder.path().join("a.txt");
    std::fs::write(&path, "private").unwrap();
    for tool in ["read_file", "archive_file"] {
        let result = site
            .call("", tool, json!({ "file": object(url_of(&path)) }))
            .await;
        assert!(
            text(&result).contains("only the local user on stdio"),
            "{result}"
        );
    }
}

#[tokio::test]
async fn a_public_url_may_spell_out_the_base_path_or_a_proxys_prefix() {
    let folder = tempfile::tempdir().unwrap();
    for (public, expected) in [("", "/ai"), ("/ai", "/ai"), ("/edge/", "/edge/ai")] {
        let server = exposed(folder.path())
            .base_path("/ai")
            .setting("MCP_PUBLIC_URL", format!("{PUBLIC_URL}{public}"));
        let site = Site {
            url: serve(server.router().await.unwrap()).await + "/ai",
        };
        let link = site.create(json!({})).await["upload_url"].take();
        assert!(
            link.as_str()
                .unwrap()
                .starts_with(&format!("{PUBLIC_URL}{expected}/mcp/upload?")),
            "{link}"
        );
    }
}

#[tokio::test]
async fn observers_hear_of_a_refused_link_without_its_key() {
    let folder = tempfile::tempdir().unwrap();
    let heard = Arc::new(Mutex::new(Vec::new()));
    let notes = heard.clone();
    let site = Site::start(exposed(folder.path()).observe(move |call| {
        notes.lock().unwrap().push(format!("{call:?}"));
        async {}
    }))
    .await;
    let key = "0123456789abcdef0123456789abcdef";
    let created = json!({ "upload_url": format!("{PUBLIC_URL}/mcp/upload?key={key}") });
    assert_eq!(site.send(&created, "1").await, 404);
    eventually("it is observed", || !heard.lock().unwrap().is_empty()).await;
    assert!(!heard.lock().unwrap().concat().contains(key));
}

#[tokio::test]
async fn a_part_is_refused_and_a_file_without_a_name_can_be_given_one() {
    let folder = tempfile::tempdir().unwrap();
    let site = Site::start(exposed(folder.path())).await;
    let created = site.create(json!({ "tool": "read_table" })).await;
    let part = site.put(&created).header("content-range", "bytes 2-2/3");
    assert_eq!(part.body("b").send().await.unwrap().status(), 400);
    assert_eq!(site.send(&created, "a,b").await, 201);

    let mut arguments = json!({ "table": created["file"] });
    let refused = site.call(ADA, "read_table", arguments.clone()).await;
    assert!(text(&refused).contains("add its `file_name`"), "{refused}");
    arguments["table"]["file_name"] = "a.csv".into();
    let read = site.call(ADA, "read_table", arguments).await;
    assert_eq!(text(&read), "a.csv text/csv 3 a,b");
}
