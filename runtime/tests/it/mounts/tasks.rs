//! Calls on record, on servers that share one SQLite file.

use std::path::Path;

use serde_json::{Value, json};
use toolrack::{Builder, Server, Tool, prelude::*, testing::TestClient};

use crate::tasks::{agreement, extended, settled};

#[mcp_domain]
struct Vault {
    site: &'static str,
}

/// Exports, once the user has agreed.
#[mcp_tool(domain = Vault, task, resume)]
async fn export_vault(vault: &Vault, ctx: &Ctx) -> String {
    assert!(ctx.confirm("Sure?").await);
    format!("{} {}", vault.site, ctx.state::<Vault>().site)
}

/// Says whether the caller is an administrator. A task that resumes sees a stored copy of them.
#[mcp_tool(domain = Vault, task, resume)]
async fn audit_vault(caller: &Caller) -> String {
    caller.has_scope("vault:admin").to_string()
}

/// Pays.
#[mcp_tool(domain = Vault, at_most_once)]
async fn pay_from_vault(vault: &Vault) -> &'static str {
    vault.site
}

fn vaults(mounted_site: &'static str) -> Builder {
    let builder = Server::builder().domains(["vault", "annex"]);
    builder
        .state(Vault { site: "main" })
        .mount("annex", Vault { site: mounted_site })
}

async fn replica(builder: Builder, folder: &Path) -> TestClient {
    let url = format!("sqlite://{}", folder.join("store.db").display());
    let builder = builder.without_environment().setting("MCP_STORE_URL", url);
    builder.test_client().await.unwrap()
}

/// Starts a task, and gives the params of the `tasks/update` that agrees to its question.
async fn start(client: &TestClient, tool: &str) -> Value {
    let task = extended(client, "tools/call", json!({ "name": tool }))
        .await
        .unwrap();
    agreement(&settled(client, &json!({ "taskId": task["taskId"] })).await)
}

#[tokio::test]
async fn a_task_from_the_store_goes_on_in_the_same_mount_of_another_replica() {
    let folder = tempfile::tempdir().unwrap();
    let one = replica(vaults("one"), folder.path()).await;
    let update = start(&one, "annex_export_vault").await;
    one.server().shutdown().await;

    let two = replica(vaults("two"), folder.path()).await;
    extended(&two, "tasks/update", update.clone())
        .await
        .unwrap();
    let task = settled(&two, &json!({ "taskId": update["taskId"] })).await;
    assert_eq!(task["result"]["content"][0]["text"], "two two", "{task}");
}

#[tokio::test]
async fn a_task_that_resumes_asks_about_the_mounts_scopes() {
    let folder = tempfile::tempdir().unwrap();
    let client = replica(vaults("one"), folder.path()).await;
    for (held, expected) in [("vault:admin", "false"), ("annex:admin", "true")] {
        let client = client.as_caller(Caller::user("ada").with_scopes([held]));
        let call = json!({ "name": "annex_audit_vault" });
        let mut result = extended(&client, "tools/call", call).await.unwrap();
        if result["taskId"].is_string() {
            result =
                settled(&client, &json!({ "taskId": result["taskId"] })).await["result"].take();
        }
        assert_eq!(result["content"][0]["text"], expected, "{held}: {result}");
    }
}

#[tokio::test]
async fn each_instance_has_idempotency_keys_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let one = replica(vaults("one"), folder.path()).await;
    let two = replica(vaults("two"), folder.path()).await;
    let key = || json!({ "idempotency_key": "k" });
    assert_eq!(one.call("pay_from_vault", key()).await.text(), "main");
    assert_eq!(one.call("annex_pay_from_vault", key()).await.text(), "one");
    assert_eq!(two.call("annex_pay_from_vault", key()).await.text(), "one");
}

#[tokio::test]
async fn a_replica_does_not_take_a_call_on_record_for_one_of_a_namesake() {
    let folder = tempfile::tempdir().unwrap();
    let serving = |domain: &'static str| {
        let export = Tool::new(domain, "export_vault", "Exports.")
            .task()
            .resume();
        let export = export
            .handler(|ctx: Ctx, _: Value| async move { ctx.confirm("Sure?").await.to_string() });
        let pay = Tool::new(domain, "pay_from_vault", "Pays.").at_most_once();
        let pay = pay.handler(move |_: Ctx, _: Value| async move { domain });
        replica(
            Server::builder().domains([domain]).tool(export).tool(pay),
            folder.path(),
        )
    };
    let (east, west) = (serving("east").await, serving("west").await);

    let key = || json!({ "idempotency_key": "k" });
    assert_eq!(east.call("pay_from_vault", key()).await.text(), "east");
    assert_eq!(
        west.call("pay_from_vault", key()).await.error_code(),
        Some("KEY_REUSED")
    );

    let update = start(&east, "export_vault").await;
    assert!(
        extended(&west, "tasks/update", update.clone())
            .await
            .is_err()
    );
    extended(&east, "tasks/update", update.clone())
        .await
        .unwrap();
    assert_eq!(
        settled(&east, &json!({ "taskId": update["taskId"] })).await["status"],
        "completed"
    );
}
