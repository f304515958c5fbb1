//! What the tools cost a model, and what the connector directories want of the server.

use serde_json::{Value, json};
use tokio::net::TcpListener;
use toolrack_e2e_tests::{Program, legacy_request};

/// For the basics, the workbench and the screener, which need no account anywhere.
const MAX_LIST_CHARACTERS: usize = 55_000;
const SECRET: &str = "0123456789abcdef";

fn server() -> Program {
    Program::new(env!("CARGO_BIN_EXE_toolrack-server"))
        .env("WORKBENCH_DATABASE_URL", "sqlite://workbench.db")
        .args(["--demo"])
}

async fn listed(program: Program) -> Vec<Value> {
    let mut server = program.stdio();
    server.initialize("2025-11-25", json!({})).await;
    let reply = server
        .exchange(&legacy_request(1, "tools/list", json!({})))
        .await;
    reply["result"]["tools"].as_array().unwrap().clone()
}

fn characters(json: &Value) -> usize {
    json.to_string().chars().count()
}

#[tokio::test]
async fn the_list_is_short() {
    let tools = listed(server()).await;
    assert_eq!(tools.len(), 46);
    let text = json!(tools).to_string();
    assert!(!text.contains("rubric_score") && !text.contains("Not needed"));
    let total = text.chars().count();
    assert!(total <= MAX_LIST_CHARACTERS, "{total}");
}

#[tokio::test]
async fn list_prints_the_cost_of_what_a_client_gets() {
    for (name, value, added) in [
        ("MCP_TOOL_SEARCH", "false", "get_lens"),
        ("MCP_TOOL_SEARCH", "true", "search_tools"),
        ("MCP_MAX_RESULT_CHARS", "9000", "read_result"),
    ] {
        let program = || {
            server()
                .env(name, value)
                .args(["--domains", "lens,screener"])
        };
        let tools = listed(program()).await;
        let table = program().args(["list"]).run().await.stdout;
        let total = characters(&json!(tools));
        let last_line = format!("  /mcp: {} tools, {total} characters\n", tools.len());
        assert!(table.ends_with(&last_line), "{last_line}{table}");

        let tool = tools.iter().find(|tool| tool["name"] == added).unwrap();
        let words: Vec<_> = table.split_whitespace().collect();
        let row = [added, &characters(tool).to_string()];
        assert!(words.windows(2).any(|pair| pair == row), "{row:?} {table}");

        let json = program().args(["list", "--json"]).run().await.stdout;
        let json: Value = serde_json::from_str(&json).unwrap();
        assert_eq!(json["endpoints"][2]["characters"], total);
    }
}

#[tokio::test]
async fn the_screener_the_basics_and_the_workbench_pass_both_directories() {
    for domains in ["screener", "basics,lens,battle,workflow"] {
        let arguments = ["lint", "--for", "claude,chatgpt", "--domains", domains];
        let linted = server().args(arguments).run().await;
        assert!(linted.status.success(), "{linted:?}");
        for directory in ["Claude", "ChatGPT"] {
            let heading = format!("What {directory}'s directory still needs from you:");
            assert!(linted.stdout.contains(&heading), "{linted:?}");
        }
    }
    let searching = server().env("MCP_TOOL_SEARCH", "true");
    let arguments = ["lint", "--for", "chatgpt", "--domains", "screener"];
    let linted = searching.args(arguments).run().await;
    assert!(!linted.status.success() && linted.stdout.contains("[generic-executor]"));
}

#[tokio::test]
async fn with_oauth_the_security_schemes_follow_from_the_scope() {
    // No token is sent, so the issuer is never asked.
    let issuer = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let issuer = format!("http://{}", issuer.local_addr().unwrap());
    let keyed = || {
        server()
            .env("MCP_API_KEYS", format!("ada:{SECRET}"))
            .env("MCP_PUBLIC_DOMAINS", "lens")
    };
    let list = legacy_request(1, "tools/list", json!({}));
    let schemes = async |program: Program| {
        let server = program.http().await;
        let reply = server
            .post("/mcp", &list)
            .bearer(SECRET)
            .send()
            .await
            .json();
        let tools = reply["result"]["tools"].as_array().unwrap();
        ["get_lens", "create_lens", "get_battle", "create_battle"].map(|name| {
            let tool = tools.iter().find(|tool| tool["name"] == name).unwrap();
            assert_eq!(tool["securitySchemes"], tool["_meta"]["securitySchemes"]);
            tool["securitySchemes"].clone()
        })
    };

    assert!(schemes(keyed()).await.iter().all(Value::is_null));
    let with_oauth = keyed()
        .env("MCP_OAUTH_ISSUER", issuer)
        .env("MCP_PUBLIC_URL", "https://mcp.example.test");
    let oauth = |scopes: &[&str]| json!({ "type": "oauth2", "scopes": scopes });
    assert_eq!(
        schemes(with_oauth).await,
        [
            json!([{ "type": "noauth" }, oauth(&[])]),
            json!([oauth(&["lens:write"])]),
            Value::Null,
            json!([oauth(&["battle:write"])]),
        ]
    );
}

#[tokio::test]
async fn the_domain_challenge_is_the_token_alone_and_needs_no_credentials() {
    let path = "/.well-known/openai-apps-challenge";
    let keyed = || server().env("MCP_API_KEYS", format!("ada:{SECRET}"));
    let without = keyed().http().await;
    assert_eq!(without.get(path).send().await.status, 404);

    let with = keyed()
        .env("MCP_OPENAI_APPS_CHALLENGE", "a-token\n")
        .http()
        .await;
    let reply = with.get(path).send().await;
    assert_eq!(reply.body, "a-token");
    assert!(reply.header("content-type").starts_with("text/plain"));
}

#[tokio::test]
async fn lint_says_so_when_it_leaves_out_an_extensions_settings() {
    let program = server()
        .env("MCP_TOOL_SEARCH", "true")
        .env("MCP_EMBEDDINGS_URL", "http://127.0.0.1:1/v1");
    let linted = program.args(["lint", "--for", "chatgpt"]).run().await;
    let line = "Left out the settings of an extension: MCP_EMBEDDINGS_URL needs";
    assert!(linted.stderr.contains(line), "{linted:?}");
}

#[tokio::test]
async fn a_list_with_examples_is_no_change_from_its_own_server() {
    let basics = || server().args(["--domains", "basics"]);
    let list = json!(listed(basics()).await).to_string();
    assert!(list.contains("Example: "));
    let check = basics().file("old.json", list);
    let checked = check.args(["contract", "check", "old.json"]).run().await;
    assert_eq!(checked.stdout, "No changes.\n", "{checked:?}");
}
