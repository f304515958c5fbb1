//! Sends requests on an open connection to an upstream, and redacts their results.

use std::{mem::take, sync::Arc};

use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{CancelledNotificationParam, ClientRequest, CustomRequest, RequestId},
    service::PeerRequestOptions,
};
use serde_json::{Map, Value, json};
use tokio::runtime::Handle;
use toolrack::{Ctx, Redactor};

use super::transport::Notifications;

pub(super) struct UpstreamClient {
    pub peer: Peer<RoleClient>,
    pub notifications: Arc<Notifications>,
    /// Whether it speaks 2026-07-28 or later.
    pub is_modern: bool,
    pub is_child: bool,
    pub secrets: Redactor,
}

impl UpstreamClient {
    /// Sends the request once, for the call `ctx` if there is one. Dropping the future cancels it.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        ctx: Option<&Ctx>,
    ) -> Result<Map<String, Value>, ServiceError> {
        let mut request = CustomRequest::new(method, Some(params));
        let route = ctx.map(|ctx| self.notifications.route(ctx));
        if let Some(route) = &route {
            request.extensions.insert(route.token.clone());
        }
        let mut options = PeerRequestOptions::no_options();
        // A 2025 server's question does not say which call it belongs to, so it is offered none.
        if let Some(ctx) = ctx.filter(|_| self.is_modern) {
            let meta = json!({ "io.modelcontextprotocol/clientCapabilities": capabilities(ctx) });
            options.meta = serde_json::from_value(meta).ok();
        }
        let request = ClientRequest::CustomRequest(request);
        let sent = self.peer.send_request_with_option(request, options).await?;
        let mut pending = CancelOnDrop(&self.peer, Some(sent.id.clone()));
        let result = sent.await_response().await;
        pending.1 = None;
        let Ok(Value::Object(mut result)) = serde_json::to_value(result?) else {
            return Err(ServiceError::UnexpectedResponse);
        };
        for (key, value) in &mut result {
            // These go back to the upstream, and to nobody else.
            if !matches!(&**key, "requestState" | "nextCursor") {
                redact(value, &self.secrets);
            }
        }
        Ok(result)
    }
}

/// A server may let roots replace the folders that it is allowed to use, and a remote caller's roots
/// name nothing on this machine that is theirs.
pub(super) fn relays_roots(ctx: &Ctx) -> bool {
    ctx.caller().is_local()
}

/// The client capabilities to declare upstream, which are those of the caller's own client.
fn capabilities(ctx: &Ctx) -> Value {
    let declared = |all: &[(&str, bool)]| -> Map<String, Value> {
        let able = all.iter().filter(|(_, is_able)| *is_able);
        able.map(|(name, _)| ((*name).to_owned(), json!({})))
            .collect()
    };
    let mut all = declared(&[
        ("sampling", ctx.can_sample()),
        ("roots", relays_roots(ctx) && ctx.can_list_roots()),
    ]);
    let modes = declared(&[("form", ctx.can_ask()), ("url", ctx.can_ask_to_open())]);
    if !modes.is_empty() {
        all.insert("elicitation".to_owned(), modes.into());
    }
    all.into()
}

pub(super) fn redact(value: &mut Value, secrets: &Redactor) {
    match value {
        Value::String(text) => *text = secrets.redact(take(text)),
        Value::Array(items) => items.iter_mut().for_each(|it| redact(it, secrets)),
        Value::Object(members) => {
            for (key, mut member) in take(members) {
                redact(&mut member, secrets);
                members.insert(secrets.redact(key), member);
            }
        }
        _ => {}
    }
}

/// Cancels a request upstream if it is dropped while it still holds the request's id.
struct CancelOnDrop<'a>(&'a Peer<RoleClient>, Option<RequestId>);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.1.take(), Handle::try_current()) {
            let peer = self.0.clone();
            let cancelled = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { peer.notify_cancelled(cancelled).await });
        }
    }
}
