//! The context of one call.

mod ask;
mod cache;
mod context;
mod from_call;
mod host;
mod once;
mod work;

pub use ask::{Answer, Ask, Root, Sample};
pub use cache::FromCallCache;
pub use context::Ctx;
pub use from_call::FromCall;
pub use host::LogLevel;
pub use host::{AcceptAnswer, CallContext, InputRequest, SamplingRequest};
pub use work::Steps;
