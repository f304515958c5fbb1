//! The context of one call.

mod ask;
mod context;
mod host;
mod once;
mod work;

pub use ask::{Answer, Ask, Root, Sample};
pub use context::Ctx;
pub use host::LogLevel;
pub(crate) use host::{Capabilities, Capability, Host, Question};
pub use work::Steps;
