use std::{marker::PhantomData, ops::Deref, sync::Arc};

use futures_util::future::BoxFuture;
use schemars::SchemaGenerator;
use serde_json::Value;

use super::{Skill, Source, State};
use crate::{
    api::{Domain, FromSettings, SchemaFn, StartError, Startup, ToolError},
    platform::assume_send,
};

/// One `#[mcp_domain]`.
pub struct DomainEntry {
    pub name: &'static str,
    /// The doc comment; may be empty.
    pub instructions: &'static str,
    pub source: Source,
    pub skills: &'static [Skill],
    pub build: fn() -> Build,
}

/// How a domain's state comes to be, unless the builder is given one.
pub enum Build {
    /// A unit struct, or one with `Default`.
    Unit(fn() -> Arc<State>),
    FromSettings(Starter),
    /// The struct has fields and neither [`FromSettings`] nor `Default`.
    ReadyMadeOnly,
}

/// Finds a domain's [`Build`]: a method call lands here if `D` implements [`FromSettings`], and
/// otherwise goes on, through `Deref`, to [`DefaultOf`] and then to [`WithoutSettings`].
pub struct BuildOf<D>(pub PhantomData<D>);

impl<D: FromSettings + Domain> BuildOf<D> {
    pub fn or(&self, _: Build) -> Build {
        Build::FromSettings(Starter::of::<D>())
    }
}

pub struct DefaultOf<D>(PhantomData<D>);

impl<D: Default + Send + Sync + 'static> DefaultOf<D> {
    pub fn or(&self, _: Build) -> Build {
        Build::Unit(|| Arc::new(D::default()))
    }
}

pub struct WithoutSettings;

impl WithoutSettings {
    pub fn or(&self, fallback: Build) -> Build {
        fallback
    }
}

impl<D> Deref for BuildOf<D> {
    type Target = DefaultOf<D>;

    fn deref(&self) -> &DefaultOf<D> {
        &DefaultOf(PhantomData)
    }
}

impl<D> Deref for DefaultOf<D> {
    type Target = WithoutSettings;

    fn deref(&self) -> &WithoutSettings {
        &WithoutSettings
    }
}

/// A [`FromSettings`] implementation, with its types erased.
pub struct Starter {
    pub(crate) settings: SchemaFn,
    pub(crate) start: StartFn,
    pub(crate) check: fn(&State) -> BoxFuture<'_, Result<(), ToolError>>,
    pub(crate) stop: fn(&State) -> BoxFuture<'_, ()>,
}

type StartFn = fn(Value, &Startup) -> BoxFuture<'_, Result<Arc<State>, StartError>>;

impl Starter {
    pub fn of<D: FromSettings + Send + Sync + 'static>() -> Self {
        Self {
            settings: SchemaGenerator::subschema_for::<D::Settings>,
            start: |settings, startup| {
                Box::pin(async move {
                    let settings =
                        serde_path_to_error::deserialize(settings).map_err(bad_setting)?;
                    Ok(Arc::new(assume_send(D::start(settings, startup)).await?) as Arc<State>)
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

/// The registry keeps each state under its domain's name, which is unique.
pub fn downcast<D: 'static>(state: &State) -> &D {
    state.downcast_ref().expect("the state of this domain")
}
