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
    let [
        mut servers,
        mut tools,
        mut prompts,
        mut resources,
        mut events,
    ] = [const { Vec::new() }; 5];
    for domain in &app.driver.pipeline.registry.catalog().domains {
        let name = domain.name();
        // Credentials count for a domain only if they are accepted on an endpoint that serves it.
        let counts = audience.is_none_or(|it| it.includes(Some(name)) || it.includes(None));
        let caller = if counts { identified } else { &anonymous };
        if caller.is_anonymous() && !domain.is_public {
            continue;
        }
        let route = endpoint_path(&app.config.base_path, Some(name));
        let mut enabled = 0;
        let listed = domain.functions.iter().filter(|it| !it.is_unlisted());
        for function in listed.filter(|it| domain.is_visible_to(it, caller)) {
            if function.primitive() == Primitive::Tool {
                enabled += usize::from(function.is_enabled());
                let mut tool = json!({
                    "domain": name,
                    "route": route,
                    "name": function.name(),
                    "title": function.title(),
                    "description": function.description(),
                    "deprecated": function.is_deprecated(),
                    "enabled": function.is_enabled(),
                });
                if !function.examples().is_empty() {
                    let examples = function.examples().iter().map(|example| {
                        json!({ "request": example.request(), "arguments": example.arguments() })
                    });
                    tool["examples"] = examples.collect();
                }
                tools.push(tool);
            } else if !function.is_enabled() {
                continue;
            } else if let Some(at) = &function.location {
                resources.push(json!({ "domain": name, "uri": at.uri }));
            } else if function.primitive() == Primitive::Prompt {
                prompts.push(json!({ "domain": name, "name": function.name() }));
            } else if function.primitive() == Primitive::Event {
                events.push(json!({ "domain": name, "name": function.name() }));
            }
        }
        servers.push(json!({ "domain": name, "route": route, "tools": enabled }));
    }
    let server = &app.driver.identity;
    let mut catalog = json!({
        "name": server.name,
        "version": server.version,
        "servers": servers,
        "tools": tools,
        "prompts": prompts,
        "resources": resources,
    });
    if !events.is_empty() {
        catalog["events"] = events.into();
    }
    response::uncached(response::json(StatusCode::OK, catalog.to_string()))
}
