use serde_json::Value;

use crate::{
    check::{self, Problems},
    formats::Direction,
    keywords::Object,
    portable::{self, Param, SchemaFn},
    shape::{ROOT, Shape},
};

/// The schema of what a caller sends, ready to check values.
pub struct Input {
    published: Value,
    /// The published schema, with null wherever the Rust type takes it, and with the formats that
    /// clients do not know.
    enforced: Shape,
}

impl Input {
    /// An object with a key for each parameter. `Err` names each option that does not fit its type.
    pub fn of_params(params: impl IntoIterator<Item: Into<Param>>) -> Result<Self, String> {
        let params: Vec<_> = params.into_iter().map(Into::into).collect();
        Self::from_normal_form(portable::of_params(&params)?)
    }

    /// One whole type, such as a settings struct or a form.
    pub fn of_type(of: SchemaFn) -> Result<Self, String> {
        Self::from_normal_form(portable::of_type(of, Direction::Input))
    }

    /// A schema that is published and enforced as its author wrote it.
    pub fn hand_written(schema: Value) -> Result<Self, String> {
        if schema["type"] != "object" {
            return Err(r#"its input schema needs "type": "object" at the root"#.to_owned());
        }
        Ok(Self {
            enforced: Shape::new(schema.clone())?,
            published: schema,
        })
    }

    fn from_normal_form(enforced: Object) -> Result<Self, String> {
        let mut published = enforced.clone();
        portable::publish(&mut published, Direction::Input);
        Ok(Self {
            published: published.into(),
            enforced: Shape::new(enforced.into())?,
        })
    }

    /// The schema that clients get.
    pub fn published(&self) -> &Value {
        &self.published
    }

    /// Whether the value is valid as it is.
    pub fn accepts(&self, value: &Value) -> bool {
        self.enforced.accepts(ROOT, value)
    }

    /// A valid value costs one validation. Any other is repaired in place, if it can be.
    pub fn check(&self, value: &mut Value) -> Result<(), Problems> {
        if self.accepts(value) {
            return Ok(());
        }
        self.repair(value)
    }

    /// Mends a value that [`accepts`](Self::accepts) refused, or says what is still wrong.
    pub fn repair(&self, value: &mut Value) -> Result<(), Problems> {
        check::repair(&self.enforced, value);
        if self.accepts(value) {
            return Ok(());
        }
        Err(check::report(&self.enforced, value))
    }

    /// Rewrites `3.0` as `3` where the schema wants an integer: JSON Schema takes both, and serde
    /// does not. Returns whether anything changed.
    pub fn retype(&self, value: &mut Value) -> bool {
        check::retype(&self.enforced, value)
    }
}
