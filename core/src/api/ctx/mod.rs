//! The context of one call.

mod ask;
mod cache;
mod call_context;
mod context;
mod from_call;
mod once;
mod steps;

pub use ask::{Answer, Ask, AskToOpen, Root, Sample};
pub use cache::FromCallCache;
pub use call_context::LogLevel;
pub use call_context::{AcceptAnswer, CallContext, InputRequest, SamplingRequest};
pub use context::Ctx;
pub use from_call::FromCall;
pub use steps::Steps;
