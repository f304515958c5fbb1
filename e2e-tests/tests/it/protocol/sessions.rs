//! 2025 clients over HTTP: their questions and cancellations, on one replica and on two.

use serde_json::{Value, json};
use tempfile::TempDir;
use toolrack_e2e_tests::{Events, HttpServer, Post, Program, legacy_request, text_of};

use super::{desk, legacy_call, touch, with_progress, yes};

const ANN: &str = "ann-secret-0123456789";
const BOB: &str = "bob-secret-0123456789";

#[derive(Clone)]
struct Session {
    id: String,
    key: &'static str,
}

impl Session {
    async fn open(server: &HttpServer, revision: &str) -> Self {
        let hello = json!({ "protocolVersion": revision, "capabilities": { "elicitation": {} } });
        let hello = server.post("/mcp", &legacy_request(0, "initialize", hello));
        let id = hello
            .bearer(ANN)
            .send()
            .await
            .header("mcp-session-id")
            .to_owned();
        assert!(!id.is_empty());
        Self { id, key: ANN }
    }

    fn post(&self, server: &HttpServer, message: &Value) -> Post {
        server
            .post("/mcp", message)
            .header("mcp-session-id", &self.id)
            .bearer(self.key)
    }

    /// Calls `buy_item`, and returns its stream and the answer that would agree.
    async fn buy(&self, server: &HttpServer) -> (Events, Value) {
        let buy = legacy_call("buy_item", json!({ "item": "ink" }));
        let mut events = self.post(server, &buy).events().await;
        let question = events.next().await.unwrap();
        assert_eq!(question["params"]["message"], "Buy 1 ink for 10?");
        (
            events,
            json!({ "jsonrpc": "2.0", "id": question["id"], "result": yes() }),
        )
    }
}

fn guarded() -> Program {
    desk().env("MCP_API_KEYS", format!("ann:{ANN},bob:{BOB}"))
}

async fn replicas(store: Option<&TempDir>) -> [HttpServer; 2] {
    let url = store.map(|folder| format!("sqlite://{}/store.db", folder.path().display()));
    let replica = || {
        guarded()
            .env("MCP_STORE_URL", url.clone().unwrap_or_default())
            .http()
    };
    tokio::join!(replica(), replica()).into()
}

fn cancel(id: u32) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
}

#[tokio::test]
async fn only_the_first_answer_of_the_same_caller_and_session_counts() {
    let server = guarded().http().await;
    let (session, other) = tokio::join!(
        Session::open(&server, "2025-11-25"),
        Session::open(&server, "2025-11-25")
    );
    let (mut events, agree) = session.buy(&server).await;
    let mut decline = agree.clone();
    decline["result"] = json!({ "action": "decline" });
    let mut to_nothing = decline.clone();
    to_nothing["id"] = "question-0-0".into();

    let as_bob = Session {
        key: BOB,
        ..session.clone()
    };
    for stray in [
        as_bob.post(&server, &decline),
        other.post(&server, &decline),
        session.post(&server, &decline).without("mcp-session-id"),
        session.post(&server, &to_nothing),
    ] {
        assert_eq!(stray.send().await.status, 400);
    }
    assert_eq!(session.post(&server, &agree).send().await.status, 202);
    assert_eq!(session.post(&server, &decline).send().await.status, 400);
    assert!(text_of(&events.next().await.unwrap()).starts_with("Bought"));
    assert_eq!(events.next().await, None);
}

#[tokio::test]
async fn a_session_outlives_its_server_and_an_unreadable_one_is_served_as_none() {
    let session = Session::open(&guarded().http().await, "2024-11-05").await;
    let restarted = guarded().http().await;
    let (mut events, agree) = session.buy(&restarted).await;
    session.post(&restarted, &agree).send().await;
    assert!(text_of(&events.next().await.unwrap()).starts_with("Bought"));
    // 2024-11-05 sends no version header, so only its session says that it has no sound.
    let shown = session
        .post(&restarted, &legacy_call("show_everything", json!({})))
        .send()
        .await;
    assert_eq!(shown.json()["result"]["content"][2]["type"], "text");

    let garbled = Session {
        id: "from-another-server".to_owned(),
        key: ANN,
    };
    let abilities = garbled
        .post(&restarted, &legacy_call("list_abilities", json!({})))
        .send()
        .await;
    assert_eq!(abilities.text(), r#"{"result":[false,false,false,false]}"#);
}

#[tokio::test]
async fn a_call_is_cancelled_by_its_own_caller_and_session_on_either_replica() {
    let store = TempDir::new().unwrap();
    let [first, second] = replicas(Some(&store)).await;
    let (session, other) = tokio::join!(
        Session::open(&first, "2025-11-25"),
        Session::open(&first, "2025-11-25")
    );
    let as_bob = Session {
        key: BOB,
        ..session.clone()
    };
    let wait = |id: u32| {
        let mut wait = with_progress(legacy_call("wait_for_go", json!({})));
        wait["id"] = id.into();
        wait
    };
    // A question waits until its replica listens to the others, which a plain call does not. While
    // this one is open, the replica goes on listening.
    let (mut bought, agree) = other.buy(&first).await;
    for (id, canceller) in [(11, &first), (12, &second)] {
        let mut events = session.post(&first, &wait(id)).events().await;
        events.next().await.unwrap();
        assert_eq!(
            session.post(canceller, &cancel(id)).send().await.status,
            202
        );
        assert_eq!(events.next().await, None);
    }
    let mut events = session.post(&first, &wait(13)).events().await;
    events.next().await.unwrap();
    for (stranger, replica) in [
        (&as_bob, &second),
        (&other, &second),
        (&as_bob, &first),
        (&other, &first),
    ] {
        stranger.post(replica, &cancel(13)).send().await;
    }
    // Messages between replicas keep their order, so this one shows that those have arrived.
    assert_eq!(other.post(&second, &agree).send().await.status, 202);
    assert!(text_of(&bought.next().await.unwrap()).starts_with("Bought"));
    touch(&first.process, "go");
    assert_eq!(text_of(&events.next().await.unwrap()), "gone");
}

#[tokio::test]
async fn without_a_shared_store_the_other_replica_says_so_at_once() {
    let [first, second] = replicas(None).await;
    let session = Session::open(&first, "2025-11-25").await;
    let (_events, agree) = session.buy(&first).await;
    for message in [agree, cancel(1)] {
        let reply = session.post(&second, &message).send().await;
        assert!(
            reply.status == 400 && reply.text().contains("MCP_STORE_URL"),
            "{reply:?}"
        );
    }

    let probable_replica = guarded().env("MCP_STATE_KEY", "k".repeat(32)).http().await;
    let buy = legacy_call("buy_item", json!({ "item": "ink" }));
    let refused = session.post(&probable_replica, &buy).send().await.text();
    assert!(
        refused.starts_with("CANNOT_ASK") && refused.contains("MCP_STORE_URL"),
        "{refused}"
    );
}

#[tokio::test]
async fn ordinary_calls_and_questions_go_on_while_the_store_is_down() {
    let nothing_there = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let server = guarded()
        .env(
            "MCP_STORE_URL",
            format!("postgres://u:p@{nothing_there}/db"),
        )
        .http()
        .await;
    let session = Session::open(&server, "2025-11-25").await;
    let (mut events, agree) = session.buy(&server).await;
    session.post(&server, &agree).send().await;
    assert!(text_of(&events.next().await.unwrap()).starts_with("Bought"));
    let elsewhere = session.post(&server, &cancel(7)).send().await;
    assert!(
        elsewhere.status == 503 && elsewhere.text().contains("MCP_STORE_URL"),
        "{elsewhere:?}"
    );
}

#[tokio::test]
async fn open_questions_are_bounded_hold_no_slot_and_are_withdrawn_when_they_expire() {
    let limits = guarded()
        .env("MCP_MAX_IN_FLIGHT", "1")
        .env("MCP_MAX_WAITING", "1");
    let server = limits.env("MCP_STATE_TTL_SECS", "4").http().await;
    let session = Session::open(&server, "2025-11-25").await;
    let (mut events, agree) = session.buy(&server).await;
    let second = session
        .post(&server, &legacy_call("buy_item", json!({ "item": "ink" })))
        .send()
        .await
        .text();
    assert!(
        second.starts_with("CANNOT_ASK") && second.contains("MCP_MAX_WAITING"),
        "{second}"
    );

    let withdrawal = events.next().await.unwrap();
    assert_eq!(
        (&withdrawal["method"], &withdrawal["params"]["requestId"]),
        (&json!("notifications/cancelled"), &agree["id"])
    );
    assert!(text_of(&events.next().await.unwrap()).contains("did not answer"));
}

#[tokio::test]
async fn a_silent_call_repeats_its_progress_without_disturbing_it() {
    let wait = with_progress(legacy_call("wait_for_go", json!({})));
    let mut stdio = desk().env("MCP_KEEP_ALIVE_SECS", "1").stdio();
    let server = desk().env("MCP_KEEP_ALIVE_SECS", "1").http().await;
    let mut events = server.post("/mcp", &wait).events().await;
    stdio.send(&wait).await;
    let mut last = [0.0; 2];
    for _ in 0..3 {
        for (message, last) in [events.next().await, stdio.next().await]
            .into_iter()
            .zip(&mut last)
        {
            let params = &message.unwrap()["params"];
            let progress = params["progress"].as_f64().unwrap();
            assert!(
                progress > *last && (1.0..1.001).contains(&progress),
                "{params}"
            );
            assert_eq!(
                (&params["total"], &params["message"]),
                (&json!(2), &json!("waiting"))
            );
            *last = progress;
        }
    }
}

#[tokio::test]
async fn the_old_transport_is_told_what_to_use_and_a_notification_needs_a_known_version() {
    let server = desk().http().await;
    for path in ["/mcp", "/sse"] {
        let reply = server
            .get(path)
            .header("accept", "text/event-stream")
            .send()
            .await;
        assert!(reply.text().contains("Streamable HTTP"), "{reply:?}");
    }
    let initialized = server.post(
        "/mcp",
        &json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
    );
    assert_eq!(initialized.clone().send().await.status, 202);
    assert_eq!(
        initialized
            .header("mcp-protocol-version", "1999-01-01")
            .send()
            .await
            .status,
        400
    );
}

#[tokio::test]
async fn a_question_whose_client_has_hung_up_gives_way_and_no_other_does() {
    let server = guarded().env("MCP_MAX_WAITING", "2").http().await;
    let session = Session::open(&server, "2025-11-25").await;
    let (mut attended, agree) = session.buy(&server).await;
    let (abandoned, too_late) = session.buy(&server).await;
    let bob = Session {
        key: BOB,
        ..session.clone()
    };
    let buy = bob.post(&server, &legacy_call("buy_item", json!({ "item": "ink" })));
    assert!(buy.clone().send().await.text().contains("MCP_MAX_WAITING"));

    drop(abandoned);
    // The server notices the hang-up a moment later.
    let is_asked =
        async || buy.clone().open().await.unwrap().headers()["content-type"] == "text/event-stream";
    toolrack_e2e_tests::patiently("a place", async { while !is_asked().await {} }).await;
    assert_eq!(session.post(&server, &too_late).send().await.status, 400);
    assert_eq!(session.post(&server, &agree).send().await.status, 202);
    assert!(text_of(&attended.next().await.unwrap()).starts_with("Bought"));
}
