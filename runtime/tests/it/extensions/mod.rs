//! Apps and skills, as a client finds them.

use serde_json::{Value, json};
use toolrack::{
    Caller, Definition, Listing, Provider, Server, Tool, prelude::*, testing::TestClient,
};

#[cfg_attr(feature = "skills", mcp_domain(skills = "skills"))]
#[cfg_attr(not(feature = "skills"), mcp_domain)]
struct Teahouse;

/// Lists the teas.
#[mcp_tool(domain = Teahouse, ui = "menu.html", scope = "tea:read")]
async fn list_teas() -> &'static str {
    "Sencha"
}

/// Shows where tea grows.
#[mcp_tool(
    domain = Teahouse,
    ui = "menu.html",
    app_only,
    connect_domains = "https://api.example.com",
    resource_domains = ["https://*.example.com", "https://tiles.example.org:8443"]
)]
async fn show_gardens() {}

/// Needs a setting that nobody has.
#[mcp_tool(domain = Teahouse, ui = "menu.html", requires = ["TEAHOUSE_KEY"])]
async fn order_tea() {}

async fn teahouse() -> TestClient {
    let server = Server::builder().without_environment();
    server
        .setting("MCP_DOMAINS", "teahouse")
        .test_client()
        .await
        .unwrap()
}

async fn read(client: &TestClient, uri: &str) -> Result<Value, Value> {
    let result = client
        .request("resources/read", json!({ "uri": uri }))
        .await;
    result.map(|mut result| result["contents"][0].take())
}

#[tokio::test]
async fn a_tool_names_its_page_and_keeps_its_result() {
    let client = teahouse().await;
    let tools = client.tools().await;
    let uri = "ui://teahouse/list_teas.html";
    assert_eq!(tools[0]["_meta"]["ui"], json!({ "resourceUri": uri }));
    assert_eq!(tools[1]["_meta"]["ui"]["visibility"], json!(["app"]));
    assert_eq!(client.call("list_teas", json!({})).await.text(), "Sencha");

    let page = read(&client, uri).await.unwrap();
    let html = page["text"].as_str().unwrap();
    assert!(html.starts_with("<!doctype html>") && html.trim_end().ends_with("<p>The menu</p>"));
    assert!(html.contains("function connectToHost("));
    assert_eq!(page["mimeType"], "text/html;profile=mcp-app");
    assert_eq!(page["_meta"], json!({ "ui": { "csp": {} } }));
}

#[tokio::test]
async fn a_page_carries_its_origins() {
    let page = read(&teahouse().await, "ui://teahouse/show_gardens.html").await;
    let expected = json!({
        "connectDomains": ["https://api.example.com"],
        "resourceDomains": ["https://*.example.com", "https://tiles.example.org:8443"],
    });
    assert_eq!(page.unwrap()["_meta"]["ui"]["csp"], expected);
}

#[tokio::test]
async fn a_page_is_as_closed_as_its_tool() {
    let client = teahouse().await.as_caller(Caller::user("guest"));
    for (tool, is_open) in [
        ("list_teas", false),
        ("order_tea", false),
        ("show_gardens", true),
    ] {
        let uri = format!("ui://teahouse/{tool}.html");
        assert_eq!(read(&client, &uri).await.is_ok(), is_open, "{tool}");
        let listed = client.request("resources/list", json!({})).await.unwrap();
        assert_eq!(listed.to_string().contains(&uri), is_open, "{tool}");
    }
}

fn kiosk_tool(name: &str, options: impl FnOnce(Tool) -> Tool) -> Definition {
    options(Tool::new("kiosk", name, "Shows the menu."))
        .handler(|_: Ctx, _: Value| async { "Sencha" })
}

fn kiosk() -> toolrack::Builder {
    Server::builder().domains(["kiosk"])
}

#[tokio::test]
async fn a_run_time_tool_gets_the_same_app_as_a_linked_one() {
    let tool = kiosk_tool("show_menu", |tool| {
        tool.ui(include_str!("menu.html"))
            .app_only()
            .scope("tea:read")
            .connect_domains(["https://api.example.com"])
            .resource_domains(["https://*.example.com"])
            .frame_domains(["https://maps.example.com"])
    });
    let client = kiosk().tool(tool).test_client().await.unwrap();
    let uri = "ui://kiosk/show_menu.html";
    let ui = json!({ "visibility": ["app"], "resourceUri": uri });
    assert_eq!(client.tools().await[0]["_meta"]["ui"], ui);

    let page = read(&client, uri).await.unwrap();
    let linked = read(&teahouse().await, "ui://teahouse/list_teas.html").await;
    assert_eq!(page["text"], linked.unwrap()["text"]);
    let policy = json!({
        "connectDomains": ["https://api.example.com"],
        "resourceDomains": ["https://*.example.com"],
        "frameDomains": ["https://maps.example.com"],
    });
    assert_eq!(page["_meta"]["ui"]["csp"], policy);
    assert!(
        read(&client.as_caller(Caller::user("guest")), uri)
            .await
            .is_err()
    );
}

#[tokio::test]
async fn a_run_time_tool_and_its_page_are_disabled_without_the_settings_that_it_requires() {
    let tool = kiosk_tool("show_menu", |tool| {
        tool.ui("<p>").requires("KIOSK_KEY").requires("KIOSK_URL")
    });
    let half_set = || kiosk().tool(tool.clone()).setting("KIOSK_KEY", "a");
    let uri = "ui://kiosk/show_menu.html";

    let client = half_set().test_client().await.unwrap();
    assert!(client.tools().await.is_empty());
    let refused = client.call("show_menu", json!({})).await;
    assert!(
        refused.text().contains("Set KIOSK_URL on the server"),
        "{}",
        refused.text()
    );
    assert!(read(&client, uri).await.is_err());

    let client = half_set()
        .setting("KIOSK_URL", "b")
        .test_client()
        .await
        .unwrap();
    assert_eq!(client.call("show_menu", json!({})).await.text(), "Sencha");
    assert!(read(&client, uri).await.is_ok());
}

#[tokio::test]
async fn a_wrong_app_or_requirement_of_a_run_time_tool_stops_startup() {
    let injected = "https://a.example.com; script-src *";
    for (tool, expected) in [
        (
            kiosk_tool("show", |tool| tool.ui("<p>").connect_domains([injected])),
            "a scheme and a host",
        ),
        (
            kiosk_tool("show", |tool| tool.frame_domains(["https://a.example.com"])),
            "only a tool with a `ui`",
        ),
        (
            kiosk_tool("show", |tool| tool.app_only().meta(json!({ "ui": 1 }))),
            "_meta.ui must be an object",
        ),
        (
            kiosk_tool("show", |tool| tool.ui("<p>").meta(json!(1))),
            "_meta must be an object",
        ),
        (
            kiosk_tool("show {it", |tool| tool.ui("<p>")),
            "its name must be",
        ),
        (
            kiosk_tool("show", |tool| tool.requires("A, B")),
            "each setting that it requires",
        ),
    ] {
        let error = kiosk().tool(tool).test_client().await.err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
        assert_eq!(error.problems().count(), 1, "{error}");
    }
}

#[tokio::test]
async fn a_tool_whose_name_is_taken_leaves_no_page_behind() {
    struct Menus;

    impl Provider for Menus {
        async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
            assert!(
                listing
                    .try_add(kiosk_tool("show_plain", |tool| tool))
                    .is_ok()
            );
            assert!(
                listing
                    .try_add(kiosk_tool("show_plain", |tool| tool.ui("<p>")))
                    .is_err()
            );
            assert!(
                listing
                    .try_add(kiosk_tool("show_menu", |tool| tool.ui("<p>")))
                    .is_ok()
            );
            Ok(())
        }
    }

    let client = kiosk().provider(Menus).test_client().await.unwrap();
    assert!(read(&client, "ui://kiosk/show_menu.html").await.is_ok());
    assert!(read(&client, "ui://kiosk/show_plain.html").await.is_err());
}

#[cfg(feature = "skills")]
#[tokio::test]
async fn a_skill_lists_its_whole_header_and_each_visible_file() {
    use base64::{Engine, prelude::BASE64_STANDARD};
    use sha2::{Digest, Sha256};

    let client = teahouse().await;
    let listed = client.request("skills/list", json!({})).await.unwrap();
    let [tea, pot] = &listed["skills"].as_array().unwrap()[..] else {
        panic!("{listed}");
    };
    assert_eq!(pot["uri"], "skill://warm-pot/SKILL.md");
    let header = json!({
        "name": "brew-tea",
        "description": "Brews tea: green or black.\n",
        "metadata": { "minutes": [2, 4.5] },
    });
    assert_eq!(tea["frontmatter"], header);
    let got = client
        .request("skills/get", json!({ "uri": tea["uri"] }))
        .await;
    assert_eq!(&got.unwrap()["skill"], tea);

    let mut uris = Vec::new();
    for file in tea["resources"].as_array().unwrap() {
        let uri = file["uri"].as_str().unwrap();
        let contents = read(&client, uri).await.unwrap();
        let bytes = match contents["text"].as_str() {
            Some(text) => text.into(),
            None => BASE64_STANDARD
                .decode(contents["blob"].as_str().unwrap())
                .unwrap(),
        };
        let digest: String = Sha256::digest(&bytes)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        assert_eq!(file["digest"], format!("sha256:{digest}"));
        assert_eq!(file["size"], bytes.len());
        uris.push(uri.strip_prefix("skill://brew-tea/").unwrap());
    }
    assert_eq!(
        uris,
        [
            "SKILL.md",
            "notes/green%20%7Btea%7D.txt",
            "notes/old/leaf.bin"
        ]
    );
}

#[cfg(feature = "skills")]
#[tokio::test]
async fn a_folder_gives_its_own_children_and_nothing_else_is_a_folder() {
    let client = teahouse().await;
    let children = async |uri| {
        client
            .request("resources/directory/read", json!({ "uri": uri }))
            .await
    };
    let notes = children("skill://brew-tea/notes/").await.unwrap();
    let types = notes["resources"]
        .as_array()
        .unwrap()
        .iter()
        .map(|child| &child["mimeType"]);
    assert_eq!(types.collect::<Vec<_>>(), ["text/plain", "inode/directory"]);
    assert_eq!(notes["ttlMs"], 60_000);
    assert_eq!(notes["cacheScope"], "private");

    for uri in [
        "skill://brew-tea/SKILL.md",
        "skill://brew",
        "ui://teahouse",
        "skill://",
        "",
    ] {
        assert_eq!(children(uri).await.unwrap_err()["code"], -32602, "{uri}");
    }
    let file = json!({ "uri": "skill://brew-tea/notes/old/leaf.bin" });
    assert_eq!(
        client.request("skills/get", file).await.unwrap_err()["code"],
        -32602
    );
}
