//! The two ways in which a step fails. They must not be confused, since a client that is refused throws
//! its tokens away.

use toolrack_core::store::StoreError;

#[derive(Clone, Debug)]
pub(super) enum Failure {
    /// Trying again will not help. The text is for the client or the person.
    Refused(&'static str),
    /// The store, the provider or the program could not answer. The text is for the log.
    Unavailable(String),
}

impl Failure {
    pub fn into_text(self) -> String {
        match self {
            Self::Refused(why) => why.to_owned(),
            Self::Unavailable(why) => why,
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(format!("the store failed: {error}"))
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Unavailable(format!("{:#}", anyhow::Error::new(error)))
    }
}

pub(super) fn log_unavailable(error: &str) {
    tracing::error!(target: "toolrack", error, "sign-in is unavailable");
}
