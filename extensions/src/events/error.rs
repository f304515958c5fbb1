//! The errors of the events extension.

use serde_json::{Value, json};
use toolrack_core::{Refusal, extension::RpcError, store::StoreError};

pub(super) enum EventError {
    /// What is missing, which is `event` or `subscription`, and the message.
    NotFound(&'static str, String),
    Forbidden(String),
    /// The message, and the data that names the limit.
    Exhausted(String, Value),
    /// Why the server has no webhooks.
    NoWebhooks(&'static str),
    /// The arguments of a stored subscription no longer fit its event.
    SchemaChanged,
    /// Why a receiver could not be verified.
    Receiver(&'static str),
    Other(RpcError),
}

impl EventError {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Other(RpcError::invalid_params(message))
    }

    pub fn busy(message: &str) -> Self {
        Self::Other(RpcError::refused(Refusal::Busy, message))
    }

    pub fn access_lost() -> Self {
        Self::Forbidden("The credentials are no longer valid for this event.".to_owned())
    }

    /// The earlier draft has the same errors in the same order, from -32011 down.
    pub fn into_rpc(self, is_draft: bool) -> RpcError {
        let (place, refusal, message, data) = match self {
            Self::NotFound(kind, message) => {
                (0, Refusal::Unknown, message, json!({ "kind": kind }))
            }
            Self::Forbidden(message) => (1, Refusal::MissingScope, message, json!({})),
            Self::Exhausted(message, data) => (2, Refusal::Busy, message, data),
            Self::NoWebhooks(why) => {
                let data = json!({ "feature": "deliveryMode", "value": "webhook" });
                (3, Refusal::Malformed, why.to_owned(), data)
            }
            Self::SchemaChanged => {
                let data = json!({ "feature": "inputSchema", "reason": "schema_changed" });
                (
                    3,
                    Refusal::Malformed,
                    "The event's arguments have changed.".to_owned(),
                    data,
                )
            }
            Self::Receiver(reason) => {
                let message = format!("The webhook's receiver could not be verified: {reason}.");
                (4, Refusal::Malformed, message, json!({ "reason": reason }))
            }
            Self::Other(error) => return error,
        };
        let first = if is_draft { -32011 } else { -32023 };
        RpcError::with_code(first - place, Some(refusal), message, data)
    }
}

impl From<StoreError> for EventError {
    fn from(error: StoreError) -> Self {
        tracing::warn!(target: "toolrack", %error, "the store failed a request for events");
        Self::busy("The server cannot reach its store. Try again shortly.")
    }
}
