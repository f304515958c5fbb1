//! Carries one request from rmcp to the driver, and what that sends back out.

use std::sync::{Arc, Mutex};

use futures_util::future::OptionFuture;
use http::request::Parts;
use rmcp::{ErrorData, RoleServer, service::RequestContext};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use toolrack_core::{
    Connection,
    internal::{ClientCapabilities, Peer, Revision, Session},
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
        let mut reply = match self.app.admit_rmcp(head).await {
            // rmcp leaves a cancelled handler running. Dropping our connection cancels the call.
            Ok(peer) => context
                .ct
                .run_until_cancelled(self.exchange(&request, peer, context))
                .await
                .flatten()
                .ok_or_else(|| ErrorData::internal_error("The request was cancelled.", None))?,
            Err(refusal) => serde_json::from_slice(&refusal.json).map_err(unreadable)?,
        };
        match reply["result"].take() {
            Value::Null => Err(convert(&reply["error"])?),
            result => Ok(result),
        }
    }

    /// Each request has a connection of its own, since each may come with other credentials.
    async fn exchange(&self, request: &Value, mut peer: Peer, context: &Context) -> Option<Value> {
        peer.session = lock(&self.session).clone();
        // rmcp has dealt with the handshake itself.
        if let Some(client) = context.peer.peer_info() {
            let declared: ClientCapabilities = convert(&client.capabilities).unwrap_or_default();
            peer.session.revision = Revision::negotiated(client.protocol_version.as_str());
            peer.session.capabilities = (&declared).into();
        }
        let connection = Connection::new(self.app.driver.clone(), peer);
        connection.send(request.to_string().as_bytes()).await;
        *lock(&self.session) = connection.session();
        let mut question = None;
        loop {
            let json = tokio::select! {
                json = connection.recv() => json?,
                Some(response) = OptionFuture::from(question.as_mut()) => {
                    question = None;
                    connection.send(Value::to_string(&response).as_bytes()).await;
                    continue;
                }
            };
            let message: Value = serde_json::from_slice(&json).ok()?;
            if message.get("method").is_none() {
                return Some(message);
            } else if message.get("id").is_some() {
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
