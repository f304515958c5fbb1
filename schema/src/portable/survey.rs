//! A deserializer that reads nothing. It follows one path into a type, to see which names the
//! struct or enum there takes, and which of its fields or variants one of those names means.

use std::{
    cell::Cell,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    iter, mem,
};

use serde::{
    de::{
        DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess,
        Visitor,
        value::{Error, MapAccessDeserializer, SeqDeserializer, StrDeserializer},
    },
    forward_to_deserialize_any,
};

#[derive(Clone)]
pub(super) enum Step {
    Key(String),
    /// The first item of a list.
    Item,
}

pub(super) type SurveyFn = fn(Survey<'_>);

pub(super) fn survey<T: DeserializeOwned>(survey: Survey<'_>) {
    drop(T::deserialize(survey));
}

#[derive(Clone, Copy, Default)]
pub(super) struct Found {
    pub names: &'static [&'static str],
    /// The same for two names of one field or variant.
    pub meaning: Option<u64>,
}

pub(super) fn ask(of: SurveyFn, path: &[Step], name: &str) -> Found {
    let found = &Cell::default();
    of(Survey { path, name, found });
    found.get()
}

#[derive(Clone, Copy)]
pub(super) struct Survey<'a> {
    path: &'a [Step],
    name: &'a str,
    found: &'a Cell<Found>,
}

impl Survey<'_> {
    fn stop<T>() -> Result<T, Error> {
        Err(Error::custom(""))
    }

    fn meet(self, names: &'static [&'static str]) -> Self {
        if self.path.is_empty() {
            self.found.set(Found {
                names,
                meaning: None,
            });
        }
        self
    }

    fn further(self) -> Self {
        let path = &self.path[1..];
        Self { path, ..self }
    }
}

impl<'de> Deserializer<'de> for Survey<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Self::stop()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.path {
            [Step::Item, ..] => visitor.visit_seq(SeqDeserializer::new(iter::once(self.further()))),
            _ => Self::stop(),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(OneKey(self, false))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.meet(fields).deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(MapAccessDeserializer::new(OneKey(
            self.meet(variants),
            false,
        )))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct tuple_struct identifier ignored_any
    }
}

impl IntoDeserializer<'_> for Survey<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// The next key of the path, and whether it has been given.
struct OneKey<'a>(Survey<'a>, bool);

impl<'de> MapAccess<'de> for OneKey<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Survey { path, name, found } = self.0;
        match path {
            _ if mem::replace(&mut self.1, true) => Survey::stop(),
            [Step::Key(key), ..] => seed.deserialize(StrDeserializer::new(key)).map(Some),
            [Step::Item, ..] => Survey::stop(),
            [] => {
                // serde's derive reads a name into an enum with one variant for each field.
                let field = seed.deserialize(StrDeserializer::<Error>::new(name))?;
                let hasher = BuildHasherDefault::<DefaultHasher>::new();
                let meaning = Some(hasher.hash_one(mem::discriminant(&field)));
                found.set(Found {
                    meaning,
                    ..found.get()
                });
                Survey::stop()
            }
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.0.further())
    }
}
