//! Subscribes upstream to the resources that a connection's one caller has subscribed to.
//!
//! The server reads a resource in its subscriber's name when they subscribe, and before each
//! notification. That read is all that the gateway learns of a subscription. So when the upstream's
//! subscriptions are lost, it announces a change, and those who still listen thereby renew theirs.

use std::{
    collections::VecDeque,
    mem::take,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::json;
use tokio::{task::JoinSet, time::sleep};
use toolrack::{Ctx, Notifier};

use super::lock::lock;

/// As many as one client may have. A subscription that has ended stays until it makes room.
const MAX_SUBSCRIPTIONS: usize = 100;
const RENEWAL_DELAY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Subscriptions {
    /// The caller's owner, and what tells them of changes.
    subscriber: OnceLock<(String, Notifier)>,
    /// The one that was read longest ago comes first.
    uris: Mutex<VecDeque<String>>,
    /// Reads a 2026 server's one stream for all of them. It is locked while they change.
    stream: tokio::sync::Mutex<JoinSet<()>>,
}

impl Subscriptions {
    /// `request` sends a 2025 server the method that it is given, for a URI. It is `None` for a 2026
    /// server.
    pub async fn add<F: Future<Output = Result<(), ServiceError>>>(
        self: &Arc<Self>,
        ctx: &Ctx,
        uri: &str,
        peer: &Peer<RoleClient>,
        request: Option<impl Fn(&'static str, String) -> F>,
    ) -> Result<(), ServiceError> {
        let owner = ctx.caller().owner().unwrap_or_default();
        (self.subscriber).get_or_init(|| (owner.to_owned(), ctx.notifier()));
        let mut stream = self.stream.lock().await;
        let mut uris = lock(&self.uris).clone();
        let is_new = uris.iter().all(|other| other != uri);
        uris.retain(|other| other != uri);
        uris.push_back(uri.to_owned());
        let oldest = (uris.len() > MAX_SUBSCRIPTIONS).then(|| uris.pop_front());
        match &request {
            _ if !is_new => {}
            Some(request) => request("resources/subscribe", uri.to_owned()).await?,
            // The earlier stream closes only now, so that no change is missed.
            None => *stream = self.listen(peer, &uris).await?,
        }
        *lock(&self.uris) = uris;
        if let Some((request, oldest)) = request.zip(oldest.flatten()) {
            let _ = request("resources/unsubscribe", oldest).await;
        }
        Ok(())
    }

    pub fn announce(&self, uri: &str) {
        if let Some((owner, notifier)) = self.subscriber.get() {
            notifier.resource_updated_for(owner, uri);
        }
    }

    /// Has those who still listen subscribe again, now that the upstream has lost the subscriptions.
    pub fn renew(&self) {
        let uris = take(&mut *lock(&self.uris));
        for uri in uris {
            self.announce(&uri);
        }
    }

    async fn listen(
        self: &Arc<Self>,
        peer: &Peer<RoleClient>,
        uris: &VecDeque<String>,
    ) -> Result<JoinSet<()>, ServiceError> {
        let filter = serde_json::from_value(json!({ "resourceSubscriptions": uris }));
        let mut subscription = peer.listen(filter.unwrap_or_default()).await?;
        let subscriptions = Arc::downgrade(self);
        let mut stream = JoinSet::new();
        stream.spawn(async move {
            // `ObservedTransport` handles the notifications.
            while let Ok(Some(_)) = subscription.next().await {}
            sleep(RENEWAL_DELAY).await;
            if let Some(subscriptions) = subscriptions.upgrade() {
                subscriptions.renew();
            }
        });
        Ok(stream)
    }
}
