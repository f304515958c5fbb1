//! Calls share one copy of the global index, and still see each upload at once.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
};
use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::{Semaphore, mpsc};
use toolrack::testing::TestClient;

use crate::fixture::*;

/// A bucket with one stock, whose slug is also the ETag. s3s-fs ignores `If-None-Match`.
struct Bucket {
    client: TestClient,
    /// `None` makes the bucket refuse every request.
    slug: Arc<Mutex<Option<&'static str>>>,
    /// Each answer is settled and reported here, and then waits for a permit.
    answers: mpsc::UnboundedReceiver<StatusCode>,
    permits: Arc<Semaphore>,
}

impl Bucket {
    async fn new(permits: usize) -> Self {
        let slug = Arc::new(Mutex::new(Some("old")));
        let permits = Arc::new(Semaphore::new(permits));
        let (settled, answers) = mpsc::unbounded_channel();
        let (stored, gate) = (slug.clone(), permits.clone());
        let s3 = Router::new().fallback(async move |headers: HeaderMap| {
            let stored = *stored.lock().unwrap();
            let etag = format!("\"{}\"", stored.unwrap_or_default());
            let answer = match stored {
                None => StatusCode::FORBIDDEN.into_response(),
                _ if headers
                    .get("if-none-match")
                    .is_some_and(|sent| *sent == *etag) =>
                {
                    StatusCode::NOT_MODIFIED.into_response()
                }
                Some(slug) => {
                    let index = json!({"available_stocks": [{"slug": slug}]});
                    ([("etag", etag)], index.to_string()).into_response()
                }
            };
            settled.send(answer.status()).unwrap();
            gate.acquire().await.unwrap().forget();
            answer
        });
        Self {
            client: client_of(s3).await,
            slug,
            answers,
            permits,
        }
    }

    fn answered(&mut self) -> Vec<u16> {
        std::iter::from_fn(|| Some(self.answers.try_recv().ok()?.as_u16())).collect()
    }
}

#[tokio::test]
async fn the_index_is_downloaded_only_when_its_etag_changes() {
    let mut bucket = Bucket::new(100).await;
    for slug in ["old", "old", "new", "new"] {
        *bucket.slug.lock().unwrap() = Some(slug);
        assert!(all_stocks(&bucket.client).await.text().contains(slug));
    }
    assert_eq!(bucket.answered(), [200, 304, 200, 304]);
}

#[tokio::test]
async fn calls_at_once_share_their_requests_and_their_failures() {
    let mut bucket = Bucket::new(1_000).await;
    for (slug, says) in [(Some("old"), "`old`"), (None, "refused")] {
        *bucket.slug.lock().unwrap() = slug;
        for result in join_all((0..100).map(|_| all_stocks(&bucket.client))).await {
            assert!(result.text().contains(says), "{}", result.text());
        }
        // The first call's request, and one for the calls that came while it was under way.
        assert!(bucket.answered().len() <= 2);
    }
}

#[tokio::test]
async fn a_call_never_gets_a_read_that_began_before_it() {
    let mut bucket = Bucket::new(0).await;
    let late = async {
        bucket.answers.recv().await;
        *bucket.slug.lock().unwrap() = Some("new");
        let release = async {
            tokio::task::yield_now().await;
            bucket.permits.add_permits(2);
        };
        tokio::join!(all_stocks(&bucket.client), release).0
    };
    let (early, late) = tokio::join!(all_stocks(&bucket.client), late);
    assert!(early.text().contains("`old`"));
    assert!(late.text().contains("`new`"));
}

#[tokio::test]
async fn a_cancelled_read_holds_nobody_up() {
    let mut bucket = Bucket::new(0).await;
    tokio::select! {
        _ = all_stocks(&bucket.client) => panic!("it finished"),
        _ = bucket.answers.recv() => {}
    }
    bucket.permits.add_permits(2);
    assert!(all_stocks(&bucket.client).await.text().contains("`old`"));
}

#[tokio::test]
async fn a_change_shows_even_with_the_same_size_and_time() {
    let data = Data::new();
    let clients = data.clients().await;
    for slug in ["aa", "bb"] {
        let index = json!({"available_stocks": [{"slug": slug}]});
        data.put(INDEX, index.to_string());
        let file = std::fs::File::options().write(true).open(data.path(INDEX));
        file.unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        for client in &clients {
            assert!(all_stocks(client).await.text().contains(slug));
        }
    }
    data.put(INDEX, "{");
    for client in &clients {
        assert_error(all_stocks(client).await, "INVALID_OBJECT", INDEX);
    }
    data.remove(INDEX);
    for client in &clients {
        assert_error(all_stocks(client).await, "NO_INDEX", INDEX);
    }
}
