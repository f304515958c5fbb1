//! A program that uses an option or a setting without its feature is told which to turn on.
//! `cargo test --workspace` has every feature, so only `.ci/checks/features` sees the refusals.

use serde_json::{Value, json};
use toolrack::{Builder, Ctx, Server, Tool};

/// Checks that the server starts with `feature`, and that without it `used` and `feature` are named.
async fn assert_needs(server: Builder, used: &str, feature: &str, is_on: bool) {
    match server.test_client().await {
        Ok(_) => assert!(is_on, "`{used}` was accepted without `{feature}`"),
        Err(error) => {
            let error = error.to_string();
            let advice = format!("toolrack's feature `{feature}`; turn it on in Cargo.toml");
            assert!(
                !is_on && error.contains(used) && error.contains(&advice),
                "{error}"
            );
        }
    }
}

fn tool() -> Tool {
    Tool::new("plain", "work", "Works.")
}

fn serving(tool: Tool) -> Builder {
    let tool = tool.handler(|_: Ctx, _: Value| async { "Done." });
    Server::builder().domains(["plain"]).tool(tool)
}

#[tokio::test]
async fn an_option_names_its_feature() {
    let tasks = cfg!(feature = "tasks");
    let truncation = cfg!(feature = "truncation");
    let keys = json!({ "type": "object", "properties": { "id": {} } });
    for (tool, option, feature, is_on) in [
        (tool().task(), "`task`", "tasks", tasks),
        (tool().at_most_once(), "`at_most_once`", "tasks", tasks),
        (
            tool().fields().output_schema(keys),
            "`fields`",
            "fields",
            cfg!(feature = "fields"),
        ),
        (
            tool().max_result(500),
            "`max_result`",
            "truncation",
            truncation,
        ),
    ] {
        assert_needs(serving(tool), option, feature, is_on).await;
    }
}

#[tokio::test]
async fn a_setting_names_its_feature() {
    macro_rules! check {
        ($feature:literal, $name:literal, $value:literal) => {
            let server = serving(tool()).setting($name, $value);
            assert_needs(server, $name, $feature, cfg!(feature = $feature)).await;
        };
    }
    check!("files", "MCP_FILES_URL", "temp:");
    check!("tasks", "MCP_TASK_WAIT_SECS", "5");
    check!("tasks", "MCP_TASK_TTL_SECS", "500");
    check!("tasks", "MCP_MAX_TASKS", "500");
    check!("tasks", "MCP_MAX_TASKS_PER_CALLER", "5");
    check!("events", "MCP_EVENT_TTL_SECS", "500");
    check!(
        "events",
        "MCP_WEBHOOK_TRUSTED_ORIGINS",
        "http://127.0.0.1:1"
    );
    check!("tool-search", "MCP_TOOL_SEARCH", "true");
    check!("truncation", "MCP_MAX_RESULT_CHARS", "500");
    #[cfg(not(feature = "embeddings"))]
    check!("embeddings", "MCP_EMBEDDINGS_URL", "http://127.0.0.1:1/v1");
    #[cfg(not(feature = "sqlite"))]
    check!("sqlite", "MCP_STORE_URL", "sqlite://store.db");
    #[cfg(not(feature = "postgres"))]
    check!("postgres", "MCP_STORE_URL", "postgres://127.0.0.1/app");
}

/// The macro's options, in a domain that exists only where they are refused.
#[cfg(not(any(feature = "tasks", feature = "truncation")))]
mod linked {
    use toolrack::prelude::*;

    /// Needs features that are off.
    #[mcp_domain]
    struct Unsupported;

    /// Exports.
    #[mcp_tool(domain = Unsupported, task)]
    async fn export_unsupported() {}

    /// Pays.
    #[mcp_tool(domain = Unsupported, at_most_once)]
    async fn pay_unsupported() {}

    /// Reports.
    #[mcp_tool(domain = Unsupported, max_result = 500)]
    async fn report_unsupported() -> String {
        String::new()
    }

    #[tokio::test]
    async fn an_option_names_its_feature() {
        for (option, feature) in [
            ("`task`", "tasks"),
            ("`at_most_once`", "tasks"),
            ("`max_result`", "truncation"),
        ] {
            let server = toolrack::Server::builder().domains(["unsupported"]);
            super::assert_needs(server, option, feature, false).await;
        }
    }
}

#[cfg(not(feature = "events"))]
mod linked_event {
    use toolrack::prelude::*;

    /// Needs a feature that is off.
    #[mcp_domain]
    struct Unheard;

    #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    struct Rang {}

    /// A bell has rung.
    #[mcp_event(domain = Unheard)]
    fn rang_unheard(_: &Rang) -> bool {
        true
    }

    #[tokio::test]
    async fn an_event_names_its_feature() {
        let server = toolrack::Server::builder().domains(["unheard"]);
        super::assert_needs(server, "`#[mcp_event]`", "events", false).await;
    }
}

/// The features that only a server on HTTP uses.
#[cfg(feature = "http")]
mod over_http {
    use toolrack::{axum::body::Body, http::Request};
    use tower::ServiceExt;

    use super::*;

    #[tokio::test]
    async fn a_feature_serves_its_route_or_is_named() {
        let server = || serving(tool()).without_environment().local_only();
        let oauth = server()
            .setting("MCP_OAUTH_ISSUER", "http://127.0.0.1:1")
            .setting("MCP_PUBLIC_URL", "http://localhost:8000");
        let metrics = cfg!(feature = "metrics");
        for (server, feature, is_on, path) in [
            (
                server().setting("MCP_CONSOLE", "true"),
                "console",
                cfg!(feature = "console"),
                "/console",
            ),
            (
                server().setting("MCP_METRICS", "true"),
                "metrics",
                metrics,
                "/metrics",
            ),
            (
                server().metrics(|_| "own 1".to_owned()),
                "metrics",
                metrics,
                "/metrics",
            ),
            (
                oauth,
                "oauth",
                cfg!(feature = "oauth"),
                "/.well-known/oauth-protected-resource/mcp",
            ),
        ] {
            match server.router().await {
                Ok(router) => {
                    assert!(is_on, "it started without `{feature}`");
                    let request = Request::get(path).header("host", "localhost:8000");
                    let response = router.oneshot(request.body(Body::empty()).unwrap()).await;
                    assert_eq!(response.unwrap().status(), 200, "{path}");
                }
                Err(error) => {
                    let advice = format!("toolrack's feature `{feature}`");
                    assert!(!is_on && error.to_string().contains(&advice), "{error}");
                }
            }
        }
    }
}
