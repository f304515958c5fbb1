//! The store's file.

use std::{cell::Cell, fs, path::Path};

use futures_util::future::join_all;
use sqlx::{Connection, Executor, SqliteConnection};
use tempfile::TempDir;

use super::database::*;

#[tokio::test]
async fn passes_the_suite() {
    toolrack::store::suite::run(async || {
        let database = Database::sqlite();
        move || database.replica()
    })
    .await;
}

#[tokio::test]
async fn the_file_is_made_at_first_use_for_its_user_alone() {
    let database = Database::sqlite();
    let folder = Path::new(&database.url["sqlite://".len()..])
        .parent()
        .unwrap();
    let store = database.replica();
    wait_past_short().await;
    assert!(!folder.exists());
    stored(store.put(&key("ann", 1), None, write("")).await);
    #[cfg(unix)]
    for name in [
        "",
        "store.db",
        "store.db-wal",
        "store.db-shm",
        "store.db.turn",
    ] {
        use std::os::unix::fs::MetadataExt;
        let mode = fs::metadata(folder.join(name)).unwrap().mode();
        assert_eq!(mode & 0o077, 0, "{name}");
    }
}

#[tokio::test]
async fn another_programs_file_is_refused_and_left_alone() {
    let folder = TempDir::new().unwrap();
    let (notes, text) = (folder.path().join("notes.db"), folder.path().join("text"));
    let url = format!("sqlite://{}?mode=rwc", notes.display());
    let mut connection = SqliteConnection::connect(&url).await.unwrap();
    connection.execute("CREATE TABLE notes (a)").await.unwrap();
    connection.close().await.unwrap();
    fs::write(&text, "some text\n".repeat(100)).unwrap();

    for (file, reason) in [(notes, "a file of its own"), (text, "not a database")] {
        let before = fs::read(&file).unwrap();
        let store = open(&format!("SQLite:{}?mode=rwc", file.display()), "test");
        let error = store.get(&key("ann", 1)).await.unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
        assert!(fs::read(&file).unwrap() == before);
    }
}

#[tokio::test]
async fn a_locked_file_fails_writes_until_it_is_free() {
    let database = Database::sqlite();
    let (store, key) = (database.replica(), key("ann", 1));
    let version = stored(store.put(&key, None, write("")).await);
    let mut other = SqliteConnection::connect(&database.url).await.unwrap();
    other.execute("BEGIN IMMEDIATE").await.unwrap();
    store.delete(&key, version).await.unwrap_err();
    assert!(store.get(&key).await.unwrap().is_some());
    other.close().await.unwrap();
    assert!(store.delete(&key, version).await.unwrap());
}

#[tokio::test]
async fn a_process_that_never_stops_writing_starves_no_other() {
    let database = Database::sqlite();
    let (busy, other) = (database.replica(), database.replica());
    let written = Cell::new(0);
    let flood = async |writer: u8| {
        for n in 0.. {
            let key = key(&writer.to_string(), n);
            let put = busy.put(&key, None, write("")).await;
            written.set(written.get() + usize::from(put.is_ok()));
        }
    };
    let trickle = async {
        for n in 0..50 {
            // On a slow disk a write may time out without having been starved.
            while other.put(&key("ann", n), None, write("")).await.is_err() {
                assert!(written.get() < 5000, "{} got ahead", written.get());
            }
        }
    };
    tokio::select! {
        _ = join_all((0..4).map(flood)) => unreachable!(),
        () = trickle => assert!(written.get() < 5000, "{} got ahead", written.get()),
    }
}
