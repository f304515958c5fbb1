//! How a value is shown to its type.

use super::objects::Objects;

#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    /// The maps that show their keys as integers to a type that does not say what it wants.
    pub integer_keyed: Option<&'a Objects>,
    /// Whether to show fractions as floats, which `arbitrary_precision` would show as maps.
    pub as_floats: bool,
    pub tamper: Option<Tamper<'a>>,
}

impl Plan<'_> {
    pub const AS_SENT: Self = Self {
        integer_keyed: None,
        as_floats: false,
        tamper: None,
    };
}

/// Harm to some keys of some objects, to see how the type takes it.
#[derive(Clone, Copy)]
pub(crate) struct Tamper<'a> {
    pub objects: &'a Objects,
    pub keys: &'a dyn Fn(&str) -> bool,
    pub harm: Harm,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Harm {
    /// Its value becomes one that no type of JSON takes.
    Spoil,
    /// It comes once more, at the end.
    Repeat,
}
