//! Why a statement failed, which says what to do with it and with its connection.

use sqlx::error::DatabaseError;
use toolrack_core::store::{StoreError, StoreErrorKind};

#[derive(Clone)]
pub(super) struct Failure {
    pub kind: FailureKind,
    pub error: StoreError,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FailureKind {
    /// The connection is gone or of no more use, and a new one may well work.
    Disconnected,
    /// The database cannot be reached, does not answer, or holds what cannot be used. Trying again at
    /// once would not help.
    Other,
    /// The database refused one of the statement's values.
    BadValue,
    /// The database refused the statement for another reason.
    Refused,
}

impl Failure {
    pub fn other(message: impl Into<String>) -> Self {
        Self {
            kind: FailureKind::Other,
            error: StoreError::new(message),
        }
    }

    pub fn busy(message: impl Into<String>) -> Self {
        Self {
            kind: FailureKind::Refused,
            error: StoreError::new(message).with_kind(StoreErrorKind::Busy),
        }
    }

    /// Says that the operation itself had not been sent yet.
    pub fn before_sending(mut self) -> Self {
        if self.error.kind() == StoreErrorKind::InDoubt {
            self.error = self.error.with_kind(StoreErrorKind::Unreachable);
        }
        self
    }

    pub fn spares_connection(&self) -> bool {
        matches!(self.kind, FailureKind::BadValue | FailureKind::Refused)
    }

    /// `of_database` gives the kind of the database's own errors, or `None` if it is only busy.
    pub fn of(
        error: sqlx::Error,
        of_database: fn(&dyn DatabaseError) -> Option<FailureKind>,
    ) -> Self {
        let kind = error.as_database_error().map(of_database);
        match kind.unwrap_or(Some(FailureKind::Disconnected)) {
            Some(kind) => Self {
                kind,
                error: StoreError::new(format!("the store failed: {error}")),
            },
            None => Self::busy(format!("the store is busy: {error}")),
        }
    }
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
