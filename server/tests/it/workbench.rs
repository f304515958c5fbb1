//! The workbench in real processes: crashes, two servers on one database, and the default file.

#[path = "../../../domains/workbench/tests/it/scratch.rs"]
mod scratch;

mod commands;
mod outage;

use std::collections::HashSet;

use scratch::Scratch;
use serde_json::{Value, json};
use toolrack_e2e_tests::{Program, StdioServer, request, text_of};

const BODY: &str = "Answer in plain words, and keep the answer as short as you can.";

fn program() -> Program {
    Program::new(env!("CARGO_BIN_EXE_toolrack-server")).args(["--domains", "lens,battle,workflow"])
}

fn server_on(database: &Scratch) -> StdioServer {
    program()
        .env("WORKBENCH_DATABASE_URL", &database.url)
        .stdio()
}

/// Sends a call without waiting for its reply.
async fn send(server: &mut StdioServer, id: usize, tool: &str, arguments: Value) {
    server
        .send(&request(
            id,
            "tools/call",
            json!({"name": tool, "arguments": arguments}),
        ))
        .await;
}

fn content(reply: Value) -> Value {
    reply["result"]
        .get("structuredContent")
        .unwrap_or_else(|| panic!("{reply}"))
        .clone()
}

async fn ok(server: &mut StdioServer, tool: &str, arguments: Value) -> Value {
    content(server.call(tool, arguments).await)
}

#[tokio::test]
async fn every_acknowledged_write_survives_sigkill() {
    let database = Scratch::new().await;
    let mut acknowledged = Vec::new();
    let mut sent = 0;
    for round in 0..4 {
        let mut server = server_on(&database);
        for n in 0..25 + 7 * round {
            // Twenty writes are always under way, so the kill meets one.
            if n >= 20 {
                acknowledged.push(content(server.next().await.unwrap()));
            }
            sent += 1;
            let lens = json!({"title": "T", "template_body": format!("{sent} {BODY}")});
            send(&mut server, sent, "create_lens", lens).await;
        }
        // SIGKILL.
        server.process.child.kill().await.unwrap();
        acknowledged.extend(server.finish().await.0.into_iter().map(content));
    }
    assert!(acknowledged.len() < sent, "no write was under way");

    let mut server = server_on(&database);
    for lens in &acknowledged {
        assert_eq!(
            &ok(&mut server, "get_lens", json!({"lens_id": lens["lens_id"]})).await,
            lens
        );
    }
    // A write that was cut short is whole or absent.
    for offset in (0..sent).step_by(100) {
        let page = ok(
            &mut server,
            "list_lenses",
            json!({"limit": 100, "offset": offset}),
        )
        .await;
        for lens in page["items"].as_array().unwrap() {
            ok(&mut server, "run_lens", json!({"lens_id": lens["lens_id"]})).await;
        }
    }
}

/// Sends ten calls to each process before reading any reply. Returns the distinct values of `field`
/// and the number of errors.
async fn race(
    servers: &mut [StdioServer; 2],
    tool: &str,
    field: &str,
    arguments: impl Fn(usize) -> Value,
) -> (usize, usize) {
    for n in 0..20 {
        send(&mut servers[n % 2], n, tool, arguments(n)).await;
    }
    let (mut distinct, mut refused) = (HashSet::new(), 0);
    for n in 0..20 {
        let reply = servers[n % 2].next().await.unwrap();
        if reply["result"]["isError"] == true && !text_of(&reply).starts_with("DB_ERROR") {
            refused += 1;
        } else {
            distinct.insert(content(reply)[field].take());
        }
    }
    (distinct.len(), refused)
}

#[tokio::test]
async fn two_processes_migrate_and_write_one_database() {
    let database = Scratch::new().await;
    let mut servers = [server_on(&database), server_on(&database)];
    let lens = json!({"title": "T", "template_body": BODY});
    assert_eq!(
        race(&mut servers, "create_lens", "lenser_id", |_| lens.clone()).await,
        (1, 0)
    );

    let lens = &ok(&mut servers[0], "create_lens", lens).await["lens_id"];
    let edit = |n| json!({"lens_id": lens, "template_body": format!("{n} {BODY}")});
    assert_eq!(
        race(&mut servers, "update_lens", "semver", edit).await,
        (20, 0)
    );

    let workflow = json!({"title": "W", "steps": [{"name": "a", "lens_id": lens}]});
    let workflow = &ok(&mut servers[1], "create_workflow", workflow).await["workflow_id"];
    let run = |_| json!({"workflow_id": workflow, "idempotency_key": "k"});
    assert_eq!(
        race(&mut servers, "run_workflow", "run_id", run).await,
        (1, 0)
    );

    let battle = json!({"title": "B", "task_prompt": "T", "max_contenders": 5, "judging_mode": "community_vote"});
    let battle = &ok(&mut servers[0], "create_battle", battle).await["battle_id"];
    let add = |_| json!({"battle_id": battle, "display_name": "M", "contender_type": "ai_model"});
    assert_eq!(
        race(&mut servers, "add_battle_contender", "slot", add).await,
        (5, 15)
    );

    let open = |_| json!({"battle_id": battle, "status": "open"});
    assert_eq!(
        race(&mut servers, "set_battle_status", "status", open).await,
        (1, 19)
    );
    let contenders =
        &ok(&mut servers[1], "get_battle", json!({"battle_id": battle})).await["contenders"];
    let contender = |n: usize| &contenders[n % 5]["contender_id"];
    let answer =
        |n| json!({"battle_id": battle, "contender_id": contender(n), "content_text": "A"});
    assert_eq!(
        race(&mut servers, "submit_battle_run", "slot", answer).await,
        (5, 0)
    );
    ok(
        &mut servers[0],
        "set_battle_status",
        json!({"battle_id": battle, "status": "voting"}),
    )
    .await;
    let vote = |n| json!({"battle_id": battle, "contender_id": contender(n)});
    assert_eq!(
        race(&mut servers, "submit_battle_vote", "total_votes", vote).await,
        (1, 0)
    );
    assert_eq!(
        ok(
            &mut servers[1],
            "get_battle_score",
            json!({"battle_id": battle})
        )
        .await["total_votes"],
        1
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_default_file_is_private_and_made_on_first_use() {
    use std::{fs, os::unix::fs::PermissionsExt, path::Path};

    let home = tempfile::tempdir().unwrap();
    let at_home = || program().env("HOME", home.path());
    let check = at_home().args(["check"]).run().await;
    assert!(check.status.success(), "{check:?}");
    let mut server = at_home().stdio();
    server.exchange(&request(1, "tools/list", json!({}))).await;
    assert_eq!(fs::read_dir(&home).unwrap().count(), 0);

    let lens = ok(
        &mut server,
        "create_lens",
        json!({"title": "T", "template_body": BODY}),
    )
    .await;
    let folder = home.path().join(".local/share/toolrack");
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&folder), 0o700);
    for file in ["workbench.db", "workbench.db-wal"] {
        assert_eq!(mode(&folder.join(file)), 0o600);
    }
    let id = json!({"lens_id": lens["lens_id"]});
    assert_eq!(ok(&mut at_home().stdio(), "get_lens", id).await, lens);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_server_starts_without_a_usable_default_file() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("missing");
    for (program, cause) in [
        (program().env("HOME", &missing), "no home directory"),
        (
            program().file(".local", "a file in the way"),
            "cannot create",
        ),
    ] {
        let reply = program.stdio().call("list_lenses", json!({})).await;
        let error = text_of(&reply);
        assert!(
            error.contains(cause) && error.contains("WORKBENCH_DATABASE_URL"),
            "{error}"
        );
    }
    assert!(!missing.exists());
}

#[tokio::test]
async fn no_secret_of_the_url_reaches_the_log() {
    // A server that hangs up on everyone.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "postgres://u:hunter2@{}/db?sslpassword=hunter2",
        listener.local_addr().unwrap()
    );
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let program = program()
        .env("WORKBENCH_DATABASE_URL", url)
        .env("RUST_LOG", "trace");
    let (_, ended) = program.stdio().finish().await;
    assert!(
        !ended.status.success() && ended.stderr.contains("cannot connect"),
        "{ended:?}"
    );
    assert!(!format!("{ended:?}").contains("hunter2"), "{ended:?}");
}

#[tokio::test]
async fn after_a_clean_exit_the_one_file_holds_everything() {
    let folder = tempfile::tempdir().unwrap();
    let on = |name| {
        let url = format!("sqlite://{}", folder.path().join(name).display());
        program().env("WORKBENCH_DATABASE_URL", url).stdio()
    };
    let mut server = on("first.db");
    let lens = ok(
        &mut server,
        "create_lens",
        json!({"title": "T", "template_body": BODY}),
    )
    .await;
    let id = json!({"lens_id": lens["lens_id"]});
    ok(&mut server, "get_lens", id.clone()).await;
    server.finish().await;

    std::fs::copy(
        folder.path().join("first.db"),
        folder.path().join("copy.db"),
    )
    .unwrap();
    assert_eq!(ok(&mut on("copy.db"), "get_lens", id).await, lens);
}
