//! `GET /metrics`: Prometheus text. Every label value is a name that the catalog has checked, so none
//! needs escaping.

use std::fmt::Write;

use axum::response::Response;
use http::{StatusCode, request::Parts};
use toolrack_core::{Caller, extension::RpcError, internal::Pipeline};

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

fn render(pipeline: &Pipeline, _: &Caller) -> Result<String, std::fmt::Error> {
    let mut in_flight = heading("mcp_calls_in_flight", "gauge", "Calls that are running.");
    writeln!(
        in_flight,
        "mcp_calls_in_flight {}",
        pipeline.limits.calls_in_flight()
    )?;
    Ok(in_flight)
}

fn heading(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")
}
