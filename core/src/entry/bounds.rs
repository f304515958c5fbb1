//! Checks `#[arg(...)]` against the parameter's type at compile time.
//!
//! A macro sees only tokens, so it cannot know what an alias or a constant stands for. It therefore
//! emits a const block that finds the parameter's [`JsonType`] and passes each option to a
//! [`ParamOptionsBuilder`]. A panic while rustc evaluates that block is a compile error, and
//! `#[track_caller]` points it at the user's option.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    marker::PhantomData,
    num::NonZero,
    path::PathBuf,
};

use super::{Bound, ParamOptions};

/// Checks and collects one parameter's options. The macro calls the methods in the order in which
/// they are written here, so each can rely on the earlier ones.
pub struct ParamOptionsBuilder {
    json_type: JsonType,
    pub options: ParamOptions,
}

impl ParamOptionsBuilder {
    pub const fn new(json_type: JsonType) -> Self {
        Self {
            json_type,
            options: ParamOptions::DEFAULT,
        }
    }

    #[track_caller]
    pub const fn min(&mut self, min: Bound) {
        self.options.min = Some(self.checked_bound(min));
    }

    #[track_caller]
    pub const fn max(&mut self, max: Bound) {
        let max = self.checked_bound(max);
        if let Some(min) = self.options.min {
            assert!(
                !is_below(max, min),
                "`min` is above `max`, so no value fits; swap them"
            );
        }
        self.options.max = Some(max);
    }

    #[track_caller]
    pub const fn min_len(&mut self, min_len: Bound) {
        self.options.min_len = Some(self.checked_length(min_len));
    }

    #[track_caller]
    pub const fn max_len(&mut self, max_len: Bound) {
        let max_len = self.checked_length(max_len);
        if let Some(min_len) = self.options.min_len {
            assert!(
                min_len <= max_len,
                "`min_len` is above `max_len`, so no value fits; swap them"
            );
        }
        self.options.max_len = Some(max_len);
    }

    #[track_caller]
    pub const fn pattern(&mut self, pattern: &'static str) {
        assert!(
            matches!(self.json_type, JsonType::Text | JsonType::Unknown),
            "`pattern` is for strings; remove it, or take a `String`"
        );
        self.options.pattern = Some(pattern);
    }

    #[track_caller]
    pub const fn default_number(&self, default: Bound) {
        match (self.json_type, default) {
            (JsonType::Integer { min, max }, Bound::Int(default)) => assert!(
                min <= default && default <= max,
                "the parameter's type cannot hold this default; change it, or widen the type"
            ),
            (JsonType::F32 | JsonType::F64 | JsonType::Unknown, _) => {}
            _ => self.refuse_default(),
        }
        if let Some(min) = self.options.min {
            assert!(
                !is_below(default, min),
                "the default is below `min`; raise it, or lower `min`"
            );
        }
        if let Some(max) = self.options.max {
            assert!(
                !is_below(max, default),
                "the default is above `max`; lower it, or raise `max`"
            );
        }
    }

    #[track_caller]
    pub const fn default_text(&self, characters: u64) {
        if !matches!(self.json_type, JsonType::Text | JsonType::Unknown) {
            self.refuse_default();
        }
        if let Some(min_len) = self.options.min_len {
            assert!(
                characters >= min_len,
                "the default is shorter than `min_len`; lengthen it, or lower `min_len`"
            );
        }
        if let Some(max_len) = self.options.max_len {
            assert!(
                characters <= max_len,
                "the default is longer than `max_len`; shorten it, or raise `max_len`"
            );
        }
    }

    #[track_caller]
    pub const fn default_bool(&self) {
        if !matches!(self.json_type, JsonType::Bool | JsonType::Unknown) {
            self.refuse_default();
        }
    }

    #[track_caller]
    const fn refuse_default(&self) {
        let advice = match self.json_type {
            JsonType::Integer { .. } => "the parameter is an integer; write a default such as `20`",
            JsonType::F32 | JsonType::F64 => {
                "the parameter is a number; write a default such as `0.5`"
            }
            JsonType::Bool => {
                "the parameter is a `bool`; write `default = true` or `default = false`"
            }
            JsonType::Text => "the parameter is a string; write its default in quotes",
            JsonType::Collection | JsonType::Unknown => {
                "the parameter is a collection; write a default such as `Vec::new()`"
            }
        };
        panic!("{}", advice);
    }

    #[track_caller]
    const fn checked_bound(&self, bound: Bound) -> Bound {
        if let Bound::Float(bound) = bound {
            assert!(
                bound.is_finite(),
                "JSON has no such number; remove this bound"
            );
        }
        match (self.json_type, bound) {
            (JsonType::Integer { min, max }, Bound::Int(bound)) => assert!(
                min <= bound && bound <= max,
                "the parameter's type cannot hold this bound; change it, or widen the type"
            ),
            (JsonType::Integer { .. }, Bound::Float(_)) => {
                panic!("the parameter is an integer; write a whole number")
            }
            (JsonType::F32, Bound::Float(bound)) => return Bound::Float(shortest_decimal(bound)),
            (JsonType::F32 | JsonType::F64 | JsonType::Unknown, _) => {}
            (JsonType::Text | JsonType::Collection, _) => {
                panic!(
                    "`min` and `max` are for numbers; for a length, write `min_len` or `max_len`"
                )
            }
            (JsonType::Bool, _) => panic!("a `bool` has no bounds; remove this one"),
        }
        bound
    }

    #[track_caller]
    const fn checked_length(&self, length: Bound) -> u64 {
        match (self.json_type, length) {
            (JsonType::Bool, _) => panic!("a `bool` has no length; remove this bound"),
            (JsonType::Integer { .. } | JsonType::F32 | JsonType::F64, _) => {
                panic!("a number has no length; write `min` or `max`")
            }
            (_, Bound::Int(length)) if 0 <= length && length <= u64::MAX as i128 => length as u64,
            _ => panic!("a length is a whole number, 0 or more"),
        }
    }
}

/// Turns a constant of any numeric type into a bound. The macro passes it cast both ways.
pub const fn bound_of(integer: i128, float: f64) -> Bound {
    if integer as f64 == float {
        Bound::Int(integer)
    } else {
        Bound::Float(float)
    }
}

const fn is_below(one: Bound, other: Bound) -> bool {
    match (one, other) {
        (Bound::Int(a), Bound::Int(b)) => a < b,
        (Bound::Int(a), Bound::Float(b)) => (a as f64) < b,
        (Bound::Float(a), Bound::Int(b)) => a < b as f64,
        (Bound::Float(a), Bound::Float(b)) => a < b,
    }
}

/// Undoes the widening of an `f32` constant: `0.1f32` is 0.10000000149 as an `f64`, and as a `min`
/// would refuse 0.1.
const fn shortest_decimal(widened: f64) -> f64 {
    let mut scale = 1.0;
    while widened as f32 as f64 == widened && scale < 1e22 {
        let short = (widened * scale).round() / scale;
        if short as f32 == widened as f32 {
            return short;
        }
        scale *= 10.0;
    }
    widened
}

/// What the compiler can tell about an argument's JSON from its Rust type.
#[derive(Clone, Copy)]
pub enum JsonType {
    Integer {
        min: i128,
        max: i128,
    },
    F32,
    F64,
    Bool,
    Text,
    /// A list or a map.
    Collection,
    /// Any other type. Its options are checked against its schema at startup.
    Unknown,
}

/// Finds the JSON type of any `T`. Rust prefers the inherent constant, which exists if `T` is a
/// [`KnownJsonType`], and otherwise takes that of [`UnknownJsonType`].
pub struct JsonTypeOf<T>(PhantomData<T>);

impl<T: KnownJsonType> JsonTypeOf<T> {
    pub const JSON_TYPE: JsonType = T::JSON_TYPE;
}

/// Supplies the fallback for [`JsonTypeOf`].
pub trait UnknownJsonType {
    const JSON_TYPE: JsonType = JsonType::Unknown;
}

impl<T> UnknownJsonType for JsonTypeOf<T> {}

/// A standard type whose JSON type is known at compile time.
pub trait KnownJsonType {
    const JSON_TYPE: JsonType;
}

macro_rules! json_types {
    ($($json_type:expr => $([$($generics:tt)*] $ty:ty),*;)*) => {$($(
        impl<$($generics)*> KnownJsonType for $ty {
            const JSON_TYPE: JsonType = $json_type;
        }
    )*)*};
}

json_types! {
    JsonType::F32 => [] f32;
    JsonType::F64 => [] f64;
    JsonType::Bool => [] bool;
    JsonType::Text => [] String, [] str, [] char, [] PathBuf, [] Cow<'_, str>;
    JsonType::Collection => [T] Vec<T>, [T] VecDeque<T>, [T] [T], [T, const N: usize] [T; N],
        [T] BTreeSet<T>, [T, S] HashSet<T, S>, [K, V] BTreeMap<K, V>, [K, V, S] HashMap<K, V, S>,
        [] serde_json::Map<String, serde_json::Value>;
    T::JSON_TYPE => [T: KnownJsonType] Option<T>, [T: KnownJsonType + ?Sized] Box<T>;
    JsonType::Integer { min: 0, max: i128::MAX } => [] u128;
}

macro_rules! integers {
    ($($ty:ty),*) => {$(json_types! {
        JsonType::Integer { min: <$ty>::MIN as i128, max: <$ty>::MAX as i128 } => [] $ty;
        JsonType::Integer { min: Self::MIN.get() as i128, max: <$ty>::MAX as i128 } => [] NonZero<$ty>;
    })*};
}

integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, usize);
