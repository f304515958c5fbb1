//! Who may hear that a resource has changed.
//!
//! A scope is not all there is to that: middleware or the resource's own function may keep it to one
//! tenant. So the server reads the resource as the subscriber, when they subscribe and again before
//! each notification, after their credentials have been checked anew. One change can thus cause many
//! reads, so they keep to the subscriber's rate.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Mutex,
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, stream};
use serde_json::json;
use tokio::sync::Notify;

use super::{calls::find_resource, driver::Driver, listeners::Listener, request::RequestContext};
use crate::{
    api::{Outcome, Refusal, output::CallResult},
    call::{ClientContext, Invocation},
    platform::sleep,
    util::lock,
    wire::RpcError,
};

const MAX_SUBSCRIBED_URI_BYTES: usize = 2048;
/// How many access checks run at once for one listener. Each counts as one of the caller's calls in
/// flight.
const MAX_READS_AT_ONCE: usize = 4;
/// How long a notification waits after a read that has neither granted nor denied access.
const MIN_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);

/// What a read has shown of a subscriber's access.
pub(super) enum AccessCheck {
    Granted,
    Denied,
    /// The server or a service behind it was busy, slow or down.
    Unavailable,
    /// The read failed unexpectedly, which may be a passing fault or a denial that nobody worded.
    Failed,
}

/// The read that decides whether the caller may subscribe to `uri`.
pub(super) fn access_check_read(
    request: &RequestContext<'_>,
    uri: &str,
) -> Result<Invocation, RpcError> {
    let (function, arguments) = find_resource(request, uri)?;
    if uri.len() > MAX_SUBSCRIBED_URI_BYTES || !function.sends_updates() {
        return Err(RpcError::invalid_params("This resource sends no updates."));
    }
    let client = as_subscriber(&request.client);
    Ok(Invocation::new(function, arguments, client).of_uri(uri.to_owned()))
}

fn as_subscriber(client: &ClientContext) -> ClientContext {
    ClientContext {
        is_subscriber: true,
        ..client.without_messages()
    }
}

impl Driver {
    pub(super) async fn run_read(&self, read: Invocation) -> Result<CallResult, RpcError> {
        // Boxed, so that a listener does not hold a call's memory for as long as it listens.
        Ok(Box::pin(self.pipeline.admit(read, None)?.run()).await.0)
    }

    pub(super) async fn check_access(&self, read: Invocation) -> AccessCheck {
        match self.run_read(read).await {
            Ok(Ok(_)) => AccessCheck::Granted,
            Ok(Err(error)) => match error.outcome() {
                Outcome::Unavailable
                | Outcome::Timeout
                | Outcome::Refused(Refusal::RateLimited) => AccessCheck::Unavailable,
                Outcome::InternalError | Outcome::Panic => AccessCheck::Failed,
                _ => AccessCheck::Denied,
            },

            Err(_) => AccessCheck::Unavailable,
        }
    }

    /// Tells the listener of each change to a resource that it may still read. It never returns.
    pub(super) async fn send_updates(&self, listener: &Listener) {
        let updates = &UpdateSender {
            driver: self,
            listener,
            being_read: Mutex::default(),
            undecided: Mutex::default(),
            has_undecided: Notify::new(),
        };
        let changed =
            stream::unfold((), |()| async { Some((listener.next_update().await, ())) }).boxed();
        // The checks run side by side, so that a resource which is slow to read holds up no other.
        let sending =
            changed.for_each_concurrent(MAX_READS_AT_ONCE, |uri| updates.send(uri).boxed());
        tokio::join!(sending.boxed(), updates.retry());
    }
}

/// The notifications that one listener is owed.
struct UpdateSender<'a> {
    driver: &'a Driver,
    listener: &'a Listener,
    /// The URIs that are being read, each with whether it has changed again since its read began.
    being_read: Mutex<HashMap<String, bool>>,
    /// The URIs whose read has neither granted nor denied access, and will be tried again.
    undecided: Mutex<BTreeSet<String>>,
    has_undecided: Notify,
}

impl UpdateSender<'_> {
    async fn send(&self, uri: String) {
        if let Some(has_changed_again) = lock(&self.being_read).get_mut(&uri) {
            *has_changed_again = true;
            return;
        }
        lock(&self.being_read).insert(uri.clone(), false);
        let limits = &self.driver.pipeline.limits;
        while let Err(refusal) = limits.admit_access_check(self.listener.client.quota) {
            sleep(Duration::from_secs(refusal.retry_after_secs.into())).await;
        }
        let access = self.check_access(&uri).await;
        let has_changed_again = lock(&self.being_read).remove(&uri) == Some(true);
        match access {
            // The notification goes out after any change during the read, so it covers that change
            // too.
            AccessCheck::Granted => self
                .listener
                .notify("notifications/resources/updated", json!({ "uri": uri })),
            AccessCheck::Denied if has_changed_again => self.listener.note_updates([uri]),
            AccessCheck::Denied => {}
            AccessCheck::Unavailable | AccessCheck::Failed => {
                lock(&self.undecided).insert(uri);
                self.has_undecided.notify_one();
            }
        }
    }

    /// Queues the undecided URIs again, with a delay that doubles while some stay undecided.
    async fn retry(&self) {
        loop {
            self.has_undecided.notified().await;
            let mut delay = MIN_RETRY_DELAY;
            loop {
                sleep(delay).await;
                let uris = std::mem::take(&mut *lock(&self.undecided));
                if uris.is_empty() {
                    break;
                }
                self.listener.note_updates(uris);
                delay = MAX_RETRY_DELAY.min(delay * 2);
            }
        }
    }

    async fn check_access(&self, uri: &str) -> AccessCheck {
        let mut client = as_subscriber(&self.listener.client);
        if let Some((identify, head)) = self.driver.identify.get().zip(client.http.clone()) {
            let Some(caller) = identify(head).await else {
                return AccessCheck::Unavailable;
            };
            if caller.owner() != client.caller.owner() {
                // Ending the stream makes its client come back with new credentials, or learn that
                // it has none.
                self.listener.client.outbox.cancel();
                return AccessCheck::Denied;
            }
            client.caller = caller;
        }
        match self.read(uri, client) {
            Some(read) => self.driver.check_access(read).await,
            None => AccessCheck::Denied,
        }
    }

    /// `None` if the subscription has ended, or the catalog no longer offers this client the resource.
    fn read(&self, uri: &str, client: ClientContext) -> Option<Invocation> {
        let registry = &self.driver.pipeline.registry;
        let endpoint = registry.endpoint(self.listener.client.endpoint_domain.as_deref())?;
        let (function, variables) = endpoint.find_uri(uri)?;
        function.authorise(&client.caller).ok()?;
        let is_subscribed = lock(&self.listener.uris).contains(uri);
        let read = Invocation::new(function.clone(), variables.into(), client);
        is_subscribed.then(|| read.of_uri(uri.to_owned()))
    }
}
