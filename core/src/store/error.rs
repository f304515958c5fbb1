//! How an operation of a store fails.

use std::{error::Error, fmt};

use futures_util::future::BoxFuture;

/// What a method of [`Store`](super::Store) returns. Make one with `Box::pin(async move { ... })`.
pub type StoreFuture<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

/// Why a store cannot be used. The message is for the server's operator, and never holds a
/// password.
#[derive(Clone, Debug)]
pub struct StoreError {
    message: String,
    kind: StoreErrorKind,
}

/// What a [`StoreError`] says of its operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreErrorKind {
    /// The store has too much to do, or somebody has locked it. Nothing was changed.
    Busy,
    /// The operation was never sent. Nothing was changed.
    Unreachable,
    /// A change may or may not have been made, and may even be made later.
    InDoubt,
}

impl StoreError {
    /// An error with this message, which leaves its operation [in doubt](StoreErrorKind::InDoubt).
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            kind: StoreErrorKind::InDoubt,
        }
    }

    /// Says more of what became of the operation.
    pub fn with_kind(self, kind: StoreErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// What became of the operation.
    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for StoreError {}
