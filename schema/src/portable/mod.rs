//! Schemas that every client accepts, made from what schemars says about a Rust type.
//!
//! Each type is first brought to one normal form, which is what gets enforced. What gets published
//! is that form, less what clients trip on.

mod definitions;
mod normalise;
mod null;
mod objects;
mod params;
mod publish;
mod unions;

pub use self::{
    normalise::SchemaFn,
    params::{Bound, Param},
};
pub(crate) use self::{
    normalise::of_type,
    params::of_params,
    publish::{mentions_null, publish},
};
