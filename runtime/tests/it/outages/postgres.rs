//! Servers on a real Postgres, behind a proxy that delays and loses what passes.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use futures_util::future::join_all;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use toolrack::{Caller, testing::TestClient};

use super::{agreement, get, keyed, server, start, wait};
use crate::{
    store::{database::Database, proxy::Proxy},
    tasks::{Journal, extended, settled},
};

/// A process needs eight. A busy machine may miss a deadline, and so have some of them replaced.
const MAX_CONNECTIONS: usize = 24;

async fn replica(
    journal: &Journal,
    database: &Database,
    round_trip_ms: u64,
) -> (TestClient, Arc<Proxy>) {
    let proxy = Proxy::to(database, round_trip_ms).await;
    let server = server(journal)
        .setting("MCP_STORE_URL", &proxy.url)
        .setting("MCP_MAX_TASKS_PER_CALLER", "500");
    let client = server.test_client().await.unwrap();
    // This makes the tables.
    for _ in 0..20 {
        if !client.call("pay", keyed("first", "")).await.is_error() {
            return (client, proxy);
        }
    }
    panic!("the store does not work");
}

async fn start_many(client: &TestClient, count: usize, tool: &str, words: &str) -> Vec<Value> {
    join_all((0..count).map(|_| start(client, tool, words))).await
}

async fn assert_all_complete(client: &TestClient, ids: &[Value]) {
    for task in join_all(ids.iter().map(|id| settled(client, id))).await {
        assert_eq!(task["status"], "completed", "{task}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn many_tasks_outlast_their_first_lease_on_a_few_connections() {
    let many = async |round_trip_ms, count, words: &str| {
        let database = Database::postgres().await;
        let (one, proxy) = replica(&Journal::default(), &database, round_trip_ms).await;
        let (two, _) = replica(&Journal::default(), &database, 0).await;
        let ids = start_many(&one, count, "report", words).await;
        wait(20).await;
        assert_all_complete(&two, &ids).await;
        assert!(proxy.connections.load(SeqCst) <= MAX_CONNECTIONS);
    };
    let with_progress = "sleep:1 ".repeat(20);
    tokio::join!(many(20, 400, "sleep:20"), many(80, 38, &with_progress));
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_flood_of_polls_and_keys_is_answered_and_so_is_a_quiet_caller() {
    let (journal, database) = (Journal::default(), Database::postgres().await);
    let (one, _) = replica(&journal, &database, 0).await;
    let (two, proxy) = replica(&journal, &database, 20).await;
    let id = start(&one, "report", "sleep:60").await;
    let quiet = two.as_caller(Caller::user("quiet"));
    let flood = join_all((0..500).map(async |n| {
        sleep(Duration::from_millis(n * 10)).await;
        assert!(!two.call("pay", keyed(n, "")).await.is_error());
        assert_eq!(get(&two, &id).await["status"], "working");
    }));
    tokio::join!(flood, async {
        for n in 0..10 {
            assert!(!quiet.call("pay", keyed(n, "")).await.is_error());
        }
    });
    assert!(proxy.connections.load(SeqCst) <= MAX_CONNECTIONS);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn tasks_of_a_replica_that_is_cut_off_stop_and_are_taken_over_in_time() {
    let (stale, fresh) = (Journal::default(), Journal::default());
    let database = Database::postgres().await;
    let (one, proxy) = replica(&stale, &database, 20).await;
    let (two, _) = replica(&fresh, &database, 20).await;
    fresh.note("moved");
    let ids = start_many(&one, 100, "export", "step:a hang-until:moved").await;
    let ticking = start(&one, "report", "tick:500").await;
    stale.wait_for(102).await;
    proxy.toggle();
    let cut = Instant::now();

    assert_eq!(settled(&two, &ticking).await["status"], "failed");
    let ticks = stale.lines().len();
    assert_all_complete(&two, &ids).await;
    assert!(cut.elapsed() < Duration::from_secs(30));
    proxy.toggle();
    wait(6).await;
    assert_eq!(stale.lines().len(), ticks);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn tasks_survive_twenty_seconds_without_any_database() {
    let (journal, database) = (Journal::default(), Database::postgres().await);
    let (one, first) = replica(&journal, &database, 20).await;
    let (two, second) = replica(&journal, &database, 20).await;
    let running = start(&one, "report", "tick:16").await;
    let finishing = start(&one, "report", "sleep:5").await;
    for pause in [20, 4] {
        first.toggle();
        second.toggle();
        wait(pause).await;
    }
    assert_all_complete(&two, &[running, finishing]).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_retry_runs_what_a_lost_reply_has_held_up() {
    let (journal, database) = (Journal::default(), Database::postgres().await);
    let (one, proxy) = replica(&journal, &database, 20).await;
    let id = start(&one, "report", "ask:Sure? note:reported").await;
    let update = agreement(&settled(&one, &id).await);
    proxy.lose_reply_to(r#"{"responses":"#);
    extended(&one, "tasks/update", update.clone())
        .await
        .unwrap_err();
    while extended(&one, "tasks/update", update.clone())
        .await
        .is_err()
    {}
    assert_all_complete(&one, &[id]).await;

    let arguments = || keyed("k", "step:a ask:One? ask:Two? note:paid");
    let halfway = one.answering([true]);
    assert!(halfway.call("pay", arguments()).await.is_error());
    proxy.lose_reply_to(r#""rounds":2,"resumes""#);
    let agreeing = one.answering([true; 2]);
    let lost = agreeing.call("pay", arguments()).await;
    assert_eq!(lost.error_code(), Some("UNAVAILABLE"));
    assert_eq!(agreeing.call("pay", arguments()).await.json::<u8>(), 4);
    assert_eq!(journal.lines(), ["reported", "a", "paid"]);
}

#[tokio::test]
#[ignore = "needs Postgres, with no pooler"]
async fn directly_a_keyed_call_takes_two_round_trips_and_an_idle_server_none() {
    let database = Database::postgres().await;
    let (one, proxy) = replica(&Journal::default(), &database, 0).await;
    let mut round_trips = Vec::new();
    for key in 0..21 {
        let before = proxy.replies.load(SeqCst);
        one.call("pay", keyed(key, "")).await;
        round_trips.push(proxy.replies.load(SeqCst) - before);
    }
    round_trips.sort();
    assert_eq!(round_trips[10], 2);

    for _ in 0..20 {
        let before = proxy.bytes.load(SeqCst);
        wait(5).await;
        if proxy.bytes.load(SeqCst) == before {
            return;
        }
    }
    panic!("it never fell silent");
}
