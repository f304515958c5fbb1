//! A proxy in front of Postgres, which delays, counts and loses what passes.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, tcp},
    sync::mpsc,
    time::{Instant, sleep_until},
};
use toolrack::store::postgres_options;

use super::database::Database;

#[derive(Default)]
pub struct Proxy {
    pub url: String,
    round_trip: Duration,
    /// Odd while it is silent.
    changes: AtomicUsize,
    /// The connection that next carries this text gets no more replies.
    lose_reply_to: Mutex<Option<&'static str>>,
    pub bytes: AtomicUsize,
    pub connections: AtomicUsize,
    pub replies: AtomicUsize,
}

impl Proxy {
    pub async fn to(database: &Database, round_trip_ms: u64) -> Arc<Self> {
        let port = postgres_options(&database.url).unwrap().get_port();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let own_port = listener.local_addr().unwrap().port();
        let proxy = Arc::new(Self {
            // Without TLS, so that it can read what passes.
            url: format!("{}?port={own_port}&sslmode=disable", database.url),
            round_trip: Duration::from_millis(round_trip_ms),
            ..Self::default()
        });
        let own = proxy.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                own.connections.fetch_add(1, SeqCst);
                let server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
                client.set_nodelay(true).unwrap();
                server.set_nodelay(true).unwrap();
                let (client, server) = (client.into_split(), server.into_split());
                let is_deaf = Arc::new(AtomicBool::new(false));
                tokio::spawn(own.clone().copy(client.0, server.1, false, is_deaf.clone()));
                tokio::spawn(own.clone().copy(server.0, client.1, true, is_deaf));
            }
        });
        proxy
    }

    /// Falls silent, or comes back. The connections that it had then never answer again.
    pub fn toggle(&self) {
        self.changes.fetch_add(1, SeqCst);
    }

    pub fn lose_reply_to(&self, text: &'static str) {
        *self.lose_reply_to.lock().unwrap() = Some(text);
    }

    async fn copy(
        self: Arc<Self>,
        mut from: tcp::OwnedReadHalf,
        mut to: tcp::OwnedWriteHalf,
        is_reply: bool,
        is_deaf: Arc<AtomicBool>,
    ) {
        let (sender, mut delayed) = mpsc::unbounded_channel::<(Instant, Vec<u8>)>();
        tokio::spawn(async move {
            while let Some((due, bytes)) = delayed.recv().await {
                sleep_until(due).await;
                let _ = to.write_all(&bytes).await;
            }
        });
        let born = self.changes.load(SeqCst);
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            let is_silent = born % 2 == 1 || self.changes.load(SeqCst) != born;
            if is_silent || (is_reply && is_deaf.load(SeqCst)) {
                std::future::pending::<()>().await;
            }
            let bytes = buffer[..length].to_vec();
            let is_carried = |text: &mut &str| String::from_utf8_lossy(&bytes).contains(*text);
            if !is_reply && (self.lose_reply_to.lock().unwrap().take_if(is_carried)).is_some() {
                is_deaf.store(true, SeqCst);
            }
            self.bytes.fetch_add(length, SeqCst);
            // A whole reply ends with ReadyForQuery.
            let is_whole = bytes[..length - 1].ends_with(b"Z\0\0\0\x05");
            self.replies
                .fetch_add((is_reply && is_whole).into(), SeqCst);
            let _ = sender.send((Instant::now() + self.round_trip / 2, bytes));
        }
    }
}
