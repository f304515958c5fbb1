//! Holds values to their schemas: validates, repairs without loss, and says what is wrong.

mod branches;
mod excerpt;
mod expected;
mod fuel;
mod nearest;
mod problems;
mod repair;
mod report;
mod retype;
mod unquote;

use serde_json::Value;

pub(crate) use self::{
    excerpt::count,
    nearest::nearest,
    problems::{Problem, Problems},
};
use crate::schema::{
    self,
    shape::{ROOT, Shape},
};

/// Checks what callers send.
pub(crate) struct Checker(Shape);

impl Checker {
    pub fn new(input: &schema::Input) -> Result<Self, String> {
        Shape::new(input.enforced.clone()).map(Self)
    }

    /// Whether the value is valid as it is.
    pub fn accepts(&self, value: &Value) -> bool {
        self.0.accepts(ROOT, value)
    }

    /// A valid value costs one validation. Any other is repaired in place, if it can be.
    pub fn check(&self, value: &mut Value) -> Result<(), Problems> {
        if self.accepts(value) {
            return Ok(());
        }
        self.repair(value)
    }

    /// Expects an invalid value.
    pub fn repair(&self, value: &mut Value) -> Result<(), Problems> {
        repair::repair(&self.0, value);
        if self.accepts(value) {
            return Ok(());
        }
        Err(report::report(&self.0, value))
    }

    /// Rewrites `3.0` as `3` where the schema wants an integer: JSON Schema takes both, and serde
    /// does not. Returns whether anything changed.
    pub fn retype(&self, value: &mut Value) -> bool {
        retype::retype(&self.0, value)
    }
}

/// Checks what tools return.
pub(crate) struct ResultChecker(Shape);

impl ResultChecker {
    pub fn new(output: &schema::Output) -> Result<Self, String> {
        Shape::new(output.enforced.clone()).map(Self)
    }

    /// Takes the value without its `result` wrapper. `Err` is for the log, so it quotes no value.
    pub fn check(&self, json: &str) -> Result<(), String> {
        let value: Value = serde_json::from_str(json)
            .map_err(|error| format!("the result cannot be read back as JSON: {error}"))?;
        if self.0.accepts(ROOT, &value) {
            return Ok(());
        }
        let problems = report::report(&self.0, &value);
        let places: Vec<_> = problems.iter().map(Problem::without_value).collect();
        Err(format!(
            "the result breaks its schema: {}",
            places.join("; ")
        ))
    }
}

/// What a schema takes, such as "an integer from 1 to 10".
pub(crate) fn in_words(schema: &Value) -> String {
    expected::expected(&Shape::of_excerpt(schema.clone().into()), ROOT)
}
