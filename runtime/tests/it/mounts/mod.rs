//! One domain that is served twice.

mod methods;
mod resources;
mod scopes;
mod startup;
#[cfg(all(feature = "tasks", feature = "sqlite"))]
mod tasks;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolrack::{
    Builder, Call, Definition, Listing, Next, Provider, Server, Tool, prelude::*,
    testing::TestClient,
};

/// A team's notes.
#[mcp_domain]
struct TeamWiki {
    site: &'static str,
}

struct Site(&'static str);

impl FromCall for Site {
    async fn from_call(ctx: &Ctx) -> Result<Self, ToolError> {
        Ok(Self(ctx.state::<TeamWiki>().site))
    }
}

#[mcp_domain]
#[derive(Default)]
struct Lighthouse {
    keeper: &'static str,
}

/// Says which site each way to the state leads to.
#[mcp_tool(domain = TeamWiki, read_only, title = "Show the sites")]
fn show_sites(wiki: &TeamWiki, site: &Site, ctx: &Ctx) -> String {
    let from_ctx = ctx.state::<TeamWiki>().site;
    let keeper = ctx.state::<Lighthouse>().keeper;
    format!(
        "{} {} {from_ctx} {keeper} {:?}",
        wiki.site,
        site.0,
        ctx.mount()
    )
}

/// Edits, and needs the further scope that it is told to.
#[mcp_tool(domain = TeamWiki, scope = "team_wiki:write")]
async fn edit_note(ctx: &Ctx, also: Option<String>) -> Result<(), ToolError> {
    also.map_or(Ok(()), |scope| ctx.require_scope(&scope))
}

/// Wipes a site that is only for trials.
#[mcp_tool(domain = TeamWiki, enabled = is_for_trials)]
async fn wipe_notes() {}

fn is_for_trials(wiki: &TeamWiki) -> bool {
    wiki.site == "trial"
}

/// Reviews a note.
#[mcp_prompt(domain = TeamWiki)]
async fn review_note(wiki: &TeamWiki, #[arg(complete = titles)] title: String) -> String {
    format!("Review {title} on {}.", wiki.site)
}

async fn titles(wiki: &TeamWiki, ctx: &Ctx, _: String) -> Vec<String> {
    vec![format!("{} {}", wiki.site, ctx.state::<TeamWiki>().site)]
}

fn both() -> Builder {
    Server::builder()
        .without_environment()
        .domains(["team_wiki", "staging", "lighthouse"])
        .state(Lighthouse { keeper: "ida" })
        .state(TeamWiki { site: "live" })
        .mount("staging", TeamWiki { site: "trial" })
}

async fn tool_names(client: &TestClient) -> Vec<String> {
    let tools = client.tools().await;
    let names = tools.iter().map(|tool| tool["name"].as_str().unwrap());
    names.map(str::to_owned).collect()
}

#[tokio::test]
async fn every_way_to_the_state_leads_to_the_instance_that_was_called() {
    let client = both().test_client().await.unwrap();
    let mounted = client.call("staging_show_sites", json!({})).await;
    assert_eq!(mounted.text(), r#"trial trial trial ida Some("staging")"#);
    let first = client.call("show_sites", json!({})).await;
    assert_eq!(first.text(), "live live live ida None");

    let params = json!({ "name": "staging_review_note", "arguments": { "title": "A" } });
    let prompt = client.request("prompts/get", params).await.unwrap();
    assert_eq!(
        prompt["messages"][0]["content"]["text"],
        "Review A on trial."
    );
    let params = json!({
        "ref": { "type": "ref/prompt", "name": "staging_review_note" },
        "argument": { "name": "title", "value": "" },
    });
    let offered = client.request("completion/complete", params).await.unwrap();
    assert_eq!(offered["completion"]["values"], json!(["trial trial"]));

    let server = client.server();
    assert_eq!(server.state::<TeamWiki>().site, "live");
    assert_eq!(
        server.mounted_state::<TeamWiki>("staging").unwrap().site,
        "trial"
    );
    assert!(server.mounted_state::<TeamWiki>("team_wiki").is_none());
    assert!(server.mounted_state::<Lighthouse>("staging").is_none());
}

#[tokio::test]
async fn each_instance_enables_its_own_tools_under_its_own_titles() {
    let client = both().test_client().await.unwrap();
    let names = tool_names(&client).await;
    assert!(
        names.contains(&"staging_wipe_notes".to_owned()),
        "{names:?}"
    );
    assert!(!names.contains(&"wipe_notes".to_owned()), "{names:?}");

    let tools = client.tools().await;
    let title = |name: &str| &tools.iter().find(|tool| tool["name"] == name).unwrap()["title"];
    assert_eq!(title("show_sites"), "Show the sites");
    assert_eq!(title("staging_show_sites"), "Show the sites (staging)");
    assert_eq!(title("staging_edit_note"), "Staging Edit Note");
}

#[tokio::test]
async fn the_scopes_of_one_instance_do_not_open_the_other() {
    let client = both().test_client().await.unwrap();
    let refusal = async |scopes: &[&str], tool: &str, also: Option<&str>| {
        let caller = Caller::user("ada").with_scopes(scopes.iter().copied());
        let params = json!({ "name": tool, "arguments": { "also": also } });
        match client.as_caller(caller).request("tools/call", params).await {
            Ok(result) if result["isError"] != true => String::new(),
            Ok(refused) | Err(refused) => refused.to_string(),
        }
    };
    let (first, mounted) = ("edit_note", "staging_edit_note");
    assert!(
        refusal(&["team_wiki:*"], mounted, None)
            .await
            .contains("staging:write")
    );
    assert!(
        refusal(&["staging:*"], first, None)
            .await
            .contains("team_wiki:write")
    );
    assert_eq!(refusal(&["staging:write"], mounted, None).await, "");

    let admin = Some("team_wiki:admin");
    let held = ["staging:write", "team_wiki:*"];
    assert!(
        refusal(&held, mounted, admin)
            .await
            .contains("staging:admin")
    );
    assert_eq!(refusal(&held, first, admin).await, "");
    assert_eq!(refusal(&["staging:*"], mounted, admin).await, "");
    for other in ["team_wiki_archive:read", "billing:team_wiki:read"] {
        assert!(
            refusal(&["staging:*"], mounted, Some(other))
                .await
                .contains(other)
        );
        assert_eq!(
            refusal(&["staging:write", other], mounted, Some(other)).await,
            ""
        );
    }
}

#[tokio::test]
async fn middleware_and_observers_see_the_mount() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let (in_middleware, in_observer) = (seen.clone(), seen.clone());
    let builder = both().middleware(move |call: Call, next: Next| {
        let site = call.ctx().state::<TeamWiki>().site;
        let line = format!("before {} {site}", call.spec().domain());
        in_middleware.lock().unwrap().push(line);
        next.run()
    });
    let builder = builder.observe(move |call| {
        let line = format!("after {} {}", call.name(), call.state::<TeamWiki>().site);
        in_observer.lock().unwrap().push(line);
        async {}
    });
    let client = builder.test_client().await.unwrap();
    for tool in ["staging_show_sites", "show_sites"] {
        client.call(tool, json!({})).await;
    }
    client.server().shutdown().await;
    let mut seen = seen.lock().unwrap().clone();
    seen.sort();
    let expected = [
        "after show_sites live",
        "after staging_show_sites trial",
        "before staging trial",
        "before team_wiki live",
    ];
    assert_eq!(seen, expected);
}

#[tokio::test]
async fn a_run_time_tool_in_a_mounts_domain_reaches_the_mount() {
    fn site_of(domain: &str, name: &str) -> Definition {
        Tool::new(domain, name, "Names the site.")
            .handler(|ctx: Ctx, _: Value| async move { ctx.state::<TeamWiki>().site })
    }
    struct Plugin;
    impl Provider for Plugin {
        async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
            listing.add(site_of("staging", "provided_site"));
            Ok(())
        }
    }
    let builder = both()
        .tool(site_of("team_wiki", "first_site"))
        .tool(site_of("staging", "given_site"))
        .provider(Plugin);
    let client = builder.test_client().await.unwrap();
    for (tool, site) in [
        ("first_site", "live"),
        ("given_site", "trial"),
        ("provided_site", "trial"),
    ] {
        assert_eq!(client.call(tool, json!({})).await.text(), site, "{tool}");
    }
}

#[tokio::test]
async fn only_the_public_instance_admits_an_anonymous_caller() {
    let builder = both().setting("MCP_PUBLIC_DOMAINS", "staging");
    let client = builder.test_client().await.unwrap();
    let names = tool_names(&client.as_caller(Caller::anonymous())).await;
    assert!(
        names.contains(&"staging_show_sites".to_owned()),
        "{names:?}"
    );
    assert!(
        names.iter().all(|name| name.starts_with("staging_")),
        "{names:?}"
    );
}

#[cfg(feature = "http")]
#[tokio::test]
async fn each_instance_has_a_route_with_its_own_tools_alone() {
    use axum::{body::to_bytes, http::Request};
    use tower::ServiceExt;

    let builder = both().setting("MCP_PUBLIC_DOMAINS", "team_wiki,staging,lighthouse");
    let router = builder.router().await.unwrap();
    for (path, tool, expected) in [
        ("/staging/mcp", "staging_show_sites", "trial trial trial"),
        ("/team_wiki/mcp", "show_sites", "live live live"),
        ("/staging/mcp", "show_sites", "-32602"),
        ("/team_wiki/mcp", "staging_show_sites", "-32602"),
    ] {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool } });
        let request = Request::post(path).header("content-type", "application/json");
        let request = request.body(call.to_string()).unwrap();
        let response = router.clone().oneshot(request).await.unwrap();
        let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
        let body = String::from_utf8_lossy(&body);
        assert!(body.contains(expected), "{path} {tool}: {body}");
    }
}

#[cfg(feature = "tool-search")]
#[tokio::test]
async fn a_call_through_tool_search_reaches_the_mount() {
    let builder = both().setting("MCP_TOOL_SEARCH", "true");
    let client = builder.test_client().await.unwrap();
    let arguments = json!({ "name": "staging_show_sites", "arguments": {} });
    let result = client.call("call_read_tool", arguments).await;
    assert_eq!(result.text(), r#"trial trial trial ida Some("staging")"#);
}

async fn read(client: &TestClient, uri: &str) -> Value {
    let result = client
        .request("resources/read", json!({ "uri": uri }))
        .await;
    result.unwrap()["contents"][0].take()
}
