//! What can go wrong with the database, and what a caller is told of it.

use std::{io, path::PathBuf};

use toolrack::ToolError;

/// No message holds the URL, which can hold a password.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DatabaseError {
    #[error("{0}")]
    Unsuitable(&'static str),
    #[error("{0}")]
    BadUrl(String),
    #[error(
        "the database has format {found}, from a newer release; this one reads up to format {current}"
    )]
    Newer { found: usize, current: usize },
    #[error(
        "there is no database at {0}; if the path is right, start the server once to create it"
    )]
    Missing(PathBuf),
    #[error("cannot create the database: {0}")]
    Create(io::Error),
    #[error("cannot write in {0}: {1}")]
    Unwritable(PathBuf, io::Error),
    #[error("{0}")]
    Unreachable(String),
    #[error("cannot use the database: {0}")]
    Driver(sqlx::Error),
}

impl From<sqlx::Error> for DatabaseError {
    fn from(error: sqlx::Error) -> Self {
        Self::Driver(error)
    }
}

impl DatabaseError {
    /// The database's own words go to the log alone.
    pub(super) fn for_caller(self) -> ToolError {
        let error = match &self {
            Self::Newer { .. } | Self::Unsuitable(_) => {
                return db_error(format!("Refused: {self}."));
            }
            _ if self.is_outage() => {
                db_error("The database is not available.").with_hint("Try again later.")
            }
            _ => db_error("The database failed. The server's log says why."),
        };
        error.with_source(self)
    }

    fn is_outage(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Driver(sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut) => {
                true
            }
            // Postgres's codes for a lost connection and for a server that is stopping.
            Self::Driver(sqlx::Error::Database(error)) => error
                .code()
                .is_some_and(|code| code.starts_with("08") || code.starts_with("57P")),
            _ => false,
        }
    }
}

/// It is logged and counted as the server's fault.
pub(crate) fn db_error(message: impl Into<String>) -> ToolError {
    ToolError::unavailable(message).with_code("DB_ERROR")
}
