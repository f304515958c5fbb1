//! An error type that notes each error as it is made, so that those which serde discards are seen.

use std::{cell::RefCell, fmt};

use crate::check::Problems;

/// A value that its schema accepts and its Rust type does not.
#[derive(Debug)]
pub struct Unreadable {
    /// Such as `filter.ids[2]`.
    pub path: String,
    /// The type's own reason.
    pub message: String,
}

impl Unreadable {
    /// The same, seen from the list or object around it. `step` is `[2]` or a key.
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
    static MADE: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// The messages of the errors that a successful reading made on its way.
pub(super) fn swallowed_by(
    read: impl FnOnce() -> Result<(), Error>,
) -> Result<Vec<String>, Unreadable> {
    // A type that panicked may have left some.
    MADE.take();
    let outcome = read();
    let made = MADE.take();
    outcome.map(|()| made).map_err(|error| *error.0)
}

#[derive(Debug)]
pub(super) struct Error(Box<Unreadable>);

impl Error {
    fn new(message: String) -> Self {
        MADE.with_borrow_mut(|made| made.push(message.clone()));
        let path = String::new();
        Self(Box::new(Unreadable { path, message }))
    }

    pub fn under(self, step: &str) -> Self {
        Self(Box::new(self.0.under(step)))
    }
}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message.to_string())
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}
