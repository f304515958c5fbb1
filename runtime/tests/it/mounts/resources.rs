//! A mount's resources, the links to them, and its apps.

use serde_json::{Value, json};
use toolrack::{Annotations, Content, Message, Resource, ResourceLink, Server, prelude::*};

use super::{TeamWiki, both, read};

/// A note.
#[mcp_resource(domain = TeamWiki, uri = "team-wiki://{title}", changes)]
async fn team_note(wiki: &TeamWiki, title: String) -> String {
    format!("{title} on {}", wiki.site)
}

/// Links to notes.
#[mcp_tool(domain = TeamWiki, ui = "notes.html")]
async fn link_notes(ctx: &Ctx) -> Vec<Content> {
    ctx.notifier().resource_updated("team-wiki://home");
    vec![
        ResourceLink::new("team-wiki://home", "Home").into(),
        Content::from(Resource::text("team-wiki://faq", "Ask."))
            .with_annotations(Annotations::default()),
        ResourceLink::new("https://team-wiki.example/", "Elsewhere").into(),
    ]
}

/// Quotes a note.
#[mcp_prompt(domain = TeamWiki)]
async fn quote_note() -> Vec<Message> {
    vec![Message::user(ResourceLink::new("team-wiki://home", "Home"))]
}

#[tokio::test]
async fn a_mount_has_its_resources_under_a_scheme_of_its_own() {
    let builder = both().mount("EU_west", TeamWiki { site: "eu" });
    let builder = builder.domains(["team_wiki", "staging", "EU_west"]);
    let client = builder.test_client().await.unwrap();
    for (uri, text) in [
        ("team-wiki://home", "home on live"),
        ("staging://home", "home on trial"),
        ("eu-west://home", "home on eu"),
    ] {
        let contents = read(&client, uri).await;
        assert_eq!(
            (&contents["uri"], &contents["text"]),
            (&json!(uri), &json!(text))
        );
    }
}

#[tokio::test]
async fn the_links_in_a_result_lead_to_the_instance_that_gave_it() {
    let client = both().test_client().await.unwrap();
    for (prefix, scheme) in [("", "team-wiki"), ("staging_", "staging")] {
        let result = client.call(&format!("{prefix}link_notes"), json!({})).await;
        let blocks = &result.raw()["content"];
        assert_eq!(blocks[0]["uri"], format!("{scheme}://home"));
        assert_eq!(blocks[1]["resource"]["uri"], format!("{scheme}://faq"));
        assert_eq!(blocks[2]["uri"], "https://team-wiki.example/");

        let params = json!({ "name": format!("{prefix}quote_note") });
        let prompt = client.request("prompts/get", params).await.unwrap();
        assert_eq!(
            prompt["messages"][0]["content"]["uri"],
            format!("{scheme}://home")
        );
    }
}

#[tokio::test]
async fn an_update_in_a_mount_reaches_the_subscribers_of_the_mount() {
    let client = both().test_client().await.unwrap();
    let connection = client.server().connect(Caller::local());
    let params = json!({
        "notifications": { "resourceSubscriptions": ["staging://home", "team-wiki://home"] },
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        },
    });
    let listen =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen", "params": params });
    connection.send(listen.to_string().as_bytes()).await;
    let next = async || serde_json::from_slice::<Value>(&connection.recv().await.unwrap()).unwrap();
    let acknowledged = next().await;
    assert_eq!(
        acknowledged["params"]["notifications"],
        params["notifications"]
    );

    for (tool, uri) in [
        ("staging_link_notes", "staging://home"),
        ("link_notes", "team-wiki://home"),
    ] {
        client.call(tool, json!({})).await;
        assert_eq!(next().await["params"]["uri"], uri);
    }
}

#[tokio::test]
async fn the_page_of_a_mounted_app_is_told_the_names_of_the_mounts_tools() {
    let client = both().test_client().await.unwrap();
    let page = async |uri| {
        read(&client, uri).await["text"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let renamed = r#"<meta name="toolrack-tool:edit_note" content="staging_edit_note">"#;
    assert!(
        page("ui://staging/staging_link_notes.html")
            .await
            .contains(renamed)
    );
    assert!(
        !page("ui://team_wiki/link_notes.html")
            .await
            .contains("<meta name=")
    );
}

#[mcp_domain]
struct Almanac;

/// The tides.
#[mcp_resource(domain = Almanac, uri = "tides://today")]
async fn todays_tides() -> &'static str {
    "High at noon."
}

#[tokio::test]
async fn a_uri_with_another_scheme_stops_startup_if_both_instances_are_served() {
    let serving = |domains: &[&str]| {
        let builder = Server::builder().domains(domains.iter().copied());
        builder.mount("north", Almanac).test_client()
    };
    let error = serving(&["almanac", "north"])
        .await
        .err()
        .unwrap()
        .to_string();
    for part in [
        "`tides://today` is defined twice",
        "(in the mount `north`)",
        "`almanac://...`",
    ] {
        assert!(error.contains(part), "{error}");
    }
    let client = serving(&["north"]).await.unwrap();
    assert_eq!(
        read(&client, "tides://today").await["text"],
        "High at noon."
    );
}
