//! Opens and closes a connection to an upstream, with its process if it is a `command`.

use std::{
    convert::Infallible,
    future::pending,
    sync::{Arc, OnceLock},
    time::Duration,
};

use reqwest::Url;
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
use tokio::time::{sleep, timeout};
use toolrack::Redactor;

use super::{
    capabilities::Capabilities,
    child::Child,
    client::UpstreamClient,
    handler::RequestHandler,
    http_client::RedactingHttpClient,
    lists::POLL_INTERVAL,
    transport::{Notifications, ObservedTransport},
    waiting::Waiting,
};
use crate::{
    caller_key,
    caller_tokens::CallerTokens,
    config::{Entry, McpServer},
    http,
    text::{shortened, with_causes},
};

/// `npx` and `uvx` may have to download the server first.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const SET_LEVEL_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CONCURRENT_REQUESTS: usize = 256;

type Service = RunningService<RoleClient, RequestHandler>;

/// What all connections to one upstream have in common.
pub(super) struct Connector {
    pub entry: Arc<Entry>,
    server: McpServer,
    /// One HTTP client serves all sessions, since each new one would load the system's certificates
    /// again. It keeps no cookies.
    client: OnceLock<Result<reqwest::Client, String>>,
}

impl Connector {
    pub fn new(entry: Arc<Entry>, server: McpServer) -> Self {
        Self {
            entry,
            server,
            client: OnceLock::new(),
        }
    }

    /// A client follows redirects to one origin, and `${caller.key}` may give each caller another.
    fn client_for(&self, url: &Url) -> Result<reqwest::Client, String> {
        match &self.server {
            McpServer::Http(written, _) if written.origin() == url.origin() => {
                self.client.get_or_init(|| http::client(url)).clone()
            }
            _ => http::client(url),
        }
    }
}

pub(super) struct Connection {
    connector: Arc<Connector>,
    /// What `${caller.key}` stands for.
    key: String,
    /// What a 2025 server is told, once for the whole connection.
    capabilities: Capabilities,
    tokens: CallerTokens,
    /// The entry's two redactors, which here also hide the tokens.
    secrets: Redactor,
    log_redactor: Redactor,
    service: Option<Service>,
    child: Option<Child>,
}

impl Connection {
    pub fn new(
        connector: Arc<Connector>,
        key: &str,
        capabilities: Capabilities,
        tokens: CallerTokens,
    ) -> Self {
        Self {
            secrets: tokens.added_to(&connector.entry.secrets),
            log_redactor: tokens.added_to(&connector.entry.log_redactor),
            tokens,
            connector,
            key: key.to_owned(),
            capabilities,
            service: None,
            child: None,
        }
    }

    /// `is_legacy` says that the server is known to speak only a 2025 revision.
    pub async fn open(&mut self, is_legacy: bool) -> Result<UpstreamClient, String> {
        if is_legacy {
            return self.open_as(ClientLifecycleMode::Initialize).await;
        }
        let any_revision = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        };
        match self.open_as(any_revision).await {
            Ok(client) => Ok(client),
            // Some 2025 servers exit when their first request is not `initialize`.
            Err(why) => (self.open_as(ClientLifecycleMode::Initialize).await).map_err(|_| why),
        }
    }

    async fn open_as(&mut self, mode: ClientLifecycleMode) -> Result<UpstreamClient, String> {
        self.close().await;
        let entry = &self.connector.entry;
        let notifications = Arc::new(Notifications {
            is_shared: entry.sessions.is_none(),
            ..Notifications::default()
        });

        let service = match caller_key::fill_in(&self.connector.server, &self.key, &self.tokens)? {
            McpServer::Stdio(program) => {
                let (child, stdout, stdin) =
                    Child::start(&entry.domain, &self.log_redactor, &program)?;
                self.child = Some(child);
                let transport = AsyncRwTransport::new_client(stdout, stdin);
                self.initialize(transport, mode, &notifications).await?
            }
            McpServer::Http(url, headers) => {
                let headers = headers
                    .iter()
                    .map(|(name, value)| (name.clone(), value.clone()));
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers.collect())
                    .max_concurrent_requests(MAX_CONCURRENT_REQUESTS);
                let client = RedactingHttpClient(
                    self.connector.client_for(&url)?,
                    self.log_redactor.clone(),
                );
                let transport = StreamableHttpClientTransport::with_client(client, config);
                self.initialize(transport, mode, &notifications).await?
            }
        };
        let peer = self.service.insert(service).peer().clone();
        let client = UpstreamClient {
            is_modern: (peer.peer_info()).is_some_and(|it| !it.protocol_version.has_initialize()),
            is_child: self.child.is_some(),
            capabilities: self.capabilities,
            secrets: self.secrets.clone(),
            peer,
            notifications,
            waiting: Waiting::new(),
        };
        ask_for_logs(&client).await;
        Ok(client)
    }

    pub async fn close(&mut self) {
        let has_failed = (self.service.as_ref()).is_none_or(|it| it.peer().is_transport_closed());
        if let Some(mut service) = self.service.take() {
            let _ = timeout(Duration::from_secs(1), service.close()).await;
        }
        if let Some(child) = self.child.take() {
            child.end(has_failed).await;
        }
    }

    async fn initialize(
        &self,
        transport: impl Transport<RoleClient> + 'static,
        mode: ClientLifecycleMode,
        notifications: &Arc<Notifications>,
    ) -> Result<Service, String> {
        let identity = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        let capabilities = serde_json::from_value(self.capabilities.to_json()).unwrap_or_default();
        let mut config = ClientConfig::new(capabilities, identity);
        config.protocol_version = ProtocolVersion::V_2025_11_25;
        let client = RequestHandler {
            config,
            calls: notifications.calls.clone(),
            secrets: self.secrets.clone(),
        };
        let transport = ObservedTransport {
            transport,
            notifications: notifications.clone(),
            secrets: self.secrets.clone(),
        };
        match timeout(START_TIMEOUT, client.serve_with_lifecycle(transport, mode)).await {
            Ok(Ok(service)) => Ok(service),
            Ok(Err(error)) => Err(shortened(&self.log_redactor.redact(cause_of(&error)), 1000)),
            Err(_) => Err(format!("it did not answer within {START_TIMEOUT:?}")),
        }
    }
}

/// A 2025 server has one level for the whole connection, so each call filters for itself.
async fn ask_for_logs(client: &UpstreamClient) {
    let has_logging = client.server_capabilities()["logging"].is_object();
    if has_logging && !client.is_modern && !client.notifications.is_shared {
        let request = client.request("logging/setLevel", json!({ "level": "debug" }));
        let _ = timeout(SET_LEVEL_TIMEOUT, request).await;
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

/// Keeps a subscription open, without which a 2026 server announces no changes. `ObservedTransport`
/// handles the notifications.
pub(super) async fn listen(client: &UpstreamClient) -> Infallible {
    let has = client.server_capabilities();
    let mut wanted = json!({});
    for list in ["tools", "prompts", "resources"] {
        if has[list]["listChanged"] == true {
            wanted[format!("{list}ListChanged")] = true.into();
        }
    }
    while client.is_modern && wanted != json!({}) {
        let filter = serde_json::from_value(wanted.clone()).unwrap_or_default();
        let Ok(mut subscription) = client.peer.listen(filter).await else {
            sleep(POLL_INTERVAL).await;
            continue;
        };
        // Something may have changed while nobody listened.
        client.notifications.recheck.notify_one();
        while let Ok(Some(_)) = subscription.next().await {}
        client.notifications.recheck.notify_one();
        sleep(Duration::from_secs(5)).await;
    }
    pending().await
}
