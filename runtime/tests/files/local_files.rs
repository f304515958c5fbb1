//! `file:` URLs, which only the local user may send.

use std::{fs, path::Path};

use serde_json::{Value, json};
use toolrack::Caller;

use crate::support::{assert_code, builder, object, url_of};

fn arguments(path: &Path) -> Value {
    json!({ "file": object(url_of(path)) })
}

#[tokio::test]
async fn only_visible_files_inside_the_root_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("root");
    for name in [
        "root/in/a.csv",
        "root/.env",
        "root/.git/config",
        "root-2/a.csv",
        "outside.csv",
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "a,b").unwrap();
    }
    let client = builder()
        .setting("MCP_FILES_ROOT", &root)
        .test_client()
        .await
        .unwrap();
    let inside = arguments(&root.join("in/a.csv"));
    assert_eq!(
        client.call("read_file", inside.clone()).await.text(),
        "a.csv text/csv 3 a,b"
    );
    assert_code(
        &client
            .as_caller(Caller::user("ada"))
            .call("read_file", inside)
            .await,
        "FORBIDDEN",
    );

    let mut refused = vec![
        ".env",
        ".git/config",
        "../outside.csv",
        "../root-2/a.csv",
        "in",
        "absent.csv",
    ];
    #[cfg(unix)]
    {
        for (link, target) in [
            ("out", "../outside.csv"),
            ("up", ".."),
            ("env", ".env"),
            (".alias", "in/a.csv"),
            ("alias", "in/a.csv"),
        ] {
            std::os::unix::fs::symlink(target, root.join(link)).unwrap();
        }
        refused.extend(["out", "up/outside.csv", "env", ".alias"]);
        assert!(
            client
                .call("read_file", arguments(&root.join("alias")))
                .await
                .text()
                .ends_with("a,b")
        );
    }
    let client = client.answering([json!([])]);
    let encoded = object(format!("{}/in%2F..%2F..%2Foutside.csv", url_of(&root)));
    let usual = client.call("read_file", json!({ "file": encoded })).await;
    assert_code(&usual, "FORBIDDEN");
    for name in refused {
        let result = client.call("read_file", arguments(&root.join(name))).await;
        assert_eq!(result.text(), usual.text(), "{name}");
    }
}

#[tokio::test]
async fn the_clients_roots_count_and_a_later_round_has_the_same_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.txt");
    fs::write(&path, "first").unwrap();
    let server = builder().test_client().await.unwrap().server().clone();
    let without_roots = server.client_as(Caller::local());
    assert_eq!(
        without_roots
            .call("read_file", arguments(&path))
            .await
            .unwrap_err()
            .code(),
        "FORBIDDEN"
    );

    let changed = path.clone();
    let client = without_roots
        .with_roots([url_of(folder.path())])
        .on_question(move |_| {
            fs::write(&changed, "second").unwrap();
            async { toolrack::Answer::Accepted(true.into()) }
        });
    assert_eq!(
        client
            .call("confirm_file", arguments(&path))
            .await
            .unwrap()
            .text(),
        "a.txt text/plain 5 first"
    );
}
