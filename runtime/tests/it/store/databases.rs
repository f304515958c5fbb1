//! What SQLite and Postgres both promise about their tables, and between real processes.

use std::{
    env,
    process::{Command, Stdio},
    time::Duration,
};

use futures_util::future::join_all;
use sqlx::{ConnectOptions, Connection, Executor, Row, SqliteConnection};
use toolrack::store::{Event, LeaseChange::Take, Write, postgres_options};

use super::place::*;

on_databases!(
    first_starts_can_race,
    servers_of_other_names_see_nothing,
    a_newer_format_is_refused,
    what_has_expired_is_erased,
    a_subscription_that_lapsed_is_told_and_goes_on,
    a_killed_process_leaves_its_work_to_another,
);

/// Runs a statement behind the store's back, and returns the first number that it selects.
async fn sql(place: &Place, statement: &'static str) -> Option<i64> {
    if place.url.starts_with("sqlite") {
        let mut connection = SqliteConnection::connect(&place.url).await.unwrap();
        let rows = connection.fetch_all(statement).await.unwrap();
        rows.first().map(|row| row.get(0))
    } else {
        let options = postgres_options(&place.url).unwrap();
        let mut connection = options.connect().await.unwrap();
        let rows = connection.fetch_all(statement).await.unwrap();
        rows.first().map(|row| row.get(0))
    }
}

async fn first_starts_can_race(place: Place) {
    let start = async |n| stored(place.replica().put(&key("ann", n), None, write("")).await);
    join_all((0..6).map(start)).await;
    let formats = sql(&place, "SELECT COUNT(*) FROM toolrack_format").await;
    assert_eq!(formats, Some(1));
}

async fn servers_of_other_names_see_nothing(place: Place) {
    let (ours, theirs) = (place.replica(), open(&place.url, "another"));
    let lapsed = write("").lease(Take(Duration::ZERO));
    stored(ours.put(&key("ann", 1), None, lapsed).await);
    let _subscription = ours.subscribe("news").await;
    assert_eq!(theirs.get(&key("ann", 1)).await.unwrap(), None);
    assert_eq!(theirs.claim("task", LONG).await.unwrap(), None);
    assert!(!theirs.publish("news", b"").await.unwrap());
}

async fn a_newer_format_is_refused(place: Place) {
    stored(place.replica().put(&key("ann", 1), None, write("")).await);
    sql(&place, "UPDATE toolrack_format SET version = 99").await;
    let store = place.replica();
    let error = store.get(&key("ann", 1)).await.unwrap_err().to_string();
    assert!(error.contains("has format 99"), "{error}");
    sql(&place, "UPDATE toolrack_format SET version = 1").await;
    assert!(store.get(&key("ann", 1)).await.unwrap().is_some());
}

async fn what_has_expired_is_erased(place: Place) {
    let store = place.replica();
    for n in 0..210 {
        stored(
            store
                .put(&key(&n.to_string(), n), None, Write::new("", SHORT))
                .await,
        );
    }
    stored(store.put(&key("ann", 1), None, write("")).await);
    let litter = "INSERT INTO toolrack_subscriptions VALUES ('topic', 1, 0);
                  INSERT INTO toolrack_messages (process, topic, expires_at, body)
                  VALUES (1, 'topic', 0, 'body')";
    sql(&place, litter).await;
    outlast().await;

    let restarted = place.replica();
    assert!(restarted.get(&key("ann", 1)).await.unwrap().is_some());
    let rows = "SELECT (SELECT COUNT(*) FROM toolrack_records)
                     + (SELECT COUNT(*) FROM toolrack_usage WHERE bytes = 260) * 10
                     + (SELECT COUNT(*) FROM toolrack_usage WHERE bytes <> 260) * 100
                     + (SELECT COUNT(*) FROM toolrack_subscriptions) * 100
                     + (SELECT COUNT(*) FROM toolrack_messages) * 100";
    let swept = async || sql(&place, rows).await == Some(21);
    eventually("one record and its two accounts are left", swept).await;
}

async fn a_subscription_that_lapsed_is_told_and_goes_on(place: Place) {
    let (a, b) = (place.replica(), place.replica());
    let mut subscription = b.subscribe("news").await;
    sql(&place, "UPDATE toolrack_subscriptions SET expires_at = 0").await;
    assert!(!a.publish("news", b"lost").await.unwrap());
    assert_eq!(next(&mut subscription).await, Event::Missed);
    assert!(a.publish("news", b"heard").await.unwrap());
    assert_eq!(next(&mut subscription).await, message("heard"));
}

async fn a_killed_process_leaves_its_work_to_another(place: Place) {
    let store = place.replica();
    let mut started = store.subscribe("started").await;
    let mut worker = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact", "store::databases::worker"])
        .env("STORE_TEST_WORKER_URL", &place.url)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    assert_eq!(next(&mut started).await, message("working"));
    worker.kill().unwrap();
    worker.wait().unwrap();
    let claimed = async || {
        let claim = store.claim("task", LONG).await.unwrap();
        claim.is_some_and(|(found, record)| found == key("ann", 1) && record.value == b"half done")
    };
    eventually("the work is claimed", claimed).await;
}

#[tokio::test]
#[ignore = "another test runs this as a process of its own"]
async fn worker() {
    let store = open(&env::var("STORE_TEST_WORKER_URL").unwrap(), "test");
    let work = write("half done").lease(Take(SHORT * 10));
    let holder = stored(store.put(&key("ann", 1), None, work).await);
    assert!(store.publish("started", b"working").await.unwrap());
    for _ in 0..1000 {
        let renewed = store.renew(&key("ann", 1), holder, SHORT * 10).await;
        assert_eq!(renewed.unwrap(), Some(holder));
        outlast().await;
    }
}
