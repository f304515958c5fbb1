//! The two observers that write to `tracing`: the log, with a line for each call and for each
//! refusal of a known caller, and the end of a call's span.

use std::{sync::Mutex, time::Duration};

use super::finished::Finished;
use crate::{
    api::{Outcome, Refusal},
    catalog::Spec,
    platform::Instant,
    util::lock,
};

const WINDOW: Duration = Duration::from_secs(10);
const MAX_LINES_IN_A_WINDOW: u32 = 5;

#[derive(Default)]
pub(super) struct Log([Throttle; Refusal::ALL.len()]);

/// Lets a few log lines through in each window. Anybody can cause an anonymous refusal, so its line
/// must not be able to fill a disk.
#[derive(Default)]
pub(super) struct Throttle(Mutex<ThrottleWindow>);

#[derive(Default)]
struct ThrottleWindow {
    ends: Option<Instant>,
    lines: u32,
    skipped: u64,
}

impl Log {
    pub fn observe(&self, finished: &Finished) {
        match (finished.spec(), finished.outcome()) {
            (None, Outcome::Refused(why)) => self.refusal(finished, why),
            (function, outcome) => tracing::info!(
                target: "toolrack",
                message = finished.method(),
                domain = function.map(Spec::domain),
                tool = finished.name(),
                outcome = outcome.label(),
                elapsed_ms = finished.elapsed().as_micros() as f64 / 1000.0,
                caller = finished.caller().id(),
                tenant = finished.caller().tenant(),
                impersonated = finished.caller().is_impersonated().then_some(true),
                deprecated = function.is_some_and(Spec::is_deprecated).then_some(true),
            ),
        }
    }

    fn refusal(&self, request: &Finished, why: Refusal) {
        // The log is the audit trail of those who have signed in.
        let allowed = if request.caller().is_anonymous() {
            self.0[why as usize].allow()
        } else {
            Some(0)
        };
        let Some(skipped) = allowed else {
            return;
        };
        tracing::info!(
            target: "toolrack",
            reason = why.label(),
            why = request.refusal_reason(),
            method = Some(request.method()).filter(|method| !method.is_empty()),
            name = Some(request.name()).filter(|name| !name.is_empty()),
            caller = request.caller().id(),
            tenant = request.caller().tenant(),
            impersonated = request.caller().is_impersonated().then_some(true),
            not_logged_before = (skipped > 0).then_some(skipped),
            "refused",
        );
    }
}

impl Throttle {
    /// If a line may be written now, how many were skipped since the last one.
    pub fn allow(&self) -> Option<u64> {
        let mut window = lock(&self.0);
        let now = Instant::now();
        if window.ends.is_none_or(|ends| now >= ends) {
            window.ends = Some(now + WINDOW);
            window.lines = 0;
        }
        if window.lines == MAX_LINES_IN_A_WINDOW {
            window.skipped += 1;
            return None;
        }
        window.lines += 1;
        Some(std::mem::take(&mut window.skipped))
    }
}

/// Records how a call ended in its span, with the attributes of OpenTelemetry's conventions for MCP.
pub(super) fn close_span(finished: &Finished) {
    let Some((span, rpc_code)) = &finished.span else {
        return;
    };
    let outcome = finished.outcome();
    span.record("outcome", outcome.label());
    if !matches!(
        outcome,
        Outcome::Success | Outcome::InputRequired | Outcome::Cancelled
    ) {
        let rpc_code = rpc_code.map(|code| code.to_string());
        span.record("otel.status_code", "error");
        span.record("error.type", rpc_code.as_deref().unwrap_or("tool_error"));
        span.record("rpc.response.status_code", rpc_code);
    }
}
