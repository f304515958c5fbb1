//! Carries one request from rmcp to the driver, and what that sends back out.

use std::sync::{Arc, Mutex};

use futures_util::future::OptionFuture;
use http::request::Parts;
use rmcp::{ErrorData, RoleServer, service::RequestContext};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use toolrack_core::{
    internal::{
        ClientCapabilities, Frame, Handled, Peer, Reply, ReplyStream, Revision, RpcError, Session,
    },
    util::lock,
};

use crate::transport::http::App;

pub(super) type Context = RequestContext<RoleServer>;

pub(super) struct Relay {
    pub app: Arc<App>,
    /// Holds the log level that a 2025 client has set.
    session: Mutex<Session>,
}

/// A clone is for another connection.
impl Clone for Relay {
    fn clone(&self) -> Self {
        Self::new(self.app.clone())
    }
}

impl Relay {
    pub fn new(app: Arc<App>) -> Self {
        let session = Mutex::new(Session::kept());
        Self { app, session }
    }

    pub async fn request(
        &self,
        method: &str,
        mut params: Value,
        context: &Context,
    ) -> Result<Value, ErrorData> {
        params["_meta"] = convert(&context.meta)?;
        let request =
            json!({ "jsonrpc": "2.0", "id": context.id, "method": method, "params": params });
        let head = context.extensions.get::<Parts>().cloned().map(Arc::new);
        let reply = match self.app.admit_foreign(head).await {
            Ok(peer) => self.answer(&request, peer, context).await,
            Err(refusal) => Some(refusal),
        };
        let reply =
            reply.unwrap_or_else(|| RpcError::internal("The request was cancelled.").reply(None));
        let mut reply: Value = serde_json::from_slice(&reply.json).map_err(unreadable)?;
        match reply["result"].take() {
            Value::Null => Err(convert(&reply["error"])?),
            result => Ok(result),
        }
    }

    async fn answer(&self, request: &Value, mut peer: Peer, context: &Context) -> Option<Reply> {
        peer.session = *lock(&self.session);
        // rmcp has dealt with the handshake itself.
        if let Some(client) = context.peer.peer_info() {
            let declared: ClientCapabilities = convert(&client.capabilities).unwrap_or_default();
            peer.session.revision = Revision::negotiated(client.protocol_version.as_str());
            peer.session.capabilities = declared.into();
        }
        let answer = self.receive(request, &mut peer);
        *lock(&self.session) = peer.session;
        let mut exchange = match answer {
            Handled::Accepted => return None,
            Handled::Ready(reply) => return Some(reply),
            Handled::Pending(exchange) => exchange,
        };
        // rmcp leaves a cancelled handler running.
        let reply = context
            .ct
            .run_until_cancelled(self.drive(&mut exchange, &mut peer, context))
            .await;
        exchange.abandon();
        reply?
    }

    fn receive(&self, message: &Value, peer: &mut Peer) -> Handled {
        let (driver, pipeline) = (&self.app.driver, &self.app.driver.pipeline);
        let (endpoint, memory) = (
            pipeline.registry.everything(),
            pipeline.limits.memory(peer.quota),
        );
        driver.receive(message.to_string().as_bytes(), peer, &endpoint, memory)
    }

    async fn drive(
        &self,
        exchange: &mut ReplyStream,
        peer: &mut Peer,
        context: &Context,
    ) -> Option<Reply> {
        let mut question = None;
        loop {
            let frame = tokio::select! {
                frame = exchange.next_or_keep_alive() => frame,
                Some(response) = OptionFuture::from(question.as_mut()) => {
                    question = None;
                    self.receive(&response, peer);
                    continue;
                }
            };
            let message: Value = match frame {
                Frame::Reply(reply) => return Some(reply),
                Frame::Cancelled => return None,
                Frame::KeepAlive => continue,
                Frame::Message(json) => serde_json::from_slice(&json).unwrap_or_default(),
            };
            if message.get("id").is_some() {
                question = Some(Box::pin(ask(message, context)));
            } else if let Ok(notification) = serde_json::from_value(message) {
                // A client that has gone shows up as a cancellation.
                let _ = context.peer.send_notification(notification).await;
            }
        }
    }
}

/// Puts a request of ours to the client under an id of rmcp's, and gives the response under ours.
async fn ask(request: Value, context: &Context) -> Value {
    let asked = async { anyhow::Ok(context.peer.send_request(convert(&request)?).await?) };
    match asked.await {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }),
        Err(why) => {
            json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "message": why.to_string() } })
        }
    }
}

/// Our types and rmcp's meet as JSON.
pub(super) fn convert<T: DeserializeOwned>(value: impl Serialize) -> Result<T, ErrorData> {
    serde_json::to_value(value)
        .and_then(serde_json::from_value)
        .map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> ErrorData {
    ErrorData::internal_error(format!("rmcp cannot carry this message: {error}"), None)
}
