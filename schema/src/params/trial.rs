//! Has a parameter's type read a sample value, so that its errors show how serde treats that type.

use std::{iter, ptr};

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    locations::{Location, PathStep},
    probe::{self, ProbeFn},
    samples,
};
use crate::{
    keywords::{self, Object},
    portable::SchemaFn,
    read::{self, Mutation, ReadAttempt, ReadOptions, TryReadFn},
};

/// The Rust type of a parameter.
#[derive(Clone, Copy, Debug)]
pub struct Type {
    pub(super) schema: SchemaFn,
    pub(super) probe: ProbeFn,
    pub(crate) try_read: TryReadFn,
}

impl Type {
    /// Captures `T`'s implementations of `JsonSchema` and `Deserialize`.
    pub const fn of<T: JsonSchema + DeserializeOwned>() -> Self {
        Self {
            schema: SchemaGenerator::subschema_for::<T>,
            probe: probe::probe::<T>,
            try_read: read::try_read::<T>,
        }
    }

    /// Has the type read a sample value that holds `part` at this location, with one key of `part`
    /// mutated if that is given.
    pub(super) fn trial(
        self,
        location: &Location<'_>,
        part: Value,
        mutation: Option<(Mutation, &str)>,
    ) -> ReadAttempt {
        let steps = location.path.iter();
        let value = steps
            .clone()
            .rfold(part, |part, step| around(part, *step, location.root));
        let part = steps.fold(&value, |value, step| match *step {
            PathStep::Key(_, key) => &value[key],
            PathStep::Item(_, index) => &value[index],
        });
        let objects = &part.as_object().map(ptr::from_ref).into_iter().collect();
        let keys = &|key: &str| mutation.is_some_and(|(_, mutated)| key == mutated);
        let options = match mutation {
            Some((mutation, _)) => ReadOptions::UNCHANGED.mutating(mutation, objects, keys),
            None => ReadOptions::UNCHANGED,
        };
        (self.try_read)(&value, &options)
    }

    /// The errors that serde discards in a [`trial`](Self::trial), or `None` if the trial fails.
    pub(super) fn discarded(
        self,
        location: &Location<'_>,
        part: &Object,
        mutation: Option<(Mutation, &str)>,
    ) -> Option<Vec<String>> {
        let attempt = self.trial(location, part.clone().into(), mutation);
        attempt.discarded().ok()
    }
}

/// Wraps `part` in a sample of its parent. Its key goes first, so that it is read even if the type
/// refuses the samples beside it.
fn around(part: Value, step: PathStep<'_>, root: &Value) -> Value {
    match step {
        PathStep::Key(parent, key) => {
            let others = keywords::into_object(samples::of(parent, root));
            let others = others.into_iter().filter(|(other, _)| other != key);
            iter::once((key.to_owned(), part)).chain(others).collect()
        }
        PathStep::Item(parent, index) => {
            let sample = samples::of(parent, root);
            let mut items = sample.as_array().cloned().unwrap_or_default();
            items.resize(items.len().max(index + 1), Value::Null);
            items[index] = part;
            items.into()
        }
    }
}
