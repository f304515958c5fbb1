//! Keeps a tool's reply within its `max_result`.
//!
//! A result is cut after the middleware, and before a task's or an `at_most_once` call's is stored.
//! All of its parts are written out then, so `read_result` only has to hand one over.

mod budget;
mod handle;
mod pages;
mod part;
mod remainders;
mod text;

pub(super) use budget::{cut, may_be_too_long};
pub use handle::cursor_among;
pub use remainders::{READ_RESULT, Remainders};
