//! What a function's shim calls. Everything here is generic in a type and never in a function, so
//! it is compiled once however many tools use that type.
//!
//! The macros name these traits as `<T as Trait>::item`. rustc then words a missing
//! implementation the same way at each mention, and reports it once.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Args, ParamType, Running, Started, Type, is_optional};
use crate::{
    api::{ExpectedError, Output, ToolError, error::head},
    platform::{AnyFuture, assume_send},
};

/// `None` and `Some` for a shim, where they would draw advice from clippy.
pub const UNREADABLE: Started<'static> = None;

#[inline]
pub fn started(running: Running<'_>) -> Started<'_> {
    Some(running)
}

/// Erases a function's return type. The shim has already erased the future's own.
pub fn run<'a, R: 'a, T: 'a>(
    future: Box<AnyFuture<'a, R>>,
    finish: fn(R) -> Result<T, ToolError>,
) -> Running<'a, T> {
    Box::pin(assume_send(
        async move { finish(Box::into_pin(future).await) },
    ))
}

/// What a plain `fn` has returned.
pub fn ran(result: Result<Output, ToolError>) -> Running<'static> {
    Box::pin(std::future::ready(result))
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument",
    label = "needs `Deserialize` and `JsonSchema`",
    note = "put `#[derive(serde::Deserialize, schemars::JsonSchema)]` on a type of your own",
    note = "for another crate's type, turn on its `serde` feature and the matching one of schemars: `uuid1`, `chrono04`, `jiff02`, `url2`, `rust_decimal1`",
    note = "`Ctx`, `Caller`, the domain's struct and `FromCall` types are not arguments: take them by reference"
)]
pub trait Argument: Sized {
    const TYPE: &'static ParamType;
    fn take(args: &Args<'_>, index: usize) -> Option<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Argument for T {
    const TYPE: &'static ParamType = &ParamType {
        schema: Type::of::<T>(),
        is_optional: is_optional::<T>,
    };

    fn take(args: &Args<'_>, index: usize) -> Option<T> {
        args.take(index)
    }
}

/// An argument of a tool with an `input_schema`, which needs no schema of its own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument",
    label = "needs `Deserialize`",
    note = "put `#[derive(serde::Deserialize)]` on your type"
)]
pub trait DescribedByHand: Sized {
    const TYPE: &'static ParamType;
    fn take(args: &Args<'_>, index: usize) -> Option<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> DescribedByHand for T {
    const TYPE: &'static ParamType = &ParamType {
        schema: Type::of::<Value>(),
        is_optional: is_optional::<T>,
    };

    fn take(args: &Args<'_>, index: usize) -> Option<T> {
        args.take(index)
    }
}

#[diagnostic::on_unimplemented(
    message = "an `enabled` function cannot return `{Self}`",
    label = "must return `bool` or `Result<(), impl Display>`",
    note = "write `fn(&YourDomain) -> bool`, without `async`"
)]
pub trait Verdict {
    fn into_reason(self) -> Result<(), String>;
}

#[diagnostic::do_not_recommend]
impl Verdict for bool {
    fn into_reason(self) -> Result<(), String> {
        if self { Ok(()) } else { Err(String::new()) }
    }
}

#[diagnostic::do_not_recommend]
impl<E: Display> Verdict for Result<(), E> {
    fn into_reason(self) -> Result<(), String> {
        self.map_err(|reason| reason.to_string())
    }
}

#[diagnostic::on_unimplemented(
    message = "a `complete` function cannot return `{Self}`",
    label = "must return `Vec<String>`, or a `Result` of it"
)]
pub trait Completions {
    fn into_values(self) -> Result<Vec<String>, ToolError>;
}

#[diagnostic::do_not_recommend]
impl Completions for Vec<String> {
    fn into_values(self) -> Result<Vec<String>, ToolError> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl<E: Into<ToolError>> Completions for Result<Vec<String>, E> {
    fn into_values(self) -> Result<Vec<String>, ToolError> {
        self.map_err(Into::into)
    }
}

/// A parameter type whose `default` may be an expression of type `V`. `How` only keeps the
/// implementations apart.
#[diagnostic::on_unimplemented(
    message = "this default does not fit the type `{Self}`",
    label = "must be a `{Self}` that implements `Serialize`",
    note = "or write the default as the literal that a client would send, such as `\"upper\"`"
)]
pub trait DefaultsTo<V, How> {
    fn json(value: V) -> Value;
}

macro_rules! defaults {
    ($(impl<$($t:ident)?> $value:ty => $param:ty, $how:literal;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($t: Serialize)?> DefaultsTo<$value, [(); $how]> for $param {
            fn json(value: $value) -> Value {
                serde_json::to_value(value).expect("a `default` that JSON can hold")
            }
        }
    )*};
}

defaults! {
    impl<T> T => T, 0;
    impl<T> T => Option<T>, 1;
    impl<> &str => String, 2;
    impl<> &str => Option<String>, 2;
}

/// An element of `EXPECTED_ERRORS`.
pub type Classify = fn(&anyhow::Error) -> Option<ToolError>;

pub fn classify<E: ExpectedError + Send + Sync>(error: &anyhow::Error) -> Option<ToolError> {
    // A `Box<E>` is an error of its own type.
    let boxed = || head::<Box<E>>(error).map(|boxed| &**boxed);
    head::<E>(error).or_else(boxed)?.expected()
}
