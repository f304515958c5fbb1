//! Refuses `Result<T, String>` as a return type.
//!
//! `?` must turn any error into a [`ToolError`](crate::ToolError), text included, so no bound can
//! rule text out.

use std::borrow::Cow;

use super::judge::judge;

judge!(Returned);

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
