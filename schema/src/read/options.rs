//! Options that change how a value is presented to the type that reads it.

use super::objects::ObjectSet;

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
