//! The store on Postgres, also when the network or the certificate is at fault.

use std::{
    env,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, tcp},
    time::sleep,
};
use toolrack::store::{Event, postgres_options};

use super::database::*;

/// A link to Postgres that can go silent. The connections that it had then never answer again.
#[derive(Default)]
struct Link {
    /// Odd while the link is down.
    changes: AtomicUsize,
    bytes: AtomicUsize,
}

impl Link {
    async fn to(database: &Database) -> (Arc<Self>, String) {
        let port = postgres_options(&database.url).unwrap().get_port();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!(
            "{}?port={}",
            database.url,
            listener.local_addr().unwrap().port()
        );
        let link = Arc::new(Self::default());
        let relay = link.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
                let (client, server) = (client.into_split(), server.into_split());
                tokio::spawn(relay.clone().copy(client.0, server.1));
                tokio::spawn(relay.clone().copy(server.0, client.1));
            }
        });
        (link, url)
    }

    async fn copy(self: Arc<Self>, mut from: tcp::OwnedReadHalf, mut to: tcp::OwnedWriteHalf) {
        let born = self.changes.load(SeqCst);
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            if born % 2 == 1 || self.changes.load(SeqCst) != born {
                std::future::pending::<()>().await;
            }
            self.bytes.fetch_add(length, SeqCst);
            let _ = to.write_all(&buffer[..length]).await;
        }
    }

    fn toggle(&self) {
        self.changes.fetch_add(1, SeqCst);
    }
}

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
async fn a_silent_database_fails_and_comes_back_with_its_messages() {
    let database = Database::postgres().await;
    let (link, url) = Link::to(&database).await;
    let (cut_off, other, key) = (open(&url, "test"), database.replica(), key("ann", 1));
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
    let (link, url) = Link::to(&database).await;
    let store = open(&url, "test");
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
