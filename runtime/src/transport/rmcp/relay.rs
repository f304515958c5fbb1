//! Carries one request from rmcp into the protocol layer, and what it sends back out.

use std::sync::{Arc, PoisonError};

use http::request::Parts;
use rmcp::ErrorData;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::{Context, RmcpHandler};
use crate::protocol::{
    Dispatched, Exchange, Frame, Message, Packet, Peer, Reply, Revision, RpcError,
};

impl RmcpHandler {
    pub(super) async fn relay(
        &self,
        method: &str,
        mut params: Value,
        context: &Context,
    ) -> Result<Value, ErrorData> {
        params["_meta"] = convert(&context.meta)?;
        let request =
            json!({ "jsonrpc": "2.0", "id": context.id, "method": method, "params": params });
        // rmcp leaves a cancelled handler running.
        let answer = self.answer(request.to_string(), context);
        let reply = match context.ct.run_until_cancelled(answer).await {
            Some(Ok(reply)) => reply,
            Some(Err(error)) => error.reply(None),
            None => RpcError::internal("The request was cancelled.").reply(None),
        };
        let mut reply: Value = serde_json::from_slice(&reply.json).map_err(unreadable)?;
        match reply["result"].take() {
            Value::Null => Err(convert(&reply["error"])?),
            result => Ok(result),
        }
    }

    async fn answer(&self, request: String, context: &Context) -> Result<Reply, RpcError> {
        let protocol = &self.app.protocol;
        let head = context.extensions.get::<Parts>().cloned().map(Arc::new);
        let caller = self.app.admit_foreign(head.as_deref()).await?;

        protocol.limits.check_length(request.len())?;
        let mut lease = None;
        let request = match Packet::parse(request.as_bytes(), &protocol.limits, &mut lease) {
            Packet::One(Message::Request(request)) => request,
            Packet::One(Message::Invalid { error, .. }) => return Err(error),
            _ => unreachable!("it was written as one request"),
        };
        if let Some(head) = &head {
            self.app.check_mirrored(head, &request, &caller)?;
        }
        let dispatched = {
            let mut session = self.session.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(client) = context.peer.peer_info() {
                let revision = Revision::named(client.protocol_version.as_str());
                let legacy = revision.filter(|revision| !revision.is_modern());
                session.revision = legacy.unwrap_or(Revision::November2025);
                session.declare(json!(client.capabilities));
            }
            let peer = Peer {
                endpoint: &protocol.everything,
                caller: &caller,
                http: head.as_ref(),
                streams: true,
                session: &mut session,
            };
            protocol.dispatch(request, peer)
        };
        Ok(match dispatched {
            Dispatched::Ready(reply) => reply,
            Dispatched::Running(exchange) => self.drive(exchange, context).await,
        })
    }

    async fn drive(&self, mut exchange: Exchange, context: &Context) -> Reply {
        let pipeline = &self.app.protocol.pipeline;
        loop {
            match exchange.next().await {
                Frame::Reply(reply) => return reply,
                Frame::Notification(json) => {
                    if let Ok(notification) = serde_json::from_slice(&json) {
                        // A client that has gone shows up as a cancellation.
                        let _ = context.peer.send_notification(notification).await;
                    }
                }
                Frame::Questions { requests, state } => {
                    let resumed =
                        match timeout(pipeline.sealer.lifetime, ask(requests, context)).await {
                            Ok(Ok(responses)) => exchange.resume(pipeline, state, responses),
                            Ok(Err(why)) => Err(exchange
                                .give_up(&format!("The client refused the question: {why}"))),
                            Err(_) => {
                                Err(exchange.give_up("The client did not answer the question."))
                            }
                        };
                    match resumed {
                        Ok(next_round) => exchange = next_round,
                        Err(reply) => return reply,
                    }
                }
            }
        }
    }
}

/// Asks the 2025 way: each question is a request of the server's own.
async fn ask(
    requests: Map<String, Value>,
    context: &Context,
) -> anyhow::Result<Map<String, Value>> {
    let mut responses = Map::new();
    for (key, request) in requests {
        let response = context.peer.send_request(convert(request)?).await?;
        responses.insert(key, json!(response));
    }
    Ok(responses)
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
