//! The one pipeline that every call takes, on every transport:
//!
//! ```text
//! find -> authorise -> admit -> repair and validate -> middleware -> run
//!      -> check the result -> result hooks -> observe
//! ```
//!
//! One pass through it is a *round*. A function that asks a question ends its round there, and runs
//! again from the top in the next round, with the answers so far.

mod arguments;
mod context;
mod invocation;
mod limits;
mod middleware;
mod observe;
mod outbox;
mod pipeline;
mod questions;
mod report;
mod round;
mod run;
mod state_cipher;

pub use arguments::{IgnoredArguments, ToolCall};
pub use context::{CallMonitor, CallState, FunctionStatus};
pub use invocation::{ClientContext, InputChannel, Invocation, Operation, trace_id_in};
pub use limits::{Limiter, Permit, QuotaKey};
pub use middleware::{Call, Middleware, Next, box_middleware};
pub use observe::{AsyncObserver, Finished, Observers};
pub use outbox::Outbox;
pub use pipeline::{AdmittedCall, CallGuard, CallHooks, CallRunner, Pipeline, ResultHook};
pub use questions::PendingInput;
pub use report::{CHECK_BEFORE_RETRY, rpc_error};
pub use round::{ResumeFrom, Resumption};
pub use state_cipher::StateCipher;
