//! The function under `#[mcp_event]`, as an extension calls it.

use std::any::Any;

use serde_json::Value;

use crate::api::Caller;

/// An event's payload, with its type erased.
pub type AnyPayload = dyn Any + Send + Sync;

/// Decides which subscribers get an event. Each method runs the user's code, which may panic.
pub trait EventFilter: Send + Sync {
    /// Repairs and validates a subscription's arguments, or says what is wrong with them.
    fn check_arguments(&self, arguments: &mut Value) -> Result<(), String>;

    /// Reads a payload, unless it does not fit the type.
    fn decode(&self, json: &str) -> Option<Box<AnyPayload>>;

    /// Runs the function on a decoded payload. It gives `None` if the arguments do not fit it.
    fn accepts(&self, payload: &AnyPayload, caller: &Caller, arguments: &Value) -> Option<bool>;
}
