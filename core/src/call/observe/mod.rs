//! Every call and every refusal is seen once: by the log, the metrics, the traces, and the user's
//! own observers. None of them is given arguments or results.

mod finished;
mod log;
mod observers;
mod trace;

pub use finished::Finished;
pub use finished::Refused;
pub use observers::{Observer, Observers};
pub(super) use trace::span_of;
pub use trace::traced_request;
