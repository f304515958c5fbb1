//! A span for each call, with the attributes of OpenTelemetry's conventions for MCP.

use serde_json::Value;
use tracing::{Level, Span, field::Empty, level_filters::LevelFilter};

use crate::{
    api::Outcome,
    call::invocation::{Invocation, Operation, TracedRequest},
    catalog::Primitive,
    wire::{Id, Revision},
};

/// The client chooses the id. A longer one is left out, since a part of it would match nothing.
const MAX_ID_BYTES: usize = 128;

/// Copies nothing unless some subscriber wants the level of a call's span.
pub fn traced_request(id: Id<'_>, revision: Revision) -> Option<Box<TracedRequest>> {
    (LevelFilter::current() >= Level::DEBUG).then(|| {
        let id = text_of(id);
        Box::new(TracedRequest { id, revision })
    })
}

fn text_of(id: Id<'_>) -> Option<String> {
    if id.get().len() > MAX_ID_BYTES {
        return None;
    }
    match serde_json::from_str(id.get()).ok()? {
        Value::String(text) => Some(text),
        Value::Number(_) => Some(id.get().to_owned()),
        _ => None,
    }
}

/// At the debug level, so that only a trace exporter or a debug log pays for it.
pub(in crate::call) fn span_of(call: &Invocation) -> Span {
    let (function, method) = (&call.function, call.method());
    let name_if = |primitive| (function.primitive == primitive).then(|| function.name());
    let span = tracing::debug_span!(
        target: "toolrack::call",
        "call",
        otel.name = format_args!("{method} {}", function.name()),
        otel.kind = "server",
        otel.status_code = Empty,
        mcp.method.name = method,
        mcp.resource.uri = declared_uri(call),
        jsonrpc.request.id = call.client.request.as_ref().and_then(|request| request.id.as_deref()),
        gen_ai.operation.name = name_if(Primitive::Tool).and(Some("execute_tool")),
        gen_ai.tool.name = name_if(Primitive::Tool),
        gen_ai.prompt.name = name_if(Primitive::Prompt),
        "error.type" = Empty,
        rpc.response.status_code = Empty,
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

/// For a template this is the template, and not the URI that the client sent: its variables are the
/// function's arguments, which may be personal, and which no trace holds.
fn declared_uri(call: &Invocation) -> Option<&str> {
    let location = call.function.location.as_ref()?;
    matches!(call.operation, Operation::Run).then_some(location.uri.as_str())
}

pub(super) fn close(span: &Span, call: &Invocation, outcome: Outcome, error_code: Option<&str>) {
    if span.is_disabled() {
        return;
    }
    span.record("outcome", outcome.label());
    if matches!(
        outcome,
        Outcome::Success | Outcome::InputRequired | Outcome::Cancelled
    ) {
        return;
    }
    let rpc_code = rpc_code(call, outcome, error_code);
    span.record("otel.status_code", "error");
    span.record("error.type", rpc_code.unwrap_or("tool_error"));
    span.record("rpc.response.status_code", rpc_code);
}

/// The JSON-RPC error that the client is sent for a failure, unless it gets a result with `isError`.
/// The span ends before the reply is built, so this follows `connection`, and a test compares them.
fn rpc_code(call: &Invocation, outcome: Outcome, error_code: Option<&str>) -> Option<&'static str> {
    let request = call.client.request.as_ref();
    let is_modern = request.is_some_and(|request| request.revision.is_modern());
    Some(match (outcome, error_code) {
        (Outcome::Refused(_), _) if call.client.caller.is_anonymous() => "401",
        (Outcome::Refused(_), _) => "403",
        // Only a question that this client cannot be asked fails without a code.
        (_, None) if is_modern => "-32021",
        _ if call.function.primitive == Primitive::Tool => return None,
        (_, Some("NOT_FOUND")) if call.uri.is_some() && !is_modern => "-32002",
        (Outcome::InvalidArguments, _) | (_, Some("NOT_FOUND" | "BAD_INPUT")) => "-32602",
        _ => "-32603",
    })
}

/// `_meta` wins over the HTTP headers, which may describe only the transport's own request.
#[cfg(feature = "otel")]
fn continue_trace(span: &Span, client: &crate::call::invocation::ClientContext) {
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
