//! A deserializer that asks a type for its field or variant names.
//!
//! serde passes a struct's field names, or an enum's variant names, to the deserializer. This one
//! leads a type down one path, records the names that it finds at the end, and offers one name to
//! see which field or variant that selects. It then stops with an error, so no value is ever built.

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
    locations::{Location, PathStep},
    samples,
};
use crate::read::{ReadOptions, Reader};

pub(super) type ProbeFn = fn(NameProbe<'_>);

pub(super) fn probe<T: DeserializeOwned>(probe: NameProbe<'_>) {
    drop(T::deserialize(probe));
}

#[derive(Clone, Copy, Default)]
pub(super) struct ProbeResult {
    pub names: &'static [&'static str],
    /// Identifies the field or variant that the offered name selects. It is equal for a name and
    /// its alias.
    pub meaning: Option<u64>,
}

pub(super) fn ask(of: ProbeFn, location: &Location<'_>, name: &str) -> ProbeResult {
    let sample = |step: &PathStep<'_>| match step {
        PathStep::Item(tuple, 1..) => samples::of(tuple, location.root),
        _ => Value::Null,
    };
    let samples: &Vec<_> = &location.path.iter().map(sample).collect();

    let found = &Cell::default();
    of(NameProbe {
        path: &location.path,
        samples,
        name,
        found,
    });
    found.get()
}

#[derive(Clone, Copy)]
pub(super) struct NameProbe<'a> {
    path: &'a [PathStep<'a>],
    /// For each step into a tuple, the items that must be read first.
    samples: &'a [Value],
    name: &'a str,
    found: &'a Cell<ProbeResult>,
}

impl NameProbe<'_> {
    fn stop<T>() -> Result<T, Error> {
        Err(Error::custom(""))
    }

    fn record_names(self, names: &'static [&'static str]) -> Self {
        if self.path.is_empty() {
            self.found.set(ProbeResult {
                names,
                meaning: None,
            });
        }
        self
    }

    /// serde's derive reads a name into an enum with one variant for each field or variant.
    fn record_selected<T, U>(self, identifier: &T) -> Result<U, Error> {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let meaning = Some(hasher.hash_one(mem::discriminant(identifier)));
        self.found.set(ProbeResult {
            meaning,
            ..self.found.get()
        });
        Self::stop()
    }

    fn next_step(self) -> Self {
        Self {
            path: &self.path[1..],
            samples: &self.samples[1..],
            ..self
        }
    }
}

impl<'de> Deserializer<'de> for NameProbe<'de> {
    type Error = Error;

    /// Lists and tuples come here too, and so does an internally tagged enum, to get the object
    /// that holds its tag.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.path {
            [PathStep::Key(..)] => self.deserialize_map(visitor),
            [PathStep::Item(..), ..] => visitor.visit_seq(SampleItems(self, 0)),
            _ => Self::stop(),
        }
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.record_selected(&visitor.visit_str::<Error>(self.name)?)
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

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(OneKey(self, false))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.record_names(fields).deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let key = OneKey(self.record_names(variants), false);
        visitor.visit_enum(MapAccessDeserializer::new(key))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct ignored_any
    }
}

/// Yields sample items up to the index in the path. The number counts the items yielded so far.
struct SampleItems<'a>(NameProbe<'a>, usize);

impl<'de> SeqAccess<'de> for SampleItems<'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let given = self.1;
        self.1 += 1;
        match self.0.path {
            [PathStep::Item(_, index), ..] if given < *index => {
                let reader = Reader::new(&self.0.samples[0][given], &ReadOptions::UNCHANGED);
                seed.deserialize(reader).map(Some).map_err(Error::custom)
            }
            [PathStep::Item(_, index), ..] if given == *index => {
                seed.deserialize(self.0.next_step()).map(Some)
            }
            _ => NameProbe::stop(),
        }
    }
}

/// Yields only the next key of the path. The flag says whether it has been yielded.
struct OneKey<'a>(NameProbe<'a>, bool);

impl<'de> MapAccess<'de> for OneKey<'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        match self.0.path {
            _ if mem::replace(&mut self.1, true) => NameProbe::stop(),
            [PathStep::Key(_, key), ..] => seed.deserialize(StrDeserializer::new(key)).map(Some),
            [PathStep::Item(..), ..] => NameProbe::stop(),
            [] => self
                .0
                .record_selected(&seed.deserialize(StrDeserializer::<Error>::new(self.0.name))?),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.0.next_step())
    }
}
