//! Keeps an upstream connected and its lists current, for as long as the server runs.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use rmcp::{
    RoleClient,
    model::{ClientConfig, Implementation, ProtocolVersion},
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        StreamableHttpClientTransport, Transport,
        async_rw::AsyncRwTransport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::{
    child::Child,
    definitions,
    discreet::Discreet,
    link::Link,
    lists::Lists,
    relay::Upstream,
    tap::{Signals, Tap},
};
use crate::{
    config::{Entry, McpServer},
    http,
    offer::Publisher,
    text::{shortened, with_causes},
};

/// `npx` and `uvx` may have to download the server first.
const TIME_TO_START: Duration = Duration::from_secs(120);
/// Finds the changes that a server does not announce, and a server that has gone without a word.
const POLL: Duration = Duration::from_secs(60);
const LEAST_BETWEEN_LISTS: Duration = Duration::from_millis(500);
const MOST_REQUESTS_AT_ONCE: usize = 256;

type Service = RunningService<RoleClient, ClientConfig>;

struct Supervisor {
    upstream: Arc<Upstream>,
    server: McpServer,
    service: Option<Service>,
    child: Option<Child>,
    /// They stay served while the upstream is down.
    lists: Option<Lists>,
}

pub(crate) async fn keep_connected(
    entry: Arc<Entry>,
    server: McpServer,
    publisher: Publisher,
    mut stop: watch::Receiver<()>,
) {
    let mut supervisor = Supervisor {
        upstream: Arc::new(Upstream {
            entry: entry.clone(),
            link: watch::Sender::new(None),
        }),
        server,
        service: None,
        child: None,
        lists: None,
    };
    let forever = async {
        let mut failures = 0_u32;
        loop {
            let began = Instant::now();
            let Err(why) = supervisor.serve(&publisher).await;
            supervisor.close().await;
            if began.elapsed() > Duration::from_secs(30) {
                failures = 0;
            }
            publisher.back_off(&entry, why, failures).await;
            failures = failures.saturating_add(1);
        }
    };
    tokio::select! {
        () = forever => {}
        _ = stop.changed() => {}
    }
    supervisor.close().await;
}

impl Supervisor {
    /// Serves one connection, and says why it ended.
    async fn serve(&mut self, publisher: &Publisher) -> Result<Infallible, String> {
        let link = Arc::new(self.connect().await?);
        let entry = self.upstream.entry.clone();
        let keep_listing = async {
            loop {
                // A server with one thread answers nothing while it runs a call.
                let lists =
                    timeout(entry.timeout + Duration::from_secs(30), Lists::of(&link)).await;
                let lists = lists.map_err(|_| "it has stopped answering")??;
                if self
                    .upstream
                    .link
                    .send_replace(Some(link.clone()))
                    .is_none()
                {
                    let tools = lists.tools.len();
                    tracing::info!(domain = entry.domain, tools, "upstream connected");
                }
                if self.lists.as_ref() != Some(&lists) {
                    publisher
                        .publish(definitions::offer(&self.upstream, &lists))
                        .await;
                    self.lists = Some(lists);
                }
                sleep(LEAST_BETWEEN_LISTS).await;
                let _ = timeout(POLL, link.signals.recheck.notified()).await;
            }
        };
        tokio::select! {
            ended = keep_listing => ended,
            never = listen(&link) => match never {},
        }
    }

    async fn connect(&mut self) -> Result<Link, String> {
        let either_era = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        };
        match self.connect_as(either_era).await {
            Ok(link) => Ok(link),
            // Some 2025 servers exit when their first request is not `initialize`.
            Err(why) => (self.connect_as(ClientLifecycleMode::Initialize).await).map_err(|_| why),
        }
    }

    async fn connect_as(&mut self, mode: ClientLifecycleMode) -> Result<Link, String> {
        self.close().await;
        let (entry, signals) = (self.upstream.entry.clone(), Arc::<Signals>::default());
        let service = match &self.server {
            McpServer::Stdio(program) => {
                let (child, stdout, stdin) = Child::start(&entry, program)?;
                self.child = Some(child);
                greet(
                    AsyncRwTransport::new_client(stdout, stdin),
                    mode,
                    &entry,
                    &signals,
                )
                .await?
            }
            McpServer::Http(url, headers) => {
                let headers = headers
                    .iter()
                    .map(|(name, value)| (name.clone(), value.clone()));
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers.collect())
                    .max_concurrent_requests(MOST_REQUESTS_AT_ONCE);
                let client = Discreet(http::client(url)?, entry.private.clone());
                let transport = StreamableHttpClientTransport::with_client(client, config);
                greet(transport, mode, &entry, &signals).await?
            }
        };
        let peer = self.service.insert(service).peer().clone();
        Ok(Link {
            is_modern: (peer.peer_info()).is_some_and(|it| !it.protocol_version.has_initialize()),
            secrets: entry.secrets.clone(),
            peer,
            signals,
        })
    }

    async fn close(&mut self) {
        self.upstream.link.send_replace(None);
        if let Some(mut service) = self.service.take() {
            let _ = timeout(Duration::from_secs(1), service.close()).await;
        }
        if let Some(child) = self.child.take() {
            child.end().await;
        }
    }
}

async fn greet(
    transport: impl Transport<RoleClient> + 'static,
    mode: ClientLifecycleMode,
    entry: &Entry,
    signals: &Arc<Signals>,
) -> Result<Service, String> {
    let identity = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
    let mut client = ClientConfig::new(Default::default(), identity);
    client.protocol_version = ProtocolVersion::V_2025_11_25;
    let tap = Tap {
        transport,
        signals: signals.clone(),
        secrets: entry.secrets.clone(),
    };
    match timeout(TIME_TO_START, client.serve_with_lifecycle(tap, mode)).await {
        Ok(Ok(service)) => Ok(service),
        Ok(Err(error)) => Err(shortened(&entry.private.redact(cause_of(&error)), 1000)),
        Err(_) => Err(format!("it did not answer within {TIME_TO_START:?}")),
    }
}

/// rmcp's own message hides the cause, or buries it in the names of types.
fn cause_of(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => cause_of(fallback),
        ClientInitializeError::TransportError { error, .. } => {
            match error
                .error
                .downcast_ref::<StreamableHttpError<reqwest::Error>>()
            {
                Some(StreamableHttpError::Client(error)) => with_causes(error),
                _ => with_causes(&*error.error),
            }
        }
        other => with_causes(other),
    }
}

/// A 2026 server announces changes only while it is listened to. The tap hears them.
async fn listen(link: &Link) -> Infallible {
    let has = json!(link.peer.peer_info().map(|info| info.capabilities.clone()));
    let mut wanted = json!({});
    for list in ["tools", "prompts", "resources"] {
        if has[list]["listChanged"] == true {
            wanted[format!("{list}ListChanged")] = true.into();
        }
    }
    while link.is_modern && wanted != json!({}) {
        let filter = serde_json::from_value(wanted.clone()).unwrap_or_default();
        let Ok(mut subscription) = link.peer.listen(filter).await else {
            sleep(POLL).await;
            continue;
        };
        // Something may have changed while nobody listened.
        link.signals.recheck.notify_one();
        while let Ok(Some(_)) = subscription.next().await {}
        link.signals.recheck.notify_one();
        sleep(Duration::from_secs(5)).await;
    }
    pending().await
}
