//! What an extension may know of the server that it runs in.

use std::sync::{Arc, OnceLock, Weak};

use sha2::{Digest, Sha256};

use crate::{
    api::{Caller, Icon, Redactor, Refusal, Secret, caller::CredentialId},
    catalog::{Endpoint, Spec},
    connection::{ClientRequest, Driver},
    lifecycle::{Lifecycle, Phase},
    store::{Key, Limits, Store, Usage, usage::StoreUsage},
    wire::RpcError,
};

/// The server, as an extension sees it. It is cheap to clone, and does not keep the server alive.
#[derive(Clone)]
pub struct ServerHandle(pub(crate) Arc<ServerParts>);

pub struct ServerParts {
    pub store: Option<Arc<dyn Store>>,
    pub store_limits: Limits,
    pub store_usage: StoreUsage,
    pub may_have_replicas: bool,
    pub is_read_only: bool,
    pub is_exposed: bool,
    pub may_serve_http: bool,
    pub public_url: Option<String>,
    pub base_path: String,
    pub redactor: Redactor,
    /// `MCP_STATE_KEY` and then `MCP_SECOND_STATE_KEY`.
    pub state_keys: Vec<Secret>,
    pub lifecycle: Lifecycle,
    /// It is set when the server has started.
    pub driver: OnceLock<Weak<Driver>>,
}

impl From<ServerParts> for ServerHandle {
    fn from(parts: ServerParts) -> Self {
        Self(Arc::new(parts))
    }
}

impl ServerHandle {
    /// The server's store. An exposed server has none unless it has been given one.
    pub fn store(&self) -> Option<&Arc<dyn Store>> {
        self.0.store.as_ref()
    }

    /// The bytes that one kind of record may take, from `MCP_MAX_STORED_BYTES` and
    /// `MCP_MAX_STORED_BYTES_PER_CALLER`.
    pub fn store_limits(&self) -> Limits {
        self.0.store_limits
    }

    /// Passes on the usage that a write of `key` found, for the metrics. The log warns once it is
    /// half of [`store_limits`](Self::store_limits).
    pub fn report_store_usage(&self, key: &Key, usage: Usage) {
        self.0.store_usage.report(key, usage, self.0.store_limits);
    }

    /// The bytes that each kind of record took when that was last reported.
    pub fn store_usage(&self) -> Vec<(&'static str, u64)> {
        self.0.store_usage.by_kind()
    }

    /// Whether it is a lasting server whose store was chosen for it, and may be shared with others.
    /// Otherwise, leave the store alone until a call needs it.
    pub fn may_have_replicas(&self) -> bool {
        self.0.may_have_replicas
    }

    /// Whether `MCP_READ_ONLY` is on.
    pub fn is_read_only(&self) -> bool {
        self.0.is_read_only
    }

    /// Whether other machines can reach it.
    pub fn is_exposed(&self) -> bool {
        self.0.is_exposed
    }

    /// Whether its routes can ever be reached. They cannot on stdio, from the command line or in a test client.
    pub fn may_serve_http(&self) -> bool {
        self.0.may_serve_http
    }

    /// `MCP_PUBLIC_URL`, without a trailing slash. It may or may not end in the base path.
    pub fn public_url(&self) -> Option<&str> {
        self.0.public_url.as_deref()
    }

    /// The path that the server's routes are under, such as `/ai`. By default it is empty.
    pub fn base_path(&self) -> &str {
        &self.0.base_path
    }

    /// Keys that all replicas share, derived from `MCP_STATE_KEY` for one purpose. Encrypt with the first,
    /// and try each for decrypting, so that the operator can replace the key. There are none if it is unset.
    pub fn state_keys(&self, purpose: &str) -> Vec<[u8; 32]> {
        let prefix = Sha256::new_with_prefix(format!("toolrack {purpose:?}"));
        let derive = |key: &Secret| prefix.clone().chain_update(key.expose()).finalize().into();
        self.0.state_keys.iter().map(derive).collect()
    }

    /// The name that clients see. It is empty before the server has started.
    pub fn name(&self) -> String {
        (self.driver().map(|it| it.identity.name.clone())).unwrap_or_default()
    }

    /// The icons that clients see. There are none before the server has started.
    pub fn icons(&self) -> Vec<Icon> {
        (self.driver().map(|it| it.identity.icons.clone())).unwrap_or_default()
    }

    /// Takes the server's secrets out of text.
    pub fn redactor(&self) -> &Redactor {
        &self.0.redactor
    }

    /// One domain's endpoint as it is now, or with `None` the one for all domains. There is none
    /// before the server has started, or after it has been dropped.
    pub fn endpoint(&self, domain: Option<&str>) -> Option<Arc<Endpoint>> {
        self.driver()?.pipeline.registry.endpoint(domain)
    }

    /// The functions of the domains that `--domains` leaves out, which other replicas may serve. Only
    /// what identifies each is filled in.
    pub fn unserved(&self) -> Vec<Arc<Spec>> {
        let catalog = self.driver().map(|it| it.pipeline.registry.catalog());
        catalog.map(|it| it.unserved.clone()).unwrap_or_default()
    }

    /// Who the sender of a lasting request is now. They are anonymous if their credentials no longer
    /// hold, and `None` means that those cannot be checked at the moment.
    pub async fn authenticate_again(&self, request: &ClientRequest) -> Option<Caller> {
        let caller = request.caller();
        if caller.is_expired_or_revoked() {
            return Some(Caller::anonymous());
        }
        let head = request.client.http.clone().filter(|_| request.is_from_http);
        let identifying = match self.driver()?.identify.get().zip(head) {
            Some((identify, head)) => identify(head),
            None => return Some(caller.clone()),
        };
        identifying.await
    }

    /// The same for a caller that was stored with the id of their credential. See
    /// [`Authenticator::recheck`](super::Authenticator::recheck).
    pub async fn recheck(&self, caller: Caller, credential: CredentialId) -> Option<Caller> {
        let checking = self.driver()?.recheck.get()?(caller, credential);
        checking.await
    }

    /// How many calls are running.
    pub fn calls_in_flight(&self) -> usize {
        self.driver()
            .map_or(0, |driver| driver.pipeline.limits.calls_in_flight())
    }

    /// Counts `bytes` against `MCP_MAX_BUFFERED_BYTES` until the result is dropped. They come out of the
    /// share of `holder`, which is an [owner](crate::Caller::owner) or any other name.
    ///
    /// The refusal is [`Busy`](Refusal::Busy) if there is no room now, and
    /// [`TooLarge`](Refusal::TooLarge) if there never will be.
    pub fn reserve_memory(
        &self,
        holder: &str,
        bytes: usize,
    ) -> Result<impl Send + Sync + use<>, RpcError> {
        let stopped = || RpcError::refused(Refusal::Busy, "The server has stopped.");
        let driver = self.driver().ok_or_else(stopped)?;
        driver.pipeline.limits.admit_buffer(holder, bytes)
    }

    /// The text of every [`Provider::metrics`](crate::Provider::metrics).
    pub fn provider_metrics(&self) -> String {
        self.driver()
            .map_or_else(String::new, |driver| driver.pipeline.registry.metrics())
    }

    /// Whether it has begun to shut down. Calls in flight may still finish.
    pub fn is_draining(&self) -> bool {
        self.0.lifecycle.has_reached(Phase::Draining)
    }

    /// Waits until it [is draining](Self::is_draining).
    pub async fn draining(&self) {
        self.0.lifecycle.reached(Phase::Draining).await;
    }

    /// Makes a shutdown wait, as it does for a call, until the result is dropped.
    pub fn delay_shutdown(&self) -> impl Send + Sync + use<> {
        self.0.lifecycle.busy()
    }

    pub(crate) fn driver(&self) -> Option<Arc<Driver>> {
        self.0.driver.get()?.upgrade()
    }
}
