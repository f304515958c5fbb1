//! The stored format, and the sweep.

use std::{collections::BTreeMap, fs, path::Path};

use axum::{
    body::Body,
    http::{HeaderMap, StatusCode, Uri},
    response::IntoResponse,
};
use futures_util::stream;
use serde_json::{Value, json};

use crate::support::{
    ADA, PUBLIC_URL, Site, eventually, exposed, files_in, http, object, serve, text,
};

/// `format-1.json` has an unused link, an uploaded file, a download in parts, one that has expired, and
/// what a killed process has left. Their keys are 32 times the digits 1 to 4. Never change that file.
fn unpack(folder: &Path) {
    let objects: BTreeMap<String, Value> =
        serde_json::from_str(include_str!("format-1.json")).unwrap();
    for (name, contents) in objects {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(
            path,
            contents
                .as_str()
                .map_or(contents.to_string(), str::to_owned),
        )
        .unwrap();
    }
}

fn link(route: &str, digit: &str) -> Value {
    format!("{PUBLIC_URL}/mcp/{route}?key={}", digit.repeat(32)).into()
}

fn count_expired(folder: &Path) -> usize {
    let is_expired = |path: &&std::path::PathBuf| {
        path.to_string_lossy().contains("-1000-") || fs::read(path).is_ok_and(|it| it == b"expired")
    };
    files_in(folder).iter().filter(is_expired).count()
}

#[tokio::test]
async fn format_1_opens() {
    let folder = tempfile::tempdir().unwrap();
    unpack(folder.path());
    let site = Site::start(exposed(folder.path())).await;
    let get = |digit| http().get(site.local(&link("download", digit)));
    assert_eq!(
        get("3").send().await.unwrap().text().await.unwrap(),
        "0123456789"
    );
    let across = get("3").header("range", "bytes=3-8").send().await.unwrap();
    assert_eq!(across.text().await.unwrap(), "345678");
    assert_eq!(get("4").send().await.unwrap().status(), 404);

    let sent = json!({ "file": object("toolrack-file:0d6ba19b62531ccb0deb8804313eca28") });
    assert_eq!(
        text(&site.call(ADA, "read_file", sent).await),
        "sent.csv text/csv 3 a,b"
    );
    let upload = |digit| json!({ "upload_url": link("upload", digit) });
    assert_eq!(site.send(&upload("2"), "1").await, 409);
    assert_eq!(site.send(&upload("1"), "12345678901").await, 413);
    assert_eq!(count_expired(folder.path()), 4);
    assert_eq!(site.send(&upload("1"), "1").await, 201);
    // A write also sweeps a little.
    assert_eq!(count_expired(folder.path()), 0);
}

/// The library's timeout cuts off a slow reader in the same way. It does not retry without an ETag.
#[tokio::test]
async fn a_read_from_a_bucket_goes_on_where_its_request_was_cut_off() {
    let folder = tempfile::tempdir().unwrap();
    unpack(folder.path());
    let root = folder.path().to_owned();
    let answer = move |uri: Uri, headers: HeaderMap| {
        let object = fs::read(root.join(uri.path().strip_prefix("/bucket/").unwrap())).unwrap();
        async move {
            let Some(range) = headers.get("range") else {
                return object.into_response();
            };
            let (first, last) = range.to_str().unwrap()["bytes=".len()..]
                .split_once('-')
                .unwrap();
            let (first, last): (usize, usize) = (first.parse().unwrap(), last.parse().unwrap());
            let head = [
                (
                    "content-range",
                    format!("bytes {first}-{last}/{}", object.len()),
                ),
                ("content-length", (last + 1 - first).to_string()),
            ];
            // Only the first byte is sent. The server flushes it while the stream yields.
            let bytes = stream::unfold(Some(object[first]), async |byte| {
                tokio::task::yield_now().await;
                Some((Ok::<_, std::io::Error>(vec![byte?]), None))
            });
            (StatusCode::PARTIAL_CONTENT, head, Body::from_stream(bytes)).into_response()
        }
    };
    let server = exposed(folder.path())
        .setting("MCP_FILES_URL", "s3://bucket")
        .setting(
            "MCP_FILES_S3_ENDPOINT",
            serve(axum::Router::new().fallback(answer)).await,
        )
        .setting("MCP_FILES_S3_ACCESS_KEY_ID", "test-key-id")
        .setting("MCP_FILES_S3_SECRET_ACCESS_KEY", "test-secret-0123456789");
    let site = Site::start(server).await;
    let response = http().get(site.local(&link("download", "3"))).send().await;
    assert_eq!(response.unwrap().text().await.unwrap(), "0123456789");
}

#[tokio::test]
async fn a_file_that_has_lost_its_end_gives_an_error() {
    let folder = tempfile::tempdir().unwrap();
    unpack(folder.path());
    let data = files_in(folder.path())
        .into_iter()
        .find(|it| fs::read(it).unwrap() == b"a,b");
    fs::write(data.unwrap(), "a,").unwrap();
    let site = Site::start(exposed(folder.path())).await;
    let sent = json!({ "file": object("toolrack-file:0d6ba19b62531ccb0deb8804313eca28") });
    assert_eq!(site.call(ADA, "read_file", sent).await["isError"], true);
}

#[tokio::test]
async fn a_sweep_deletes_what_has_expired_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    unpack(folder.path());
    let marker = files_in(folder.path())
        .into_iter()
        .find(|it| it.to_string_lossy().ends_with("-1000-900"));
    let marker = marker.unwrap().to_string_lossy().into_owned();
    let strangers = [
        folder
            .path()
            .join("notes.txt")
            .to_string_lossy()
            .into_owned(),
        marker
            .replace("toolrack-files-1", "toolrack-files-2")
            .replace("-1000-", "-999-"),
        marker.replace("-1000-900", ".unknown"),
    ];
    for path in &strangers {
        fs::create_dir_all(Path::new(path).parent().unwrap()).unwrap();
        fs::write(path, "keep").unwrap();
    }
    let before = files_in(folder.path()).len();
    let _site = Site::start(exposed(folder.path()).setting("MCP_FILES_TTL_SECS", "1")).await;
    eventually("they are swept", || count_expired(folder.path()) == 0).await;
    assert_eq!(files_in(folder.path()).len(), before - 5);
}

#[tokio::test]
async fn a_file_that_would_expire_during_its_call_is_copied() {
    let folder = tempfile::tempdir().unwrap();
    // The task may run for an hour.
    let server = crate::support::in_folder(folder.path()).setting("MCP_FILES_TTL_SECS", "1800");
    let client = server.test_client().await.unwrap();
    let arguments = json!({ "file": client.upload("a.txt", "1").await });
    assert!(!client.call("read_file", arguments.clone()).await.is_error());
    assert_eq!(crate::support::count_data(folder.path()), 1);
    assert!(!client.call("archive_file", arguments).await.is_error());
    assert_eq!(crate::support::count_data(folder.path()), 3);
}
