//! Wraps a transport, to handle notifications as they arrive. rmcp hands each to a task of its own,
//! where progress and log messages would arrive out of order, or after their call's result.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use rmcp::{
    RoleClient,
    model::{
        ClientJsonRpcMessage, GetExtensions, GetMeta, JsonRpcMessage, ProgressNotificationParam,
        ProgressToken, ServerJsonRpcMessage, ServerNotification,
    },
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::sync::Notify;
use toolrack::Redactor;

use super::{calls::Calls, json::redact, subscriptions::Subscriptions};

/// What the transport shares with the users of its connection.
#[derive(Default)]
pub(super) struct Notifications {
    /// Whether several callers use the connection. A message that names no call then reaches none.
    pub is_shared: bool,
    /// The lists may have changed, or the connection may be lost.
    pub recheck: Notify,
    /// Set when the server announces that its list of resources has changed.
    pub resources_changed: AtomicBool,
    pub calls: Arc<Calls>,
    pub subscriptions: Arc<Subscriptions>,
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
            .calls
            .with_token(&progress.progress_token);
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

    fn log(&self, mut params: Value) {
        if !self.notifications.is_shared
            && let Some(ctx) = self.notifications.calls.for_log()
            && let Ok(level) = serde_json::from_value(params["level"].take())
        {
            redact(&mut params["data"], &self.secrets);
            ctx.log(level, params["data"].take());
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
            self.notifications.calls.set_request(&token, &sent.id);
            sent.request.get_meta_mut().set_progress_token(token);
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.transport.receive().await;
        match &message {
            Some(JsonRpcMessage::Notification(received)) => match &received.notification {
                ServerNotification::ProgressNotification(progress) => self.report(&progress.params),
                ServerNotification::LoggingMessageNotification(log) => self.log(json!(log.params)),
                ServerNotification::ResourceUpdatedNotification(update) => {
                    self.notifications
                        .subscriptions
                        .announce(&update.params.uri);
                }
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
