//! Handles a value that its schema refuses.
//!
//! `repair` first converts the parts that can mean only one thing, such as `"20"` for an integer.
//! If the value is still invalid, `report` lists each problem in words that a model can act on.
//! Both walk the schema's graph beside the value, within a [`WorkBudget`].

mod branches;
mod budget;
pub(crate) mod excerpt;
mod expected;
mod nearest;
mod problems;
mod repair;
mod report;

pub(crate) use self::{
    budget::WorkBudget,
    repair::{repair, retype},
    report::report,
};
pub use self::{
    excerpt::count,
    expected::in_words,
    nearest::{edit_distance, nearest},
    problems::{Problem, Problems},
};
