//! One upstream server. It decides which of its connections a caller uses.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::sync::watch;
use toolrack::{Caller, CallerResources, ResourceLink, ToolError};

use super::{
    capabilities::Capabilities,
    client::UpstreamClient,
    connection::Connector,
    errors,
    lock::lock,
    renames::Renames,
    resources::{CatalogUris, ExtraResources, links_in},
    round::{Answers, Request, RoundEnd, RoundError},
    sessions::{Needs, Sessions},
};
use crate::{caller_key, caller_tokens::CallerTokens, config::Entry};

pub(super) struct Upstream {
    pub entry: Arc<Entry>,
    /// The common connection, which the catalog comes from. `None` while it is down.
    pub client: watch::Sender<Option<Arc<UpstreamClient>>>,
    pub catalog_uris: watch::Sender<CatalogUris>,
    pub renames: watch::Sender<Renames>,
    /// The common connection's resources beyond the catalog.
    resources: Mutex<ExtraResources>,
    /// `None` if the entry is shared.
    sessions: Option<Arc<Sessions>>,
    has_authentication: bool,
}

impl Upstream {
    pub fn new(
        connector: &Arc<Connector>,
        has_authentication: bool,
        stop: watch::Receiver<()>,
    ) -> Self {
        let entry = connector.entry.clone();
        let (catalog_uris, uris) = watch::channel(CatalogUris::default());
        let sessions =
            (entry.sessions).map(|limits| Sessions::new(connector.clone(), limits, uris, stop));
        Self {
            entry,
            client: watch::Sender::new(None),
            catalog_uris,
            renames: watch::Sender::default(),
            resources: Mutex::default(),
            sessions: sessions.map(Arc::new),
            has_authentication,
        }
    }

    /// What `${caller.key}` stands for on the common connection.
    pub fn common_key(&self) -> &'static str {
        if self.has_authentication {
            caller_key::CATALOG
        } else {
            caller_key::LOCAL
        }
    }

    /// What a 2025 server may ask on the common connection.
    pub fn common_capabilities(&self) -> Capabilities {
        if self.sessions.is_some() {
            Capabilities::ALL_BUT_ROOTS
        } else {
            Capabilities::default()
        }
    }

    /// The sessions, or `None` if this caller uses the common connection. The local user does so if
    /// nobody else can sign in, since their calls may add to the catalog that others would see.
    fn sessions_for(&self, caller: &Caller) -> Option<&Arc<Sessions>> {
        let is_only_user =
            caller.is_local() && !self.has_authentication && !self.entry.lists_from_contract;
        // The common connection has nobody's tokens.
        let needs_session = !is_only_user || !self.entry.token_services.is_empty();
        self.sessions.as_ref().filter(|_| needs_session)
    }

    /// Runs one round of a request, on the connection that its caller uses.
    pub async fn run_round(
        &self,
        request: &Request<'_>,
        tokens: &CallerTokens,
        answers: Option<Answers>,
    ) -> Result<RoundEnd, ToolError> {
        let ctx = request.ctx;
        let _call = (self.entry.status.begin_call()).ok_or_else(|| errors::down(&self.entry))?;
        let common = self.client.borrow().clone();
        // Only the common connection decides whether the upstream is up, and it may not look again
        // for a minute.
        let recheck = |error: &ToolError| {
            if let Some(common) = common.as_ref().filter(|_| error.code() == "UNAVAILABLE") {
                common.notifications.recheck.notify_one();
            }
        };
        let session = match self.sessions_for(ctx.caller()) {
            Some(sessions) => {
                let needs = Needs {
                    is_legacy: common.as_ref().is_some_and(|client| !client.is_modern),
                    capabilities: Capabilities::of(ctx).without_roots(),
                    is_tool_call: request.method == "tools/call",
                    tokens,
                };
                let opened = sessions.open(ctx.caller(), &needs).await;
                Some((sessions, opened.inspect_err(recheck)?))
            }
            None => None,
        };
        let (client, resources) = match (&session, &common) {
            (Some((_, (guard, client))), _) => (client, &guard.0.resources),
            (None, Some(client)) => (client, &self.resources),
            (None, None) => return Err(errors::down(&self.entry)),
        };
        let end = self.send(client, resources, request, answers).await;
        if let Some((sessions, (guard, client))) = &session {
            sessions.relist_if_changed(&guard.0, client).await;
        }
        end.inspect_err(recheck)
    }

    async fn send(
        &self,
        client: &UpstreamClient,
        resources: &Mutex<ExtraResources>,
        request: &Request<'_>,
        answers: Option<Answers>,
    ) -> Result<RoundEnd, ToolError> {
        if client.peer.is_transport_closed() && answers.is_none() {
            return Err(errors::down(&self.entry));
        }
        let failed = |error| errors::of_request(error, request.method, client, &self.entry);
        let end = match request.run_round(client, answers).await {
            Ok(end) => end,
            Err(RoundError::Request(error)) => return Err(failed(error)),
            Err(RoundError::Other(error)) => return Err(error),
        };
        if let RoundEnd::Result(result) = &end {
            for resource_link in links_in(result) {
                let catalog = self.catalog_uris.borrow();
                lock(resources).add_link(resource_link, &catalog, &self.entry);
            }
        }
        let ctx = request.ctx;
        if let Some(uri) = ctx.resource_uri().filter(|_| ctx.is_subscription()) {
            let send = |method, uri: String| async move {
                client
                    .request(method, json!({ "uri": uri }))
                    .await
                    .map(drop)
            };
            let legacy = (!client.is_modern).then_some(send);
            let subscriptions = &client.notifications.subscriptions;
            let subscribed = Box::pin(subscriptions.add(ctx, uri, &client.peer, legacy));
            subscribed.await.map_err(failed)?;
        }
        Ok(end)
    }

    pub async fn sessions_ended(&self) {
        if let Some(sessions) = &self.sessions {
            sessions.ended().await;
        }
    }
}

/// What a caller's connection has listed or linked to, beyond the catalog.
pub(super) struct SessionResources(pub Arc<Upstream>);

impl SessionResources {
    fn read<T: Default>(&self, caller: &Caller, read: impl FnOnce(&ExtraResources) -> T) -> T {
        let Some(sessions) = self.0.sessions_for(caller) else {
            return read(&lock(&self.0.resources));
        };
        let session = sessions.find(caller);
        session.map_or_else(T::default, |session| read(&lock(&session.resources)))
    }
}

impl CallerResources for SessionResources {
    fn has(&self, caller: &Caller, uri: &str) -> bool {
        self.read(caller, |resources| resources.has(uri))
    }

    fn list(&self, caller: &Caller) -> Vec<ResourceLink> {
        self.read(caller, |resources| resources.listed.clone())
    }
}
