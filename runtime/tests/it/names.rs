//! The `.` in a tool's name, and the space in a resource's.

use serde_json::{Value, json};
use toolrack::{Builder, Definition, Prompt, ResourceTemplate, Server, Tool, prelude::*};

#[mcp_domain]
struct Named;

/// Lists the users.
#[mcp_tool(domain = Named, name = "admin.list_users")]
async fn list_users() -> &'static str {
    "Ada"
}

/// The notes.
#[mcp_resource(domain = Named, name = "Release notes.md", uri = "named://notes")]
async fn notes() -> &'static str {
    "New."
}

/// No client confuses this name with the other.
#[mcp_resource(domain = Named, name = "Release_notes_md", uri = "named://others")]
async fn other_notes() -> &'static str {
    "Old."
}

fn named() -> Builder {
    Server::builder().domains(["named"])
}

fn tool(domain: &str, name: &str) -> Definition {
    Tool::new(domain, name, "Waits.").handler(|_: Ctx, _: Value| async {})
}

#[tokio::test]
async fn such_names_are_listed_and_work() {
    let client = named().test_client().await.unwrap();
    assert_eq!(client.tools().await[0]["title"], "Admin List Users");
    assert_eq!(
        client.call("admin.list_users", json!({})).await.text(),
        "Ada"
    );
    let listed = client.request("resources/list", json!({})).await.unwrap();
    assert_eq!(listed["resources"][0]["name"], "Release notes.md");
    assert_eq!(listed["resources"][0]["title"], "Release notes.md");
}

#[test]
fn the_rule_is_the_same_at_run_time() {
    let text = |_: Ctx, _: Value| async { "" };
    let resource =
        |name| ResourceTemplate::new("named", name, "A page.", "named://page").handler(text);
    assert_eq!(tool("named", "a.b").check(), Ok(()));
    assert_eq!(resource("A page.txt").check(), Ok(()));
    for refused in [
        tool("named", "a b"),
        tool("named", ".a"),
        tool("a.b", "wait"),
        resource(" page"),
        resource("a/b"),
        Prompt::new("named", "a b", "Asks.").handler(text),
    ] {
        assert!(refused.check().unwrap_err().contains("must be a letter"));
    }
}

#[tokio::test]
async fn a_dot_counts_as_an_underscore_among_tools() {
    let twin = named().tool(tool("named", "admin_list.users"));
    let error = twin.test_client().await.err().unwrap().to_string();
    assert!(
        error.contains("`admin_list.users` is defined twice"),
        "{error}"
    );
}
