//! `events/stream`, over a connection as on stdio.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use futures_util::future::BoxFuture;
use toolrack::store::{
    Key, Leases, Log, LogLimits, LogPage, LogQuery, Put, Record, Renewal, Store, StoreError,
    StoreFuture, Subscription, Topic, Version, Write,
};

use super::*;

struct Stream(Connection);

impl Stream {
    /// Also returns the params of `active`.
    async fn open(server: &Server, caller: Caller, mut params: Value) -> (Self, Value) {
        params["name"] = EVENT.into();
        let stream = Self(server.connect(caller));
        stream
            .0
            .send(message("events/stream", params).as_bytes())
            .await;
        let active = stream.expect("active").await;
        (stream, active)
    }

    /// The next message that is not a heartbeat.
    async fn next(&self) -> Value {
        loop {
            let message = receive(&self.0).await;
            if message["method"] != "notifications/events/heartbeat" {
                return message;
            }
        }
    }

    async fn expect(&self, kind: &str) -> Value {
        let mut message = self.next().await;
        assert_eq!(
            message["method"],
            format!("notifications/events/{kind}"),
            "{message}"
        );
        assert_eq!(
            message["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
            7
        );
        message["params"].take()
    }

    async fn next_id(&self) -> Value {
        self.expect("event").await["data"]["id"].take()
    }
}

async fn start(builder: Builder) -> Server {
    builder.local_only().start().await.unwrap()
}

#[tokio::test]
async fn a_stream_replays_from_its_cursor_and_goes_on_with_another_replicas_events() {
    let store = Arc::default();
    let (one, two) = (start(on(&store)).await, start(on(&store)).await);
    let (stream, active) = Stream::open(&one, reader("ada", "acme"), json!({})).await;
    assert_eq!(
        (&active["truncated"], &active["heartbeatMs"]),
        (&json!(false), &json!(30_000))
    );
    emit(&one, tenant("other"), 0).await;
    emit(&one, tenant("acme"), 1).await;
    let first = stream.expect("event").await;
    assert_eq!(first["data"]["id"], 1);
    drop(stream);

    for id in 2..1000 {
        emit(&one, tenant("acme"), id).await;
    }
    let (stream, _) = Stream::open(
        &two,
        reader("ada", "acme"),
        json!({ "cursor": first["cursor"] }),
    )
    .await;
    for id in 2..1000 {
        assert_eq!(stream.next_id().await, id);
    }
    emit(&one, Audience::Everyone, 1000).await;
    assert_eq!(stream.next_id().await, 1000);
}

#[tokio::test(flavor = "multi_thread")]
async fn streams_that_start_during_a_burst_skip_and_repeat_nothing() {
    let server = start(on(&Arc::default())).await;
    let cursor = poll(&server.client(), json!({})).await["cursor"].take();
    let emitter = server.clone();
    tokio::spawn(async move {
        for id in 0..6000 {
            emit(&emitter, Audience::Everyone, id).await;
        }
    });
    let follow = async |_| {
        let (stream, _) = Stream::open(&server, Caller::local(), json!({ "cursor": cursor })).await;
        for id in 0..6000 {
            assert_eq!(stream.next_id().await, id);
        }
    };
    futures_util::future::join_all((0..3).map(follow)).await;
}

#[tokio::test]
async fn a_stream_that_is_not_read_holds_up_nobody_and_is_told_of_its_gap() {
    let server = start(on(&Arc::default()).setting("MCP_MAX_EVENT_BYTES", "1048576")).await;
    let (unread, _) = Stream::open(&server, reader("ada", "acme"), json!({})).await;
    let (other, _) = Stream::open(&server, reader("bob", "other"), json!({})).await;
    flood(&server, tenant("acme"), 20 << 20).await;
    emit(&server, Audience::Everyone, 1).await;
    assert_eq!(other.next_id().await, 1);

    let (mut events, mut gaps) = (0, 0);
    loop {
        let params = unread.next().await["params"].take();
        if params["data"]["id"] == 1 {
            break;
        }
        events += usize::from(params["data"]["id"] == 0);
        gaps += usize::from(params["truncated"] == true);
    }
    assert!(events < 100 && gaps > 0, "{events} events and {gaps} gaps");
}

#[tokio::test(start_paused = true)]
async fn a_silent_stream_sends_heartbeats_with_a_cursor() {
    let server = start(on(&Arc::default())).await;
    let (stream, active) =
        Stream::open(&server, Caller::local(), json!({ "heartbeatMs": 5000 })).await;
    assert_eq!(active["heartbeatMs"], 5000);
    // A cursor's time is the wall clock's, which is not paused.
    std::thread::sleep(Duration::from_millis(2));
    let heartbeat = receive(&stream.0).await;
    assert_eq!(heartbeat["method"], "notifications/events/heartbeat");
    assert!(heartbeat["params"]["cursor"].as_str() > active["cursor"].as_str());
}

#[tokio::test]
async fn a_revoked_caller_is_terminated_and_a_shutdown_ends_the_stream() {
    let server = start(on(&Arc::default())).await;
    let ada = reader("ada", "acme").revocable();
    let (revoked, _) = Stream::open(&server, ada.clone(), json!({})).await;
    let (lasting, _) = Stream::open(&server, Caller::local(), json!({})).await;
    ada.revoke();
    emit(&server, tenant("acme"), 1).await;
    assert_eq!(revoked.expect("terminated").await["error"]["code"], -32024);
    assert!(revoked.next().await["result"].is_object());

    let (end, ()) = tokio::join!(lasting.next(), server.shutdown());
    assert_eq!(
        end["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
        7
    );
}

#[tokio::test]
async fn streams_take_no_slots_of_calls() {
    let server = start(on(&Arc::default()).setting("MCP_MAX_IN_FLIGHT", "1")).await;
    let (first, _) = Stream::open(&server, Caller::local(), json!({})).await;
    let (second, _) = Stream::open(&server, Caller::local(), json!({})).await;
    server
        .client()
        .call("dispatch_parcel", json!({ "id": 1, "region": "eu" }))
        .await;
    assert_eq!(
        (first.next_id().await, second.next_id().await),
        (json!(1), json!(1))
    );
}

/// A shared store whose log can be down, and counts its reads.
#[derive(Default)]
struct Flaky {
    inner: MemoryStore,
    is_down: AtomicBool,
    reads: AtomicUsize,
}

impl Flaky {
    fn reach(&self) -> Result<&dyn Log, StoreError> {
        let log = self.inner.log().filter(|_| !self.is_down.load(SeqCst));
        log.ok_or_else(|| StoreError::new("it is down"))
    }
}

impl Log for Flaky {
    fn append(&self, topic: Topic, body: Arc<[u8]>, limits: LogLimits) -> StoreFuture<'_, u64> {
        Box::pin(async move { self.reach()?.append(topic, body, limits).await })
    }

    fn read<'a>(&'a self, query: &'a LogQuery) -> StoreFuture<'a, LogPage> {
        self.reads.fetch_add(1, SeqCst);
        Box::pin(async move { self.reach()?.read(query).await })
    }
}

impl Store for Flaky {
    fn is_shared(&self) -> bool {
        true
    }

    fn log(&self) -> Option<&dyn Log> {
        Some(self)
    }

    fn get<'a>(&'a self, _: &'a Key) -> StoreFuture<'a, Option<Record>> {
        unreachable!("streams use only the log")
    }

    fn attachments<'a>(&'a self, _: &'a Key, _: Version) -> StoreFuture<'a, Option<Vec<Vec<u8>>>> {
        unreachable!("streams use only the log")
    }

    fn put<'a>(&'a self, _: &'a Key, _: Option<Version>, _: Write) -> StoreFuture<'a, Put> {
        unreachable!("streams use only the log")
    }

    fn delete<'a>(&'a self, _: &'a Key, _: Version) -> StoreFuture<'a, bool> {
        unreachable!("streams use only the log")
    }

    fn renew<'a>(&'a self, _: &'a [Renewal], _: Duration) -> StoreFuture<'a, Vec<Option<Version>>> {
        unreachable!("streams use only the log")
    }

    fn leases(&self, _: &'static str) -> StoreFuture<'_, Leases> {
        unreachable!("streams use only the log")
    }

    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> StoreFuture<'a, bool> {
        self.inner.publish(topic, message)
    }

    fn subscribe<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Subscription> {
        self.inner.subscribe(topic)
    }
}

#[tokio::test(start_paused = true)]
async fn idle_streams_cost_the_store_nothing_each_and_none_costs_it_nothing() {
    let store = Arc::new(Flaky::default());
    let server = start(postroom().store(store.clone())).await;
    let reads_in_a_minute = async || {
        let before = store.reads.load(SeqCst);
        tokio::time::sleep(Duration::from_secs(60)).await;
        store.reads.load(SeqCst) - before
    };
    assert_eq!(reads_in_a_minute().await, 0);
    let mut streams = vec![Stream::open(&server, Caller::local(), json!({})).await];
    let of_one = reads_in_a_minute().await;
    for n in 0..200 {
        streams.push(Stream::open(&server, reader("ada", &n.to_string()), json!({})).await);
    }
    assert!(reads_in_a_minute().await <= of_one + 1);
    drop(streams);
    reads_in_a_minute().await;
    assert_eq!(reads_in_a_minute().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_stream_outlasts_an_outage_of_the_store() {
    let store = Arc::new(Flaky::default());
    let server = start(postroom().store(store.clone())).await;
    let (stream, _) = Stream::open(&server, Caller::local(), json!({})).await;
    store.is_down.store(true, SeqCst);
    let client = server.client();
    let sent = client
        .call("dispatch_parcel", json!({ "id": 1, "region": "eu" }))
        .await;
    assert_eq!(sent.error_code(), Some("UNAVAILABLE"));
    let polled = client
        .request("events/poll", json!({ "name": EVENT }))
        .await;
    assert_eq!(polled.unwrap_err()["code"], 503);
    tokio::time::sleep(Duration::from_secs(60)).await;

    store.is_down.store(false, SeqCst);
    emit(&server, Audience::Everyone, 2).await;
    assert_eq!(stream.next_id().await, 2);
}
