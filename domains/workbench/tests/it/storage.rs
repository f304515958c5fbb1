//! Opening databases: old, new, foreign and misnamed.

use std::{collections::BTreeMap, fs, path::Path};

use futures_util::future::join_all;
use serde_json::json;
use sqlx::{Connection, SqliteConnection};
use toolrack::Server;

use crate::{
    harness::*,
    scratch::{self, Scratch},
};

/// The names and bytes of the files beside `file`. The `-shm` file is shared memory, not data.
fn files_beside(file: &str) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(Path::new(file).parent().unwrap()).unwrap();
    entries
        .map(|entry| entry.unwrap().path().display().to_string())
        .filter(|path| !path.ends_with("-shm"))
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}

async fn assert_refused_untouched(database: &Scratch, reason: &str) {
    let before = database.file().map(files_beside);
    let error = start(&database.url).await.err().expect("refused");
    assert!(error.contains(reason), "{error}");
    assert!(database.file().map(files_beside) == before);
}

const NEWER: &str =
    "CREATE TABLE workbench_format (version BIGINT); INSERT INTO workbench_format VALUES (99)";

/// Fills an empty database as a server of format 1 or 2 left it.
pub async fn load_format(database: &Scratch, format: u8) {
    database.sql(include_str!("../fixtures/format-1.sql")).await;
    if format == 2 {
        let text_index = match database.file() {
            Some(_) => include_str!("../../migrations/0002.sqlite.sql"),
            None => include_str!("../../migrations/0002.postgres.sql"),
        };
        database
            .sql(include_str!("../../migrations/0002.sql"))
            .await;
        database.sql(text_index).await;
        database.sql(include_str!("../fixtures/format-2.sql")).await;
    }
}

#[tokio::test]
async fn databases_of_earlier_formats_open() {
    assert_opens(1).await;
    assert_opens(2).await;
}

async fn assert_opens(format: u8) {
    let database = Scratch::new().await;
    load_format(&database, format).await;
    let Bench {
        ann,
        bob,
        database: _database,
        ..
    } = Bench::on(database).await;

    let lens = &ann.ok("search_lenses", json!({"query": "RÉSUMÉ"})).await["items"][0];
    let id = json!({"lens_id": lens["lens_id"]});
    assert_eq!(ann.ok("list_lens_versions", id.clone()).await["total"], 2);
    let run = ann
        .ok(
            "run_lens",
            merged(id.clone(), json!({"param_values": {"text": "x"}})),
        )
        .await;
    assert_eq!(run["resolved_prompt"], format!("Sum up x {FILLER}"));
    bob.fails("NOT_FOUND", "get_lens", id.clone()).await;
    assert_eq!(
        ann.ok("update_lens", merged(id, json!({"template_body": FILLER})))
            .await["semver"],
        "3.0.0"
    );

    let battles = bob.ok("list_battles", json!({})).await;
    for (battle, criterion) in [(0, "votes"), (1, "score")] {
        let board = bob
            .ok(
                "get_battle_score",
                json!({"battle_id": battles["items"][battle]["battle_id"]}),
            )
            .await;
        assert_eq!(board["decided_by"], criterion);
        assert_eq!(each(&board["standings"], "slot"), json!(["A", "B"]));
    }

    let run = ann
        .ok(
            "retry_workflow",
            json!({"run_id": "04a5ad5a-1c86-4486-bb47-012687cdb0f5"}),
        )
        .await;
    assert_eq!(
        each(&run["ready"], "resolved_prompt"),
        json!([format!("Sum up Short. dry{FILLER}")])
    );
    assert_eq!(
        ann.submit(&run, "second", "Shorter.").await["status"],
        "completed"
    );
}

#[tokio::test]
async fn migrating_changes_no_row_and_shows_the_versions_that_were_shared() {
    assert_migrates(1, 2).await;
    assert_migrates(2, 1).await;
}

async fn assert_migrates(format: u8, shared_versions: u8) {
    let database = Scratch::new().await;
    load_format(&database, format).await;
    database
        .sql("UPDATE lenses SET visibility = 'public'")
        .await;
    let columns = match database.file() {
        Some(_) => {
            "SELECT 'SELECT CAST(' || c.name || ' AS TEXT) FROM ' || t.name
             FROM sqlite_schema t, pragma_table_info(t.name) c
             WHERE t.name <> 'workbench_format' AND t.name NOT LIKE 'lens_trigrams%'"
        }
        None => {
            "SELECT 'SELECT CAST(' || column_name || ' AS TEXT) FROM ' || table_name
             FROM information_schema.columns
             WHERE table_schema = 'public' AND table_name <> 'workbench_format'"
        }
    };
    let every_value = database.sql(columns).await.join(" UNION ALL ") + " ORDER BY 1";
    let before = database.sql(&every_value).await;
    assert!(before.len() > 120 && before.contains(&"Fork".to_owned()));

    let bench = Bench::on(database).await;
    assert_eq!(bench.database.sql(&every_value).await, before);
    let format = "SELECT CAST(version AS TEXT) FROM workbench_format";
    assert_eq!(bench.database.sql(format).await, ["3"]);
    for user in [&bench.bob, &bench.anonymous().await] {
        let found = user.ok("search_lenses", json!({"query": "sum up"})).await;
        assert_eq!(found["total"], 1);
        let id = json!({"lens_id": found["items"][0]["lens_id"]});
        let versions = user.ok("list_lens_versions", id).await;
        assert_eq!(versions["total"], shared_versions);
    }
}

#[tokio::test]
async fn a_postgres_that_publishes_all_tables_works() {
    for format in 0..=2 {
        let database = Scratch::new().await;
        if database.file().is_some() {
            return;
        }
        if format > 0 {
            load_format(&database, format).await;
        }
        database
            .sql("CREATE PUBLICATION everything FOR ALL TABLES")
            .await;
        let Bench { ann, database, .. } = Bench::on(database).await;
        let lens = json!({"title": "T", "template_body": FILLER});
        ann.ok("create_lens", lens).await;
        // Postgres refuses to update or delete the rows of such a table.
        let without_identity = "SELECT CAST(tablename AS TEXT) FROM pg_publication_tables, pg_class
             WHERE oid = CAST(format('%I.%I', schemaname, tablename) AS REGCLASS)
             AND relreplident <> 'f'
             AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = oid AND indisprimary)";
        assert_eq!(database.sql(without_identity).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_call_outwaits_a_postgres_that_is_only_busy() {
    let Bench { ann, database, .. } = Bench::new().await;
    if database.file().is_some() {
        return;
    }
    let mut other = scratch::connect(&database.url).await;
    let lock = sqlx::raw_sql("BEGIN; LOCK TABLE lenses");
    lock.execute(&mut other).await.unwrap();
    let release = sqlx::raw_sql("SELECT pg_sleep(4); COMMIT").execute(&mut other);
    // More calls than connections, so that some wait for the lock and some for their turn.
    let calls = join_all((0..12).map(|_| ann.ok("list_lenses", json!({}))));
    tokio::join!(calls, release).1.unwrap();
}

#[tokio::test]
async fn a_newer_database_is_refused_untouched() {
    let database = Scratch::new().await;
    database.sql(NEWER).await;
    assert_refused_untouched(&database, "format 99, from a newer release").await;
    if database.file().is_some() {
        database.sql("PRAGMA journal_mode = WAL").await;
        assert_refused_untouched(&database, "newer release").await;
    }
}

#[tokio::test]
async fn a_newer_file_keeps_the_log_that_a_crash_left() {
    let (live, crashed) = (Scratch::new().await, Scratch::new().await);
    let (Some(from), Some(to)) = (live.file(), crashed.file()) else {
        return;
    };
    live.sql("PRAGMA journal_mode = WAL").await;
    let mut connection = SqliteConnection::connect(&live.url).await.unwrap();
    sqlx::raw_sql(NEWER).execute(&mut connection).await.unwrap();
    for suffix in ["", "-wal"] {
        fs::copy(format!("{from}{suffix}"), format!("{to}{suffix}")).unwrap();
    }
    assert_refused_untouched(&crashed, "newer release").await;
}

#[tokio::test]
async fn a_running_server_stops_writing_once_a_newer_one_has_migrated() {
    let Bench { ann, database, .. } = Bench::new().await;
    database
        .sql("UPDATE workbench_format SET version = 99")
        .await;
    let error = ann
        .fails(
            "DB_ERROR",
            "create_lens",
            json!({"title": "T", "template_body": FILLER}),
        )
        .await;
    assert!(error.contains("newer release"), "{error}");
    assert_eq!(database.sql("SELECT id FROM lensers").await, [""; 0]);
}

#[tokio::test]
async fn another_programs_data_is_not_taken_over() {
    let database = Scratch::new().await;
    database
        .sql("CREATE TABLE lenses (name TEXT); INSERT INTO lenses VALUES ('50 mm')")
        .await;
    let reason = if database.file().is_some() {
        "another program's"
    } else {
        "already exists"
    };
    assert_refused_untouched(&database, reason).await;
    assert_eq!(database.sql("SELECT name FROM lenses").await, ["50 mm"]);
    if let Some(file) = database.file() {
        fs::write(file, "Plain notes.\n").unwrap();
        assert_refused_untouched(&database, "not a database").await;
    }
}

#[tokio::test]
async fn a_failing_database_shows_the_client_none_of_its_words() {
    let Bench { ann, database, .. } = Bench::new().await;
    database
        .sql("ALTER TABLE lens_versions RENAME TO gone")
        .await;
    let error = ann
        .fails(
            "DB_ERROR",
            "create_lens",
            json!({"title": "T", "template_body": FILLER}),
        )
        .await;
    assert!(!error.contains("lens_versions"), "{error}");
    assert_eq!(ann.ok("list_lenses", json!({})).await["total"], 0);
}

#[tokio::test]
async fn a_bad_url_is_explained_and_not_repeated() {
    // A server that hangs up on everyone.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    for (url, cause) in [
        (format!("mysql://u:hunter2@{address}/db"), "must start with"),
        (
            format!("postgres://u:hunter2@{address}/db"),
            "cannot connect",
        ),
        (
            format!("postgres://u:a/hunter2@{address}/db"),
            "percent-encode",
        ),
        (
            format!("postgres://{address}/hunter2@{address}/db"),
            "percent-encode",
        ),
        (
            format!("postgres://{address}/db?sslmode=hunter2"),
            "parameters",
        ),
        ("hunter2.db".into(), "must start with"),
        ("sqlite::memory:".into(), "must name a file"),
        ("sqlite://".into(), "must name a file"),
        ("sqlite://hunter2.db?mode=memory".into(), "no parameters"),
        ("sqlite://~/hunter2.db".into(), "not expanded"),
    ] {
        let error = start(&url).await.err().expect("refused");
        assert!(
            error.contains("WORKBENCH_DATABASE_URL") && error.contains(cause),
            "{url}: {error}"
        );
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_file_is_created_where_the_url_says() {
    let folder = tempfile::tempdir().unwrap();
    start(&format!(
        "SQLite://{}/new földer/a%20b.db?mode=rwc",
        folder.path().display()
    ))
    .await
    .unwrap();
    assert!(folder.path().join("new földer/a b.db").is_file());
}

#[cfg(windows)]
#[tokio::test]
async fn a_drive_can_follow_three_slashes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("x.db");
    let url = format!("sqlite:///{}", file.display()).replace('\\', "/");
    start(&url).await.unwrap();
    assert!(file.is_file());
}

#[tokio::test]
async fn an_exposed_server_has_no_default_database() {
    let server = Server::builder()
        .without_environment()
        .setting("MCP_PUBLIC_DOMAINS", "lens,battle,workflow");
    let stranger = User::Http(server.router().await.unwrap(), None);
    for tool in ["list_lenses", "list_battles", "list_workflows"] {
        let error = stranger.call(tool, json!({})).await.unwrap_err();
        assert!(error.contains("Set WORKBENCH_DATABASE_URL"), "{error}");
    }
}
