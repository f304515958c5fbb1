//! The one pipeline that every call takes, on every transport:
//! repair and validate, run (timeout, cancellation, panic guard), check the result, log and count.

mod context;
mod limits;
mod middleware;
mod questions;
mod record;
mod round;
mod run;
mod running;
mod seal;
mod timer;
pub(crate) mod weight;

use std::sync::Arc;

pub(crate) use context::{Capabilities, Client, Notice};
pub(crate) use limits::{Gauge, Lease};
pub(crate) use middleware::Middleware;
pub use middleware::{Call, Next};
pub(crate) use round::Resumption;
pub(crate) use run::Job;
pub(crate) use running::{Ending, Event, Failed, RunningCall};
pub(crate) use seal::Sealer;
use serde_json::Value;
pub(crate) use timer::before;

use self::{context::CallState, round::Round};
use crate::{
    api::{ToolError, error::Kind},
    registry::{Function, Registry},
};

pub(crate) const INVALID_ARGUMENTS: &str = "INVALID_ARGUMENTS";
const TOOL_DISABLED: &str = "TOOL_DISABLED";
const TIMEOUT: &str = "TIMEOUT";

pub(crate) struct Pipeline {
    pub registry: Registry,
    pub middleware: Vec<Middleware>,
    pub sealer: Sealer,
    pub in_flight: Arc<Gauge>,
    /// The memory that large requests share.
    pub buffered: Arc<Gauge>,
}

/// One call, as the protocol layer hands it over.
pub(crate) struct Invocation {
    pub function: Arc<Function>,
    pub job: Job,
    pub arguments: Value,
    pub client: Client,
    pub resumption: Option<Box<Resumption>>,
}

/// Why a call was not started.
pub(crate) enum Refusal {
    Busy { limit: usize },
    BadState(&'static str),
}

impl Pipeline {
    /// Prepares a call. None of the user's code runs until the call is polled.
    pub fn start(self: &Arc<Self>, mut call: Invocation) -> Result<RunningCall, Refusal> {
        let Some(slot) = self.in_flight.lease(1) else {
            return Err(Refusal::Busy {
                limit: self.in_flight.limit(),
            });
        };
        let started = tokio::time::Instant::now();
        let mut repairs = None;
        let admitted = admit(&mut call, &self.buffered, &mut repairs);
        let round = match call.resumption.take() {
            Some(resumption) if admitted.is_ok() => {
                Some(Round::resume(*resumption, &call, &self.sealer).map_err(Refusal::BadState)?)
            }
            _ => None,
        };
        let state = Arc::new(CallState::new(self.clone(), call, started, round, repairs));
        Ok(RunningCall::new(state, admitted, slot))
    }
}

/// A failure here still passes through the middleware, so that an audit sees it.
fn admit(
    call: &mut Invocation,
    buffered: &Arc<Gauge>,
    repairs: &mut Option<Lease>,
) -> Result<(), ToolError> {
    let function = &call.function;
    if let Err(reason) = &function.state {
        let message = format!("`{}` is disabled. {reason}", function.entry.name);
        return Err(ToolError::of_kind(Kind::Disabled, TOOL_DISABLED, message));
    }
    if matches!(call.job, Job::Complete { .. }) || function.input.accepts(&call.arguments) {
        return Ok(());
    }
    let weight = weight::weigh_quoted(&call.arguments);
    if weight > weight::FREE_WEIGHT {
        *repairs = Some(buffered.lease(weight).ok_or_else(|| {
            ToolError::of_kind(Kind::InvalidArguments, INVALID_ARGUMENTS,
                "The arguments are not valid as sent, and are too large to repair (MCP_MAX_BUFFERED_BYTES). Send lists and objects as JSON, not inside strings.",
            )
        })?);
    }
    function
        .input
        .repair(&mut call.arguments)
        .map_err(run::invalid_arguments)
}
