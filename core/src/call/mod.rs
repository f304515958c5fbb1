//! The one pipeline that every call takes, on every transport:
//!
//! ```text
//! rate -> find -> authorise -> admit -> repair and validate -> middleware -> run
//!      -> check the result and cut it to fit -> observe
//! ```

mod access;
mod arguments;
mod context;
mod ending;
mod fit;
mod forms;
mod invocation;
mod limits;
mod middleware;
mod observe;
mod outbox;
mod permits;
mod pipeline;
mod questions;
mod round;
mod run;
mod seal;
mod search;
mod tasks;
mod tether;

pub use access::{authorise, find};
pub use arguments::IgnoredArguments;
pub use ending::{CHECK_BEFORE_RETRY, Ending, Failed};
pub use fit::{READ_RESULT, Remainders, cursor_among};
pub use invocation::{ClientContext, Invocation, Operation, Resumption, TaskDelivery};
pub use limits::Visit;
pub use limits::{Limiter, Permit, QuotaKey, Rate};
pub use middleware::Middleware;
pub use middleware::{Call, Next};
pub use observe::Finished;
pub use observe::{Observer, Observers, Refused, traced_request};
pub use outbox::{Outbox, OutboxItem};
pub use pipeline::{AdmittedCall, Pipeline};
pub use questions::PendingInput;
pub use seal::StateCipher;
pub use search::{is_proxy, proxies, search_tools};
pub use tasks::{Reader, TaskError, Tasks};
