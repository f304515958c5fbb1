//! Turns schemars' output into schemas that every client accepts.
//!
//! `normalise` first brings a schema to a normal form, in which definitions are inlined, structs
//! refuse unknown keys, and unions are as simple as they can be. That form is what the server
//! enforces. `publish` then removes what some clients refuse, such as null types and unknown
//! formats, and says it in the description instead.

pub(crate) mod bounds;
mod definitions;
mod newtypes;
mod normalise;
mod null;
mod objects;
mod publish;
mod unions;

pub use self::{bounds::Bound, normalise::SchemaFn};
pub(crate) use self::{
    definitions::target,
    normalise::{generator, normal_form, of_schema, of_type},
    publish::{hide_unpublished, mentions_null, publish},
};
