//! A test with tools of its own and no `link!`, as a crate's unit tests are.

use serde_json::json;
use toolrack::{prelude::*, testing::TestClient};

#[mcp_domain]
struct Titles;

/// Makes a title fit for a URL.
#[mcp_tool(domain = "titles")]
async fn make_slug(title: String) -> String {
    handbook::slug(&title)
}

#[tokio::test]
async fn all_that_is_linked_is_served_and_no_library_names_the_server() {
    let client = TestClient::new().await;
    let tools = client.tools().await;
    let mut names: Vec<_> = tools.iter().filter_map(|it| it["name"].as_str()).collect();
    names.sort_unstable();
    assert_eq!(
        names,
        ["delete_all_pages", "depot_count_stock", "make_slug"]
    );

    let discovered = client.request("server/discover", json!({})).await.unwrap();
    let discovered = discovered.to_string();
    assert!(discovered.contains(r#""name":"toolrack""#), "{discovered}");
}
