//! Schemas that every client accepts, made from what schemars says about a Rust type.
//!
//! Each type is first brought to one normal form, which is what gets enforced. What gets published
//! is that form, less what clients trip on.

mod aliases;
mod bounds;
mod definitions;
mod flatten;
mod graft;
mod normalise;
mod null;
mod objects;
mod params;
mod publish;
mod survey;
mod unions;

pub use self::{
    bounds::Bound,
    normalise::SchemaFn,
    params::{Param, Type},
};
pub(crate) use self::{
    definitions::target,
    normalise::of_type,
    params::{Flattened, of_params},
    publish::{hide_aliases, mentions_null, publish},
};
