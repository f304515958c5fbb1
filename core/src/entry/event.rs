//! The helpers that the shim of an `#[mcp_event]` calls.

use std::any::TypeId;

use schemars::{JsonSchema, SchemaGenerator};
use serde::{Serialize, de::DeserializeOwned};

use super::{AnyPayload, DomainState, PayloadType, ShimFn, downcast, from_result};
use crate::api::{Caller, ToolError};

/// No method calls an event. Its function is reached through its `filter`.
pub const EVENT_SHIM: ShimFn =
    |_, _, _| Some(from_result(Err(ToolError::internal("an event was called"))));

/// A type that an event can carry.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the payload of an event",
    label = "needs `Serialize`, `Deserialize` and `JsonSchema`",
    note = "an event's first parameter is its payload: a reference to a struct with `#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]`"
)]
pub trait EventPayload: Sized {
    const TYPE: &'static PayloadType;
    fn of(payload: Option<&AnyPayload>) -> Option<&Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static> EventPayload for T {
    const TYPE: &'static PayloadType = &PayloadType {
        id: TypeId::of::<T>(),
        schema: SchemaGenerator::subschema_for::<T>,
        decode: |json| Some(Box::new(serde_json::from_str::<T>(json).ok()?)),
    };

    fn of(payload: Option<&AnyPayload>) -> Option<&T> {
        payload?.downcast_ref()
    }
}

/// A parameter that the server supplies to an event's function in the domain `D`. `Which` only keeps
/// the implementations apart.
#[diagnostic::on_unimplemented(
    message = "the server cannot supply `{Self}` to an event of the domain `{D}`",
    label = "not `&Caller` or `&{D}`",
    note = "the function runs outside any call, so it gets no `&Ctx` and no `FromCall` value",
    note = "for an argument of the subscription, take an owned type"
)]
pub trait EventParam<'a, D, Which> {
    fn get(state: &'a DomainState, caller: &'a Caller) -> Self;
}

#[diagnostic::do_not_recommend]
impl<'a, D> EventParam<'a, D, Caller> for &'a Caller {
    fn get(_: &'a DomainState, caller: &'a Caller) -> Self {
        caller
    }
}

#[diagnostic::do_not_recommend]
impl<'a, D: 'static> EventParam<'a, D, ()> for &'a D {
    fn get(state: &'a DomainState, _: &'a Caller) -> Self {
        downcast(state)
    }
}

/// What an event's function returns.
#[diagnostic::on_unimplemented(
    message = "an event's function cannot return `{Self}`",
    label = "must return `bool`, which says whether this subscriber gets the event"
)]
pub trait FilterOutput {
    fn into_answer(self) -> Option<bool>;
}

impl FilterOutput for bool {
    fn into_answer(self) -> Option<bool> {
        Some(self)
    }
}

/// `None`, under a name, as [`SHIM_UNREADABLE`](super::SHIM_UNREADABLE) is.
pub const FILTER_UNREADABLE: Option<bool> = None;
