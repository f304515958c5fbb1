//! The store on Postgres, also when the network or the certificate is at fault.

use std::{env, sync::atomic::Ordering::SeqCst, time::Duration};

use futures_util::future::join_all;
use sqlx::{Connection, Executor, PgConnection};
use tokio::{net::TcpListener, time::sleep};
use toolrack::store::{Event, LeaseChange::Take, Renewal, StoreErrorKind, postgres_options};

use super::{database::*, proxy::Proxy};

#[tokio::test]
#[ignore = "needs Postgres"]
async fn passes_the_suite() {
    toolrack::store::suite::run(async || {
        let database = Database::postgres().await;
        move || database.replica()
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn an_append_waits_for_one_that_has_not_committed() {
    use toolrack::store::{LogLimits, LogQuery};

    let database = Database::postgres().await;
    let store = database.replica();
    let log = store.log().unwrap();
    let limits = LogLimits {
        ttl: LONG,
        max_bytes: u64::MAX,
    };
    let first = log.append([1; 32], b"first"[..].into(), limits);
    let first = first.await.unwrap();
    // This is what an append has done first, and holds until its commit.
    let options = postgres_options(&database.url).unwrap();
    let mut slow = PgConnection::connect_with(&options).await.unwrap();
    let begin = "BEGIN; UPDATE toolrack_logs SET last_position = last_position + 1";
    slow.execute(begin).await.unwrap();

    let overtaking = log.append([2; 32], b"second"[..].into(), limits);
    overtaking.await.unwrap_err();
    let query = LogQuery {
        topics: Vec::new(),
        after: 0,
        max_entries: 10,
        max_bytes: 1000,
    };
    let read = async || log.read(&query).await.is_ok_and(|page| page.head == first);
    eventually("the log can be read meanwhile", read).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_silent_database_fails_and_comes_back_with_its_messages() {
    let database = Database::postgres().await;
    let link = Proxy::to(&database, 0).await;
    let (cut_off, other, key) = (open(&link.url, "test"), database.replica(), key("ann", 1));
    stored(cut_off.put(&key, None, write("")).await);
    let mut before = cut_off.subscribe("before").await;

    link.toggle();
    assert!(other.publish("before", b"kept").await.unwrap());
    let (read, mut during) = tokio::join!(cut_off.get(&key), cut_off.subscribe("during"));
    let error = read.unwrap_err().to_string();
    assert_eq!(error, "the store did not answer within 3s");
    cut_off.publish("during", b"local").await.unwrap_err();
    assert_eq!(next(&mut during).await, message("local"));

    link.toggle();
    assert!(cut_off.get(&key).await.unwrap().is_some());
    assert_eq!(next(&mut before).await, message("kept"));
    assert_eq!(next(&mut during).await, Event::Missed);
    assert!(other.publish("during", b"heard").await.unwrap());
    assert_eq!(next(&mut during).await, message("heard"));
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_store_without_subscriptions_falls_silent() {
    let database = Database::postgres().await;
    let link = Proxy::to(&database, 0).await;
    let store = open(&link.url, "test");
    let quiet = async || {
        let before = link.bytes.load(SeqCst);
        sleep(Duration::from_millis(2500)).await;
        link.bytes.load(SeqCst) == before
    };
    let subscription = store.subscribe("news").await;
    assert!(!quiet().await);
    drop(subscription);
    assert!(quiet().await || quiet().await || quiet().await || quiet().await);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_failed_connection_names_its_cause_and_no_password() {
    let database = Database::postgres().await;
    let closed = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr();
    for (query, cause) in [
        (format!("port={}", closed.unwrap().port()), "refused"),
        (String::new(), "authentication failed"),
        // With a name that is not local, the certificate must be good.
        ("host=db.test&hostaddr=127.0.0.1".into(), "sslrootcert=FILE"),
    ] {
        let store = open(
            &format!("{}?password=hunter2&{query}", database.url),
            "test",
        );
        let error = store.get(&key("ann", 1)).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres with a certificate for db.test"]
async fn a_certificate_must_be_for_the_host() {
    let database = Database::postgres().await;
    let authority = env::var("STORE_TEST_POSTGRES_AUTHORITY").unwrap();
    let url = format!(
        "{}?hostaddr=127.0.0.1&sslrootcert={authority}",
        database.url
    );
    let [right, wrong] =
        ["db", "other"].map(|name| open(&format!("{url}&host={name}.test"), "test"));
    assert_eq!(right.get(&key("ann", 1)).await.unwrap(), None);
    let error = wrong.get(&key("ann", 1)).await.unwrap_err().to_string();
    assert!(error.contains("not valid for name"), "{error}");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_locked_row_holds_up_no_other_write_and_no_renewal() {
    let database = Database::postgres().await;
    let store = database.replica();
    let mut renewals = Vec::new();
    for owner in ["locked", "free"] {
        let key = key(owner, 1);
        let holder = stored(store.put(&key, None, write("").lease(Take(LONG))).await);
        let note = Vec::new();
        renewals.push(Renewal { key, holder, note });
    }
    let options = postgres_options(&database.url).unwrap();
    let mut other = PgConnection::connect_with(&options).await.unwrap();
    let lock = "BEGIN; SELECT FROM toolrack_records WHERE owner = 'locked' FOR UPDATE";
    other.execute(lock).await.unwrap();

    let renewed = store.renew(&renewals, LONG).await.unwrap();
    assert_eq!(renewed, [None, Some(renewals[1].holder)]);
    let end = async |it: &Renewal| store.put(&it.key, Some(it.holder), write("")).await;
    let (locked, free) = tokio::join!(end(&renewals[0]), end(&renewals[1]));
    assert_eq!(locked.unwrap_err().kind(), StoreErrorKind::Busy);
    stored(free);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_database_that_closed_its_connections_costs_no_write() {
    let database = Database::postgres().await;
    let store = database.replica();
    stored(store.put(&key("ann", 1), None, write("")).await);
    let close = "SELECT COUNT(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity
                 WHERE datname = current_database() AND pid <> pg_backend_pid()";
    sql(&database, close).await;
    stored(store.put(&key("ann", 2), None, write("")).await);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn overload_is_shed_as_busy_and_costs_no_connection() {
    let database = Database::postgres().await;
    let proxy = Proxy::to(&database, 80).await;
    let store = open(&proxy.url, "test");
    let version = stored(
        store
            .put(&key("ann", 1), None, write("").attach(*b"it"))
            .await,
    );
    // These go one at a time, so 200 take at least eight seconds.
    let read = async |_| store.attachments(&key("ann", 1), version).await;
    let mut counts = Vec::new();
    for _ in 0..2 {
        let reads = join_all((0..200).map(read)).await;
        let (served, shed): (Vec<_>, Vec<_>) = reads.into_iter().partition(Result::is_ok);
        assert!(!served.is_empty() && !shed.is_empty());
        for error in shed {
            assert_eq!(error.unwrap_err().kind(), StoreErrorKind::Busy);
        }
        counts.push(proxy.connections.load(SeqCst));
    }
    assert_eq!(counts[0], counts[1]);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_database_that_turns_connections_away_is_asked_less_and_less() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://me@{}/app", listener.local_addr().unwrap());
    let store = open(&url, "test");
    let mut attempts = 0;
    let turn_away = async {
        while listener.accept().await.is_ok() {
            attempts += 1;
        }
    };
    let insist = async |_| {
        loop {
            let error = store.get(&key("ann", 1)).await.unwrap_err();
            assert!(error.to_string().contains("cannot connect"), "{error}");
            assert_eq!(error.kind(), StoreErrorKind::Unreachable);
        }
    };
    tokio::select! {
        () = turn_away => unreachable!(),
        _ = join_all((0..20).map(insist)) => unreachable!(),
        () = sleep(Duration::from_secs(5)) => {}
    }
    assert!((2..30).contains(&attempts), "{attempts}");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn directly_a_database_that_takes_long_to_connect_to_is_still_reached() {
    let database = Database::postgres().await;
    stored(
        database
            .replica()
            .put(&key("ann", 1), None, write(""))
            .await,
    );
    let proxy = Proxy::to(&database, 600).await;
    let store = open(&proxy.url, "test");
    store.get(&key("ann", 1)).await.unwrap_err();
    for _ in 0..10 {
        if let Ok(record) = store.get(&key("ann", 1)).await {
            return assert!(record.is_some());
        }
    }
    panic!("it was never reached");
}
