//! The parameters that the server supplies, such as `&Ctx` or a reference to a `FromCall` type.
//!
//! A shim is not async, so a `FromCall` value must be built before the shim runs. Such a
//! parameter's type has a [`PrepareFn`], which builds the value and attaches it to the context. The
//! shim then borrows it with [`InjectedParam::get`].

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{DomainState, downcast};
use crate::api::{Caller, Ctx, FromCall, ToolError};

/// Builds one parameter's value and attaches it to the context.
pub type PrepareFn = fn(&mut Ctx) -> BoxFuture<'_, Result<(), ToolError>>;

/// A parameter that the server supplies to a function of the domain `D`. `Which` only keeps the
/// implementations apart.
#[diagnostic::on_unimplemented(
    message = "the server cannot supply `{Self}` to a function of the domain `{D}`",
    label = "not `&Ctx`, `&Caller`, `&{D}` or a reference to a `FromCall` type",
    note = "for an argument that the model supplies, take an owned type",
    note = "for a value that the server builds for each call, implement `FromCall`; only such a type can be taken as `Option<&T>`",
    note = "for another domain's state, take `&Ctx` and call `ctx.state()`"
)]
pub trait InjectedParam<'a, D, Which> {
    const PREPARE: Option<PrepareFn> = None;
    fn get(state: &'a DomainState, ctx: &'a Ctx) -> Self;
}

#[diagnostic::do_not_recommend]
impl<'a, D> InjectedParam<'a, D, Ctx> for &'a Ctx {
    fn get(_: &'a DomainState, ctx: &'a Ctx) -> Self {
        ctx
    }
}

#[diagnostic::do_not_recommend]
impl<'a, D> InjectedParam<'a, D, Ctx> for &'a Caller {
    fn get(_: &'a DomainState, ctx: &'a Ctx) -> Self {
        ctx.caller()
    }
}

#[diagnostic::do_not_recommend]
impl<'a, D: 'static> InjectedParam<'a, D, ()> for &'a D {
    fn get(state: &'a DomainState, _: &'a Ctx) -> Self {
        downcast(state)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, D, T: FromCall> InjectedParam<'a, D, Ctx> for &'a T {
    const PREPARE: Option<PrepareFn> = Some(|ctx| Box::pin(build_and_attach::<T>(ctx, false)));

    fn get(_: &'a DomainState, ctx: &'a Ctx) -> Self {
        attached(ctx).expect("`PREPARE` fails if the value is absent")
    }
}

#[diagnostic::do_not_recommend]
impl<'a, D, T: FromCall> InjectedParam<'a, D, Ctx> for Option<&'a T> {
    const PREPARE: Option<PrepareFn> = Some(|ctx| Box::pin(build_and_attach::<T>(ctx, true)));

    fn get(_: &'a DomainState, ctx: &'a Ctx) -> Self {
        attached(ctx)
    }
}

/// A built value in the context's extensions. The type is private, so middleware cannot attach one
/// of its own.
struct InjectedValue<T>(Option<Arc<T>>);

async fn build_and_attach<T: FromCall>(ctx: &mut Ctx, is_optional: bool) -> Result<(), ToolError> {
    let value = match ctx.get::<T>().await {
        Err(error) if is_optional && error.is_absent() => None,
        built => Some(built?),
    };
    ctx.attach(Box::new(InjectedValue(value)));
    Ok(())
}

fn attached<T: FromCall>(ctx: &Ctx) -> Option<&T> {
    let InjectedValue(value) = ctx
        .extension::<InjectedValue<T>>()
        .expect("`PREPARE` has run");
    value.as_deref()
}
