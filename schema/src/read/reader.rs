//! A deserializer of JSON values, and the options that change how it presents a value to a type.

use std::{iter::Enumerate, ptr, slice};

use serde::{
    de::{
        DeserializeOwned, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, StrDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::{Number, Value, map};

use super::{
    error::{Error, ReadAttempt},
    objects::ObjectSet,
};
use crate::keywords::Object;

pub(crate) fn try_read<T: DeserializeOwned>(
    value: &Value,
    options: &ReadOptions<'_>,
) -> ReadAttempt {
    ReadAttempt::of(|| T::deserialize(Reader::new(value, options)).map(drop))
}

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    /// `None` for a corrupted value.
    value: Option<&'a Value>,
    options: &'a ReadOptions<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(value: &'a Value, options: &'a ReadOptions<'a>) -> Self {
        let value = Some(value);
        Self { value, options }
    }

    pub fn is_mutated(self) -> bool {
        self.options.key_mutation.is_some()
    }

    fn members(self, object: &'a Object) -> Members<'a> {
        let is_among = |objects: &ObjectSet| objects.contains(&ptr::from_ref(object));
        Members {
            rest: object.iter(),
            again: object.iter(),
            current: ("", None),
            has_integer_keys: self.options.integer_keyed.is_some_and(is_among),
            key_mutation: self.options.key_mutation.filter(|it| is_among(it.objects)),
            options: self.options,
        }
    }
}

fn visit_number<'a, V: Visitor<'a>>(number: &Number, visitor: V) -> Result<V::Value, Error> {
    match (number.as_u64(), number.as_i64(), number.as_f64()) {
        (Some(unsigned), ..) => visitor.visit_u64(unsigned),
        (_, Some(signed), _) => visitor.visit_i64(signed),
        (.., Some(float)) => visitor.visit_f64(float),
        _ => Err(Error::custom("the number is too large")),
    }
}

impl<'a> Deserializer<'a> for Reader<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            None => visitor.visit_bytes(&[0xff]),
            Some(Value::Null) => visitor.visit_unit(),
            Some(Value::Bool(flag)) => visitor.visit_bool(*flag),
            Some(Value::Number(number)) if self.options.as_floats => visit_number(number, visitor),
            Some(Value::Number(number)) => number.deserialize_any(visitor).map_err(Error::custom),
            Some(Value::String(text)) => visitor.visit_borrowed_str(text),
            Some(Value::Array(all)) => {
                let mut items = Items(all.iter().enumerate(), self.options);
                let read = visitor.visit_seq(&mut items)?;
                match items.0.len() {
                    0 => Ok(read),
                    _ => Err(Error::invalid_length(all.len(), &"fewer items")),
                }
            }
            Some(Value::Object(object)) => visitor.visit_map(self.members(object)),
        }
    }

    fn deserialize_f32<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Some(Value::Number(number)) => visit_number(number, visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Some(Value::Null) => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.value {
            // `RawValue` calls this to get the JSON text.
            Some(value) if name.starts_with("$serde_json") => {
                (value.deserialize_newtype_struct(name, visitor)).map_err(Error::custom)
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.value {
            Some(Value::String(name)) => visitor.visit_enum(StrDeserializer::new(name)),
            Some(Value::Object(object)) if object.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.members(object)))
            }
            _ => Err(Error::custom(
                "expected a string, or an object with one key",
            )),
        }
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

struct Items<'a>(Enumerate<slice::Iter<'a, Value>>, &'a ReadOptions<'a>);

impl<'a> SeqAccess<'a> for Items<'a> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some((index, item)) = self.0.next() else {
            return Ok(None);
        };
        match seed.deserialize(Reader::new(item, self.1)) {
            Ok(read) => Ok(Some(read)),
            Err(error) => Err(error.under(&format!("[{index}]"))),
        }
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

struct Members<'a> {
    rest: map::Iter<'a>,
    again: map::Iter<'a>,
    current: (&'a str, Option<&'a Value>),
    has_integer_keys: bool,
    key_mutation: Option<KeyMutation<'a>>,
    options: &'a ReadOptions<'a>,
}

impl<'a> Members<'a> {
    fn advance(&mut self) -> Option<Key<'a>> {
        let mutated = |kind| self.key_mutation.filter(|it| it.mutation == kind);
        self.current = if let Some((key, value)) = self.rest.next() {
            let is_corrupt = mutated(Mutation::Corrupt).is_some_and(|it| (it.keys)(key));
            (key, (!is_corrupt).then_some(value))
        } else {
            let is_duplicated = mutated(Mutation::Duplicate)?.keys;
            let (key, value) = self.again.find(|(key, _)| is_duplicated(key))?;
            (key, Some(value))
        };
        Some(Key {
            text: self.current.0,
            is_integer: self.has_integer_keys,
        })
    }
}

impl<'a> MapAccess<'a> for Members<'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let read = self.advance().map(|key| seed.deserialize(key));
        read.transpose()
            .map_err(|error| error.under(self.current.0))
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (key, value) = self.current;
        let options = self.options;
        (seed.deserialize(Reader { value, options })).map_err(|error| error.under(key))
    }
}

/// Deserializes an object's key. JSON's keys are strings, so a number or a boolean is parsed from
/// one.
struct Key<'a> {
    text: &'a str,
    is_integer: bool,
}

macro_rules! parse_key {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            let mut json = serde_json::Deserializer::from_str(self.text);
            let read = json.$method(visitor).and_then(|read| json.end().map(|()| read));
            read.map_err(|_| Error::custom("its map cannot have this key"))
        }
    )*};
}

impl<'a> Deserializer<'a> for Key<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.is_integer.then(|| self.text.parse()) {
            Some(Ok(number)) => visit_number(&number, visitor),
            _ => visitor.visit_borrowed_str(self.text),
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(self.text)
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(self.text)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(StrDeserializer::new(self.text))
    }

    parse_key! {
        deserialize_bool deserialize_f32 deserialize_f64
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        char bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ReadOptions<'a> {
    /// The maps whose keys are presented as integers when serde buffers them.
    pub integer_keyed: Option<&'a ObjectSet>,
    /// Whether to show fractions as floats, which `arbitrary_precision` would show as maps.
    pub as_floats: bool,
    pub key_mutation: Option<KeyMutation<'a>>,
}

impl<'a> ReadOptions<'a> {
    pub const UNCHANGED: Self = Self {
        integer_keyed: None,
        as_floats: false,
        key_mutation: None,
    };

    /// The same options, with `mutation` applied to the matching keys of these objects.
    pub fn mutating(
        self,
        mutation: Mutation,
        objects: &'a ObjectSet,
        keys: &'a dyn Fn(&str) -> bool,
    ) -> Self {
        let key_mutation = Some(KeyMutation {
            objects,
            keys,
            mutation,
        });
        Self {
            key_mutation,
            ..self
        }
    }
}

/// A change to some keys of some objects, made to see how the type reacts.
#[derive(Clone, Copy)]
pub(crate) struct KeyMutation<'a> {
    pub objects: &'a ObjectSet,
    pub keys: &'a dyn Fn(&str) -> bool,
    pub mutation: Mutation,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mutation {
    /// The key's value is replaced by invalid bytes, which no type accepts.
    Corrupt,
    /// The key is given a second time, at the end of its object.
    Duplicate,
}
