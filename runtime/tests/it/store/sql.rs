//! What SQLite and Postgres both promise about their tables, and between real processes.

use std::{
    env,
    process::{Command, Stdio},
    time::Duration,
};

use futures_util::{FutureExt, future::join_all};
use toolrack::store::{Event, LeaseChange::Take, Write};

use super::database::*;

/// Makes a test for each database from each `async fn(Database)`.
macro_rules! on_databases {
    ($($test:ident),* $(,)?) => {
        #[cfg(feature = "sqlite")]
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::Database::sqlite()).await;
            })*
        }
        #[cfg(feature = "postgres")]
        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs Postgres"]
            async fn $test() {
                super::$test(super::Database::postgres().await).await;
            })*
        }
    };
}

on_databases!(
    first_starts_can_race,
    servers_of_other_names_see_nothing,
    a_newer_format_is_refused,
    what_has_expired_is_erased,
    expired_entries_are_erased_and_remembered_as_dropped,
    a_subscription_that_lapsed_is_told_and_goes_on,
    a_killed_process_leaves_its_work_to_another,
    a_write_that_fails_spoils_no_other_of_its_batch,
    an_owner_with_a_long_queue_holds_up_no_other,
);

async fn first_starts_can_race(database: Database) {
    let start = async |n| {
        stored(
            database
                .replica()
                .put(&key("ann", n), None, write(""))
                .await,
        )
    };
    join_all((0..6).map(start)).await;
    let formats = sql(&database, "SELECT COUNT(*) FROM toolrack_format").await;
    assert_eq!(formats, Some(1));
}

async fn servers_of_other_names_see_nothing(database: Database) {
    let (ours, theirs) = (database.replica(), open(&database.url, "another"));
    let offered = write("").lease(Take(Duration::ZERO));
    stored(ours.put(&key("ann", 1), None, offered).await);
    let _subscription = ours.subscribe("news").await;
    assert_eq!(theirs.get(&key("ann", 1)).await.unwrap(), None);
    assert_eq!(lapsed(&*theirs).await, []);
    assert!(!theirs.publish("news", b"").await.unwrap());
}

async fn a_newer_format_is_refused(database: Database) {
    stored(
        database
            .replica()
            .put(&key("ann", 1), None, write(""))
            .await,
    );
    sql(&database, "UPDATE toolrack_format SET version = 99").await;
    let store = database.replica();
    let error = store.get(&key("ann", 1)).await.unwrap_err().to_string();
    assert!(error.contains("has format 99"), "{error}");
    sql(&database, "UPDATE toolrack_format SET version = 2").await;
    assert!(store.get(&key("ann", 1)).await.unwrap().is_some());
}

async fn what_has_expired_is_erased(database: Database) {
    let store = database.replica();
    for n in 0..210 {
        stored(
            store
                .put(
                    &key(&n.to_string(), n),
                    None,
                    Write::new("", SHORT).attach(*b"old"),
                )
                .await,
        );
    }
    stored(store.put(&key("ann", 1), None, write("")).await);
    let litter = "INSERT INTO toolrack_subscriptions VALUES ('topic', 1, 0);
                  INSERT INTO toolrack_messages (process, topic, expires_at, body)
                  VALUES (1, 'topic', 0, 'body')";
    sql(&database, litter).await;
    wait_past_short().await;

    let restarted = database.replica();
    assert!(restarted.get(&key("ann", 1)).await.unwrap().is_some());
    let rows = "SELECT (SELECT COUNT(*) FROM toolrack_records)
                     + (SELECT CAST(SUM(bytes) AS BIGINT) FROM toolrack_stored_bytes)
                     + (SELECT COUNT(DISTINCT account) FROM toolrack_stored_bytes) * 10000
                     + (SELECT COUNT(*) FROM toolrack_attachments) * 100
                     + (SELECT COUNT(*) FROM toolrack_subscriptions) * 100
                     + (SELECT COUNT(*) FROM toolrack_messages) * 100";
    let swept = async || sql(&database, rows).await == Some(1 + 2 * 260 + 2 * 10_000);
    eventually("one record and its two accounts are left", swept).await;
}

async fn expired_entries_are_erased_and_remembered_as_dropped(database: Database) {
    use toolrack::store::{LogLimits, LogQuery};

    let store = database.replica();
    let append = |topic, ttl| {
        let max_bytes = u64::MAX;
        let log = store.log().unwrap();
        log.append(
            [topic; 32],
            b"body"[..].into(),
            LogLimits { ttl, max_bytes },
        )
    };
    let old = append(1, SHORT).await.unwrap();
    append(2, LONG).await.unwrap();
    wait_past_short().await;

    let restarted = database.replica();
    let query = LogQuery {
        topics: vec![[1; 32]],
        after: 0,
        max_entries: 10,
        max_bytes: 1000,
    };
    let read = async || restarted.log().unwrap().read(&query).await.unwrap();
    eventually("it is dropped", async || read().await.dropped == old).await;
    assert!(read().await.entries.is_empty());
    let bytes = sql(&database, "SELECT bytes FROM toolrack_logs").await;
    assert_eq!(bytes, Some(260));
    let other_name = open(&database.url, "other");
    let page = other_name.log().unwrap().read(&query).await.unwrap();
    assert_eq!((page.head, page.dropped), (0, 0));
}

async fn a_subscription_that_lapsed_is_told_and_goes_on(database: Database) {
    let (a, b) = (database.replica(), database.replica());
    let mut subscription = b.subscribe("news").await;
    sql(
        &database,
        "UPDATE toolrack_subscriptions SET expires_at = 0",
    )
    .await;
    assert!(!a.publish("news", b"lost").await.unwrap());
    assert_eq!(next(&mut subscription).await, Event::Missed);
    assert!(a.publish("news", b"heard").await.unwrap());
    assert_eq!(next(&mut subscription).await, message("heard"));
}

async fn a_write_that_fails_spoils_no_other_of_its_batch(database: Database) {
    let store = database.replica();
    stored(store.put(&key("ann", ""), None, write("")).await);
    let refuse_sevens = if database.url.starts_with("sqlite") {
        "CREATE TRIGGER refuse BEFORE INSERT ON toolrack_records WHEN length(new.value) = 7
         BEGIN SELECT RAISE(ABORT, 'no sevens'); END"
    } else {
        "ALTER TABLE toolrack_records ADD CONSTRAINT \"no sevens\" CHECK (length(value) <> 7)"
    };
    sql(&database, refuse_sevens).await;
    let put = async |n| store.put(&key("ann", n), None, write(vec![0; n])).await;
    let mut puts = join_all((0..40).map(put)).await;
    let error = puts.remove(7).unwrap_err().to_string();
    assert!(error.contains("no sevens"), "{error}");
    puts.into_iter().for_each(|put| _ = stored(put));
}

async fn an_owner_with_a_long_queue_holds_up_no_other(database: Database) {
    let store = database.replica();
    stored(store.put(&key("ann", ""), None, write("")).await);
    let flood = (0..4000).map(async |n| {
        drop(store.put(&key("greedy", n), None, write("")).await);
    });
    let mut flood = Box::pin(tokio::task::unconstrained(join_all(flood)));
    assert!((&mut flood).now_or_never().is_none());
    stored(store.put(&key("quiet", 1), None, write("")).await);
    let ahead = "SELECT COUNT(*) FROM toolrack_records WHERE expires_at < (
                     SELECT MAX(expires_at) FROM toolrack_records WHERE length(owner) = 5)";
    assert!(sql(&database, ahead).await.unwrap() < 2000);
}

async fn a_killed_process_leaves_its_work_to_another(database: Database) {
    let store = database.replica();
    let mut started = store.subscribe("started").await;
    let mut worker = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact", "store::sql::worker"])
        .env("STORE_TEST_WORKER_URL", &database.url)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    assert_eq!(next(&mut started).await, message("working"));
    worker.kill().unwrap();
    worker.wait().unwrap();
    let has_lapsed = async || {
        let found = lapsed(&*store).await.pop();
        found.is_some_and(|(found, record)| found == key("ann", 1) && record.value == b"half done")
    };
    eventually("the lease has lapsed", has_lapsed).await;
}

#[tokio::test]
#[ignore = "another test runs this as a process of its own"]
async fn worker() {
    let store = open(&env::var("STORE_TEST_WORKER_URL").unwrap(), "test");
    let work = write("half done").lease(Take(SHORT * 10));
    let holder = stored(store.put(&key("ann", 1), None, work).await);
    assert!(store.publish("started", b"working").await.unwrap());
    for _ in 0..1000 {
        let renewed = renew(&*store, &key("ann", 1), holder, SHORT * 10).await;
        assert_eq!(renewed, Some(holder));
        wait_past_short().await;
    }
}
