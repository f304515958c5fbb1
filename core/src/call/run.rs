//! Runs the function under its timeout and the panic guard, and checks what it returns.

use std::{
    borrow::Cow, future::poll_fn, pin::pin, sync::atomic::Ordering::Relaxed, time::Duration,
};

use serde_json::Value;

use super::{context::CallState, invocation::Operation, report::CHECK_BEFORE_RETRY};
use crate::{
    api::{
        Ctx, Outcome, Output, ToolError,
        ctx::CallContext,
        deferred,
        error::MissingRequirement,
        output::{CallResult, Payload},
    },
    catalog::Function,
    platform::Instant,
    unstable::FunctionStatus,
    util::{catch_panic, with_deadline},
};

/// A function that runs this long without an `await` is blocking its thread, even on a busy machine.
const MAX_POLL_TIME: Duration = Duration::from_secs(1);

pub(super) async fn function(state: &CallState, ctx: &Ctx, arguments: &Value) -> CallResult {
    let function = &state.call.function;
    if let Some(monitor) = state.monitor.get() {
        monitor.before_function(state, arguments).await?;
    }
    let arguments = without_added_arguments(function, arguments);
    let (handler, input, limit) = match (&state.call.operation, &function.handler) {
        (_, Err(reason)) => return Err(disabled(function, reason)),
        (Operation::Complete(handler, input) | Operation::List(handler, input), _) => {
            (handler, &**input, None)
        }
        (_, Ok(handler)) => (handler, &*arguments, function.concurrency()),
    };
    let result = {
        let mut work = pin!(catch_panic(async {
            let _permit = match limit {
                // Boxed, so that the futures of other calls stay small.
                Some(limit) => {
                    Some(Box::pin(state.permits.acquire_concurrency(function, limit)).await)
                }
                None => None,
            };
            state.set_status(FunctionStatus::Running);
            let mut output = handler.call(ctx, input).await?;
            if let Some(blocks) = output.deferred_blocks() {
                Box::pin(deferred::resolve(blocks, ctx)).await?;
            }
            Ok(output)
        }));
        let watched = poll_fn(|cx| warn_if_blocking(function, || work.as_mut().poll(cx)));
        with_deadline(|| state.deadline(), pin!(watched)).await
    };
    let Some(result) = result else {
        state.end();
        return Err(match limit {
            Some(limit) if !state.permits.has_acquired_concurrency() => never_ran(function, limit),
            _ if state.permits.was_shared() => may_take_effect(function),
            _ => timed_out(state),
        });
    };
    if state.status() == FunctionStatus::Running {
        state.set_status(match &result {
            Ok(Ok(_)) => FunctionStatus::Succeeded,
            Ok(Err(error)) if is_refusal(error) => FunctionStatus::Refused,
            _ => FunctionStatus::Failed,
        });
    }
    result?
}

fn is_refusal(error: &ToolError) -> bool {
    error.outcome() == Outcome::InvalidArguments
        || matches!(error.0.missing, Some(MissingRequirement::Scope(_)))
}

fn without_added_arguments<'a>(function: &Function, arguments: &'a Value) -> Cow<'a, Value> {
    let mut arguments = Cow::Borrowed(arguments);
    for name in &function.added_arguments {
        if arguments.get(name).is_some()
            && let Value::Object(own) = arguments.to_mut()
        {
            own.shift_remove(*name);
        }
    }
    arguments
}

pub(super) fn disabled(function: &Function, reason: &str) -> ToolError {
    let message = format!("`{}` is disabled. {reason}", function.name());
    ToolError::with_outcome(Outcome::Disabled, "TOOL_DISABLED", message)
}

pub(super) fn timed_out(state: &CallState) -> ToolError {
    let function = &state.call.function;
    // Stopping a function does not take back a request that it has already sent.
    if state.may_have_written() {
        return may_take_effect(function);
    }
    timeout_error(function, "finish", " and was stopped.")
}

fn never_ran(function: &Function, limit: usize) -> ToolError {
    let why = format!(", because other calls were ahead. It runs {limit} at a time.");
    timeout_error(function, "start", &why).with_hint("Try again shortly.")
}

/// Says that the function did not start or finish in time. `rest` ends the sentence.
fn timeout_error(function: &Function, verb: &str, rest: &str) -> ToolError {
    let name = function.name();
    let timeout = function.timeout();
    let message = format!("`{name}` did not {verb} within {timeout:?}{rest}");
    ToolError::with_outcome(Outcome::Timeout, "TIMEOUT", message)
}

fn may_take_effect(function: &Function) -> ToolError {
    let error = timeout_error(function, "finish", ", and may still take effect.");
    if function.is_read_only() {
        return error;
    }
    error.with_hint(CHECK_BEFORE_RETRY)
}

fn warn_if_blocking<T>(function: &Function, poll: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let polled = poll();
    let took = began.elapsed();
    if took > MAX_POLL_TIME && !function.state.has_warned_of_blocking.swap(true, Relaxed) {
        tracing::warn!(
            target: "toolrack",
            domain = function.domain(),
            tool = function.name(),
            blocked_ms = took.as_millis() as u64,
            "a tool blocked its thread, which other calls need; make it a plain `fn`",
        );
    }
    polled
}

pub(super) fn check_result(state: &CallState, output: Output) -> Result<Output, ToolError> {
    let function = &state.call.function;
    if let (Operation::Method(_), Payload::Json(json)) = (&state.call.operation, &output.0)
        && !json.starts_with('{')
        && json != "null"
    {
        return Err(ToolError::internal(
            "a method's result must be a JSON object",
        ));
    }
    let (Operation::Run, Some(schema)) = (&state.call.operation, &function.output) else {
        return Ok(output);
    };
    let json = match &output.0 {
        Payload::Json(json) | Payload::Page(json) => json,
        Payload::ContentAndJson(both) => &both.1,
        Payload::Verbatim(_) => return Ok(output),
        _ => return Err(ToolError::internal("the result must be typed, and is not")),
    };
    let checked = schema.check(json).map_err(ToolError::internal)?;
    if checked.has_unsafe_integer && !function.state.has_warned_of_integer.swap(true, Relaxed) {
        tracing::warn!(
            target: "toolrack",
            domain = function.domain(),
            tool = function.name(),
            "a result holds an integer above 2^53, which JavaScript clients round; return it as a string",
        );
    }
    Ok(output)
}
