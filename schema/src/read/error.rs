//! An error type that notes each error as it is made, so that those which serde discards are seen.

use std::{cell::RefCell, fmt};

use foldhash::HashMap;
use serde_json::Value;

use super::plan::Plan;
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

/// Has one type read a value, and keeps only how that went.
pub(crate) type TryFn = fn(&Value, &Plan<'_>) -> Reading;

pub(crate) struct Reading {
    outcome: Result<(), Error>,
    /// The message of every error that was made on the way.
    pub errors: Vec<String>,
}

impl Reading {
    pub fn of(read: impl FnOnce() -> Result<(), Error>) -> Self {
        // A type that panicked may have left some.
        MADE.take();
        Self {
            outcome: read(),
            errors: MADE.take(),
        }
    }

    /// The first error that came from a type's own rules, even if serde then discarded it.
    pub fn objection(&self) -> Option<String> {
        self.errors.iter().find(|it| !is_about_form(it)).cloned()
    }

    /// That, or whatever else ended the reading.
    pub fn refusal(&self) -> Option<String> {
        (self.objection()).or_else(|| Some(self.outcome.as_ref().err()?.to_string()))
    }

    /// The errors that a successful reading discarded.
    pub fn swallowed(self) -> Result<Vec<String>, Unreadable> {
        self.outcome.map(|()| self.errors).map_err(|error| *error.0)
    }
}

/// Whether serde says this of any value of the wrong form, as it does while it looks for a variant.
fn is_about_form(message: &str) -> bool {
    const STARTS: &str = "invalid type|missing field|unknown field|unknown variant|data did not match|no variant of enum";
    const EXPECTED: &str = "u8|u16|u32|u64|usize|i8|i16|i32|i64|isize|a nonzero|a character|an array of|a tuple of|tuple |struct |map with a single key";
    let expected = message.rsplit_once(", expected ").unwrap_or_default().1;
    STARTS.split('|').any(|start| message.starts_with(start))
        || EXPECTED.split('|').any(|start| expected.starts_with(start))
        || expected.ends_with(" in sequence")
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
