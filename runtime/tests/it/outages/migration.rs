//! A database of format 1, with the records that version 0.2.0 wrote, opens whole.

use std::collections::HashMap;

use serde_json::{Value, json, value::RawValue};
use sha2::{Digest, Sha256};
use toolrack::Caller;

use super::keyed;
use crate::{
    store::database::{Database, sql},
    tasks::{Journal, agree, settled, tool},
};

const TABLES: &str = include_str!("../../../../extensions/src/sql_store/0001.sql");

#[derive(serde::Deserialize)]
struct Saved {
    name: String,
    id: String,
    is_leased: bool,
    value: Box<RawValue>,
}

pub fn ada() -> Caller {
    Caller::user("ada").with_tenant("acme")
}

/// Fills the database as the server `server` left it when it crashed, and gives the ids by name.
pub async fn restore(database: &Database, server: &str) -> HashMap<String, String> {
    let is_sqlite = database.url.starts_with("sqlite");
    let blob = |bytes: &[u8]| {
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        if is_sqlite {
            format!("x'{hex}'")
        } else {
            format!("'\\x{hex}'")
        }
    };
    let digest = |parts: &[&str]| {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        blob(&hash.finalize())
    };
    let mut script = if is_sqlite {
        let tables = TABLES.replace("{serial key}", "INTEGER PRIMARY KEY AUTOINCREMENT");
        format!("PRAGMA journal_mode = WAL; {tables}")
    } else {
        let tables = TABLES.replace(
            "{serial key}",
            "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        );
        format!("{tables} CREATE PUBLICATION everything FOR ALL TABLES;")
    };
    let caller = ada();
    let owner = caller.owner().unwrap();
    let mut ids = HashMap::new();
    for line in include_str!("../tasks/format-1.jsonl").lines() {
        let Saved {
            name,
            id,
            is_leased,
            value,
        } = serde_json::from_str(line).unwrap();
        let kind = if name == "rest" { "result" } else { "call" };
        let size = owner.len() + id.len() + value.get().len() + 256;
        let lease = if is_leased { "1, 0" } else { "NULL, NULL" };
        script += &format!(
            "INSERT INTO toolrack_records VALUES ({}, {}, {}, 1, 99999999999999, {lease}, {size}, '{server}', '{kind}', {}, {}, {});",
            digest(&[server, kind, owner, &id]),
            digest(&[server, kind]),
            digest(&[server, kind, owner]),
            blob(owner.as_bytes()),
            blob(id.as_bytes()),
            blob(value.get().as_bytes()),
        );
        ids.insert(name, id);
    }
    for account in ["total_account", "owner_account"] {
        script += &format!(
            "INSERT INTO toolrack_usage SELECT {account}, SUM(size) FROM toolrack_records GROUP BY 1;"
        );
    }
    sql(
        database,
        &format!("{script} SELECT COUNT(*) FROM toolrack_format"),
    )
    .await;
    ids
}

async fn opens_whole(database: Database) {
    let ids = restore(&database, "shop").await;
    let journal = Journal::default();
    journal.note("restarted");
    let server = (journal.server().name("shop", "1.0.0"))
        .setting("MCP_STORE_URL", &database.url)
        .tool(journal.tool(tool("pay").at_most_once()))
        .tool(journal.tool(tool("import").task().resume()));
    let client = server.test_client().await.unwrap().as_caller(ada());
    let id = |name: &str| json!({ "taskId": ids[name] });

    let finished = settled(&client, &id("finished")).await;
    assert_eq!(finished["result"]["structuredContent"]["result"], 1);
    assert_eq!(
        client
            .call("pay", keyed("done", "note:paid"))
            .await
            .json::<u8>(),
        1
    );
    agree(&client, &id("asking")).await;
    for (name, status) in [
        ("asking", "completed"),
        ("resuming", "completed"),
        ("failed", "completed"),
        ("panicked", "failed"),
        ("cancelled", "cancelled"),
    ] {
        let task: Value = settled(&client, &id(name)).await;
        assert_eq!(task["status"], status, "{name}");
    }
    let cut = client
        .call("pay", keyed("cut", "hang-until:restarted"))
        .await;
    assert_eq!(cut.error_code(), Some("OUTCOME_UNKNOWN"));
    assert_eq!(
        journal.lines(),
        ["restarted", "shipped", r#"Some("acme") None"#]
    );

    // Each record counts toward two accounts.
    let drift = "SELECT CAST((SELECT SUM(bytes) FROM toolrack_stored_bytes)
                     - (SELECT 2 * SUM(size) FROM toolrack_records) AS BIGINT)";
    assert_eq!(sql(&database, drift).await, Some(0));
    assert_eq!(
        sql(&database, "SELECT version FROM toolrack_format").await,
        Some(2)
    );
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    opens_whole(Database::file(&folder.path().join("store.db"))).await;
}

#[cfg(feature = "postgres")]
mod postgres {
    #[tokio::test]
    #[ignore = "needs Postgres"]
    async fn that_publishes_all_its_tables() {
        super::opens_whole(super::Database::postgres().await).await;
    }
}
