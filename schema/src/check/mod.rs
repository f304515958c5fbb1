//! What happens to a value that its schema refuses: repair without loss, or a report in words.

mod branches;
mod excerpt;
mod expected;
mod fuel;
mod nearest;
mod problems;
mod repair;
mod report;
mod retype;
mod unquote;

pub use self::{
    excerpt::count,
    expected::in_words,
    nearest::nearest,
    problems::{Problem, Problems},
};
pub(crate) use self::{fuel::Fuel, repair::repair, report::report, retype::retype};
