//! Runs the user's function under the timeout and the panic guard, and checks what it returns.

use std::{any::Any, fmt, panic::AssertUnwindSafe, pin::pin, sync::Arc};

use futures_util::FutureExt;
use serde_json::{Map, Value};
use toolrack_schema::Problems;

use super::{INVALID_ARGUMENTS, TIMEOUT, before, context::CallState};
use crate::{
    api::{Ctx, Json, Output, Payload, ToolError, ToolOutput, ctx::Host, error::Kind},
    entry::{ArgError, Args, CompleteFn},
};

#[derive(Clone)]
pub(crate) enum Job {
    Run,
    /// Offers values for one argument.
    Complete {
        completer: CompleteFn,
        typed: String,
    },
}

pub(super) async fn function(state: &Arc<CallState>) -> Result<Output, ToolError> {
    let ctx = Ctx(state.clone());
    let function = &state.call.function;
    let domain = function
        .state
        .as_deref()
        .expect("a disabled function is not admitted");
    if let Job::Complete { completer, typed } = &state.call.job {
        return Json(completer(domain, &ctx, typed.clone()).await?).into_output();
    }

    let call_with = |arguments: &Value| {
        let none = Map::new();
        let values = arguments.as_object().unwrap_or(&none);
        (function.entry.shim)(
            domain,
            &ctx,
            &Args {
                params: function.entry.params,
                input: &function.input,
                values,
            },
        )
    };
    // `3.0` is an integer to the schema but not to serde, so validation lets it through.
    let retry = |error: ArgError| {
        let mut arguments = state.call.arguments.clone();
        if function.input.retype(&mut arguments) {
            call_with(&arguments)
        } else {
            Err(error)
        }
    };
    let running = call_with(&state.call.arguments).or_else(retry);
    running
        .map_err(|error| invalid_arguments(error.into()))?
        .await
}

pub(super) fn invalid_arguments(problems: Problems) -> ToolError {
    ToolError::of_kind(
        Kind::InvalidArguments,
        INVALID_ARGUMENTS,
        problems.to_string(),
    )
}

pub(super) async fn guarded(
    state: &CallState,
    work: impl Future<Output = Result<Output, ToolError>>,
) -> Result<Output, ToolError> {
    let timed = async {
        before(|| state.deadline(), pin!(work))
            .await
            .unwrap_or_else(|| {
                let function = &state.call.function;
                let (name, timeout) = (function.entry.name, function.timeout);
                let message =
                    format!("`{name}` did not finish within {timeout:?} and was stopped.");
                Err(ToolError::of_kind(Kind::Timeout, TIMEOUT, message))
            })
    };
    let caught = AssertUnwindSafe(timed).catch_unwind().await;
    caught.unwrap_or_else(|payload| Err(Panicked::from(payload).into()))
}

pub(super) fn check_result(state: &CallState, output: Output) -> Result<Output, ToolError> {
    let (Job::Run, Some(checker)) = (&state.call.job, &state.call.function.output) else {
        return Ok(output);
    };
    let Payload::Json(json) = &output.0 else {
        return Err(ToolError::internal(
            "middleware replaced a typed result with text",
        ));
    };
    checker.check(json).map_err(ToolError::internal)?;
    Ok(output)
}

#[derive(Debug)]
pub(super) struct Panicked(String);

impl From<Box<dyn Any + Send>> for Panicked {
    fn from(payload: Box<dyn Any + Send>) -> Self {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or_else(|| payload.downcast_ref::<&str>().copied());
        Self(message.unwrap_or("(no message)").to_owned())
    }
}

impl fmt::Display for Panicked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "panicked: {}", self.0)
    }
}

impl std::error::Error for Panicked {}
