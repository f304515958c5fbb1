//! Subscriptions to an upstream's resources.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;
use toolrack::{
    Builder, Caller, Connection, Ctx, ResourceTemplate, Server, Tool, testing::TestClient,
};

use crate::{
    stand_in::user,
    upstream::{ERAS, Era, in_front},
};

fn upstream() -> Builder {
    let notes = ResourceTemplate::new("up", "note", "A note.", "note://{name}")
        .changes()
        .handler(|_: Ctx, _: Value| async { "Read." });
    let edit = Tool::new("up", "edit", "Edits.").handler(|ctx: Ctx, at: Value| async move {
        ctx.notifier().resource_updated(at["uri"].as_str().unwrap());
    });
    Server::builder().tool(notes).tool(edit)
}

async fn next(connection: &Connection) -> Value {
    serde_json::from_slice(&connection.recv().await.unwrap()).unwrap()
}

/// The connection, and the subscriptions that the server has accepted.
async fn listen(local: &TestClient, name: &str, uris: &[&str]) -> (Connection, Value) {
    let connection = (local.server()).connect(Caller::user(name).with_every_scope());
    let params = json!({
        "notifications": { "resourceSubscriptions": uris },
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        },
    });
    let request =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen", "params": params });
    connection.send(request.to_string().as_bytes()).await;
    let accepted = next(&connection).await["params"]["notifications"].take();
    (connection, accepted["resourceSubscriptions"].clone())
}

async fn next_update(connection: &Connection) -> Value {
    let message = timeout(Duration::from_secs(60), next(connection)).await;
    message.expect("no update came")["params"]["uri"].take()
}

#[tokio::test]
async fn a_subscriber_hears_of_each_change() {
    for era in ERAS {
        let local = in_front(upstream(), era, json!({})).await;
        let (ada, accepted) = listen(&local, "ada", &["note://a", "note://b"]).await;
        assert_eq!(accepted, json!(["note://a", "note://b"]), "{era:?}");
        for uri in ["note://a", "note://b", "note://a"] {
            let edited = user(&local, "bob")
                .call("up_edit", json!({ "uri": uri }))
                .await;
            assert!(!edited.is_error(), "{}", edited.text());
            assert_eq!(next_update(&ada).await, uri, "{era:?}");
        }
    }
}

#[tokio::test]
async fn a_shared_entry_accepts_no_subscription() {
    let local = in_front(upstream(), Era::Of2026, json!({ "shared": true })).await;
    let (_ada, accepted) = listen(&local, "ada", &["note://a"]).await;
    assert!(accepted.as_array().is_none_or(Vec::is_empty), "{accepted}");
}

/// `edit` changes `memo://own` and `mark` changes `memo://mark`. It says so only to a subscriber.
#[cfg(unix)]
const SERVER: &str = r#"
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
updated() { case $watched in *"$1"*) printf '{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"%s"}}\n' "$1" ;; esac; }
while read -r line; do
  id=${line#*'"id":'}; id=${id%%,*}
  case $line in
    *'"server/discover"'*) exit 0 ;;
    *'"initialize"'*) reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"resources":{"subscribe":true}},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"tools/list"'*) reply '{"tools":[{"name":"edit","inputSchema":{"type":"object"}},{"name":"mark","inputSchema":{"type":"object"}},{"name":"crash","inputSchema":{"type":"object"}}]}' ;;
    *'"resources/list"'*) reply '{"resources":[{"uri":"memo://own","name":"own"},{"uri":"memo://mark","name":"mark"}]}' ;;
    *'"resources/templates/list"'*) reply '{"resourceTemplates":[]}' ;;
    *'"resources/read"'*) reply '{"contents":[]}' ;;
    *'"resources/subscribe"'*) watched="$watched $line"; reply '{}' ;;
    *'"edit"'*) updated memo://own; reply '{"content":[]}' ;;
    *'"mark"'*) updated memo://mark; reply '{"content":[]}' ;;
    *'"crash"'*) exit 1 ;;
  esac
done
"#;

#[cfg(unix)]
#[tokio::test]
async fn only_the_sessions_caller_hears_of_a_change_and_goes_on_hearing_after_a_crash() {
    use crate::{
        stand_in::{start_with, with_keys},
        support::{eventually, names},
    };

    let args = ["-c", &SERVER.replace("${", "$${")];
    let entries = json!({ "sh": { "command": "sh", "args": args, "cwd": "/" } });
    let local = start_with(with_keys(), entries).await.unwrap();
    eventually("it is listed", async || !names(&local).await.is_empty()).await;
    let call = async |name, tool| user(&local, name).call(tool, json!({})).await;
    let (ada, _) = listen(&local, "ada", &["memo://own"]).await;
    let (bob, _) = listen(&local, "bob", &["memo://own", "memo://mark"]).await;

    call("ada", "sh_edit").await;
    assert_eq!(next_update(&ada).await, "memo://own");
    call("bob", "sh_mark").await;
    assert_eq!(next_update(&bob).await, "memo://mark");

    call("ada", "sh_crash").await;
    assert_eq!(next_update(&ada).await, "memo://own");
    call("ada", "sh_edit").await;
    assert_eq!(next_update(&ada).await, "memo://own");
}
