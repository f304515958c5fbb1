//! `GET /metrics`: Prometheus text, for the functions that the caller may call. Every label value
//! is a name that the catalog has checked, so none needs escaping.

use std::{fmt::Write, net::IpAddr};

use axum::response::Response;
use http::{StatusCode, request::Parts};

use super::{
    app::App,
    auth::{Rejection, Visitor},
    response,
};
use crate::{api::Outcome, call::Pipeline, catalog::LATENCY_BOUNDS};

pub(super) async fn get(app: &App, head: &Parts, address: Option<IpAddr>) -> Response {
    let everything = app.driver.pipeline.registry.everything();
    let visitor = match app.config.auth.identify(head, address).await {
        Ok(visitor) if visitor.caller.is_anonymous() && !everything.is_public => {
            return app.reject(&Rejection::Missing, &everything);
        }
        Ok(visitor) => visitor,
        Err(rejection) => return app.reject(&rejection, &everything),
    };
    if let Some(refusal) = app.limit_rate(&visitor.caller, head, address) {
        return refusal;
    }
    let mut text = render(&app.driver.pipeline, &visitor).expect("writing to a String");
    for own in (app.own_metrics)() {
        text.extend([own.trim_end(), "\n"]);
    }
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
    let everything = pipeline.registry.everything();
    for function in &everything.functions {
        if !everything.shows(function, &visitor.in_domain(function.domain())) {
            continue;
        }
        if function.is_deprecated() {
            // `increase()` misses the call with which a series appears, and one call matters here.
            for outcome in Outcome::COUNTED {
                function.stats.histogram(outcome);
            }
        }
        for (outcome, histogram) in function.stats.histograms() {
            let labels = format!(
                r#"domain="{}",tool="{}",kind="{}",outcome="{}",deprecated="{}""#,
                function.domain(),
                function.name(),
                function.primitive().noun(),
                outcome.label(),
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
        pipeline.limits.calls_in_flight()
    )?;
    let mut refusals = heading(
        "mcp_refusals_total",
        "counter",
        "Requests that were turned away.",
    );
    for (why, count) in pipeline.observers.refusals() {
        writeln!(
            refusals,
            r#"mcp_refusals_total{{reason="{}"}} {count}"#,
            why.label()
        )?;
    }
    Ok(calls + &latency + &in_flight + &refusals)
}

fn heading(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")
}
