//! The methods of extensions that are not calls.

use serde_json::{Map, Value};

use super::{
    hooks::{BareHandler, NotificationSender},
    reply_stream::Handled,
    request::RequestContext,
};
use crate::{lifecycle::Phase, util::catch_panic, wire::RpcError};

pub(super) fn serve(
    request: RequestContext<'_>,
    method: &'static str,
    handler: BareHandler,
    params: Map<String, Value>,
) -> Result<Handled, RpcError> {
    if matches!(handler, BareHandler::Stream(_)) && !request.peer.streams {
        return Err(RpcError::invalid_request(format!(
            "For {method}, send Accept: text/event-stream."
        )));
    }
    let permit = request.driver.admit_waiting(request.client.quota)?;
    let sender = request.for_extension();
    let reply = request.reply_handle();
    Ok(request.reply_later(false, async move {
        let _permit = permit;
        let handled = catch_panic(async {
            match handler {
                BareHandler::Reply(handle) => {
                    let result = handle(sender.clone(), params).await?;
                    Ok(reply.responder().complete(&result, None))
                }
                BareHandler::Stream(handle) => {
                    let outbox = sender.client.outbox.clone();
                    let notifications = NotificationSender::new(outbox, reply.id.clone());
                    tokio::select! {
                        ended = handle(sender.clone(), (params, notifications)) => ended?,
                        () = reply.driver.lifecycle.reached(Phase::Draining) => {}
                    }
                    Ok(reply.end_of_stream())
                }
            }
        });
        let handled = handled.await;
        let handled = handled.unwrap_or_else(|_| Err(RpcError::hook_panicked()));
        handled.unwrap_or_else(|error| reply.refuse(&sender.client, method, error))
    }))
}
