use std::cell::OnceCell;

use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use serde_json::{Map, Value};
use toolrack_schema::{Input, Unreadable};

use super::ParamEntry;

/// The validated arguments of one call.
pub struct ShimArguments<'a> {
    pub(crate) params: &'static [ParamEntry],
    /// The schema that they were validated by.
    pub(crate) input: &'a Input,
    pub(crate) values: &'a Map<String, Value>,
    /// The first argument that could not be read. The shim does not return it, because a `?` for
    /// each argument would make every tool slower to compile.
    pub(crate) error: OnceCell<Unreadable>,
}

impl ShimArguments<'_> {
    /// Reads the parameter at `index` from the value that was sent, or else from its default. On
    /// failure it stores the error and returns `None`.
    pub fn take<T: DeserializeOwned>(&self, index: usize) -> Option<T> {
        self.read(index).map_err(|error| self.error.set(error)).ok()
    }

    fn read<T: DeserializeOwned>(&self, index: usize) -> Result<T, Unreadable> {
        let ParamEntry { name, options, .. } = self.params[index];
        if options.is_flattened {
            return self.input.read_flattened(name, self.values);
        }
        match (self.values.get(name), options.default) {
            (Some(value), _) => self.input.read(name, value),
            (None, Some(default)) => self.input.read(name, &default()),
            (None, None) => T::deserialize(MissingValue).map_err(|_| Unreadable {
                path: name.to_owned(),
                message: "a value is required".to_owned(),
            }),
        }
    }
}

/// Whether `T` accepts a missing value. This asks the type itself, so an alias of `Option` counts
/// too.
pub fn is_optional<T: DeserializeOwned>() -> bool {
    T::deserialize(MissingValue).is_ok()
}

/// A deserializer for an argument that was not sent. Only `Option` and its wrappers accept it.
struct MissingValue;

impl<'de> Deserializer<'de> for MissingValue {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("absent"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_none()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
