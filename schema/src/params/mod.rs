//! Builds the input schema of a function from its parameters.
//!
//! schemars describes each parameter's type, and `schema` adds the `#[arg]` options. But schemars
//! does not see everything that serde does: it omits aliases, and serde may silently drop keys in
//! flattened `Option`s and untagged enums. So at startup each type is also run against serde:
//!
//! - `locations` lists every subschema of a parameter, with the path to it.
//! - `probe` asks the type at such a path which field or variant names it takes.
//! - `trial` has the type read a value from `samples`, and returns serde's errors.
//! - `aliases` and `losses` draw conclusions from those answers.

mod aliases;
mod locations;
mod losses;
mod probe;
mod samples;
mod schema;
mod trial;

pub(crate) use self::schema::{Signature, of_params};
pub use self::{schema::Param, trial::Type};
