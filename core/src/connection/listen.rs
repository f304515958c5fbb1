//! `subscriptions/listen`: a request whose reply is a lasting stream of changes.

use std::{collections::BTreeSet, sync::Arc};

use futures_util::future::OptionFuture;
use serde_json::value::to_raw_value;

use super::{
    driver::Driver,
    lifecycle::Phase,
    listeners::{Listener, ListenerKind},
    reply_stream::Handled,
    request::RequestContext,
    task_watch::MAX_TASKS,
    updates::{Access, subscriber},
};
use crate::{
    api::Caller,
    call::Outbox,
    catalog::Primitive,
    platform::{now, sleep},
    util::lock,
    wire::{
        self, Responder, RpcError,
        params::{Listen, ListenFilter},
        results::{AcknowledgedParams, Empty, SubscriptionMeta},
    },
};

/// For one listener, or one 2025 session.
pub(super) const MAX_SUBSCRIPTIONS: usize = 100;

/// How many requests of the caller's rate it counts as: each resource and each task is read.
pub(super) fn cost_of(request: &Listen) -> u32 {
    let wanted = &request.notifications;
    let resources = wanted.resource_subscriptions.len().min(MAX_SUBSCRIPTIONS);
    let tasks = wanted.task_ids.len().min(MAX_TASKS);
    1 + (resources + tasks) as u32
}

impl RequestContext<'_> {
    pub(super) fn listen(self, request: Listen) -> Result<Handled, RpcError> {
        if !(self.offers_changes() || self.peer.listens && self.endpoint.has_tasks) {
            return Err(RpcError::unknown_method(
                "subscriptions/listen",
                self.negotiated.revision,
            ));
        }
        if !self.peer.streams {
            return Err(RpcError::invalid_request(
                "To listen, send Accept: text/event-stream.",
            ));
        }
        let wanted = request.notifications;
        if wanted.resource_subscriptions.len() > MAX_SUBSCRIPTIONS {
            return Err(too_many_subscriptions());
        }
        let mut watch = self.watch_tasks(wanted.task_ids)?;
        let place = self.driver.pipeline.limits.admit_waiting(self.peer.quota)?;
        let reads = wanted.resource_subscriptions.iter();
        let reads: Vec<_> = reads
            .filter_map(|uri| Some((uri.clone(), self.trial_read(uri).ok()?)))
            .collect();
        let changes = self.endpoint.changes;
        let mut accepted = ListenFilter {
            tools_list_changed: changes && wanted.tools_list_changed,
            prompts_list_changed: changes && wanted.prompts_list_changed,
            resources_list_changed: changes && wanted.resources_list_changed,
            resource_subscriptions: BTreeSet::new(),
            task_ids: BTreeSet::new(),
        };
        let (reply_handle, outbox) = (self.reply_handle(), Arc::<Outbox>::default());
        let (caller, domain, sent) = (
            self.peer.caller.clone(),
            self.endpoint.domain.clone(),
            outbox.clone(),
        );
        let client = subscriber(self.peer);
        Ok(self.answer_later(outbox, false, async move {
            let (driver, id, _place) = (&reply_handle.driver, &*reply_handle.id, place);
            for (uri, read) in reads {
                // Access is checked again for each change, so a passing fault need not cost this.
                if let Access::Granted | Access::Unavailable = driver.check_access(read).await {
                    accepted.resource_subscriptions.insert(uri);
                }
            }
            if let Some(watch) = &mut watch {
                accepted.task_ids = watch.keep_known().await;
            }
            let acknowledged = AcknowledgedParams {
                notifications: &accepted,
                meta: SubscriptionMeta { id, server: None },
            };
            let acknowledged =
                wire::notification("notifications/subscriptions/acknowledged", &acknowledged);
            let lists = [
                (accepted.tools_list_changed, Primitive::Tool),
                (accepted.prompts_list_changed, Primitive::Prompt),
                (accepted.resources_list_changed, Primitive::Resource),
            ];
            let lists = lists.into_iter().filter(|(is_wanted, _)| *is_wanted);
            let lists = lists.map(|(_, list)| list).collect();
            let kind = ListenerKind::Request(id.to_owned());
            let listener = Listener::new(caller, domain, sent.clone(), kind, lists);
            *lock(&listener.uris) = accepted.resource_subscriptions;
            let _listening = driver.listeners.add(listener.clone(), Some(acknowledged));
            tokio::select! {
                () = driver.end_of_listening(&listener.caller) => {}
                () = driver.send_updates(&listener, client) => {}
                Some(never) = OptionFuture::from(watch.map(|watch| Box::pin(watch.tell(&sent, id)))) => match never {},
            }

            let meta = SubscriptionMeta {
                id,
                server: Some(&driver.identity),
            };
            let meta = &to_raw_value(&meta).expect("an id and two strings");
            Responder {
                meta,
                ..reply_handle.responder()
            }
            .complete(&Empty {}, 0, None)
        }))
    }

    pub(super) fn offers_changes(&self) -> bool {
        self.peer.listens && self.endpoint.has_changes()
    }
}

impl Driver {
    /// When the server drains, or the caller's token expires, or their key is removed.
    pub(super) async fn end_of_listening(&self, caller: &Caller) {
        let left = caller
            .expires_at()
            .map(|expiry| expiry.duration_since(now()).unwrap_or_default());
        tokio::select! {
            () = self.lifecycle.reached(Phase::Draining) => {}
            () = caller.revoked() => {}
            () = sleep(left.unwrap_or_default()), if left.is_some() => {}
        }
    }
}

pub(super) fn too_many_subscriptions() -> RpcError {
    RpcError::invalid_params(format!(
        "A client may subscribe to {MAX_SUBSCRIPTIONS} resources at most."
    ))
}
