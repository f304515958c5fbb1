//! The format "events 1" keeps opening. These tests write it as docs/reference/events-storage.md says.

use sha2::{Digest, Sha256};
use toolrack::store::{LogLimits, LogQuery, Store};

use super::*;

const TOPIC: &str = r#"["postroom","parcel.dispatched","tenant","acme"]"#;
const ENTRY: &str = r#"{"format":1,"id":"fixture","data":{"id":1,"region":"eu"}}"#;

/// Appends an entry, and returns a cursor from before the log's first.
async fn append(store: &MemoryStore, body: &str) -> String {
    let log = store.log().unwrap();
    let limits = LogLimits {
        ttl: Duration::from_secs(3600),
        max_bytes: u64::MAX,
    };
    let topic = Sha256::digest(TOPIC).into();
    log.append(topic, body.as_bytes().into(), limits)
        .await
        .unwrap();
    let query = LogQuery {
        topics: Vec::new(),
        after: 0,
        max_entries: 1,
        max_bytes: 1,
    };
    let page = log.read(&query).await.unwrap();
    format!("1.{:x}.0.{:x}", page.log_id, page.now)
}

#[tokio::test]
async fn entries_and_cursors_open_and_what_another_version_wrote_is_a_gap() {
    let store = Arc::default();
    let client = on(&store).test_client().await.unwrap();
    let client = client.as_caller(reader("ada", "acme"));
    let mut page = poll(&client, json!({ "cursor": append(&store, ENTRY).await })).await;
    assert_eq!(
        (&page["events"][0]["eventId"], &page["truncated"]),
        (&json!("fixture"), &json!(false))
    );
    assert_eq!(
        page["events"][0]["data"],
        json!({ "id": 1, "region": "eu" })
    );

    for other in [
        ENTRY.replace(r#""format":1"#, r#""format":2"#),
        ENTRY.replace("region", "place"),
    ] {
        append(&store, &other).await;
        append(&store, ENTRY).await;
        page = poll(&client, json!({ "cursor": page["cursor"] })).await;
        assert_eq!(
            (polled_ids(&page), &page["truncated"]),
            (vec![1], &json!(true))
        );
    }
}

#[cfg(feature = "http")]
#[tokio::test]
async fn a_stored_webhook_is_delivered_or_told_that_its_event_has_changed() {
    use chacha20poly1305::{
        XChaCha20Poly1305,
        aead::{Aead, KeyInit, Payload},
    };
    use toolrack::store::{Key, LeaseChange, Write, suite::helpers::stored};

    use super::{
        receiver::{Receiver, SECRET},
        webhooks::{STATE_KEY, trusting},
    };

    let (store, mut receiver) = (Arc::default(), Receiver::start().await);
    let cursor = append(&store, ENTRY).await;
    for (id, arguments) in [
        ("sub_kept", json!({ "region": "eu" })),
        ("sub_changed", json!({ "gone": 1 })),
    ] {
        let value = json!({
            "format": 1,
            "nonce": id,
            "name": EVENT,
            "arguments": arguments,
            "url": receiver.url(),
            "secret": SECRET,
            "former_secret": null,
            "caller": { "id": "user:ada", "scopes": { "only": ["postroom:read"] }, "claims": {}, "tenant": "acme" },
            "credential": null,
            "expires_at": 32_503_680_000_000_u64,
            "progress": { "cursor": cursor, "last_delivery_at": null, "last_error": null },
        });
        let key = Key::new("webhook:postroom", r#"["user:ada","acme"]"#, id);
        let secret = Sha256::digest(format!(r#"toolrack "events"{STATE_KEY}"#));
        let (msg, aad) = (
            value.to_string(),
            json!([key.kind, key.owner, key.id]).to_string(),
        );
        let payload = Payload {
            msg: msg.as_bytes(),
            aad: aad.as_bytes(),
        };
        let cipher = XChaCha20Poly1305::new_from_slice(&secret).unwrap();
        let sealed = cipher.encrypt(&[7; 24].into(), payload).unwrap();
        let write = Write::new(
            [&[1][..], &[7; 24], &sealed].concat(),
            Duration::from_secs(3600),
        );
        stored(
            store
                .put(&key, None, write.lease(LeaseChange::Take(Duration::ZERO)))
                .await,
        );
    }

    let _server = trusting(&store, &receiver.origin).start().await.unwrap();
    let mut bodies = std::collections::BTreeMap::new();
    while bodies.len() < 2 {
        let received = receiver.until(|it| it.is_signed_with(SECRET)).await;
        bodies.insert(
            received.header("x-mcp-subscription-id").to_owned(),
            received.body,
        );
    }
    assert_eq!(bodies["sub_kept"]["data"]["id"], 1);
    assert_eq!(
        bodies["sub_changed"]["error"]["data"]["reason"],
        "schema_changed"
    );
}
