//! Wraps a transport, to handle progress and change notifications as they arrive. rmcp hands each
//! notification to a task of its own, where progress would arrive out of order, or after its call's
//! result.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use rmcp::{
    RoleClient,
    model::{
        ClientJsonRpcMessage, GetExtensions, GetMeta, JsonRpcMessage, NumberOrString,
        ProgressNotificationParam, ProgressToken, ServerJsonRpcMessage, ServerNotification,
    },
    transport::Transport,
};
use tokio::sync::Notify;
use toolrack::{Ctx, Redactor};

/// What the transport shares with the users of its connection.
#[derive(Default)]
pub(super) struct Notifications {
    /// The lists may have changed, or the connection may be lost.
    pub recheck: Notify,
    /// Set when the server announces that its list of resources has changed.
    pub resources_changed: AtomicBool,
    calls: Mutex<Calls>,
}

#[derive(Default)]
struct Calls {
    by_token: HashMap<ProgressToken, Ctx>,
    count: u64,
}

/// Sends the progress of one token to one call, until it is dropped.
pub(super) struct ProgressRoute<'a> {
    /// In a request's extensions, it replaces the token that rmcp chooses while sending.
    pub token: ProgressToken,
    notifications: &'a Notifications,
}

impl Notifications {
    pub fn route(&self, ctx: &Ctx) -> ProgressRoute<'_> {
        let mut calls = self.calls();
        calls.count += 1;
        let token = ProgressToken(NumberOrString::String(format!("p{}", calls.count).into()));
        calls.by_token.insert(token.clone(), ctx.clone());
        ProgressRoute {
            token,
            notifications: self,
        }
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for ProgressRoute<'_> {
    fn drop(&mut self) {
        self.notifications.calls().by_token.remove(&self.token);
    }
}

pub(super) struct ObservedTransport<T> {
    pub transport: T,
    pub notifications: Arc<Notifications>,
    pub secrets: Redactor,
}

impl<T> ObservedTransport<T> {
    fn report(&self, progress: &ProgressNotificationParam) {
        let ctx = self
            .notifications
            .calls()
            .by_token
            .get(&progress.progress_token)
            .cloned();
        let total = progress.total.unwrap_or_default();
        // `Ctx::progress` takes whole numbers, so a fraction of one becomes a percentage.
        let scale = if total > 0.0 && total <= 1.0 {
            100.0
        } else {
            1.0
        };
        let steps = |amount: f64| (amount * scale).round() as usize;
        let message = (self.secrets).redact(progress.message.clone().unwrap_or_default());
        if let Some(ctx) = ctx {
            ctx.progress(steps(progress.progress), steps(total), message);
        }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for ObservedTransport<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        mut message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(sent) = &mut message
            && let Some(token) = sent.request.extensions_mut().remove::<ProgressToken>()
        {
            sent.request.get_meta_mut().set_progress_token(token);
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.transport.receive().await;
        match &message {
            Some(JsonRpcMessage::Notification(received)) => match &received.notification {
                ServerNotification::ProgressNotification(progress) => self.report(&progress.params),
                ServerNotification::ToolListChangedNotification(_)
                | ServerNotification::PromptListChangedNotification(_) => {
                    self.notifications.recheck.notify_one();
                }
                ServerNotification::ResourceListChangedNotification(_) => {
                    (self.notifications.resources_changed).store(true, Ordering::SeqCst);
                    self.notifications.recheck.notify_one();
                }
                _ => {}
            },
            Some(_) => {}
            None => self.notifications.recheck.notify_one(),
        }
        message
    }

    fn close(&mut self) -> impl Future<Output = Result<(), Self::Error>> + Send {
        self.transport.close()
    }
}
