//! An error type that records each error as it is made, so that those which serde discards can be
//! seen.

use std::{cell::RefCell, fmt};

use foldhash::HashMap;
use serde_json::Value;

use super::{messages, reader::ReadOptions};
use crate::check::Problems;

/// A value that its schema accepts and its Rust type does not.
#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable {
    /// Such as `filter.ids[2]`.
    pub path: String,
    /// The type's own reason.
    pub message: String,
}

impl Unreadable {
    /// Prefixes the path with `step`, which is a key or an index such as `[2]`.
    pub(crate) fn under(mut self, step: &str) -> Self {
        let is_joined = self.path.is_empty() || self.path.starts_with('[');
        self.path = [step, if is_joined { "" } else { "." }, &self.path].concat();
        self
    }
}

impl From<Unreadable> for Problems {
    fn from(unreadable: Unreadable) -> Self {
        Self::at(unreadable.path, unreadable.message)
    }
}

thread_local! {
    static RECORDED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Has one type read a value, and keeps only how that went.
pub(crate) type TryReadFn = fn(&Value, &ReadOptions<'_>) -> ReadAttempt;

pub(crate) struct ReadAttempt {
    outcome: Result<(), Error>,
    /// The message of every error that was made on the way.
    pub errors: Vec<String>,
}

impl ReadAttempt {
    pub fn of(read: impl FnOnce() -> Result<(), Error>) -> Self {
        // Clears the errors that a type which panicked may have left.
        RECORDED.take();
        Self {
            outcome: read(),
            errors: RECORDED.take(),
        }
    }

    /// The first error that came from a type's own rules, even if serde then discarded it.
    pub fn validation_error(&self) -> Option<String> {
        self.errors
            .iter()
            .find(|it| !messages::is_type_mismatch(it))
            .cloned()
    }

    /// The first error from a type's own rules, or else the error that ended the attempt.
    pub fn failure(&self) -> Option<String> {
        (self.validation_error()).or_else(|| Some(self.outcome.as_ref().err()?.to_string()))
    }

    /// The errors that serde discarded, if the attempt succeeded.
    pub fn discarded(self) -> Result<Vec<String>, Unreadable> {
        self.outcome.map(|()| self.errors).map_err(|error| *error.0)
    }
}

/// The messages of `before` that `after` has fewer of.
pub(crate) fn removed<'a>(
    before: &'a [String],
    after: &'a [String],
) -> impl Iterator<Item = &'a str> {
    let mut left: HashMap<&str, usize> = HashMap::default();
    for message in after {
        *left.entry(message).or_default() += 1;
    }
    before.iter().map(String::as_str).filter(move |message| {
        let count = left.get_mut(message).filter(|count| **count > 0);
        count.map(|count| *count -= 1).is_none()
    })
}

#[derive(Debug)]
pub(crate) struct Error(Box<Unreadable>);

impl Error {
    pub fn under(self, step: &str) -> Self {
        Self(Box::new(self.0.under(step)))
    }
}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = message.to_string();
        RECORDED.with_borrow_mut(|made| made.push(message.clone()));
        let path = String::new();
        Self(Box::new(Unreadable { path, message }))
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}
