//! What bounds a caller: rate, size, nesting, memory and calls at once.

mod estimate;
mod limiter;
mod pool;
mod questions;
mod rate;

pub use limiter::Visit;
pub use limiter::{Limiter, QuotaKey};
pub use pool::Permit;
