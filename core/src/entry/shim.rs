//! The helpers that a function's shim calls.
//!
//! For each function, the macro writes a small non-generic function, the shim. It reads each
//! argument with [`Argument::take`], gets the injected parameters, and calls the user's function.
//! It then boxes the result with [`from_future`], or with [`from_result`] for a plain `fn`.
//! `macros/src/function/emit.snap` shows one.
//!
//! The helpers are generic over argument and return types but never over the user's function, so
//! each is compiled once however many tools use a type. The macros name the traits here as `<T as
//! Trait>::item`, because rustc then words a missing implementation the same way at each mention,
//! and reports it once.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{CallFuture, ParamType, ShimArguments, ShimResult, Type, is_optional};
use crate::{
    api::{ExpectedError, Output, ToolError, error::outermost},
    platform::{AnyFuture, assume_send},
};

/// `None`, under a name. A shim counts as the user's code, where clippy would object to a literal
/// `None` or `Some`.
pub const SHIM_UNREADABLE: ShimResult<'static> = None;

/// `Some`, under a name, for the same reason as [`SHIM_UNREADABLE`].
#[inline]
pub fn shim_ok(running: CallFuture<'_>) -> ShimResult<'_> {
    Some(running)
}

/// Converts an `async fn`'s result when its future is ready. The shim has boxed that future
/// already.
pub fn from_future<'a, R: 'a, T: 'a>(
    future: Box<AnyFuture<'a, R>>,
    finish: fn(R) -> Result<T, ToolError>,
) -> CallFuture<'a, T> {
    Box::pin(assume_send(
        async move { finish(Box::into_pin(future).await) },
    ))
}

/// Wraps the result of a plain `fn` as a future.
pub fn from_result(result: Result<Output, ToolError>) -> CallFuture<'static> {
    Box::pin(std::future::ready(result))
}

/// A type that the model can supply as an argument.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument",
    label = "needs `Deserialize` and `JsonSchema`",
    note = "put `#[derive(serde::Deserialize, schemars::JsonSchema)]` on a type of your own",
    note = "for another crate's type, turn on its `serde` feature and the matching one of schemars: `uuid1`, `chrono04`, `jiff02`, `url2`, `rust_decimal1`",
    note = "`Ctx`, `Caller`, the domain's struct and `FromCall` types are not arguments: take them by reference"
)]
pub trait Argument: Sized {
    const TYPE: &'static ParamType;
    fn take(args: &ShimArguments<'_>, index: usize) -> Option<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Argument for T {
    const TYPE: &'static ParamType = &ParamType {
        schema: Type::of::<T>(),
        is_optional: is_optional::<T>,
    };

    fn take(args: &ShimArguments<'_>, index: usize) -> Option<T> {
        args.take(index)
    }
}

/// An argument of a tool with an `input_schema`, which needs no schema of its own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument",
    label = "needs `Deserialize`",
    note = "put `#[derive(serde::Deserialize)]` on your type"
)]
pub trait ArgumentWithoutSchema: Sized {
    const TYPE: &'static ParamType;
    fn take(args: &ShimArguments<'_>, index: usize) -> Option<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> ArgumentWithoutSchema for T {
    const TYPE: &'static ParamType = &ParamType {
        schema: Type::of::<Value>(),
        is_optional: is_optional::<T>,
    };

    fn take(args: &ShimArguments<'_>, index: usize) -> Option<T> {
        args.take(index)
    }
}

/// A type that an `enabled` function can return.
#[diagnostic::on_unimplemented(
    message = "an `enabled` function cannot return `{Self}`",
    label = "must return `bool` or `Result<(), impl Display>`",
    note = "write `fn(&YourDomain) -> bool`, without `async`"
)]
pub trait EnabledOutput {
    fn into_reason(self) -> Result<(), String>;
}

#[diagnostic::do_not_recommend]
impl EnabledOutput for bool {
    fn into_reason(self) -> Result<(), String> {
        if self { Ok(()) } else { Err(String::new()) }
    }
}

#[diagnostic::do_not_recommend]
impl<E: Display> EnabledOutput for Result<(), E> {
    fn into_reason(self) -> Result<(), String> {
        self.map_err(|reason| reason.to_string())
    }
}

/// A type that a `complete` function can return.
#[diagnostic::on_unimplemented(
    message = "a `complete` function cannot return `{Self}`",
    label = "must return `Vec<String>`, or a `Result` of it"
)]
pub trait CompleteOutput {
    fn into_values(self) -> Result<Vec<String>, ToolError>;
}

#[diagnostic::do_not_recommend]
impl CompleteOutput for Vec<String> {
    fn into_values(self) -> Result<Vec<String>, ToolError> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl<E: Into<ToolError>> CompleteOutput for Result<Vec<String>, E> {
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
pub type ClassifyFn = fn(&anyhow::Error) -> Option<ToolError>;

pub fn classify<E: ExpectedError + Send + Sync>(error: &anyhow::Error) -> Option<ToolError> {
    // A `Box<E>` is an error of its own type.
    let boxed = || outermost::<Box<E>>(error).map(|boxed| &**boxed);
    outermost::<E>(error).or_else(boxed)?.expected()
}
