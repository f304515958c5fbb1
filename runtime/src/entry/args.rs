use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use serde_json::{Map, Value};
use toolrack_schema::Problems;

use super::Param;

/// The validated arguments of one call.
pub struct Args<'a> {
    pub(crate) params: &'static [Param],
    pub(crate) values: &'a Map<String, Value>,
}

/// An argument that its schema accepts and its Rust type does not.
#[derive(Debug)]
pub struct ArgError {
    /// Such as `filter.ids[2]`.
    pub(crate) path: String,
    pub(crate) message: String,
}

impl From<ArgError> for Problems {
    fn from(error: ArgError) -> Self {
        Self::at(error.path, error.message)
    }
}

impl Args<'_> {
    /// The value of the parameter at `index`: as sent, else its default, else absent.
    pub fn take<T: DeserializeOwned>(&self, index: usize) -> Result<T, ArgError> {
        let param = &self.params[index];
        match (self.values.get(param.name), param.options.default) {
            (Some(value), _) => read(param, value),
            (None, Some(default)) => read(param, &default()),
            (None, None) => T::deserialize(Absent).map_err(|_| ArgError {
                path: param.name.to_owned(),
                message: "a value is required".to_owned(),
            }),
        }
    }
}

fn read<T: DeserializeOwned>(param: &Param, value: &Value) -> Result<T, ArgError> {
    // Tracking the path allocates, so only a failure pays for it.
    T::deserialize(value)
        .or_else(|_| serde_path_to_error::deserialize(value))
        .map_err(|error| locate(param, &error))
}

fn locate(param: &Param, error: &serde_path_to_error::Error<serde_json::Error>) -> ArgError {
    let mut path = param.name.to_owned();
    for segment in error.path() {
        if !matches!(segment, serde_path_to_error::Segment::Seq { .. }) {
            path.push('.');
        }
        path += &segment.to_string();
    }
    ArgError {
        path,
        message: error.inner().to_string(),
    }
}

/// Asks the type, not its spelling, so an alias of `Option` is optional too.
pub fn is_optional<T: DeserializeOwned>() -> bool {
    T::deserialize(Absent).is_ok()
}

/// A missing value, which only `Option` and its wrappers accept.
struct Absent;

impl<'de> Deserializer<'de> for Absent {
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
