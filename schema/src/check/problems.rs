//! What is wrong with a value, in a message of bounded size.

use std::fmt;

use super::excerpt;

pub(super) const PATH_BYTES: usize = 200;
const REASON_BYTES: usize = 300;

/// One thing that is wrong.
#[derive(Debug)]
pub struct Problem {
    /// Such as `filter.ids[2]`; empty for the value as a whole.
    pub path: String,
    /// Such as "an integer from 1 to 10". It never quotes what was sent.
    pub expected: String,
    /// An excerpt; `None` when the value is missing.
    pub got: Option<String>,
    pub(super) kind: Kind,
    /// The name or choice that was probably meant.
    pub(super) meant: Option<String>,
}

#[derive(Debug)]
pub(super) enum Kind {
    /// Invalid or missing.
    Value,
    /// A key that nothing takes, and what to call such a key.
    Unknown(&'static str),
    /// A key that cannot stand beside the others; `expected` says why.
    Conflict,
    /// The schema took it and the Rust type did not; `got` holds the type's reason.
    Unreadable,
}

impl Problem {
    pub(crate) fn without_value(&self) -> String {
        let got = match self.got.as_deref() {
            Some("null") => ", got null (JSON has no NaN or infinity)",
            Some(_) => "",
            None => ", but it is missing",
        };
        format!("{}: expected {}{got}", self.place(), self.expected)
    }

    fn place(&self) -> String {
        match self.path.as_str() {
            "" => "the whole value".to_owned(),
            path => format!("`{path}`"),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (place, expected) = (self.place(), &self.expected);
        match (&self.kind, &self.got) {
            (Kind::Unknown(key), _) if self.meant.is_some() => write!(f, "unknown {key} {place}")?,
            (Kind::Unknown(key), _) => write!(f, "unknown {key} {place}; expected {expected}")?,
            (Kind::Conflict, _) => write!(f, "{place}: {expected}")?,
            (Kind::Unreadable, Some(reason)) => write!(f, "{place}: {reason}")?,
            (_, Some(got)) => write!(f, "{place}: expected {expected}, got {got}")?,
            (_, None) => write!(f, "{place}: required but missing; expected {expected}")?,
        }
        match &self.meant {
            Some(meant) => write!(f, "; did you mean `{meant}`?"),
            None => Ok(()),
        }
    }
}

/// Everything that is wrong, or as much as fits in a few kilobytes.
#[derive(Debug, Default)]
pub struct Problems {
    listed: Vec<Problem>,
    bytes: usize,
    unlisted: usize,
}

impl Problems {
    /// One problem: the value at `path` fits its schema, and was refused with this message.
    pub fn at(path: impl AsRef<str>, message: impl AsRef<str>) -> Self {
        let mut problems = Self::default();
        problems.add(true, || Problem {
            path: excerpt::of_text(path.as_ref(), PATH_BYTES),
            expected: "a value that its type can read".to_owned(),
            got: Some(excerpt::of_text(message.as_ref(), REASON_BYTES)),
            kind: Kind::Unreadable,
            meant: None,
        });
        problems
    }

    /// The problems that there was room for.
    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.listed.iter()
    }

    pub(super) fn count(&self) -> usize {
        self.listed.len() + self.unlisted
    }

    /// The first problem of each argument has room kept for it, so that one long list of bad
    /// items does not hide the others.
    pub(super) fn add(&mut self, is_first_of_argument: bool, problem: impl FnOnce() -> Problem) {
        let has_room = if is_first_of_argument {
            self.bytes < 3500
        } else {
            self.bytes < 2000 && self.listed.len() < 20
        };
        if has_room {
            let problem = problem();
            self.bytes += problem.to_string().len();
            self.listed.push(problem);
        } else {
            self.unlisted += 1;
        }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = excerpt::count(self.count() as u64, "problem");
        write!(f, "The arguments have {count}:")?;
        for problem in &self.listed {
            write!(f, "\n- {problem}")?;
        }
        match self.unlisted {
            0 => Ok(()),
            more => write!(f, "\n- and {more} more"),
        }
    }
}
