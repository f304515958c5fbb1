//! A span for each call.

use tracing::{Span, field::Empty};

use crate::{api::Outcome, call::invocation::Invocation};

/// At the debug level, so that only a trace exporter or a debug log pays for it.
pub(in crate::call) fn span_of(call: &Invocation) -> Span {
    let (function, method) = (&call.function, call.method());
    let span = tracing::debug_span!(
        target: "toolrack::call",
        "call",
        otel.name = format_args!("{method} {}", function.name()),
        otel.kind = "server",
        otel.status_code = Empty,
        mcp.method.name = method,
        domain = function.domain(),
        tool = function.name(),
        outcome = Empty,
    );
    #[cfg(feature = "otel")]
    if !span.is_disabled() {
        continue_trace(&span, &call.client);
    }
    span
}

pub(super) fn close(span: &Span, outcome: Outcome) {
    span.record("outcome", outcome.label());
    if !matches!(
        outcome,
        Outcome::Success | Outcome::InputRequired | Outcome::Cancelled
    ) {
        span.record("otel.status_code", "error");
    }
}

/// `_meta` wins over the HTTP headers, which may describe only the transport's own request.
#[cfg(feature = "otel")]
fn continue_trace(span: &Span, client: &crate::call::invocation::Client) {
    use std::collections::HashMap;

    use opentelemetry::{propagation::TextMapPropagator, trace::TraceContextExt};
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    let header = |name: &str| {
        Some(
            client
                .http
                .as_ref()?
                .headers
                .get(name)?
                .to_str()
                .ok()?
                .to_owned(),
        )
    };
    let in_headers =
        header("traceparent").map(|parent| (parent, header("tracestate").unwrap_or_default()));
    let parent = [client.trace.clone(), in_headers]
        .into_iter()
        .flatten()
        .find_map(|(parent, state)| {
            let fields = HashMap::from([
                ("traceparent".to_owned(), parent),
                ("tracestate".to_owned(), state),
            ]);
            let context =
                TraceContextPropagator::new().extract_with_context(&Default::default(), &fields);
            context.has_active_span().then_some(context)
        });
    if let Some(parent) = parent {
        // It fails only if the span goes to a log and to no exporter.
        let _ = span.set_parent(parent);
    }
}
