//! Sends requests on an open connection to an upstream, and redacts their results.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{
        CancelledNotificationParam, ClientRequest, CustomRequest, RequestId, RequestMetaObject,
        ServerResult,
    },
    service::PeerRequestOptions,
};
use serde_json::{Map, Value, json};
use tokio::runtime::Handle;
use toolrack::{Ctx, Redactor};

use super::{
    calls::{CallGuard, Question},
    capabilities::{Capabilities, TASKS_EXTENSION},
    json::{redact, to_json},
    transport::Notifications,
    waiting::Waiting,
};

const CANCEL_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct UpstreamClient {
    pub peer: Peer<RoleClient>,
    pub notifications: Arc<Notifications>,
    /// Whether it speaks 2026-07-28 or later.
    pub is_modern: bool,
    pub is_child: bool,
    /// Those that it was opened with, which rmcp repeats in each request to a 2026 server.
    pub capabilities: Capabilities,
    pub secrets: Redactor,
    /// The requests to a 2025 server whose callers are being asked a question.
    pub waiting: Arc<Waiting<SentRequest>>,
}

/// A request that has no response yet. Dropping it cancels it.
pub(super) struct SentRequest {
    response: BoxFuture<'static, Result<ServerResult, ServiceError>>,
    call: Option<CallGuard>,
    pub cancellation: Cancellation,
}

/// What the upstream has sent for a request.
pub(super) enum Received {
    Result(Map<String, Value>),
    Question(Question),
}

impl UpstreamClient {
    /// Sends a request that is no caller's, so that it gets no progress and no questions.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
    ) -> Result<Map<String, Value>, ServiceError> {
        let mut sent = self.send(method, params, None, false).await?;
        let response = (&mut sent.response).await;
        self.finish(&mut sent, response)
    }

    /// Sends the request once, for the call `ctx` if there is one. `uses_tasks` declares the tasks
    /// extension to a 2026 server.
    pub async fn send(
        &self,
        method: &str,
        params: Value,
        ctx: Option<&Ctx>,
        uses_tasks: bool,
    ) -> Result<SentRequest, ServiceError> {
        let mut request = CustomRequest::new(method, Some(params));
        // A 2025 server's question does not say whose it is, so it cannot ask on a shared connection.
        let takes_questions = !self.is_modern && !self.notifications.is_shared;
        let call = ctx.map(|ctx| self.notifications.calls.open(ctx, takes_questions));
        if let Some(call) = &call {
            request.extensions.insert(call.token());
        }
        let mut options = PeerRequestOptions::no_options();
        options.meta = self.meta(ctx, uses_tasks);
        let request = ClientRequest::CustomRequest(request);
        let sent = self.peer.send_request_with_option(request, options).await?;
        let mut cancellation = Cancellation::new(self);
        cancellation.request = Some(sent.id.clone());
        Ok(SentRequest {
            response: sent.await_response().boxed(),
            call,
            cancellation,
        })
    }

    /// Waits for the result, or for a question before it. After a question, call it again with the
    /// next round's context.
    pub async fn receive(
        &self,
        sent: &mut SentRequest,
        ctx: &Ctx,
    ) -> Result<Received, ServiceError> {
        let response = match &mut sent.call {
            Some(call) if !self.is_modern => {
                call.set_ctx(Some(ctx));
                tokio::select! {
                    biased;
                    response = &mut sent.response => response,
                    question = call.next_question() => {
                        call.set_ctx(None);
                        return Ok(Received::Question(question));
                    }
                }
            }
            _ => (&mut sent.response).await,
        };
        self.finish(sent, response).map(Received::Result)
    }

    /// The capabilities that the server has declared.
    pub fn server_capabilities(&self) -> Value {
        json!(self.peer.peer_info().map(|info| info.capabilities.clone()))
    }

    fn meta(&self, ctx: Option<&Ctx>, uses_tasks: bool) -> Option<RequestMetaObject> {
        if !self.is_modern {
            return None;
        }
        let mut meta = RequestMetaObject::new();
        let capabilities = ctx.map_or(self.capabilities, Capabilities::of);
        if capabilities != self.capabilities || uses_tasks {
            let mut capabilities = capabilities.to_json();
            if uses_tasks {
                capabilities["extensions"][TASKS_EXTENSION] = json!({});
            }
            let key = "io.modelcontextprotocol/clientCapabilities";
            meta.insert(key.to_owned(), capabilities);
        }
        if let Some(level) = ctx.and_then(Ctx::log_level)
            && !self.notifications.is_shared
        {
            meta.insert("io.modelcontextprotocol/logLevel".to_owned(), json!(level));
        }
        Some(meta)
    }

    fn finish(
        &self,
        sent: &mut SentRequest,
        response: Result<ServerResult, ServiceError>,
    ) -> Result<Map<String, Value>, ServiceError> {
        sent.cancellation.disarm();
        sent.call = None;
        let Value::Object(mut result) = to_json(&response?) else {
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

/// Cancels upstream the request and the task that it names when it is dropped.
pub(super) struct Cancellation {
    peer: Peer<RoleClient>,
    request: Option<RequestId>,
    /// The `params` of `tasks/cancel`, and its `_meta`.
    task: Option<(Value, Option<RequestMetaObject>)>,
}

impl Cancellation {
    pub fn new(client: &UpstreamClient) -> Self {
        Self {
            peer: client.peer.clone(),
            request: None,
            task: None,
        }
    }

    pub fn set_task(&mut self, client: &UpstreamClient, id: &str) {
        self.task = Some((json!({ "taskId": id }), client.meta(None, true)));
    }

    pub fn disarm(&mut self) {
        self.request = None;
        self.task = None;
    }
}

impl Drop for Cancellation {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.request.take(), Handle::try_current()) {
            let peer = self.peer.clone();
            let cancelled = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { peer.notify_cancelled(cancelled).await });
        }
        if let (Some((params, meta)), Ok(runtime)) = (self.task.take(), Handle::try_current()) {
            let peer = self.peer.clone();
            let request = CustomRequest::new("tasks/cancel", Some(params));
            let mut options = PeerRequestOptions::no_options();
            options.meta = meta;
            options.timeout = Some(CANCEL_TIMEOUT);
            runtime.spawn(async move {
                let request = ClientRequest::CustomRequest(request);
                let sent = peer.send_request_with_option(request, options).await?;
                sent.await_response().await
            });
        }
    }
}
