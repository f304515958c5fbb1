//! Compile errors for a type that *does* implement something, which a trait bound cannot express.
//!
//! The macros emit a statement such as `ArgumentCheck::<T>::TYPE.check()`, and method resolution
//! decides what it means:
//!
//! 1. If `T` matches the check's own `impl` block, the call resolves to the `check` method there.
//!    That method needs a trait that nothing implements, so rustc prints that trait's
//!    `on_unimplemented` message at the user's type.
//! 2. For any other `T` there is no such method, and the call goes through `Deref` to
//!    [`PassingCheck::check`], which does nothing.

use std::{borrow::Cow, marker::PhantomData, ops::Deref};

use serde::de::DeserializeOwned;

use crate::api::FromCall;

/// What every check derefs to, for the types that it has nothing against.
pub struct PassingCheck;

impl PassingCheck {
    pub fn check(&self) {}
}

macro_rules! type_check {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub struct $name<T>(PhantomData<T>);

        impl<T> $name<T> {
            pub const TYPE: Self = Self(PhantomData);
        }

        impl<T> Deref for $name<T> {
            type Target = PassingCheck;

            fn deref(&self) -> &PassingCheck {
                &PassingCheck
            }
        }
    };
}

type_check! {
    /// Refuses `Result<T, String>` as a return type. `?` must turn any error into a
    /// [`ToolError`](crate::ToolError), text included, so no bound can rule text out.
    ReturnTypeCheck
}

impl<T, E: TextError> ReturnTypeCheck<Result<T, E>> {
    pub fn check(&self)
    where
        E: AllowedErrorType,
    {
    }
}

/// An error type that is only text.
pub trait TextError {}

impl TextError for String {}
impl TextError for &str {}
impl TextError for Cow<'_, str> {}

/// Never implemented. It carries the message of [`ReturnTypeCheck`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the error of a `Result` here",
    label = "the client would see only `INTERNAL_ERROR`",
    note = "return `Result<_, ToolError>`: the model reads `ToolError::bad_input(text)` or `ToolError::new(code, text)`, and only the log gets `ToolError::internal(text)`"
)]
pub trait AllowedErrorType {}

type_check! {
    /// Refuses a domain that is also [`FromCall`].
    DomainCheck
}

impl<D: FromCall> DomainCheck<D> {
    pub fn check(&self)
    where
        D: AllowedDomainType,
    {
    }
}

/// Never implemented. It carries the message of [`DomainCheck`].
#[diagnostic::on_unimplemented(
    message = "the domain `{Self}` cannot also be `FromCall`",
    label = "built once, at startup",
    note = "implement `FromCall` for another type, which can reach this one with `ctx.state()`"
)]
pub trait AllowedDomainType {}

type_check! {
    /// Refuses a [`FromCall`] type as an argument, which it could be if it also had `Deserialize`.
    ArgumentCheck
}

impl<T: FromCallArgument> ArgumentCheck<T> {
    pub fn check(&self)
    where
        T: AllowedArgumentType,
    {
    }
}

/// A `FromCall` type that would compile as an argument. Those without `Deserialize` are refused by
/// [`Argument`](super::Argument) already.
pub trait FromCallArgument {}

impl<T: FromCall + DeserializeOwned> FromCallArgument for T {}
impl<T: FromCall + DeserializeOwned> FromCallArgument for Option<T> {}

/// Never implemented. It carries the message of [`ArgumentCheck`].
#[diagnostic::on_unimplemented(
    message = "as an argument, `{Self}` would be chosen by the model",
    label = "the server builds a `FromCall` type only for a reference",
    note = "take it as `&T`, or as `Option<&T>`"
)]
pub trait AllowedArgumentType {}

type_check! {
    /// Refuses a `domain` in quotes whose struct is not at the crate root.
    DomainNameCheck
}

impl<T: MissingStruct> DomainNameCheck<T> {
    pub fn check(&self)
    where
        T: StructAtRoot,
    {
    }
}

/// The macro's stand-in for a struct that the crate root lacks.
pub trait MissingStruct {}

/// Never implemented. It carries the message of [`DomainNameCheck`].
#[diagnostic::on_unimplemented(
    message = "this `domain` stands for a struct `{Self}` at the crate root, and there is none",
    label = "names a struct, whatever `name` its `#[mcp_domain]` gives it",
    note = "write the domain's own struct without quotes, as in `domain = YourStruct` or `domain = path::YourStruct`"
)]
pub trait StructAtRoot {}
