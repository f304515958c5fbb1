//! Mounted methods, among them ones with a `.` or a space in their name, and an unlisted one.

use serde_json::json;
use toolrack::{Builder, Server, client::ToolFormat, prelude::*};

use super::{read, tool_names};

#[mcp_domain]
struct Orchard {
    fruit: &'static str,
}

#[mcp_tools]
impl Orchard {
    /// Names the fruit.
    #[mcp_tool(name = "orchard.get_fruit", read_only)]
    async fn get_fruit(&self) -> &'static str {
        self.fruit
    }

    /// Names the fruit, as the first version did.
    #[mcp_tool(read_only, unlisted)]
    fn find_fruit(&self) -> &'static str {
        self.fruit
    }

    /// What grows here.
    #[mcp_resource(name = "Orchard plan.md", uri = "orchard://plan")]
    async fn plan(&self) -> &'static str {
        self.fruit
    }
}

fn orchards() -> Builder {
    Server::builder()
        .without_environment()
        .domains(["orchard", "south"])
        .state(Orchard { fruit: "apple" })
        .mount("south", Orchard { fruit: "lemon" })
}

#[tokio::test]
async fn self_is_the_mount_whatever_the_name() {
    let client = orchards().test_client().await.unwrap();
    assert_eq!(
        tool_names(&client).await,
        ["orchard.get_fruit", "south_orchard.get_fruit"]
    );
    for (tool, fruit) in [
        ("orchard.get_fruit", "apple"),
        ("south_orchard.get_fruit", "lemon"),
        ("find_fruit", "apple"),
        ("south_find_fruit", "lemon"),
    ] {
        assert_eq!(client.call(tool, json!({})).await.text(), fruit, "{tool}");
    }
    let listed = client.request("resources/list", json!({})).await.unwrap();
    assert_eq!(listed["resources"][1]["name"], "south_Orchard plan.md");
    assert_eq!(read(&client, "south://plan").await["text"], "lemon");
}

#[tokio::test]
async fn a_model_calls_a_mounted_tool_by_the_name_that_it_was_given() {
    let client = orchards().test_client().await.unwrap();
    let client = client.server().client_as(Caller::local());
    let tools = client.tools_for(ToolFormat::Anthropic).await.unwrap();
    let name = tools[1]["name"].as_str().unwrap();
    assert_eq!(name, "south_orchard-get_fruit");
    assert_eq!(client.call(name, json!({})).await.unwrap().text(), "lemon");
}

#[cfg(feature = "tool-search")]
#[tokio::test]
async fn a_search_finds_the_mounts_listed_tool_and_a_proxy_calls_both() {
    let builder = orchards().setting("MCP_TOOL_SEARCH", "true");
    let client = builder.test_client().await.unwrap();
    let query = json!({ "query": "find south fruit" });
    let found = client.call("search_tools", query).await;
    let found: Vec<serde_json::Value> = serde_json::from_str(found.text()).unwrap();
    let names: Vec<_> = found.iter().map(|tool| &tool["name"]).collect();
    assert_eq!(names, ["south_orchard.get_fruit", "orchard.get_fruit"]);
    for name in ["south_orchard.get_fruit", "south_find_fruit"] {
        let result = client.call("call_read_tool", json!({ "name": name })).await;
        assert_eq!(result.text(), "lemon", "{name}");
    }
}
