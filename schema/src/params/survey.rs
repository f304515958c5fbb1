//! A deserializer that reads nothing. It follows one path into a type, to see which names the
//! struct or enum there takes, and which of its fields or variants one of those names means.

use std::{
    cell::Cell,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    mem,
};

use serde::{
    de::{
        DeserializeOwned, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor,
        value::{Error, MapAccessDeserializer, StrDeserializer},
    },
    forward_to_deserialize_any,
};

use serde_json::Value;

use super::{
    places::{Place, Step},
    samples,
};
use crate::read::{Plan, Reader};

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

pub(super) fn ask(of: SurveyFn, place: &Place<'_>, name: &str) -> Found {
    let sample = |step: &Step<'_>| match step {
        Step::Item(tuple, 1..) => samples::of(tuple, place.root),
        _ => Value::Null,
    };
    let samples: &Vec<_> = &place.path.iter().map(sample).collect();
    let (path, found) = (&place.path[..], &Cell::default());
    of(Survey {
        path,
        samples,
        name,
        found,
    });
    found.get()
}

#[derive(Clone, Copy)]
pub(super) struct Survey<'a> {
    path: &'a [Step<'a>],
    /// For each step into a tuple, the items that must be read first.
    samples: &'a [Value],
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

    /// serde's derive reads a name into an enum with one variant for each field or variant.
    fn note<T, U>(self, identifier: &T) -> Result<U, Error> {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let meaning = Some(hasher.hash_one(mem::discriminant(identifier)));
        self.found.set(Found {
            meaning,
            ..self.found.get()
        });
        Self::stop()
    }

    fn further(self) -> Self {
        let (path, samples) = (&self.path[1..], &self.samples[1..]);
        Self {
            path,
            samples,
            ..self
        }
    }
}

impl<'de> Deserializer<'de> for Survey<'de> {
    type Error = Error;

    /// An enum asks this way for the object that holds its tag.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.path {
            [Step::Key(..)] => self.deserialize_map(visitor),
            _ => Self::stop(),
        }
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.note(&visitor.visit_str::<Error>(self.name)?)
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
        visitor.visit_seq(Items(self, 0))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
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
        unit_struct ignored_any
    }
}

/// Samples up to the next item of the path, and how many items have been given.
struct Items<'a>(Survey<'a>, usize);

impl<'de> SeqAccess<'de> for Items<'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let given = self.1;
        self.1 += 1;
        match self.0.path {
            [Step::Item(_, index), ..] if given < *index => {
                let read = seed.deserialize(Reader::new(&self.0.samples[0][given], &Plan::AS_SENT));
                read.map(Some).map_err(Error::custom)
            }
            [Step::Item(_, index), ..] if given == *index => {
                seed.deserialize(self.0.further()).map(Some)
            }
            _ => Survey::stop(),
        }
    }
}

/// The next key of the path, and whether it has been given.
struct OneKey<'a>(Survey<'a>, bool);

impl<'de> MapAccess<'de> for OneKey<'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        match self.0.path {
            _ if mem::replace(&mut self.1, true) => Survey::stop(),
            [Step::Key(_, key), ..] => seed.deserialize(StrDeserializer::new(key)).map(Some),
            [Step::Item(..), ..] => Survey::stop(),
            [] => self
                .0
                .note(&seed.deserialize(StrDeserializer::<Error>::new(self.0.name))?),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.0.further())
    }
}
