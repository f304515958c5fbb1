//! Has a type read a made-up value, to learn from its errors.

use std::{iter, ptr};

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    places::{Place, Step},
    samples,
    survey::{self, SurveyFn},
};
use crate::{
    keywords,
    portable::SchemaFn,
    read::{self, Harm, Plan, Reading, Tamper, TryFn},
};

/// `Err` is a loss that a check has proved. `Ok(Some(_))` is why it could not tell.
pub(super) type Verdict = Result<Option<String>, String>;

/// The Rust type of a parameter.
#[derive(Clone, Copy, Debug)]
pub struct Type {
    pub(super) schema: SchemaFn,
    pub(super) survey: SurveyFn,
    pub(crate) try_on: TryFn,
}

impl Type {
    /// What `T` says about itself, to schemars and to serde.
    pub const fn of<T: JsonSchema + DeserializeOwned>() -> Self {
        Self {
            schema: SchemaGenerator::subschema_for::<T>,
            survey: survey::survey::<T>,
            try_on: read::try_on::<T>,
        }
    }

    /// Reads a value that has `part` at this place, with any harm done to one key of `part`.
    pub(super) fn trial(
        self,
        place: &Place<'_>,
        part: Value,
        harm: Option<(Harm, &str)>,
    ) -> Reading {
        let value = place
            .path
            .iter()
            .rev()
            .fold(part, |part, step| around(part, *step, place.root));
        let part = place.path.iter().fold(&value, |value, step| match *step {
            Step::Key(_, key) => &value[key],
            Step::Item(_, index) => &value[index],
        });
        let objects = &part.as_object().map(ptr::from_ref).into_iter().collect();
        let keys = &|key: &str| harm.is_some_and(|(_, harmed)| key == harmed);
        let tamper = harm.map(|(harm, _)| Tamper {
            objects,
            keys,
            harm,
        });
        (self.try_on)(
            &value,
            &Plan {
                tamper,
                ..Plan::AS_SENT
            },
        )
    }
}

/// A key goes first, so that it is read even if the samples beside it are refused.
fn around(part: Value, step: Step<'_>, root: &Value) -> Value {
    match step {
        Step::Key(parent, key) => {
            let others = keywords::into_object(samples::of(parent, root));
            let others = others.into_iter().filter(|(other, _)| other != key);
            iter::once((key.to_owned(), part)).chain(others).collect()
        }
        Step::Item(parent, index) => {
            let mut items = samples::of(parent, root)
                .as_array()
                .cloned()
                .unwrap_or_default();
            items.resize(items.len().max(index + 1), Value::Null);
            items[index] = part;
            items.into()
        }
    }
}
