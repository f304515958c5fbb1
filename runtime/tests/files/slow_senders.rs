//! Uploads that take many minutes, on paused time and without a socket.

use std::{fs, io, path::Path, time::Duration};

use axum::{body::Body, http::Request};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tower::ServiceExt;

use crate::support::{PUBLIC_URL, count_data, exposed, files_in};

/// Sends a piece every five seconds for ten minutes, calls `before` with the number of each, and gives
/// the status.
async fn send_slowly(
    folder: &Path,
    piece_bytes: usize,
    before: impl Fn(u32) + Send + 'static,
) -> u16 {
    let client = exposed(folder).start().await.unwrap().client();
    let created: serde_json::Value = client.call("create_upload", json!({})).await.json();
    let link = created["upload_url"].as_str().unwrap();
    let pieces = stream::iter(0..120).then(async |index| {
        tokio::time::sleep(Duration::from_secs(5)).await;
        index
    });
    let pieces = pieces.map(move |index| {
        before(index);
        Ok::<_, io::Error>(vec![0; piece_bytes])
    });
    let request = Request::put(link.strip_prefix(PUBLIC_URL).unwrap())
        .header("host", "mcp.example.com")
        .body(Body::from_stream(pieces));
    let router = exposed(folder).router().await.unwrap();
    router
        .oneshot(request.unwrap())
        .await
        .unwrap()
        .status()
        .as_u16()
}

#[tokio::test(start_paused = true)]
async fn a_sender_under_the_least_rate_is_cut_off() {
    for (piece_bytes, status, files) in [(10_000, 408, 0), (25_000, 201, 1)] {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(
            send_slowly(folder.path(), piece_bytes, |_| {}).await,
            status
        );
        assert_eq!(count_data(folder.path()), files);
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_upload_renews_its_reservation() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_owned();
    // A marker's name has the real time, which hardly moves here. So only a marker that has been deleted
    // shows that it is written again.
    let delete_marker = move |index| {
        if index % 50 == 0 {
            let mut markers = files_in(&path);
            markers.retain(|it| it.to_string_lossy().ends_with("-4194304"));
            assert_eq!(markers.len(), 1, "at piece {index}");
            fs::remove_file(&markers[0]).unwrap();
        }
    };
    assert_eq!(send_slowly(folder.path(), 25_000, delete_marker).await, 201);
}
