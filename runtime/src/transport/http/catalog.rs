//! `GET /`: what the caller may call.

use std::net::IpAddr;

use axum::response::Response;
use http::{StatusCode, request::Parts};
use serde_json::json;

use super::{App, response};
use crate::api::Caller;

pub(super) async fn get(app: &App, head: &Parts, peer: Option<IpAddr>) -> Response {
    let visitor = app.config.auth.identify(head, peer).await;
    let visitor = visitor.unwrap_or(Caller::anonymous().into());
    if let Err(error) = app.config.rate.admit(&visitor.caller, &head.headers, peer) {
        return response::error(&error);
    }
    let registry = &app.protocol.pipeline.registry;
    let (mut servers, mut tools) = (Vec::new(), Vec::new());
    for domain in &registry.domains {
        let caller = visitor.in_domain(domain.entry.name);
        if caller.is_anonymous() && !domain.public {
            continue;
        }
        let (name, route) = (domain.entry.name, app.route_of(domain.entry.name));
        let visible = || domain.tools().filter(|tool| tool.allows(&caller));
        let enabled = visible().filter(|tool| tool.is_enabled()).count();
        servers.push(json!({ "domain": name, "route": route, "tools": enabled }));
        tools.extend(visible().map(|tool| {
            json!({
                "domain": name,
                "route": route,
                "name": tool.entry.name,
                "title": tool.title,
                "description": tool.description,
                "deprecated": tool.is_deprecated(),
                "enabled": tool.is_enabled(),
            })
        }));
    }
    let catalog = json!({ "name": registry.name, "version": registry.version, "servers": servers, "tools": tools });
    response::uncached(response::json(StatusCode::OK, catalog.to_string()))
}
