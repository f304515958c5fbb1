//! Sets of JSON types.

use std::ops::{BitAnd, BitOr};

use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TypeSet(u8);

impl TypeSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u8::MAX);
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(1 << 1);
    pub const INTEGER: Self = Self(1 << 2);
    pub const FRACTION: Self = Self(1 << 3);
    pub const STRING: Self = Self(1 << 4);
    /// A string that is free text, as an enum's choice or a date is not.
    pub const TEXT: Self = Self(1 << 5);
    pub const ARRAY: Self = Self(1 << 6);
    pub const OBJECT: Self = Self(1 << 7);

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(n) if n.is_f64() && n.as_f64().is_some_and(|n| n.fract() != 0.0) => {
                Self::FRACTION
            }
            Value::Number(_) => Self::INTEGER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    /// The types that the keyword `type` names, or `None` if it is not valid.
    pub(super) fn named_by(content: &Value) -> Option<Self> {
        Some(match content {
            Value::Array(names) if !names.is_empty() && names.iter().all(Value::is_string) => {
                let mut types = names.iter().map(Self::named_by);
                types.try_fold(Self::NONE, |all, one| Some(all | one?))?
            }
            _ => match content.as_str()? {
                "null" => Self::NULL,
                "boolean" => Self::BOOLEAN,
                "integer" => Self::INTEGER,
                "number" => Self::INTEGER | Self::FRACTION,
                "string" => Self::STRING | Self::TEXT,
                "array" => Self::ARRAY,
                "object" => Self::OBJECT,
                _ => return None,
            },
        })
    }

    /// The types that a keyword other than `type` allows.
    pub(super) fn left_by(keyword: &str, content: &Value) -> Self {
        match (keyword, content) {
            ("const", _) => Self::of(content),
            ("enum", Value::Array(choices)) => {
                choices.iter().map(Self::of).fold(Self::NONE, Self::bitor)
            }
            ("format", _) => Self(!Self::TEXT.0),
            _ => Self::ALL,
        }
    }

    /// Whether the sets overlap.
    pub fn has(self, other: Self) -> bool {
        self & other != Self::NONE
    }
}

impl Default for TypeSet {
    fn default() -> Self {
        Self::ALL
    }
}

impl BitOr for TypeSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for TypeSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
