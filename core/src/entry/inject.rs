//! The parameters that the server supplies.
//!
//! A shim does not wait, so what must be built is built before it runs: each parameter's type
//! names its [`Need`], which leaves the value in the context for [`Injected::get`].

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;

use super::{State, downcast, judge::judge};
use crate::api::{Caller, Ctx, FromCall, ToolError};

pub type Need = fn(&mut Ctx) -> BoxFuture<'_, Result<(), ToolError>>;

/// A parameter that the server supplies to a function of the domain `D`. `Which` only keeps the
/// implementations apart.
#[diagnostic::on_unimplemented(
    message = "the server cannot supply `{Self}` to a function of the domain `{D}`",
    label = "not `&Ctx`, `&Caller`, `&{D}` or a reference to a `FromCall` type",
    note = "for an argument that the model supplies, take an owned type",
    note = "for a value that the server builds for each call, implement `FromCall`; only such a type can be taken as `Option<&T>`",
    note = "for another domain's state, take `&Ctx` and call `ctx.state()`"
)]
pub trait Injected<'a, D, Which> {
    const NEED: Option<Need> = None;
    fn get(state: &'a State, ctx: &'a Ctx) -> Self;
}

#[diagnostic::do_not_recommend]
impl<'a, D> Injected<'a, D, Ctx> for &'a Ctx {
    fn get(_: &'a State, ctx: &'a Ctx) -> Self {
        ctx
    }
}

#[diagnostic::do_not_recommend]
impl<'a, D> Injected<'a, D, Ctx> for &'a Caller {
    fn get(_: &'a State, ctx: &'a Ctx) -> Self {
        ctx.caller()
    }
}

#[diagnostic::do_not_recommend]
impl<'a, D: 'static> Injected<'a, D, ()> for &'a D {
    fn get(state: &'a State, _: &'a Ctx) -> Self {
        downcast(state)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, D, T: FromCall> Injected<'a, D, Ctx> for &'a T {
    const NEED: Option<Need> = Some(|ctx| Box::pin(lend::<T>(ctx, false)));

    fn get(_: &'a State, ctx: &'a Ctx) -> Self {
        lent(ctx).expect("its need does not let it be absent")
    }
}

#[diagnostic::do_not_recommend]
impl<'a, D, T: FromCall> Injected<'a, D, Ctx> for Option<&'a T> {
    const NEED: Option<Need> = Some(|ctx| Box::pin(lend::<T>(ctx, true)));

    fn get(_: &'a State, ctx: &'a Ctx) -> Self {
        lent(ctx)
    }
}

/// It is private, so no other extension can pose as a built value.
struct Lent<T>(Option<Arc<T>>);

async fn lend<T: FromCall>(ctx: &mut Ctx, is_optional: bool) -> Result<(), ToolError> {
    let value = match ctx.get::<T>().await {
        Err(error) if is_optional && error.is_absent() => None,
        built => Some(built?),
    };
    ctx.attach(Box::new(Lent(value)));
    Ok(())
}

fn lent<T: FromCall>(ctx: &Ctx) -> Option<&T> {
    let Lent(value) = ctx.extension::<Lent<T>>().expect("its need has been met");
    value.as_deref()
}

judge! {
    /// Refuses a domain that is also [`FromCall`].
    Declared
}

impl<D: FromCall> Declared<D> {
    pub fn check(&self)
    where
        D: BuiltOneWay,
    {
    }
}

#[diagnostic::on_unimplemented(
    message = "the domain `{Self}` cannot also be `FromCall`",
    label = "built once, at startup",
    note = "implement `FromCall` for another type, which can reach this one with `ctx.state()`"
)]
pub trait BuiltOneWay {}

judge! {
    /// Refuses a [`FromCall`] type as an argument, which it could be if it also had `Deserialize`.
    Owned
}

impl<T: Supplied> Owned<T> {
    pub fn check(&self)
    where
        T: ChosenByTheModel,
    {
    }
}

/// Any other such type is refused as an [`Argument`](super::Argument) already.
pub trait Supplied {}

impl<T: FromCall + DeserializeOwned> Supplied for T {}
impl<T: FromCall + DeserializeOwned> Supplied for Option<T> {}

#[diagnostic::on_unimplemented(
    message = "as an argument, `{Self}` would be chosen by the model",
    label = "the server builds a `FromCall` type only for a reference",
    note = "take it as `&T`, or as `Option<&T>`"
)]
pub trait ChosenByTheModel {}
