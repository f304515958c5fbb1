//! What is particular to S3: the requests, and the ways in which a server can fail.

use std::{
    future::pending,
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::Request,
    http::StatusCode,
    middleware::{Next, from_fn, map_request},
    response::IntoResponse,
};
use futures_util::stream::{self, StreamExt};
use tokio::{net::TcpSocket, sync::mpsc};

use crate::fixture::*;

#[tokio::test]
async fn requests_are_path_style_in_region_auto_without_checksums() {
    let data = Data::new();
    let (seen, mut requests) = mpsc::unbounded_channel();
    let s3 = data.s3().layer(map_request(move |request: Request| {
        let head = (request.uri().clone(), request.headers().clone());
        seen.send(head).unwrap();
        async { request }
    }));
    // With a bare address the SDK would choose path style by itself.
    let endpoint = serve(s3).await.replace("127.0.0.1", "localhost");
    let client = bucket_at(&endpoint).test_client().await.unwrap();
    assert!(!latest_quarter(&client, "M&M").await.is_error());

    let (uri, headers) = requests.try_recv().unwrap();
    assert_eq!(uri.path(), "/reports/stocks/M%26M/index.json");
    let signature = headers["authorization"].to_str().unwrap();
    assert!(signature.contains("/auto/s3/aws4_request"));
    assert!(!headers.contains_key("x-amz-checksum-mode"));
}

#[tokio::test]
async fn requests_are_signed_for_the_region_that_is_set() {
    let data = Data::new();
    let s3 = data
        .s3()
        .layer(from_fn(async |request: Request, next: Next| {
            let signature = request.headers()["authorization"].to_str().unwrap();
            if !signature.contains("/eu-west-1/s3/") {
                return StatusCode::MOVED_PERMANENTLY.into_response();
            }
            next.run(request).await
        }));
    let endpoint = serve(s3).await;
    let server = bucket_at(&endpoint).setting("R2_REGION", "eu-west-1");
    assert!(
        !all_stocks(&server.test_client().await.unwrap())
            .await
            .is_error()
    );
    let client = bucket_at(&endpoint).test_client().await.unwrap();
    assert_error(all_stocks(&client).await, "STORAGE_FAULT", "R2_REGION");
}

#[tokio::test]
async fn wrong_settings_are_storage_faults_and_not_unknown_stocks() {
    let data = Data::new();
    let endpoint = serve(data.s3()).await;
    for (variable, problem) in [
        ("R2_BUCKET_NAME", "the bucket does not exist"),
        ("R2_ACCESS_KEY_ID", "the credentials were refused"),
        ("R2_SECRET_ACCESS_KEY", "the credentials were refused"),
    ] {
        let server = bucket_at(&endpoint).setting(variable, "mistaken");
        let client = server.test_client().await.unwrap();
        for result in [
            all_stocks(&client).await,
            latest_quarter(&client, "acme-tools").await,
            quarters(&client, "acme-tools").await,
        ] {
            assert!(!result.text().contains("mistaken"));
            assert_error(result, "STORAGE_FAULT", problem);
        }
    }
}

#[tokio::test]
async fn what_a_failing_server_says_is_not_repeated() {
    for (status, problem) in [
        (StatusCode::FORBIDDEN, "refused"),
        (StatusCode::NOT_FOUND, "unexpected"),
        (StatusCode::SERVICE_UNAVAILABLE, "busy"),
    ] {
        let body = format!("<Error><Code>{KEY_ID}</Code><Message>{SECRET}</Message></Error>");
        let client = client_of(Router::new().fallback((status, body))).await;
        assert_error(latest_quarter(&client, "a").await, "STORAGE_FAULT", problem);
    }
}

#[tokio::test]
async fn a_passing_failure_is_retried() {
    let data = Data::new();
    let requests = Arc::new(AtomicUsize::new(0));
    let s3 = data.s3().layer(from_fn(move |request, next: Next| {
        let is_first = requests.fetch_add(1, Ordering::Relaxed) == 0;
        async move {
            if is_first {
                return StatusCode::SERVICE_UNAVAILABLE.into_response();
            }
            next.run(request).await
        }
    }));
    assert!(!all_stocks(&client_of(s3).await).await.is_error());
}

#[tokio::test]
async fn an_unreachable_server_is_a_storage_fault() {
    // Bound, so that the port stays ours, but not listening.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let endpoint = format!("http://{}", socket.local_addr().unwrap());
    let client = bucket_at(&endpoint).test_client().await.unwrap();
    assert_error(all_stocks(&client).await, "STORAGE_FAULT", "unreachable");
}

#[tokio::test]
async fn a_silent_server_is_a_storage_fault_before_the_tool_times_out() {
    let silent = Router::new().fallback(async || {
        // From here on, the clock jumps to each timer in turn.
        tokio::time::pause();
        pending::<()>().await;
    });
    let result = all_stocks(&client_of(silent).await).await;
    assert_error(result, "STORAGE_FAULT", "did not answer");
}

#[tokio::test]
async fn a_broken_download_is_not_mistaken_for_bad_json() {
    let broken = Router::new().fallback(async || {
        let chunks = [Ok("{\"available"), Err(io::Error::other("cut"))];
        Body::from_stream(stream::iter(chunks).then(async |chunk| {
            tokio::task::yield_now().await;
            chunk
        }))
    });
    let result = all_stocks(&client_of(broken).await).await;
    assert_error(result, "STORAGE_FAULT", "broke off");
}

#[tokio::test]
async fn an_endless_download_stops_at_the_size_limit() {
    let endless = Router::new().fallback(async || {
        let chunk = Bytes::from(vec![b' '; 1 << 16]);
        Body::from_stream(stream::repeat(chunk).map(io::Result::Ok))
    });
    let result = all_stocks(&client_of(endless).await).await;
    assert_error(result, "OBJECT_TOO_LARGE", INDEX);
}
