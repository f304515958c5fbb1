//! One upstream server. It decides which of its connections a caller uses.

use std::sync::{Arc, Mutex};

use serde_json::{Map, Value};
use tokio::sync::watch;
use toolrack::{Caller, CallerResources, Ctx, ResourceLink, ToolError};

use super::{
    caller_key,
    client::UpstreamClient,
    connection::Connector,
    errors,
    resources::{CatalogUris, ExtraResources, links_in},
    sessions::{Sessions, lock},
};
use crate::config::Entry;

pub(super) struct Upstream {
    pub entry: Arc<Entry>,
    /// The common connection, which the catalog comes from. `None` while it is down.
    pub client: watch::Sender<Option<Arc<UpstreamClient>>>,
    pub catalog_uris: watch::Sender<CatalogUris>,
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

    /// The sessions, or `None` if this caller uses the common connection. The local user does so if
    /// nobody else can sign in, since their calls may add to the catalog that others would see.
    fn sessions_for(&self, caller: &Caller) -> Option<&Arc<Sessions>> {
        let is_only_user =
            caller.is_local() && !self.has_authentication && !self.entry.lists_from_contract;
        self.sessions.as_ref().filter(|_| !is_only_user)
    }

    pub async fn request(
        &self,
        ctx: &Ctx,
        method: &str,
        params: Value,
    ) -> Result<Map<String, Value>, ToolError> {
        let _call = (self.entry.status.begin_call()).ok_or_else(|| errors::down(&self.entry))?;
        let common = self.client.borrow().clone();
        let Some(sessions) = self.sessions_for(ctx.caller()) else {
            let client = common.ok_or_else(|| errors::down(&self.entry))?;
            return self
                .send(&client, &self.resources, ctx, method, params)
                .await;
        };
        let is_legacy = common.is_some_and(|client| !client.is_modern);
        let (guard, client) = sessions.open(ctx.caller(), is_legacy).await?;
        let result = self
            .send(&client, &guard.0.resources, ctx, method, params)
            .await;
        sessions.relist_if_changed(&guard.0, &client).await;
        result
    }

    async fn send(
        &self,
        client: &UpstreamClient,
        resources: &Mutex<ExtraResources>,
        ctx: &Ctx,
        method: &str,
        params: Value,
    ) -> Result<Map<String, Value>, ToolError> {
        if client.peer.is_transport_closed() {
            return Err(errors::down(&self.entry));
        }
        let result = client.request(method, params, Some(ctx)).await;
        let result =
            result.map_err(|error| errors::of_request(error, method, client, &self.entry))?;
        for resource_link in links_in(&result) {
            let catalog = self.catalog_uris.borrow();
            lock(resources).add_link(resource_link, &catalog, &self.entry);
        }
        Ok(result)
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
