//! The input schema of a function, from its parameters. schemars describes their types, and serde
//! is asked about what schemars leaves out.

mod aliases;
mod flatten;
mod losses;
mod places;
mod rivals;
mod samples;
mod schema;
mod survey;
mod trial;
mod untagged;

pub(crate) use self::schema::of_params;
pub use self::{schema::Param, trial::Type};
