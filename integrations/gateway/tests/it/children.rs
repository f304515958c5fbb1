//! In front of a 2025 server on stdio.

use serde_json::{Value, json};
use toolrack::testing::TestClient;

use crate::support::{eventually, gateway, names};

/// It exits on a first request that is not `initialize`, and outlives its input in a child.
const SERVER: &str = r#"
sleep 300 >/dev/null 2>&1 &
sleeper=$! more=
tool() { printf '{"name":"%s","inputSchema":{"type":"object"}}' "$1"; }
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
while read -r line; do
  id=${line#*'"id":'}; id=${id%%,*}
  case $line in
    *'"server/discover"'*) exit 1 ;;
    *'"roots"'*) say 'Offered roots.' ;;
    *'"initialize"'*) reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"tools/list"'*'"cursor"'*|*'"cursor"'*'"tools/list"'*) reply "{\"tools\":[$(tool crash),$(tool grow)$more]}" ;;
    *'"tools/list"'*) reply "{\"tools\":[$(tool env),$(tool pid)],\"nextCursor\":\"2\"}" ;;
    *'"env"'*) say "$OWN/$CARGO_MANIFEST_DIR/$API_TOKEN" ;;
    *'"pid"'*) say "$sleeper" ;;
    *'"crash"'*) echo ran >>"$RUNS"; exit 1 ;;
    *'"grow"'*) more=,$(tool new); echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'; say Done. ;;
  esac
done
"#;

async fn in_front(env: Value) -> TestClient {
    let args = ["-c", &SERVER.replace("${", "$${")];
    let client =
        gateway(json!({ "sh": { "command": "sh", "args": args, "env": env, "cwd": "/" } })).await;
    eventually("it is listed", async || names(&client).await.len() == 4).await;
    client
}

pub fn is_running(pid: &str) -> bool {
    let pid = rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap();
    // Where nothing reaps orphans, one that has ended is still there.
    let state = std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero()));
    rustix::process::test_kill_process(pid).is_ok() && !state.is_ok_and(|it| it.contains(") Z "))
}

#[tokio::test]
async fn a_child_gets_only_its_own_environment_and_no_offer_of_roots() {
    let client = in_front(json!({ "OWN": 7 })).await;
    assert_eq!(
        client
            .answering([true])
            .call("sh_env", json!({}))
            .await
            .text(),
        "7//"
    );
}

#[tokio::test]
async fn a_change_to_its_list_is_followed() {
    let client = in_front(json!({})).await;
    client.call("sh_grow", json!({})).await;
    eventually("it is listed", async || {
        names(&client).await.contains(&"sh_new".to_owned())
    })
    .await;
}

#[tokio::test]
async fn a_child_that_dies_is_started_again_and_its_call_is_not_repeated() {
    let runs = tempfile::NamedTempFile::new().unwrap();
    let client = in_front(json!({ "RUNS": runs.path() })).await;
    let lost = client.call("sh_crash", json!({})).await;
    assert_eq!(lost.error_code(), Some("UNAVAILABLE"));
    assert!(
        lost.text().contains("may have taken effect"),
        "{}",
        lost.text()
    );
    eventually("it is back", async || {
        !client.call("sh_env", json!({})).await.is_error()
    })
    .await;
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "ran\n");
}

#[tokio::test]
async fn what_a_child_has_started_ends_with_the_server() {
    for shuts_down in [true, false] {
        let client = in_front(json!({})).await;
        let pid = client.call("sh_pid", json!({})).await.text().to_owned();
        assert!(is_running(&pid));
        match shuts_down {
            true => client.server().shutdown().await,
            false => drop(client),
        }
        eventually("it has ended", async || !is_running(&pid)).await;
    }
}
