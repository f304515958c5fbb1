//! Everything that can go wrong in a call, worded for the model.

use toolrack::{ExpectedError, ToolError};

use crate::{layout::Period, segment::MAX_SEGMENT_BYTES};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// `store` is a [`Store::name`](crate::store::Store::name), so that errors own up to sample data too.
#[derive(Clone, Debug, thiserror::Error, ExpectedError)]
pub enum Error {
    #[error(
        "The {0} must be one name of 1 to {MAX_SEGMENT_BYTES} bytes, not a path: no slashes, \
         drive letter or control characters, and not only dots."
    )]
    #[expected(
        code = "BAD_INPUT",
        hint = "Take slugs from search_stocks and ids from list_stock_reports."
    )]
    NotASegment(&'static str),

    #[error("There is no stocks/index.json in {store}, so the stocks cannot be listed.")]
    #[expected(
        code = "NO_INDEX",
        hint = "Ask the server's operator to publish it, or to check the screener's settings."
    )]
    NoIndex { store: &'static str },

    #[error("No stock in {store} has the slug {slug:?}.{}", suggest(.close))]
    #[expected(
        code = "NOT_FOUND",
        hint = "Slugs are case-sensitive. Call search_stocks to find the right one."
    )]
    UnknownStock {
        store: &'static str,
        slug: String,
        close: Vec<String>,
    },

    #[error("{slug:?} has no {period} report {id:?} in {store}.")]
    #[expected(code = "NOT_FOUND", hint = "Call list_stock_reports for the ids.")]
    UnknownReport {
        store: &'static str,
        slug: String,
        period: Period,
        id: String,
    },

    #[error("{slug:?} has no {period} report in {store} yet.")]
    #[expected(
        code = "NO_REPORT_YET",
        hint = "Call list_stock_reports, for either period, to see what there is."
    )]
    NoReportYet {
        store: &'static str,
        slug: String,
        period: Period,
    },

    #[error("The stock's index names {key} as the latest report, but it is missing.")]
    #[expected(
        code = "MISSING_REPORT",
        hint = "Call list_stock_reports, and pass one of its ids to get_stock_report."
    )]
    MissingReport { key: String },

    #[error("{key} {problem}.")]
    #[expected(
        code = "INVALID_OBJECT",
        hint = "Trying again will not help. Ask the server's operator to publish it again."
    )]
    InvalidObject { key: String, problem: String },

    #[error("{key} is over the limit of 16 MiB.")]
    #[expected(
        code = "OBJECT_TOO_LARGE",
        hint = "Trying again will not help. Ask the server's operator to publish a smaller one."
    )]
    TooLarge { key: String },
}

/// An [`Error`] in the arguments or the data, or else a fault of the store. Unlike a `ToolError`,
/// it can be cloned for each call that shared a read.
#[derive(Clone)]
pub enum Failure {
    Expected(Error),
    Storage {
        problem: String,
        /// For the log alone.
        cause: Option<String>,
    },
}

impl Failure {
    pub fn storage(problem: impl Into<String>) -> Self {
        let problem = problem.into();
        Self::Storage {
            problem,
            cause: None,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Expected(error)
    }
}

impl From<Failure> for ToolError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Expected(error) => error.into(),
            Failure::Storage { problem, cause } => {
                let fault = Self::unavailable(format!("The screener's storage failed: {problem}."))
                    .with_code("STORAGE_FAULT")
                    .with_hint("The arguments are not at fault. Try again later, or tell the server's operator.");
                match cause {
                    Some(cause) => fault.with_source(cause),
                    None => fault,
                }
            }
        }
    }
}

impl Error {
    pub fn invalid_object(key: &str, problem: impl Into<String>) -> Self {
        Self::InvalidObject {
            key: key.to_owned(),
            problem: problem.into(),
        }
    }
}

fn suggest(slugs: &[String]) -> String {
    if slugs.is_empty() {
        return String::new();
    }
    format!(" Close matches: {slugs:?}.")
}
