//! One line for each call, and for refusals as many as stay readable.

use std::{sync::Mutex, time::Duration};

use super::finished::Refused;
use crate::{
    api::{Outcome, Refusal},
    call::invocation::Invocation,
    platform::Instant,
    util::lock,
    wire::excerpt,
};

const WINDOW: Duration = Duration::from_secs(10);
const MAX_LINES_IN_A_WINDOW: u32 = 5;

#[derive(Default)]
pub(super) struct Log([Throttle; Refusal::ALL.len()]);

/// Anybody can cause a refusal, so its line must not be able to fill a disk.
#[derive(Default)]
pub(super) struct Throttle(Mutex<Window>);

#[derive(Default)]
struct Window {
    ends: Option<Instant>,
    lines: u32,
    skipped: u64,
}

impl Log {
    pub fn call(&self, call: &Invocation, outcome: Outcome, elapsed: Duration) {
        let function = &call.function;
        tracing::info!(
            target: "toolrack",
            message = call.method(),
            domain = function.domain(),
            tool = function.name(),
            outcome = outcome.label(),
            // A `u128` would be converted in software.
            elapsed_ms = elapsed.as_micros() as u64 as f64 / 1000.0,
            caller = call.client.caller.id(),
            tenant = call.client.caller.tenant(),
            deprecated = function.is_deprecated().then_some(true),
        );
    }

    pub fn refusal(&self, request: &Refused<'_>, why: Refusal, message: &str) {
        let Some(skipped) = self.0[why as usize].pass() else {
            return;
        };
        tracing::info!(
            target: "toolrack",
            reason = why.label(),
            // A parser's message may quote an argument.
            why = (why != Refusal::Malformed).then_some(message),
            name = Some(excerpt(request.name)).filter(|name| !name.is_empty()),
            caller = request.caller.id(),
            tenant = request.caller.tenant(),
            not_logged_before = (skipped > 0).then_some(skipped),
            "refused",
        );
    }
}

impl Throttle {
    /// If a line may be written now, how many were skipped since the last one.
    pub fn pass(&self) -> Option<u64> {
        let (mut window, now) = (lock(&self.0), Instant::now());
        if window.ends.is_none_or(|ends| now >= ends) {
            (window.ends, window.lines) = (Some(now + WINDOW), 0);
        }
        if window.lines == MAX_LINES_IN_A_WINDOW {
            window.skipped += 1;
            return None;
        }
        window.lines += 1;
        Some(std::mem::take(&mut window.skipped))
    }
}
