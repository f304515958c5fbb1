//! `subscriptions/listen`: a request whose reply is a lasting stream of changes.

use std::sync::Arc;

use futures_util::{
    StreamExt,
    stream::{BoxStream, select_all},
};
use serde_json::{Value, json};

use super::{
    driver::Driver,
    listeners::{Listener, ListenerGuard, ListenerKind},
    reply_stream::Handled,
    request::{ReplyHandle, RequestContext},
    updates::{AccessCheck, access_check_read},
};
use crate::{
    api::Caller,
    call::{ClientContext, Outbox},
    catalog::Primitive,
    lifecycle::Phase,
    util::{catch_panic, lock},
    wire::{
        self, RpcError,
        params::{ListenFilter, ListenParams},
        results::ListenerParams,
    },
};

/// The most resources that one listener, or one 2025 session, may subscribe to.
pub(super) const MAX_SUBSCRIPTIONS: usize = 100;

/// How many requests of the caller's rate it counts as, since each thing that it names is read.
pub(super) fn cost_of(params: &ListenParams) -> u32 {
    let wanted = &params.notifications;
    let lists = wanted.extensions.values().filter_map(Value::as_array);
    let of_extensions: usize = lists.map(Vec::len).sum();
    let named = wanted.resource_subscriptions.len().min(MAX_SUBSCRIPTIONS)
        + of_extensions.min(MAX_SUBSCRIPTIONS);
    1 + named as u32
}

pub(super) fn listen(
    request: RequestContext<'_>,
    params: ListenParams,
) -> Result<Handled, RpcError> {
    const METHOD: &str = "subscriptions/listen";
    let extensions = request.driver.extensions_on(request.endpoint);
    let filters: Vec<_> = extensions
        .filter(|extension| extension.is_public || !request.client.caller.is_anonymous())
        .flat_map(|extension| &extension.listen_filters)
        .collect();
    if !request.peer.listens || (!request.endpoint.has_changes() && filters.is_empty()) {
        return Err(RpcError::unknown_method(METHOD, request.client.revision));
    }
    if !request.peer.streams {
        return Err(RpcError::invalid_request(
            "To listen, send Accept: text/event-stream.",
        ));
    }
    let mut wanted = params.notifications;
    if wanted.resource_subscriptions.len() > MAX_SUBSCRIPTIONS {
        return Err(too_many_subscriptions());
    }
    let permit = request.driver.admit_waiting(request.client.quota)?;
    let reads = wanted.resource_subscriptions.iter();
    let reads: Vec<_> = reads
        .filter_map(|uri| Some((uri.clone(), access_check_read(&request, uri).ok()?)))
        .collect();
    let of_extensions = filters.into_iter().filter_map(|(key, hook)| {
        Some((*key, hook.clone(), wanted.extensions.shift_remove(*key)?))
    });
    let of_extensions: Vec<_> = of_extensions.collect();
    let changes = request.endpoint.changes;
    let mut accepted = ListenFilter {
        tools_list_changed: changes && wanted.tools_list_changed,
        prompts_list_changed: changes && wanted.prompts_list_changed,
        resources_list_changed: changes && wanted.resources_list_changed,
        ..ListenFilter::default()
    };
    let handle = request.reply_handle();
    let client = request.client.clone();
    let sender = request.for_extension();

    Ok(request.reply_later(false, async move {
        let _permit = permit;
        let driver = &handle.driver;
        let mut interest = driver.replicas.interest(!reads.is_empty());
        interest.subscribed().await;
        let mut streams = Vec::new();
        for (key, hook, filter) in of_extensions {
            let asked = catch_panic(async { hook(sender.clone(), filter).await }).await;
            let notifications = match asked.unwrap_or_else(|_| Err(RpcError::hook_panicked())) {
                Ok(notifications) => notifications,
                Err(error) => return handle.refuse(&client, METHOD, error),
            };
            if !notifications.accepted.is_null() {
                accepted
                    .extensions
                    .insert(key.to_owned(), notifications.accepted);
            }
            streams.push((notifications.messages)(handle.id.clone()));
        }
        for (uri, read) in reads {
            // Access is checked again for each change, so a passing fault need not end the subscription.
            if let AccessCheck::Granted | AccessCheck::Unavailable = driver.check_access(read).await
            {
                accepted.resource_subscriptions.insert(uri);
            }
        }
        let outbox = client.outbox.clone();
        let (listener, _guard) = acknowledge(&handle, client, accepted);
        tokio::select! {
            () = driver.end_of_listening(&listener.client.caller) => {}
            () = driver.send_updates(&listener) => {}
            Err(_) = catch_panic(forward(streams, &outbox)) => {
                return handle.refuse(&listener.client, METHOD, RpcError::hook_panicked());
            }
        }
        handle.end_of_stream()
    }))
}

/// Tells the client what it is going to hear of, and adds it to the listeners.
fn acknowledge(
    handle: &ReplyHandle,
    client: ClientContext,
    accepted: ListenFilter,
) -> (Arc<Listener>, ListenerGuard) {
    let params = ListenerParams::new(json!({ "notifications": accepted }), Some(&handle.id));
    let acknowledgement = wire::notification("notifications/subscriptions/acknowledged", &params);
    let lists = [
        (accepted.tools_list_changed, Primitive::Tool),
        (accepted.prompts_list_changed, Primitive::Prompt),
        (accepted.resources_list_changed, Primitive::Resource),
    ];
    let lists = lists
        .into_iter()
        .filter_map(|(is_wanted, list)| is_wanted.then_some(list));
    let kind = ListenerKind::Request(handle.id.clone());
    let listener = Listener::new(client, kind, lists.collect());
    *lock(&listener.uris) = accepted.resource_subscriptions;
    let listeners = &handle.driver.listeners;
    let guard = listeners.add(listener.clone(), Some(acknowledgement));
    (listener, guard)
}

/// Sends the extensions' notifications, each once the client has taken the last. It never returns.
async fn forward(streams: Vec<BoxStream<'static, Vec<u8>>>, outbox: &Outbox) {
    let mut all = select_all(streams);
    while let Some(message) = all.next().await {
        outbox.send(message);
        outbox.emptied().await;
    }
    std::future::pending().await
}

impl Driver {
    /// Resolves when the server drains, the caller's token expires, or their key is removed.
    pub(super) async fn end_of_listening(&self, caller: &Caller) {
        tokio::select! {
            () = self.lifecycle.reached(Phase::Draining) => {}
            () = caller.expired_or_revoked() => {}
        }
    }
}

pub(super) fn too_many_subscriptions() -> RpcError {
    RpcError::invalid_params(format!(
        "A client may subscribe to {MAX_SUBSCRIPTIONS} resources at most."
    ))
}
