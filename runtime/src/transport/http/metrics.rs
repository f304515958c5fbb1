//! `GET /metrics`: Prometheus text. Every label value is a name that the catalog has checked, so none
//! needs escaping.

use std::fmt::Write;

use axum::response::Response;
use http::{StatusCode, request::Parts};
use toolrack_core::{
    Caller, Outcome,
    internal::{LATENCY_BOUNDS, Pipeline, RpcError},
};

use super::{app::App, auth::METRICS_SCOPE, proxy::came_through_proxy, remote::Remote, response};

pub(super) async fn get(app: &App, head: &Parts, remote: Remote) -> Response {
    let everything = app.driver.pipeline.registry.everything();
    let caller = &match app.config.auth.admit(head, remote, &everything).await {
        Ok(caller) => caller,
        Err(rejection) => return app.reject(&rejection, &everything),
    };
    if let Some(refusal) = app.limit_rate(caller, head, remote) {
        return refusal;
    }
    // The counts are those of every caller, so on a server that has customers they are the operator's.
    let has_customers = app.config.exposed || remote.is_foreign || came_through_proxy(head);
    if has_customers && !caller.has_scope(METRICS_SCOPE) {
        let scope = Some(METRICS_SCOPE);
        let refusal = app.refuse(
            caller,
            RpcError::denied("/metrics", scope, caller.is_anonymous()),
        );
        return app.config.auth.deny(refusal, caller, scope, &everything);
    }
    let mut text = render(&app.driver.pipeline, caller).expect("writing to a String");
    for own in (app.own_metrics)() {
        text.extend([own.trim_end(), "\n"]);
    }
    let content_type = "text/plain; version=0.0.4; charset=utf-8";
    response::uncached(response::with_type(StatusCode::OK, content_type, text))
}

fn render(pipeline: &Pipeline, caller: &Caller) -> Result<String, std::fmt::Error> {
    let mut calls = heading("mcp_calls_total", "counter", "Calls that have ended.");
    let mut latency = heading(
        "mcp_call_duration_seconds",
        "histogram",
        "How long calls took.",
    );
    let everything = pipeline.registry.everything();
    let sees_all = caller.has_scope(METRICS_SCOPE);
    for function in everything.functions.iter().chain(&everything.per_caller) {
        if !sees_all && !everything.shows(function, caller) {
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
