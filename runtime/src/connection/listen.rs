//! `subscriptions/listen`: a request whose reply is a lasting stream of changes.

use std::{collections::BTreeSet, sync::Arc};

use futures_util::future::OptionFuture;
use serde_json::value::to_raw_value;

use super::{
    driver::Driver,
    exchange::Answer,
    lifecycle::Phase,
    listeners::{Kind, Listener},
    turn::Turn,
};
use crate::{
    api::Caller,
    call::{Client, Ending, Invocation, Job, Outbox},
    catalog::Primitive,
    platform::{Instant, now, sleep},
    wire::{
        self, Responder, RpcError,
        params::{Filter, Listen},
        results::{Acknowledged, Empty, SubscriptionMeta},
    },
};

/// For one listener, or one 2025 session.
pub(super) const MOST_SUBSCRIPTIONS: usize = 100;
const LONGEST_URI: usize = 2048;

impl Turn<'_> {
    pub(super) fn listen(self, request: Listen) -> Result<Answer, RpcError> {
        if !(self.offers_changes() || self.peer.listens && self.endpoint.has_tasks) {
            return Err(RpcError::unknown_method(
                "subscriptions/listen",
                self.terms.revision,
            ));
        }
        if !self.peer.streams {
            return Err(RpcError::invalid_request(
                "To listen, send Accept: text/event-stream.",
            ));
        }
        let wanted = request.notifications;
        if wanted.resource_subscriptions.len() > MOST_SUBSCRIPTIONS {
            return Err(too_many_subscriptions());
        }
        let mut watch = self.watch_tasks(wanted.task_ids)?;
        let place = self
            .driver
            .pipeline
            .limits
            .admit_waiting(self.peer.account)?;
        let reads = wanted.resource_subscriptions.iter();
        let reads: Vec<_> = reads
            .filter_map(|uri| Some((uri.clone(), self.trial_read(uri).ok()?)))
            .collect();
        let changes = self.endpoint.changes;
        let mut accepted = Filter {
            tools_list_changed: changes && wanted.tools_list_changed,
            prompts_list_changed: changes && wanted.prompts_list_changed,
            resources_list_changed: changes && wanted.resources_list_changed,
            resource_subscriptions: BTreeSet::new(),
            task_ids: BTreeSet::new(),
        };
        let (ticket, outbox) = (self.ticket(), Arc::<Outbox>::default());
        let (caller, domain, sent) = (
            self.peer.caller.clone(),
            self.endpoint.domain.clone(),
            outbox.clone(),
        );
        Ok(self.answer_later(outbox, false, async move {
            let (driver, id, _place) = (&ticket.driver, &*ticket.id, place);
            for (uri, read) in reads {
                if let Ok(Ending::Done(_)) = driver.try_reading(read).await {
                    accepted.resource_subscriptions.insert(uri);
                }
            }
            if let Some(watch) = &mut watch {
                accepted.task_ids = watch.keep_known().await;
            }
            let acknowledged = Acknowledged {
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
            let listener = Listener {
                caller: caller.clone(),
                domain,
                outbox: sent.clone(),
                kind: Kind::Request(id.to_owned()),
                lists: lists
                    .into_iter()
                    .filter_map(|(is_wanted, list)| is_wanted.then_some(list))
                    .collect(),
                uris: accepted.resource_subscriptions.into(),
                unread_since: Instant::now().into(),
            };
            let _listening = driver.listeners.add(Arc::new(listener), Some(acknowledged));
            tokio::select! {
                () = driver.end_of_listening(&caller) => {}
                Some(never) = OptionFuture::from(watch.map(|watch| Box::pin(watch.tell(&sent, id)))) => match never {},
            }

            let meta = SubscriptionMeta {
                id,
                server: Some(&driver.identity),
            };
            let meta = &to_raw_value(&meta).expect("an id and two strings");
            Responder {
                meta,
                ..ticket.responder()
            }
            .complete(&Empty {}, 0, None)
        }))
    }

    pub(super) fn offers_changes(&self) -> bool {
        self.peer.listens && self.endpoint.has_changes()
    }

    /// The read that decides whether the caller may subscribe to `uri`. A scope is not all there is
    /// to that: the resource's function may keep it to one tenant.
    pub(super) fn trial_read(&self, uri: &str) -> Result<Invocation, RpcError> {
        let (function, arguments) = self.find_resource(uri)?;
        if uri.len() > LONGEST_URI || !function.sends_updates() {
            return Err(RpcError::invalid_params("This resource sends no updates."));
        }
        let client = Client {
            outbox: Arc::default(),
            log_level: None,
            ..self.client()
        };
        Ok(Invocation {
            uri: None,
            function: function.clone(),
            job: Job::Run,
            arguments,
            client,
        })
    }
}

impl Driver {
    pub(super) async fn try_reading(&self, read: Invocation) -> Result<Ending, RpcError> {
        // Boxed, so that a listener does not hold a call's memory for as long as it listens.
        Ok(Box::pin(self.pipeline.admit(read, None)?.run()).await.0)
    }

    /// When the server drains, or the caller's token expires.
    pub(super) async fn end_of_listening(&self, caller: &Caller) {
        let left = caller
            .expires_at()
            .map(|expiry| expiry.duration_since(now()).unwrap_or_default());
        tokio::select! {
            () = self.lifecycle.reached(Phase::Draining) => {}
            () = sleep(left.unwrap_or_default()), if left.is_some() => {}
        }
    }
}

pub(super) fn too_many_subscriptions() -> RpcError {
    RpcError::invalid_params(format!(
        "A client may subscribe to {MOST_SUBSCRIPTIONS} resources at most."
    ))
}
