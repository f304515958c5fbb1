//! Finds a NaN or an infinity in a result. serde_json writes those as null, which in an `Option`
//! would pass for `None`.

use std::fmt;

use serde::{
    Serialize,
    ser::{self, Serializer},
};

/// The place of the first such number, as `.items[2].ratio`.
pub(super) fn first_not_finite(value: &impl Serialize) -> Option<String> {
    value.serialize(NonFiniteFinder(0)).err()?.0
}

/// A serialiser that writes nothing, and fails at the first number that is not finite. In a list,
/// its field is the index of the next item.
struct NonFiniteFinder(usize);

/// The path to the number, or `None` if the value's own `Serialize` has failed.
#[derive(Debug)]
struct NonFiniteError(Option<String>);

/// Searches a nested value, and puts `step` before the path of what it finds.
fn search_in(
    step: fmt::Arguments<'_>,
    value: &(impl Serialize + ?Sized),
) -> Result<(), NonFiniteError> {
    (value.serialize(NonFiniteFinder(0)))
        .map_err(|found| NonFiniteError(found.0.map(|path| format!("{step}{path}"))))
}

macro_rules! pass {
    ($($method:ident($($ty:ty),*) -> $result:ty = $value:expr;)*) => {$(
        fn $method(self, $(_: $ty),*) -> Result<$result, NonFiniteError> {
            Ok($value)
        }
    )*};
    ($($method:ident($($ty:ty),*))*) => {
        pass!($($method($($ty),*) -> () = ();)*);
    };
}

type Name = &'static str;

impl Serializer for NonFiniteFinder {
    type Ok = ();
    type Error = NonFiniteError;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, number: f32) -> Result<(), NonFiniteError> {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Result<(), NonFiniteError> {
        if number.is_finite() {
            Ok(())
        } else {
            Err(NonFiniteError(Some(String::new())))
        }
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), NonFiniteError> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Name,
        value: &T,
    ) -> Result<(), NonFiniteError> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        variant: Name,
        value: &T,
    ) -> Result<(), NonFiniteError> {
        search_in(format_args!(".{variant}"), value)
    }

    fn collect_str<T: fmt::Display + ?Sized>(self, _: &T) -> Result<(), NonFiniteError> {
        Ok(())
    }

    pass! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_none() serialize_unit() serialize_unit_struct(Name)
        serialize_unit_variant(Name, u32, Name)
    }

    pass! {
        serialize_seq(Option<usize>) -> Self = Self(0);
        serialize_tuple(usize) -> Self = Self(0);
        serialize_tuple_struct(Name, usize) -> Self = Self(0);
        serialize_tuple_variant(Name, u32, Name, usize) -> Self = Self(0);
        serialize_map(Option<usize>) -> Self = Self(0);
        serialize_struct(Name, usize) -> Self = Self(0);
        serialize_struct_variant(Name, u32, Name, usize) -> Self = Self(0);
    }
}

macro_rules! containers {
    ($($container:ident { $($method:item)* })*) => {$(
        impl ser::$container for NonFiniteFinder {
            type Ok = ();
            type Error = NonFiniteError;

            $($method)*

            fn end(self) -> Result<(), NonFiniteError> {
                Ok(())
            }
        }
    )*};
}

macro_rules! item {
    ($method:ident) => {
        fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), NonFiniteError> {
            self.0 += 1;
            search_in(format_args!("[{}]", self.0 - 1), value)
        }
    };
}

macro_rules! field {
    () => {
        fn serialize_field<T: Serialize + ?Sized>(
            &mut self,
            key: Name,
            value: &T,
        ) -> Result<(), NonFiniteError> {
            search_in(format_args!(".{key}"), value)
        }
    };
}

containers! {
    SerializeSeq { item!(serialize_element); }
    SerializeTuple { item!(serialize_element); }
    SerializeTupleStruct { item!(serialize_field); }
    SerializeTupleVariant { item!(serialize_field); }
    SerializeStruct { field!(); }
    SerializeStructVariant { field!(); }
    SerializeMap {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, _: &T) -> Result<(), NonFiniteError> {
            Ok(())
        }

        // A map's keys are data, which stays out of the log.
        fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), NonFiniteError> {
            search_in(format_args!(".*"), value)
        }
    }
}

impl ser::Error for NonFiniteError {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self(None)
    }
}

impl std::error::Error for NonFiniteError {}

impl fmt::Display for NonFiniteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number is not finite")
    }
}
