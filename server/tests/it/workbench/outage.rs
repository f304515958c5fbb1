//! A Postgres that stops answering, and one that is gone. On SQLite these tests do nothing.

use std::{net::SocketAddr, time::Duration};

use serde_json::json;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{JoinHandle, JoinSet},
};
use toolrack::store::postgres_options;
use toolrack_e2e_tests::{StdioServer, text_of};

use super::{BODY, Scratch, ok, program, send};

/// The network between the server and Postgres. Aborting `task` closes the port and its connections.
struct Relay {
    address: SocketAddr,
    /// While it is true, connections go silent for good.
    lost: watch::Sender<bool>,
    task: JoinHandle<()>,
}

impl Relay {
    async fn to(postgres: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let (lost, is_lost) = watch::channel(false);
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((mut near, _)) = listener.accept().await {
                let mut far = TcpStream::connect(&postgres).await.unwrap();
                let mut is_lost = is_lost.clone();
                connections.spawn(async move {
                    tokio::select! {
                        biased;
                        _ = is_lost.wait_for(|lost| *lost) => drop(far),
                        _ = copy_bidirectional(&mut near, &mut far) => return,
                    }
                    std::future::pending().await
                });
            }
        });
        Self {
            address,
            lost,
            task,
        }
    }
}

/// Far more calls than connections all fail, long before a pool's timeout of 30 seconds.
async fn assert_all_fail(server: &mut StdioServer, cause: &str) {
    let lens = json!({"title": "T", "template_body": BODY});
    for n in 0..20 {
        send(server, 3 * n, "list_lenses", json!({})).await;
        send(
            server,
            3 * n + 1,
            "search_lenses",
            json!({"query": "plain"}),
        )
        .await;
        send(server, 3 * n + 2, "create_lens", lens.clone()).await;
    }
    let replies = async {
        for _ in 0..60 {
            let reply = server.next().await.unwrap();
            assert_eq!(
                text_of(&reply),
                "DB_ERROR: The database is not available.\nHint: Try again later."
            );
        }
    };
    let limit = Duration::from_secs(10);
    tokio::time::timeout(limit, replies).await.unwrap();
    server.process.logged(cause).await;
}

#[tokio::test]
async fn calls_fail_promptly_while_postgres_is_down_and_work_once_it_is_back() {
    let database = Scratch::new().await;
    if database.file().is_some() {
        return;
    }
    let options = postgres_options(&database.url).unwrap();
    let postgres = format!("{}:{}", options.get_host(), options.get_port());
    let relay = Relay::to(postgres.clone()).await;
    let url = database.url.replace(&postgres, &relay.address.to_string());
    let start = || {
        let program = program().env("WORKBENCH_DATABASE_URL", &url);
        program.env("RUST_LOG", "info").stdio()
    };
    let mut server = start();
    let lens = json!({"title": "T", "template_body": BODY});
    ok(&mut server, "create_lens", lens).await;

    relay.lost.send_replace(true);
    assert_all_fail(&mut server, "did not answer in time").await;
    relay.lost.send_replace(false);
    assert_eq!(ok(&mut server, "list_lenses", json!({})).await["total"], 1);

    // The first server may still have a probe from the silence, which would end with another cause.
    let mut server = start();
    ok(&mut server, "list_lenses", json!({})).await;
    relay.task.abort();
    relay.task.await.unwrap_err();
    assert_all_fail(&mut server, "Connection refused").await;
    let log = server.finish().await.1.stderr;
    assert!(
        log.contains(r#"outcome="unavailable""#) && !log.contains("tool_error"),
        "{log}"
    );
}
