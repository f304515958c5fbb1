//! What the workbench keeps, and the rules that need no database.

pub(crate) mod battle;
mod id;
pub(crate) mod lens;
pub(crate) mod owner;
pub(crate) mod ranking;
pub(crate) mod run;
mod schema;
pub(crate) mod template;
pub(crate) mod text;
mod time;
pub(crate) mod workflow;

pub(crate) use id::Id;
pub(crate) use schema::keys_and_types;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use time::Time;
use toolrack::ToolError;

/// Who can read it: its owner (private), the owner's organisation (community), or anyone (public).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Visibility {
    #[default]
    Private,
    Community,
    Public,
}

/// Refuses what cannot be undone, unless `confirm` is true.
pub(crate) fn confirmed(confirm: bool, action: &str) -> Result<(), ToolError> {
    if confirm {
        return Ok(());
    }
    Err(ToolError::new(
        "CONFIRMATION_REQUIRED",
        format!("{action} cannot be undone."),
    )
    .with_hint("If the user wants it, call again with confirm: true."))
}

/// The item's status does not allow what was asked.
pub(crate) fn invalid_transition(message: impl Into<String>) -> ToolError {
    ToolError::new("INVALID_TRANSITION", message)
}
