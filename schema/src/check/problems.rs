//! What is wrong with a value, in a message of bounded size.

use std::fmt;

use super::excerpt;

pub(super) const MAX_PATH_BYTES: usize = 200;
const MAX_REASON_BYTES: usize = 300;

/// One thing that is wrong.
#[derive(Debug)]
pub struct Problem {
    /// Such as `filter.ids[2]`; empty for the value as a whole.
    pub path: String,
    /// Such as "an integer from 1 to 10". It never quotes what was sent.
    pub expected: String,
    /// An excerpt; `None` when the value is missing.
    pub got: Option<String>,
    pub(super) kind: ProblemKind,
    /// The name or choice that was probably meant.
    pub(super) suggestion: Option<String>,
}

#[derive(Debug)]
pub(super) enum ProblemKind {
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
    /// A problem with the value as a whole, with nothing quoted and no suggestion.
    pub(super) fn new(kind: ProblemKind, expected: String) -> Self {
        Self {
            path: String::new(),
            expected,
            got: None,
            kind,
            suggestion: None,
        }
    }

    pub(crate) fn without_value(&self) -> String {
        let got = match self.got.as_deref() {
            Some("null") => ", got null (JSON has no NaN or infinity)",
            Some(_) => "",
            None => ", but it is missing",
        };
        format!("{}: expected {}{got}", self.location(), self.expected)
    }

    fn location(&self) -> String {
        match self.path.as_str() {
            "" => "the whole value".to_owned(),
            path => format!("`{path}`"),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let location = self.location();
        let expected = &self.expected;
        match (&self.kind, &self.got) {
            (ProblemKind::Unknown(key), _) if self.suggestion.is_some() => {
                write!(f, "unknown {key} {location}")?
            }
            (ProblemKind::Unknown(key), _) => {
                write!(f, "unknown {key} {location}; expected {expected}")?
            }
            (ProblemKind::Conflict, _) => write!(f, "{location}: {expected}")?,
            (ProblemKind::Unreadable, Some(reason)) => write!(f, "{location}: {reason}")?,
            (_, Some(got)) => write!(f, "{location}: expected {expected}, got {got}")?,
            (_, None) => write!(f, "{location}: required but missing; expected {expected}")?,
        }
        match &self.suggestion {
            Some(suggestion) => write!(f, "; did you mean `{suggestion}`?"),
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
            path: excerpt::of_text(path.as_ref(), MAX_PATH_BYTES),

            got: Some(excerpt::of_text(message.as_ref(), MAX_REASON_BYTES)),
            ..Problem::new(
                ProblemKind::Unreadable,
                "a value that its type can read".to_owned(),
            )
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

    /// Lists a problem, or only counts it if the message is full. Space is reserved for the first
    /// problem of each argument, so that one long list of bad items does not hide the other
    /// arguments.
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
