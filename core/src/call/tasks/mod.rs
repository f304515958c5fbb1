//! Calls that are on record in the store: tasks, and `at_most_once` calls.
//!
//! Both have one kind of record, so one write claims a key and creates its task. The innermost
//! `Next::run` waits until it is stored. The whole call then goes on, middleware and all, on a Tokio
//! task of its own, and what is stored at its end is what a client would have been sent.
//!
//! A process holds a record's lease for as long as it runs a round. A task that waits for answers
//! has no lease and no process: whichever replica gets the last answer runs the next round.

mod digest;
mod end;
mod error;
mod hold;
mod keeper;
mod later_rounds;
mod ledger;
mod run;
mod start;
mod task;
mod tools;

pub use error::TaskError;
pub use keeper::{Reader, Tasks};
