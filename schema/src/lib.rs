//! JSON Schemas that every client accepts, and everything that holds values to them.
//!
//! - [`Input`] describes what a caller sends. It validates a value, repairs what can mean only one
//!   thing, and says in [`Problems`] what is still wrong. It then reads the value into Rust types.
//! - [`Output`] describes and checks a result.
//! - [`compare`] lists what changed between two schemas, and whether each change breaks a caller.
//! - [`fields`], [`in_words`] and [`PortabilityIssue`] describe a schema to people.
//!
//! ```
//! use serde_json::json;
//! use toolrack_schema::Input;
//!
//! let schema = json!({"type": "object", "properties": {"limit": {"type": "integer"}}});
//! let input = Input::hand_written(schema).unwrap();
//!
//! let mut arguments = json!({"limit": "20"});
//! input.check(&mut arguments).unwrap();
//! assert_eq!(arguments, json!({"limit": 20}));
//! ```

mod check;
mod compare;
mod decimal;
mod fields;
mod formats;
mod graph;
mod input;
mod keywords;
mod output;
mod params;
mod portability;
mod portable;
#[cfg(test)]
mod random;
mod read;

pub use check::{Problem, Problems, count, edit_distance, in_words, nearest};
pub use compare::{Change, changed, compare};
pub use fields::{Field, fields};
pub use formats::Direction;
pub use graph::verify;
pub use input::Input;
pub use output::{Checked, Output};
pub use params::{Param, Type};
pub use portability::PortabilityIssue;
pub use portable::{Bound, SchemaFn};
pub use read::Unreadable;
