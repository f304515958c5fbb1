//! The context of one call.

mod ask;
mod built;
mod context;
mod from_call;
mod host;
mod once;
mod work;

pub use ask::{Answer, Ask, Root, Sample};
pub(crate) use built::Built;
pub use context::Ctx;
pub use from_call::FromCall;
pub use host::LogLevel;
pub(crate) use host::{Accept, Capabilities, Capability, Host, Question, Sampling};
pub use work::Steps;
