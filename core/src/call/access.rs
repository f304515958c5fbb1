//! Finds a function, and decides whether its caller may use it.

use std::sync::Arc;

use toolrack_schema::nearest;

use crate::{
    api::Caller,
    catalog::{Endpoint, Function, Primitive},
    util::excerpt,
    wire::RpcError,
};

pub fn find<'a>(
    endpoint: &'a Endpoint,
    primitive: Primitive,
    name: &str,
    caller: &Caller,
) -> Result<&'a Arc<Function>, RpcError> {
    if let Some(function) = endpoint.find(primitive, name)
        && !endpoint.is_filtered_out(function, caller)
    {
        return authorise(function, caller).map(|()| function);
    }
    Err(RpcError::unknown_name(unknown(
        endpoint, primitive, name, caller,
    )))
}

/// The message for a name that does not exist. It suggests only a function that the caller may use.
pub(super) fn unknown(
    endpoint: &Endpoint,
    primitive: Primitive,
    name: &str,
    caller: &Caller,
) -> String {
    let shown = (endpoint.all(primitive))
        .filter(|function| function.is_enabled() && endpoint.is_visible_to(function, caller));
    let guess = nearest(name, shown.map(|function| function.name()));
    let guess = guess.map(|guess| format!(" Did you mean `{guess}`?"));
    let (noun, name, guess) = (primitive.noun(), excerpt(name), guess.unwrap_or_default());
    format!("Unknown {noun} `{name}`.{guess}")
}

pub fn authorise(function: &Function, caller: &Caller) -> Result<(), RpcError> {
    match function.allows(caller) {
        true => Ok(()),
        false => Err(RpcError::denied(
            function.name(),
            function.scope(),
            caller.is_anonymous(),
        )),
    }
}
