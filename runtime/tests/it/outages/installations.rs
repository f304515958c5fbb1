//! One program that is installed twice, with the default store.

use std::{env, fs, path::Path, process::Command};

use serde_json::json;
use toolrack::testing::TestClient;

use super::{
    keyed,
    migration::{ada, restore},
};
use crate::{
    store::database::Database,
    tasks::{Journal, extended, start, tool},
};

#[test]
fn two_installations_share_nothing_and_lose_nothing() {
    let home = tempfile::tempdir().unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact", "outages::installations::in_a_home"])
        .env_clear()
        .env("HOME", home.path())
        .env("STORE_TEST_HOME", home.path())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("1 passed"), "{printed}");
}

async fn installed(journal: &Journal, shop: &str, max_tasks: &str) -> TestClient {
    let server = (journal.server().name("shop", "1.0.0").local_only())
        .tool(journal.tool(tool("pay").at_most_once().requires("SHOP_URL")))
        .setting("SHOP_URL", shop)
        .setting("MCP_MAX_TASKS", max_tasks);
    server.start().await.unwrap().client().as_caller(ada())
}

#[tokio::test]
#[ignore = "another test runs this as a process of its own"]
async fn in_a_home() {
    let home = env::var("STORE_TEST_HOME").unwrap();
    let data = if cfg!(target_os = "macos") {
        "Library/Application Support"
    } else {
        ".local/share"
    };
    let folder = Path::new(&home).join(data).join("toolrack");
    fs::create_dir_all(&folder).unwrap();
    let ids = restore(&Database::file(&folder.join("store-shop.db")), "shop").await;

    let journal = Journal::default();
    let staging = installed(&journal, "staging", "5").await;
    let production = installed(&journal, "production", "5").await;
    let id = start(&staging, "").await;
    let unknown = extended(&production, "tasks/get", id.clone()).await;
    assert_eq!(unknown.unwrap_err()["code"], -32602);
    for client in [&staging, &production] {
        client.call("pay", keyed("k", "note:paid")).await;
    }
    assert_eq!(journal.lines(), ["paid", "paid"]);

    // A limit is not what makes an installation.
    let restarted = installed(&journal, "staging", "9").await;
    extended(&restarted, "tasks/get", id).await.unwrap();

    // What format 1 stored goes to the installation that is asked for it.
    let old = json!({ "taskId": ids["finished"] });
    let task = extended(&production, "tasks/get", old.clone())
        .await
        .unwrap();
    assert_eq!(task["status"], "completed");
    extended(&staging, "tasks/get", old).await.unwrap_err();
    assert_eq!(
        staging
            .call("pay", keyed("done", "note:paid"))
            .await
            .json::<u8>(),
        1
    );
    assert_eq!(journal.lines().len(), 2);
}
