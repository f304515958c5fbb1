//! Checks `#[arg(...)]` against the parameter's type while the compiler evaluates the entry, which
//! is the first moment that aliases and constants are known. A panic here is a compile error, and
//! `#[track_caller]` puts it on the user's option.

use super::{Bound, ParamOptions, Shape};

/// The macro calls the methods in the order that they are written here.
pub struct Checked {
    shape: Shape,
    pub options: ParamOptions,
}

impl Checked {
    pub const fn new(shape: Shape) -> Self {
        Self {
            shape,
            options: ParamOptions::DEFAULT,
        }
    }

    #[track_caller]
    pub const fn min(&mut self, min: Bound) {
        self.options.min = Some(self.value(min));
    }

    #[track_caller]
    pub const fn max(&mut self, max: Bound) {
        let max = self.value(max);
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
        self.options.min_len = Some(self.length(min_len));
    }

    #[track_caller]
    pub const fn max_len(&mut self, max_len: Bound) {
        let max_len = self.length(max_len);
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
            matches!(self.shape, Shape::Text | Shape::Unknown),
            "`pattern` is for strings; remove it, or take a `String`"
        );
        self.options.pattern = Some(pattern);
    }

    #[track_caller]
    pub const fn default_number(&self, default: Bound) {
        match (self.shape, default) {
            (Shape::Integer { min, max }, Bound::Int(default)) => assert!(
                min <= default && default <= max,
                "the parameter's type cannot hold this default; change it, or widen the type"
            ),
            (Shape::F32 | Shape::F64 | Shape::Unknown, _) => {}
            _ => self.wrong_default(),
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
        if !matches!(self.shape, Shape::Text | Shape::Unknown) {
            self.wrong_default();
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
        if !matches!(self.shape, Shape::Bool | Shape::Unknown) {
            self.wrong_default();
        }
    }

    #[track_caller]
    const fn wrong_default(&self) {
        let advice = match self.shape {
            Shape::Integer { .. } => "the parameter is an integer; write a default such as `20`",
            Shape::F32 | Shape::F64 => "the parameter is a number; write a default such as `0.5`",
            Shape::Bool => "the parameter is a `bool`; write `default = true` or `default = false`",
            Shape::Text => "the parameter is a string; write its default in quotes",
            Shape::TaskDelivery | Shape::Unknown => {
                "the parameter is a collection; write a default such as `Vec::new()`"
            }
        };
        panic!("{}", advice);
    }

    #[track_caller]
    const fn value(&self, bound: Bound) -> Bound {
        if let Bound::Float(bound) = bound {
            assert!(
                bound.is_finite(),
                "JSON has no such number; remove this bound"
            );
        }
        match (self.shape, bound) {
            (Shape::Integer { min, max }, Bound::Int(bound)) => assert!(
                min <= bound && bound <= max,
                "the parameter's type cannot hold this bound; change it, or widen the type"
            ),
            (Shape::Integer { .. }, Bound::Float(_)) => {
                panic!("the parameter is an integer; write a whole number")
            }
            (Shape::F32, Bound::Float(bound)) => return Bound::Float(as_written(bound)),
            (Shape::F32 | Shape::F64 | Shape::Unknown, _) => {}
            (Shape::Text | Shape::TaskDelivery, _) => {
                panic!(
                    "`min` and `max` are for numbers; for a length, write `min_len` or `max_len`"
                )
            }
            (Shape::Bool, _) => panic!("a `bool` has no bounds; remove this one"),
        }
        bound
    }

    #[track_caller]
    const fn length(&self, length: Bound) -> u64 {
        match (self.shape, length) {
            (Shape::Bool, _) => panic!("a `bool` has no length; remove this bound"),
            (Shape::Integer { .. } | Shape::F32 | Shape::F64, _) => {
                panic!("a number has no length; write `min` or `max`")
            }
            (_, Bound::Int(length)) if 0 <= length && length <= u64::MAX as i128 => length as u64,
            _ => panic!("a length is a whole number, 0 or more"),
        }
    }
}

/// A constant of any numeric type, from its two casts.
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
const fn as_written(widened: f64) -> f64 {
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
