//! The commands `check`, `list-owners` and `move-owner`.

use std::fs;

use serde_json::json;
use toolrack_e2e_tests::{Finished, Program};

use super::{BODY, Scratch, ok, program, server_on};

const FORMAT_1: &str = include_str!("../../../../domains/workbench/tests/fixtures/format-1.sql");

async fn run(url: &str, words: &[&str]) -> Finished {
    let program = program().env("WORKBENCH_DATABASE_URL", url);
    program.args(words).run().await
}

fn assert_failed(ended: &Finished, cause: &str) {
    assert!(
        !ended.status.success() && format!("{ended:?}").contains(cause),
        "{ended:?}"
    );
}

#[tokio::test]
async fn check_fails_at_a_mistyped_path_and_creates_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["wrokbench.db", "dtaa/workbench.db"] {
        let url = format!("sqlite://{}", folder.path().join(name).display());
        assert_failed(&run(&url, &["check"]).await, "there is no database at");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[tokio::test]
async fn check_makes_no_table_and_migrates_nothing() {
    let database = Scratch::new().await;
    database.sql("SELECT 1").await;
    let ended = run(&database.url, &["check"]).await;
    assert!(ended.status.success(), "{ended:?}");
    // It would fail on any table that `check` had left.
    database.sql(FORMAT_1).await;
    let ended = run(&database.url, &["check"]).await;
    assert!(ended.status.success(), "{ended:?}");
    let format = "SELECT CAST(version AS TEXT) FROM workbench_format";
    assert_eq!(database.sql(format).await, ["1"]);
}

#[tokio::test]
async fn check_passes_on_a_postgres_that_publishes_all_tables() {
    let database = Scratch::new().await;
    if database.file().is_some() {
        return;
    }
    for setup in ["CREATE PUBLICATION everything FOR ALL TABLES", FORMAT_1] {
        database.sql(setup).await;
        let ended = run(&database.url, &["check"]).await;
        assert!(ended.status.success(), "{ended:?}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn check_fails_where_nothing_can_be_written() {
    let database = Scratch::new().await;
    server_on(&database).finish().await;
    let cause = if database.file().is_some() {
        "cannot write in"
    } else {
        // As hosted Postgres does when its disk is full. A pooler's connections must see it too.
        let name = database.url.rsplit('/').next().unwrap();
        let freeze = format!(
            "ALTER DATABASE {name} SET default_transaction_read_only = on;
             SET default_transaction_read_only = on;
             SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
             WHERE datname = current_database() AND pid <> pg_backend_pid()"
        );
        database.sql(&freeze).await;
        "read-only"
    };
    // No file can grow, as on a full disk.
    let script = r#"trap '' XFSZ; ulimit -f 0; exec "$0" --domains lens check"#;
    let server = env!("CARGO_BIN_EXE_toolrack-server");
    let on_a_full_disk = || Program::new("/bin/sh").args(["-c", script, server]);
    let named = on_a_full_disk().env("WORKBENCH_DATABASE_URL", &database.url);
    assert_failed(&named.run().await, cause);
    assert_failed(&on_a_full_disk().run().await, "cannot write in");
}

#[tokio::test]
async fn move_owner_gives_a_key_what_the_local_user_made() {
    let database = Scratch::new().await;
    let lens = json!({"title": "T", "template_body": BODY});
    ok(&mut server_on(&database), "create_lens", lens).await;
    let key = "0123456789abcdef";
    let server = program()
        .env("WORKBENCH_DATABASE_URL", &database.url)
        .env("MCP_API_KEYS", format!("ada:{key}"))
        .http()
        .await;
    let total = async || {
        let reply = server.call("/mcp", "list_lenses", json!({})).bearer(key);
        reply.send().await.json()["result"]["structuredContent"]["total"].take()
    };
    assert_eq!(total().await, 0);

    assert_failed(
        &run(&database.url, &["move-owner", "local"]).await,
        "FROM TO",
    );
    assert_failed(
        &run(&database.url, &["move-owner", "local", "ada"]).await,
        "key:<name>",
    );
    let ended = run(&database.url, &["move-owner", "local", "key:ada"]).await;
    assert!(ended.stdout.contains("lenses: 1,"), "{ended:?}");
    assert_eq!(total().await, 1);
}

#[tokio::test]
async fn list_owners_shows_what_has_no_tenant_until_it_is_moved_into_one() {
    let database = Scratch::new().await;
    database.sql(FORMAT_1).await;
    let counts = "lenses: 1, battles: 2, workflows: 1, runs: 1";
    let voter = "user:bob\tlenses: 0, battles: 0, workflows: 0, runs: 0\n";
    let listed = run(&database.url, &["list-owners"]).await;
    assert_eq!(
        listed.stdout,
        format!("user:ann\t{counts}\n{voter}"),
        "{listed:?}"
    );

    let moved = run(&database.url, &["move-owner", "user:ann", "acme/user:ann"]).await;
    assert!(moved.stdout.contains(counts), "{moved:?}");
    let listed = run(&database.url, &["list-owners"]).await;
    assert_eq!(listed.stdout, format!("acme/user:ann\t{counts}\n{voter}"));
}
