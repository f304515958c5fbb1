//! Runs the function under its timeout and the panic guard, and checks what it returns.

use std::{
    borrow::Cow, future::poll_fn, pin::pin, sync::atomic::Ordering::Relaxed, time::Duration,
};

use serde_json::Value;

use super::{
    context::CallState,
    ending::{CHECK_BEFORE_RETRY, Effect},
    invocation::Operation,
};
use crate::{
    api::{Caller, Ctx, Output, Payload, ToolError, ctx::CallContext, error::ErrorKind},
    catalog::{Function, IDEMPOTENCY_KEY, Warning},
    platform::Instant,
    util::{before, catch_panic},
};

/// Longer than any honest stretch between two `await`s, even on a busy machine.
const BLOCKING: Duration = Duration::from_secs(1);

pub(super) async fn function(
    state: &CallState,
    ctx: &Ctx,
    arguments: &Value,
) -> Result<Output, ToolError> {
    let function = &state.call.function;
    let (handler, input) = match (&state.call.operation, &function.handler) {
        (_, Err(reason)) => return Err(disabled(function, reason)),
        (Operation::Run, Ok(handler)) => (handler, arguments),
        (Operation::Complete(handler, input) | Operation::List(handler, input), _) => {
            (handler, &**input)
        }
    };
    let limit = (function.concurrency).filter(|_| matches!(state.call.operation, Operation::Run));
    let result = {
        let mut work = pin!(catch_panic(async {
            let _turn = match limit {
                Some(limit) => Some(Box::pin(state.permits.wait_for_turn(function, limit)).await),
                None => None,
            };
            state.function_started.store(true, Relaxed);
            handler.call(ctx, input).await
        }));
        let watched = poll_fn(|cx| notice_blocking(function, || work.as_mut().poll(cx)));
        before(|| state.deadline(), pin!(watched)).await
    };
    let Some(result) = result else {
        state.end();
        return Err(match limit {
            Some(limit) if !state.permits.has_had_turn() => never_ran(function, limit),
            _ if state.permits.was_shared() => may_take_effect(function),
            _ => timed_out(state),
        });
    };
    state.function_returned.store(true, Relaxed);
    (state.function_succeeded).store(matches!(result, Ok(Ok(_))), Relaxed);
    result?
}

/// Runs a task or an `at_most_once` tool, once its record is stored.
pub(super) async fn on_record(
    state: &CallState,
    ctx: &Ctx,
    arguments: &Value,
) -> Result<Output, ToolError> {
    let options = state.call.function.durability;
    if let Some(tether) = state.tether.get() {
        let key = arguments[IDEMPOTENCY_KEY].as_str();
        tether.begin(key.filter(|_| options.at_most_once)).await?;
    }
    if options.resume {
        let caller = Caller::from_snapshot(state.call.client.caller.snapshot());
        state.stored_caller.get_or_init(|| caller);
    }
    let mut arguments = Cow::Borrowed(arguments);
    if options.adds_key
        && let Value::Object(own) = arguments.to_mut()
    {
        own.shift_remove(IDEMPOTENCY_KEY);
    }
    function(state, ctx, &arguments).await
}

pub(super) fn disabled(function: &Function, reason: &str) -> ToolError {
    let message = format!("`{}` is disabled. {reason}", function.name());
    ToolError::of_kind(ErrorKind::Disabled, "TOOL_DISABLED", message)
}

pub(super) fn timed_out(state: &CallState) -> ToolError {
    let function = &state.call.function;
    // Stopping a function does not take back a request that it has already sent.
    if state.effect() != Effect::None {
        return may_take_effect(function);
    }
    let (name, timeout) = (function.name(), function.timeout);
    let message = format!("`{name}` did not finish within {timeout:?} and was stopped.");
    ToolError::of_kind(ErrorKind::Timeout, "TIMEOUT", message)
}

fn never_ran(function: &Function, limit: usize) -> ToolError {
    let (name, timeout) = (function.name(), function.timeout);
    let message = format!(
        "`{name}` did not start within {timeout:?}, because other calls were ahead. It runs {limit} at a time."
    );
    ToolError::of_kind(ErrorKind::Timeout, "TIMEOUT", message).with_hint("Try again shortly.")
}

fn may_take_effect(function: &Function) -> ToolError {
    let (name, timeout) = (function.name(), function.timeout);
    let message = format!("`{name}` did not finish within {timeout:?}, and may still take effect.");
    let error = ToolError::of_kind(ErrorKind::Timeout, "TIMEOUT", message);
    if function.is_read_only() {
        return error;
    }
    error.with_hint(CHECK_BEFORE_RETRY)
}

fn notice_blocking<T>(function: &Function, poll: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let polled = poll();
    let took = began.elapsed();
    if took > BLOCKING && function.stats.is_first(Warning::BlocksItsThread) {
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
    let (Operation::Run, Some(schema)) = (&state.call.operation, &function.output) else {
        return Ok(output);
    };
    let json = match &output.0 {
        Payload::Json(json) | Payload::Page(json) => json,
        Payload::Verbatim(_) => return Ok(output),
        _ => return Err(ToolError::internal("the result must be typed, and is not")),
    };
    let checked = schema.check(json).map_err(ToolError::internal)?;
    if checked.has_unsafe_integer && function.stats.is_first(Warning::ReturnsUnsafeInteger) {
        tracing::warn!(
            target: "toolrack",
            domain = function.domain(),
            tool = function.name(),
            "a result holds an integer above 2^53, which JavaScript clients round; return it as a string",
        );
    }
    Ok(output)
}
