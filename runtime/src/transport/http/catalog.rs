//! `GET /`: what the caller may call.

use axum::response::Response;
use http::{StatusCode, request::Parts};
use serde_json::json;
use toolrack_core::{Caller, Primitive, extension::Audience, util::endpoint_path};

use super::{app::App, connection_info::ConnectionInfo, response};

pub(super) async fn get(app: &App, head: &Parts, remote: ConnectionInfo) -> Response {
    let anonymous = Caller::anonymous();
    let identified = app.config.auth.identify(head, remote).await;
    let identified = identified.as_ref().unwrap_or(&anonymous);
    if let Err(error) = app.limit_rate(identified, head, remote) {
        return app.refuse(identified, error);
    }
    let audience = identified.value::<Audience>();
    let [mut servers, mut tools, mut prompts, mut resources] = [const { Vec::new() }; 4];
    for domain in &app.driver.pipeline.registry.catalog().domains {
        let name = domain.name();
        // Credentials count for a domain only if they are accepted on an endpoint that serves it.
        let counts = audience.is_none_or(|it| it.includes(Some(name)) || it.includes(None));
        let caller = if counts { identified } else { &anonymous };
        if caller.is_anonymous() && !domain.is_public {
            continue;
        }
        let route = endpoint_path(&app.config.base_path, Some(name));
        let visible = || {
            domain
                .all(Primitive::Tool)
                .filter(|tool| domain.is_visible_to(tool, caller))
        };
        let enabled = visible().filter(|tool| tool.is_enabled()).count();
        servers.push(json!({ "domain": name, "route": route, "tools": enabled }));
        tools.extend(visible().map(|tool| {
            json!({
                "domain": name,
                "route": route,
                "name": tool.name(),
                "title": tool.title(),
                "description": tool.description(),
                "deprecated": tool.is_deprecated(),
                "enabled": tool.is_enabled(),
            })
        }));
        let others = domain.functions.iter();
        for other in
            others.filter(|other| other.is_enabled() && domain.is_visible_to(other, caller))
        {
            if let Some(at) = &other.location {
                resources.push(json!({ "domain": name, "uri": at.uri }));
            } else if other.primitive() == Primitive::Prompt {
                prompts.push(json!({ "domain": name, "name": other.name() }));
            }
        }
    }
    let server = &app.driver.identity;
    let catalog = json!({
        "name": server.name,
        "version": server.version,
        "servers": servers,
        "tools": tools,
        "prompts": prompts,
        "resources": resources,
    });
    response::uncached(response::json(StatusCode::OK, catalog.to_string()))
}
