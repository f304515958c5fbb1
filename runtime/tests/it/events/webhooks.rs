//! Webhooks. Every receiver is on loopback, and is trusted by its origin.

use std::collections::HashSet;

use axum::body::{Body, to_bytes};
use http::Request;
use toolrack::store::{Key, Store};
use tower::ServiceExt;

use super::{
    receiver::{Received, Receiver, SECRET},
    *,
};

pub const STATE_KEY: &str = "a key that is only for these tests";
const OTHER_SECRET: &str = "whsec_ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA=";

pub fn trusting(store: &Arc<MemoryStore>, origins: &str) -> Builder {
    let builder = on(store).local_only().setting("MCP_STATE_KEY", STATE_KEY);
    builder.setting("MCP_WEBHOOK_TRUSTED_ORIGINS", origins)
}

async fn start(store: &Arc<MemoryStore>, receiver: &Receiver) -> Server {
    trusting(store, &receiver.origin).start().await.unwrap()
}

async fn subscribe(server: &Server, caller: Caller, params: Value) -> Result<Value, Value> {
    let client = server.client().as_caller(caller);
    client.request("events/subscribe", params).await
}

fn seconds_left(subscribed: &Value) -> i64 {
    let end: jiff::Timestamp = subscribed["refreshBefore"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    end.as_second() - jiff::Timestamp::now().as_second()
}

/// As a 2025 client sends it, with an API key.
async fn post(server: &Server, key: &str, method: &str, params: Value) -> Value {
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let request = Request::post("/mcp")
        .header("host", "localhost")
        .header("authorization", format!("Bearer {key}"))
        .header("content-type", "application/json");
    let request = request.body(Body::from(body.to_string())).unwrap();
    let response = server.router().oneshot(request).await.unwrap();
    serde_json::from_slice(&to_bytes(response.into_body(), usize::MAX).await.unwrap()).unwrap()
}

#[tokio::test]
async fn a_message_is_signed_and_retried_under_one_id_and_the_secret_is_not_stored() {
    let (store, mut receiver) = (Arc::default(), Receiver::start().await);
    let server = start(&store, &receiver).await;
    let ada = reader("ada", "acme");
    let subscribed = subscribe(&server, ada.clone(), receiver.subscription(EVENT))
        .await
        .unwrap();
    let mut failed = HashSet::new();
    receiver.answer_with(move |body| {
        Some(if failed.insert(body["eventId"].clone()) {
            503
        } else {
            204
        })
    });
    emit(&server, tenant("other"), 0).await;
    emit(&server, tenant("acme"), 1).await;

    let first = receiver.until(|_| true).await;
    let second = receiver.parcel(1).await;
    assert_eq!((first.status, &first.body["data"]["id"]), (503, &json!(1)));
    assert_eq!(first.header("webhook-id"), second.header("webhook-id"));
    assert_eq!(second.body["eventId"], second.header("webhook-id"));
    assert_eq!(subscribed["id"], second.header("x-mcp-subscription-id"));
    assert!(second.is_signed_with(SECRET) && !second.is_signed_with(OTHER_SECRET));

    let key = Key::new(
        "webhook:postroom",
        ada.owner().unwrap(),
        subscribed["id"].as_str().unwrap(),
    );
    let stored = store.get(&key).await.unwrap().unwrap().value;
    let stored = String::from_utf8_lossy(&stored);
    assert!(!stored.contains("whsec_") && !stored.contains("/hook"));
}

#[tokio::test]
async fn a_renewal_keeps_the_id_and_signs_with_both_secrets() {
    let (store, mut receiver) = (Arc::default(), Receiver::start().await);
    let server = start(&store, &receiver).await;
    let mut params = receiver.subscription(EVENT);
    let first = subscribe(&server, Caller::local(), params.clone())
        .await
        .unwrap();
    params["delivery"]["secret"] = OTHER_SECRET.into();
    params["arguments"] = json!({});
    let second = subscribe(&server, Caller::local(), params.clone())
        .await
        .unwrap();
    assert_eq!(first["id"], second["id"]);
    emit(&server, Audience::Everyone, 1).await;
    let received = receiver.parcel(1).await;
    assert!(received.is_signed_with(SECRET) && received.is_signed_with(OTHER_SECRET));

    let end = json!({ "name": EVENT, "delivery": { "url": receiver.url() } });
    let stranger = server.client().as_caller(reader("ada", "acme"));
    let refused = stranger
        .request("events/unsubscribe", end.clone())
        .await
        .unwrap_err();
    assert_eq!(
        (&refused["code"], &refused["data"]["kind"]),
        (&json!(-32023), &json!("subscription"))
    );
    server
        .client()
        .request("events/unsubscribe", end.clone())
        .await
        .unwrap();
    server
        .client()
        .request("events/unsubscribe", end)
        .await
        .unwrap_err();
    // The draft names the mode, and may ask twice.
    server
        .client()
        .request("events/unsubscribe", params)
        .await
        .unwrap();
    assert!(!store.leases("webhook:postroom").await.unwrap().any_running);
}

#[tokio::test]
async fn a_receiver_must_be_trusted_or_public_and_must_answer_the_challenge() {
    let (store, receiver, untrusted) = (
        Arc::default(),
        Receiver::start().await,
        Receiver::start().await,
    );
    let server = start(&store, &receiver).await;
    let refusal = async |field: &str, value: String| {
        let mut params = receiver.subscription(EVENT);
        params["delivery"][field] = value.into();
        subscribe(&server, Caller::local(), params)
            .await
            .unwrap_err()
    };
    for url in [
        untrusted.url(),
        untrusted.url().replace("http:", "https:"),
        "nowhere".to_owned(),
    ] {
        assert_eq!(refusal("url", url).await["code"], -32602);
    }
    let short = refusal("secret", "whsec_c2hvcnQ=".to_owned()).await;
    assert!(short["code"] == -32602 && !short.to_string().contains("c2hvcnQ"));

    let deaf = refusal("url", format!("{}/deaf", receiver.origin)).await;
    assert_eq!(deaf["code"], -32027);
    assert!(!deaf.to_string().contains("keeps to itself"));
    for _ in 0..100 {
        let error = refusal("url", format!("{}/missing", receiver.origin)).await;
        if error["data"]["limit"] == "verification" {
            return assert!(!store.leases("webhook:postroom").await.unwrap().any_running);
        }
        assert_eq!(error["code"], -32027);
    }
    panic!("challenges are not limited");
}

#[tokio::test]
async fn without_a_store_or_a_key_the_refusal_names_the_setting() {
    let receiver = Receiver::start().await;
    let exposed = postroom().setting("MCP_API_KEYS", "ada:0123456789abcdef");
    for (builder, setting) in [
        (exposed, "MCP_STORE_URL"),
        (on(&Arc::default()).local_only(), "MCP_STATE_KEY"),
    ] {
        let server = builder.start().await.unwrap();
        let error = subscribe(&server, Caller::local(), receiver.subscription(EVENT))
            .await
            .unwrap_err();
        assert!(
            error["code"] == -32026 && error.to_string().contains(setting),
            "{error}"
        );
    }
}

#[tokio::test]
async fn lifetimes_and_the_number_of_subscriptions_are_bounded_for_each_owner() {
    let (store, receiver) = (Arc::default(), Receiver::start().await);
    let builder = trusting(&store, &receiver.origin).setting("MCP_MAX_WEBHOOKS_PER_CALLER", "1");
    let server = builder.start().await.unwrap();
    let mut params = receiver.subscription(EVENT);
    params["ttlMs"] = Value::Null;
    let expiry = jiff::Timestamp::now().as_second() + 1800;
    for (caller, seconds) in [
        (Caller::local(), 86_400),
        (reader("admin", "one"), 3600),
        (reader("admin", "two").with_claim("exp", expiry), 1800),
    ] {
        let left = seconds_left(&subscribe(&server, caller, params.clone()).await.unwrap());
        assert!((seconds - 600..=seconds).contains(&left), "{left}");
    }
    subscribe(&server, reader("admin", "one"), params.clone())
        .await
        .unwrap();
    params["arguments"] = json!({ "region": "eu" });
    let error = subscribe(&server, reader("admin", "one"), params)
        .await
        .unwrap_err();
    assert_eq!(
        (&error["code"], &error["data"]["max"]),
        (&json!(-32025), &json!(1))
    );
}

#[tokio::test]
async fn a_receiver_that_hangs_or_refuses_one_message_delays_nothing_else() {
    let (store, mut dead, mut live) = (
        Arc::default(),
        Receiver::start().await,
        Receiver::start().await,
    );
    let builder = trusting(&store, &format!("{},{}", dead.origin, live.origin));
    let server = builder.start().await.unwrap();
    dead.answer_with(|_| None);
    live.answer_with(|body| Some(if body["data"]["id"] == 0 { 500 } else { 204 }));
    for receiver in [&dead, &live] {
        subscribe(&server, Caller::local(), receiver.subscription(EVENT))
            .await
            .unwrap();
    }
    for id in 0..100 {
        emit(&server, Audience::Everyone, id).await;
    }
    dead.until(|_| true).await;
    let last = live.parcel(99).await;
    // Its cursor stays before the message that has not been acknowledged.
    let page = poll(&server.client(), json!({ "cursor": last.body["cursor"] })).await;
    assert_eq!(polled_ids(&page)[0], 0);
}

#[tokio::test]
async fn another_replica_takes_over_what_was_not_acknowledged() {
    let (store, mut receiver) = (Arc::default(), Receiver::start().await);
    let one = start(&store, &receiver).await;
    subscribe(&one, reader("ada", "acme"), receiver.subscription(EVENT))
        .await
        .unwrap();
    receiver.answer_with(|_| Some(500));
    emit(&one, tenant("acme"), 1).await;
    let failed = receiver.until(|_| true).await;
    one.shutdown().await;

    receiver.answer_with(|_| Some(204));
    let two = start(&store, &receiver).await;
    assert_eq!(
        receiver.parcel(1).await.header("webhook-id"),
        failed.header("webhook-id")
    );
    emit(&two, tenant("acme"), 2).await;
    receiver.parcel(2).await;
}

#[tokio::test]
async fn a_receiver_that_is_down_loses_nothing_and_a_message_that_it_alone_refuses_is_given_up() {
    let (store, mut receiver) = (Arc::default(), Receiver::start().await);
    let server = start(&store, &receiver).await;
    let mut params = receiver.subscription(EVENT);
    params["ttlMs"] = Value::Null;
    subscribe(&server, Caller::local(), params).await.unwrap();
    // Each round moves the clock past the longest wait before a retry.
    let wait_for = async |receiver: &mut Receiver, wanted: &dyn Fn(&Received) -> bool| loop {
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(301)).await;
        tokio::time::resume();
        let next = tokio::time::timeout(Duration::from_secs(1), receiver.until(wanted));
        if let Ok(received) = next.await {
            return received;
        }
    };
    receiver.answer_with(|_| Some(503));
    emit(&server, Audience::Everyone, 1).await;
    for _ in 0..10 {
        let attempt = wait_for(&mut receiver, &|_| true).await;
        assert_eq!(attempt.body["data"]["id"], 1);
    }

    receiver.answer_with(|body| Some(if body["data"]["id"] == 1 { 500 } else { 204 }));
    emit(&server, Audience::Everyone, 2).await;
    wait_for(&mut receiver, &|it| it.body["type"] == "gap").await;
}

#[tokio::test]
async fn a_lost_event_is_told_as_a_gap() {
    let (store, mut receiver) = (Arc::default(), Receiver::start().await);
    let server = start(&store, &receiver).await;
    subscribe(&server, Caller::local(), receiver.subscription(EVENT))
        .await
        .unwrap();
    server
        .client()
        .call("dispatch_parcel", json!({ "id": 1, "region": "atlantis" }))
        .await;
    let gap = receiver.until(|_| true).await;
    assert!(gap.body["type"] == "gap" && gap.is_signed_with(SECRET));
    assert!(gap.header("webhook-id").starts_with("msg_gap_"));
}

#[tokio::test]
async fn a_subscription_ends_with_its_key_and_the_draft_gets_its_codes() {
    let (store, mut receiver) = (Arc::default(), Receiver::start().await);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("keys");
    let (key, bob) = ("0123456789abcdef-ada", "bob:0123456789abcdef-bob");
    std::fs::write(&file, format!("ada:{key},{bob}")).unwrap();
    let builder =
        trusting(&store, &receiver.origin).setting("MCP_API_KEYS_FILE", file.to_str().unwrap());
    let server = builder.start().await.unwrap();
    let mut params = receiver.subscription(EVENT);
    params["ttlMs"] = 7_200_000.into();
    let subscribed = post(&server, key, "events/subscribe", params.clone()).await;
    assert!(seconds_left(&subscribed["result"]) > 3600, "{subscribed}");
    params["delivery"]["url"] = format!("{}/deaf", receiver.origin).into();
    assert_eq!(
        post(&server, key, "events/subscribe", params).await["error"]["code"],
        -32015
    );
    emit(&server, Audience::Everyone, 1).await;
    receiver.parcel(1).await;

    // The name stays, with another secret.
    std::fs::write(&file, format!("ada:{key}-new,{bob}")).unwrap();
    let is_refused =
        async || post(&server, key, "events/list", json!({})).await["error"]["code"] == 401;
    toolrack::store::suite::helpers::eventually("the key is removed", is_refused).await;
    emit(&server, Audience::Everyone, 2).await;
    let last = receiver.until(|it| it.body["data"]["id"] != 1).await;
    assert_eq!(
        (&last.body["type"], &last.body["error"]["code"]),
        (&json!("terminated"), &json!(-32024))
    );
    assert!(!store.leases("webhook:postroom").await.unwrap().any_running);
}
