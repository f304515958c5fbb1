//! The panic guard around users' code.

use std::{any::Any, fmt, panic::AssertUnwindSafe};

use futures_util::{FutureExt, TryFutureExt};

#[derive(Debug)]
pub(crate) struct Panicked(String);

pub(crate) fn catch_panic<F: Future>(work: F) -> impl Future<Output = Result<F::Output, Panicked>> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .map_err(Panicked::from)
}

impl From<Box<dyn Any + Send>> for Panicked {
    #[cold]
    fn from(payload: Box<dyn Any + Send>) -> Self {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or_else(|| payload.downcast_ref::<&str>().copied());
        Self(message.unwrap_or("(no message)").to_owned())
    }
}

impl fmt::Display for Panicked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "panicked: {}", self.0)
    }
}

impl std::error::Error for Panicked {}
