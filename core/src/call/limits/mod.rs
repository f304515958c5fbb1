//! What bounds a caller: rate, size, nesting, memory and calls at once.

mod admission;
mod pool;
mod questions;
mod rate;
mod weight;

pub use admission::Visit;
pub use admission::{Limiter, QuotaKey};
pub use pool::Permit;
