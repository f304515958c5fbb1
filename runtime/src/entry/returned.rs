//! Refuses `Result<T, String>` as a return type.
//!
//! `?` must turn any error into a [`ToolError`](crate::ToolError), text included, so no bound can
//! rule text out. A method call can: it lands on [`Returned`] if the error is text, and otherwise
//! goes on, through `Deref`, to [`Allowed`].

use std::{borrow::Cow, marker::PhantomData, ops::Deref};

pub struct Returned<R>(PhantomData<R>);

impl<R> Returned<R> {
    pub const TYPE: Self = Self(PhantomData);
}

impl<T, E: Text> Returned<Result<T, E>> {
    pub fn check(&self)
    where
        E: KnownToBeSafe,
    {
    }
}

pub trait Text {}

impl Text for String {}
impl Text for &str {}
impl Text for Cow<'_, str> {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the error of a `Result` here",
    label = "the client would see only `INTERNAL_ERROR`",
    note = "return `Result<_, ToolError>`: the model reads `ToolError::bad_input(text)` or `ToolError::new(code, text)`, and only the log gets `ToolError::internal(text)`"
)]
pub trait KnownToBeSafe {}

pub struct Allowed;

impl Allowed {
    pub fn check(&self) {}
}

impl<R> Deref for Returned<R> {
    type Target = Allowed;

    fn deref(&self) -> &Allowed {
        &Allowed
    }
}
