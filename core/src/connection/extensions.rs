//! The methods that extensions add.

use serde_json::{Map, Value};

use super::{
    calls,
    hooks::{ClientRequest, MethodHandler},
    reply_stream::Handled,
    request::RequestContext,
};
use crate::{
    call::{Invocation, Operation},
    wire::RpcError,
};

pub(super) fn call_method(
    request: RequestContext<'_>,
    name: &str,
    mut params: Map<String, Value>,
) -> Result<Handled, RpcError> {
    let driver = request.driver;
    let Some(&(name, ref handler)) = driver.extension_method(name, request.endpoint) else {
        return Err(RpcError::unknown_method(name, request.client.revision));
    };
    if request.client.caller.is_anonymous() && !request.endpoint.is_public {
        return Err(RpcError::denied(name, None, true));
    }
    let MethodHandler::Bare { handle, .. } = handler else {
        let mut take = |key| params.shift_remove(key).unwrap_or_default();
        let state = serde_json::from_value(take("requestState")).ok();
        let responses = serde_json::from_value(take("inputResponses")).ok();
        let resumption = calls::resumption(&request, state, responses);
        let function = driver.method_functions[name].clone();
        return calls::start(request, resumption, |client| Invocation {
            operation: Operation::Method(name),
            ..Invocation::new(function, params.into(), client)
        });
    };
    let place = driver.admit_waiting(request.client.quota)?;
    let client = request.client.clone();
    let sender = ClientRequest { client };
    let result = handle(sender.clone(), params);
    let reply = request.reply_handle();
    Ok(request.reply_later(false, async move {
        let _place = place;
        match result.await {
            Ok(result) => reply.responder().complete(&result, None),
            Err(error) => reply.refuse(&sender.client, name, error),
        }
    }))
}
