//! A span for each call, with the attributes of OpenTelemetry's conventions for MCP.

use tracing::{Span, field::Empty};

use crate::{
    call::invocation::{Invocation, Operation},
    catalog::Primitive,
};

pub struct CallSpan {
    pub span: Span,
    pub trace_id: Option<String>,
}

impl CallSpan {
    pub fn open(call: &Invocation) -> Self {
        let span = span_of(call);
        let trace_id = call.client.trace_id();
        #[cfg(feature = "otel")]
        let trace_id = continue_trace(&span, call.client.trace.as_ref()).or(trace_id);
        Self { span, trace_id }
    }
}

/// The span is at the debug level, so that only a trace exporter or a debug log pays for it.
fn span_of(call: &Invocation) -> Span {
    let function = &call.function;
    let method = call.method();
    let name_if = |primitive| (function.primitive == primitive).then(|| function.name());
    tracing::debug_span!(
        target: "toolrack::call",
        "call",
        otel.name = format_args!("{method} {}", function.name()),
        otel.kind = "server",
        otel.status_code = Empty,
        mcp.method.name = method,
        mcp.resource.uri = declared_uri(call),
        jsonrpc.request.id = call.client.request_id,
        gen_ai.operation.name = name_if(Primitive::Tool).and(Some("execute_tool")),
        gen_ai.tool.name = name_if(Primitive::Tool),
        gen_ai.prompt.name = name_if(Primitive::Prompt),
        "error.type" = Empty,
        rpc.response.status_code = Empty,
        domain = function.domain(),
        tool = function.name(),
        outcome = Empty,
    )
}

/// The resource's URI as it was declared. The URI that the client sent holds the template's
/// variables, which are arguments and may be personal, so no trace has it.
fn declared_uri(call: &Invocation) -> Option<&str> {
    let location = call.function.location.as_ref()?;
    matches!(call.operation, Operation::Run).then_some(location.uri.as_str())
}

/// Makes the span a child of the client's, and returns its trace id if it is exported.
#[cfg(feature = "otel")]
fn continue_trace(span: &Span, trace: Option<&(String, String)>) -> Option<String> {
    use std::collections::HashMap;

    use opentelemetry::{propagation::TextMapPropagator, trace::TraceContextExt};
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    if span.is_disabled() {
        return None;
    }
    if let Some((parent, state)) = trace.cloned() {
        let fields = HashMap::from([
            ("traceparent".to_owned(), parent),
            ("tracestate".to_owned(), state),
        ]);
        let context =
            TraceContextPropagator::new().extract_with_context(&Default::default(), &fields);
        if context.has_active_span() {
            // It fails only if the span goes to a log and to no exporter.
            let _ = span.set_parent(context);
        }
    }
    let own = span.context().span().span_context().clone();
    own.is_valid().then(|| own.trace_id().to_string())
}
