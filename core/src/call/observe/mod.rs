//! Every call and every refusal becomes one [`Finished`], which goes to each observer: the trace,
//! the log, those of extensions, and the user's own. None of them is given arguments or results.

mod finished;
mod log;
mod observers;
mod span;

pub use finished::{Finished, Refused};
pub use observers::{AsyncObserver, Observer, Observers};
pub use span::{CallSpan, trace_id_in};
