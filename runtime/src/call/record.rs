//! One log line and one count for each call. Arguments and results are never recorded.

use tracing::{Span, field::Empty};

use super::{Ending, Failed, Job, context::CallState, run::Panicked};
use crate::{
    api::{
        ToolError,
        error::{Failure, Kind, causes},
    },
    registry::Outcome,
};

/// At the debug level, so that only a trace exporter or a debug log pays for it.
pub(super) fn span(state: &CallState) -> Span {
    let entry = state.call.function.entry;
    let span = tracing::debug_span!(
        target: "toolrack::call",
        "call",
        otel.name = format_args!("{} {}", state.method(), entry.name),
        otel.kind = "server",
        otel.status_code = Empty,
        mcp.method.name = state.method(),
        domain = entry.domain,
        tool = entry.name,
        outcome = Empty,
    );
    if !span.is_disabled() {
        #[cfg(feature = "otel")]
        continue_trace(&span, &state.call.client);
    }
    span
}

/// `_meta` wins over the HTTP headers, which may describe only the transport's own request.
#[cfg(feature = "otel")]
fn continue_trace(span: &Span, client: &super::Client) {
    use std::collections::HashMap;

    use opentelemetry::{propagation::TextMapPropagator, trace::TraceContextExt};
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    let header = |name: &str| client.http.as_ref()?.headers.get(name)?.to_str().ok();
    let sources = [
        (client.traceparent.as_deref(), client.tracestate.as_deref()),
        (header("traceparent"), header("tracestate")),
    ];
    let parent = sources.into_iter().find_map(|(parent, state)| {
        let fields = [
            ("traceparent", parent?),
            ("tracestate", state.unwrap_or_default()),
        ];
        let fields = HashMap::from(fields.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let context =
            TraceContextPropagator::new().extract_with_context(&Default::default(), &fields);
        context.has_active_span().then_some(context)
    });
    if let Some(parent) = parent {
        // It fails only if the span goes to a log and to no exporter.
        let _ = span.set_parent(parent);
    }
}

/// Records how the call ended, and makes its failure safe to send.
pub(super) fn ending(state: &CallState, span: &Span, result: Result<Ending, ToolError>) -> Ending {
    let (ended, ending) = match result {
        Ok(ending @ Ending::Done(_)) => (Outcome::Ok, ending),
        Ok(ending @ Ending::Questions { .. }) => (Outcome::InputRequired, ending),
        Ok(ending) => (Outcome::ToolError, ending),
        Err(error) => {
            let (ended, failed) = failure(state, error);
            (ended, Ending::Failed(failed))
        }
    };
    outcome(state, span, ended);
    ending
}

fn failure(state: &CallState, error: ToolError) -> (Outcome, Failed) {
    let registry = &state.pipeline.registry;
    match *error.0 {
        Failure::Expected(expected) => {
            let outcome = match expected.kind {
                Kind::InvalidArguments => Outcome::InvalidArguments,
                Kind::Disabled => Outcome::Disabled,
                Kind::Timeout => Outcome::Timeout,
                Kind::Tool | Kind::Absent => Outcome::ToolError,
            };
            // These quote only the caller's own text, where a redaction would confirm a guess.
            let text = match outcome {
                Outcome::InvalidArguments => expected.to_string(),
                _ => registry.redact(expected.to_string()),
            };
            (
                outcome,
                Failed {
                    code: expected.code,
                    text,
                },
            )
        }
        Failure::Unavailable { shown, source } => {
            let entry = state.call.function.entry;
            tracing::error!(
                target: "toolrack",
                domain = entry.domain,
                tool = entry.name,
                error = registry.redact(shown.message.clone()),
                source = source.map(|source| registry.redact(format!("{source:#}"))),
                "unavailable",
            );
            let text = registry.redact(shown.to_string());
            (
                Outcome::InternalError,
                Failed {
                    code: shown.code,
                    text,
                },
            )
        }
        Failure::Internal(cause) => {
            let entry = state.call.function.entry;
            let id = format!("{:016x}", getrandom::u64().unwrap_or_default());
            tracing::error!(
                target: "toolrack",
                error_id = id,
                domain = entry.domain,
                tool = entry.name,
                error = registry.redact(format!("{cause:#}")),
                "internal error",
            );
            let panicked = causes(&cause).any(|cause| cause.is::<Panicked>());
            let text = format!(
                "INTERNAL_ERROR: The server failed. Its log has the cause under the id {id}."
            );
            let outcome = if panicked {
                Outcome::Panic
            } else {
                Outcome::InternalError
            };
            (
                outcome,
                Failed {
                    code: "INTERNAL_ERROR".into(),
                    text,
                },
            )
        }
    }
}

pub(super) fn outcome(state: &CallState, span: &Span, outcome: Outcome) {
    let function = &state.call.function;
    let elapsed = state.started.elapsed();
    if let Job::Run = state.call.job {
        function.stats.record(outcome, elapsed);
    }
    span.record("outcome", outcome.label());
    if !matches!(
        outcome,
        Outcome::Ok | Outcome::InputRequired | Outcome::Cancelled
    ) {
        span.record("otel.status_code", "error");
    }
    tracing::info!(
        target: "toolrack",
        domain = function.entry.domain,
        tool = function.entry.name,
        outcome = outcome.label(),
        elapsed_ms = elapsed.as_micros() as f64 / 1000.0,
        caller = state.call.client.caller.id(),
        deprecated = function.is_deprecated().then_some(true),
        "{}",
        state.method(),
    );
}
