use std::{marker::PhantomData, ops::Deref, sync::Arc};

use futures_util::future::BoxFuture;
use schemars::SchemaGenerator;
use serde_json::Value;

use super::{DomainState, SkillEntry, SourceLocation};
use crate::{
    api::{Domain, DomainId, FromSettings, SchemaFn, StartError, Startup, ToolError},
    platform::assume_send,
};

/// One `#[mcp_domain]`.
pub struct DomainEntry {
    pub id: DomainId,
    /// The doc comment; may be empty.
    pub instructions: &'static str,
    pub source: SourceLocation,
    pub skills: &'static [SkillEntry],
    pub build: fn() -> Constructor,
}

/// How a domain's state is built, unless `Builder::state` provides one.
pub enum Constructor {
    /// A unit struct, or one with `Default`.
    WithoutSettings(fn() -> Arc<DomainState>),
    FromSettings(FromSettingsFns),
    /// The struct has fields and neither [`FromSettings`] nor `Default`.
    ProvidedOnly,
}

/// Picks a domain's [`Constructor`] by method resolution. A call of `or` resolves here if `D`
/// implements [`FromSettings`]. Otherwise it goes through `Deref` to [`DefaultConstructorOf`], and
/// then to [`NoConstructor`].
pub struct ConstructorOf<D>(pub PhantomData<D>);

impl<D: FromSettings + Domain> ConstructorOf<D> {
    pub fn or(&self, _: Constructor) -> Constructor {
        Constructor::FromSettings(FromSettingsFns::of::<D>())
    }
}

/// The second choice of [`ConstructorOf`], for a domain that implements `Default`.
pub struct DefaultConstructorOf<D>(PhantomData<D>);

impl<D: Default + Send + Sync + 'static> DefaultConstructorOf<D> {
    pub fn or(&self, _: Constructor) -> Constructor {
        Constructor::WithoutSettings(|| Arc::new(D::default()))
    }
}

/// The last choice of [`ConstructorOf`], which returns the macro's fallback.
pub struct NoConstructor;

impl NoConstructor {
    pub fn or(&self, fallback: Constructor) -> Constructor {
        fallback
    }
}

impl<D> Deref for ConstructorOf<D> {
    type Target = DefaultConstructorOf<D>;

    fn deref(&self) -> &DefaultConstructorOf<D> {
        &DefaultConstructorOf(PhantomData)
    }
}

impl<D> Deref for DefaultConstructorOf<D> {
    type Target = NoConstructor;

    fn deref(&self) -> &NoConstructor {
        &NoConstructor
    }
}

/// A [`FromSettings`] implementation, with its types erased.
pub struct FromSettingsFns {
    pub(crate) settings: SchemaFn,
    pub(crate) start: StartFn,
    pub(crate) check: fn(&DomainState) -> BoxFuture<'_, Result<(), ToolError>>,
    pub(crate) stop: fn(&DomainState) -> BoxFuture<'_, ()>,
}

type StartFn = fn(Value, &Startup) -> BoxFuture<'_, Result<Arc<DomainState>, StartError>>;

impl FromSettingsFns {
    pub fn of<D: FromSettings + Send + Sync + 'static>() -> Self {
        Self {
            settings: SchemaGenerator::subschema_for::<D::Settings>,
            start: |settings, startup| {
                Box::pin(async move {
                    let settings =
                        serde_path_to_error::deserialize(settings).map_err(bad_setting)?;
                    Ok(Arc::new(assume_send(D::start(settings, startup)).await?)
                        as Arc<DomainState>)
                })
            },
            check: |state| Box::pin(assume_send(downcast::<D>(state).check())),
            stop: |state| Box::pin(assume_send(downcast::<D>(state).stop())),
        }
    }
}

fn bad_setting(error: serde_path_to_error::Error<serde_json::Error>) -> StartError {
    let name = error.path().to_string().to_uppercase();
    StartError::new(format!("{name} is not valid: {}", error.inner()))
}

/// Gives a domain's state its type back. It cannot fail, since a function is given only states of
/// its domain's type.
pub fn downcast<D: 'static>(state: &DomainState) -> &D {
    state.downcast_ref().expect("the state of this domain")
}
