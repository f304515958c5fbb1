//! What the compiler can tell about an argument's JSON from its Rust type.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    marker::PhantomData,
    num::NonZero,
    path::PathBuf,
};

#[derive(Clone, Copy)]
pub enum Shape {
    Integer {
        min: i128,
        max: i128,
    },
    F32,
    F64,
    Bool,
    Text,
    /// A list or a map.
    TaskDelivery,
    /// A user's own type, which only its schema can tell about, at startup.
    Unknown,
}

/// `ShapeOf::<T>::SHAPE` is the inherent constant if `T` is [`Shaped`], and otherwise that of
/// [`UnknownShape`].
pub struct ShapeOf<T>(PhantomData<T>);

impl<T: Shaped> ShapeOf<T> {
    pub const SHAPE: Shape = T::SHAPE;
}

pub trait UnknownShape {
    const SHAPE: Shape = Shape::Unknown;
}

impl<T> UnknownShape for ShapeOf<T> {}

pub trait Shaped {
    const SHAPE: Shape;
}

macro_rules! shapes {
    ($($shape:expr => $([$($generics:tt)*] $ty:ty),*;)*) => {$($(
        impl<$($generics)*> Shaped for $ty {
            const SHAPE: Shape = $shape;
        }
    )*)*};
}

shapes! {
    Shape::F32 => [] f32;
    Shape::F64 => [] f64;
    Shape::Bool => [] bool;
    Shape::Text => [] String, [] str, [] char, [] PathBuf, [] Cow<'_, str>;
    Shape::TaskDelivery => [T] Vec<T>, [T] VecDeque<T>, [T] [T], [T, const N: usize] [T; N],
        [T] BTreeSet<T>, [T, S] HashSet<T, S>, [K, V] BTreeMap<K, V>, [K, V, S] HashMap<K, V, S>,
        [] serde_json::Map<String, serde_json::Value>;
    T::SHAPE => [T: Shaped] Option<T>, [T: Shaped + ?Sized] Box<T>;
    Shape::Integer { min: 0, max: i128::MAX } => [] u128;
}

macro_rules! integers {
    ($($ty:ty),*) => {$(shapes! {
        Shape::Integer { min: <$ty>::MIN as i128, max: <$ty>::MAX as i128 } => [] $ty;
        Shape::Integer { min: Self::MIN.get() as i128, max: <$ty>::MAX as i128 } => [] NonZero<$ty>;
    })*};
}

integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, usize);
