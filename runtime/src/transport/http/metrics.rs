//! `GET /metrics`: Prometheus text, for the functions that the caller may call. Every label value
//! is a name that the macros have checked, so none needs escaping.

use std::{fmt::Write, net::IpAddr};

use axum::response::Response;
use http::{StatusCode, request::Parts};

use super::{
    App,
    auth::{Rejection, Visitor},
    response,
};
use crate::{
    call::Pipeline,
    registry::{LATENCY_BOUNDS, Primitive},
};

pub(super) async fn get(app: &App, head: &Parts, peer: Option<IpAddr>) -> Response {
    let (auth, everything) = (&app.config.auth, &app.protocol.everything);
    let visitor = match auth.identify(head, peer).await {
        Ok(visitor) if visitor.caller.is_anonymous() && !everything.public => {
            return auth.refuse(Rejection::Missing, everything);
        }
        Ok(visitor) => visitor,
        Err(rejection) => return auth.refuse(rejection, everything),
    };
    if let Err(error) = app.config.rate.admit(&visitor.caller, &head.headers, peer) {
        return response::error(&error);
    }
    let text = render(&app.protocol.pipeline, &visitor).expect("writing to a String");
    let content_type = "text/plain; version=0.0.4; charset=utf-8";
    response::uncached(response::with_type(StatusCode::OK, content_type, text))
}

fn render(pipeline: &Pipeline, visitor: &Visitor) -> Result<String, std::fmt::Error> {
    let mut calls = heading("mcp_calls_total", "counter", "Calls that have ended.");
    let mut latency = heading(
        "mcp_call_duration_seconds",
        "histogram",
        "How long calls took.",
    );
    let functions = pipeline
        .registry
        .domains
        .iter()
        .flat_map(|domain| &domain.functions);
    for function in
        functions.filter(|function| function.allows(&visitor.in_domain(function.entry.domain)))
    {
        for (outcome, histogram) in function.stats.histograms() {
            let labels = format!(
                r#"domain="{}",tool="{}",kind="{}",outcome="{outcome}",deprecated="{}""#,
                function.entry.domain,
                function.entry.name,
                Primitive::of(function.entry).noun(),
                function.is_deprecated(),
            );
            let [bounded @ .., count] = histogram.cumulative_counts();
            writeln!(calls, "mcp_calls_total{{{labels}}} {count}")?;
            let name = "mcp_call_duration_seconds";
            for (bound, count) in LATENCY_BOUNDS.iter().zip(bounded) {
                writeln!(latency, r#"{name}_bucket{{{labels},le="{bound}"}} {count}"#)?;
            }
            writeln!(latency, r#"{name}_bucket{{{labels},le="+Inf"}} {count}"#)?;
            writeln!(
                latency,
                "{name}_sum{{{labels}}} {}",
                histogram.total_time().as_secs_f64()
            )?;
            writeln!(latency, "{name}_count{{{labels}}} {count}")?;
        }
    }
    let mut in_flight = heading("mcp_calls_in_flight", "gauge", "Calls that are running.");
    writeln!(
        in_flight,
        "mcp_calls_in_flight {}",
        pipeline.in_flight.used()
    )?;
    Ok(calls + &latency + &in_flight)
}

fn heading(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")
}
