//! Several callers in front of a server that keeps state.

use std::{
    collections::HashSet,
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolrack::{Builder, Caller, Server, testing::TestClient};
use wiremock::{Mock, Request, ResponseTemplate, matchers::body_string_contains};

use crate::{
    children::is_running,
    stand_in::{read, received, stand_in, start_with, tools, uris, user, with_keys},
    support::{eventually, names},
};

/// `keep` makes a resource that holds the process's id. `hang` never answers.
const SERVER: &str = r#"
kept=
tool() { printf '{"name":"%s","inputSchema":{"type":"object"}}' "$1"; }
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
fail() { printf '{"jsonrpc":"2.0","id":%s,"error":{"code":%s,"message":"No."}}\n' "$id" "$1"; }
while read -r line; do
  id=${line#*'"id":'}; id=${id%%,*}
  case $line in
    *'"server/discover"'*|*'"resources/templates/list"'*) fail -32601 ;;
    *'"initialize"'*) echo $$ >>"$STARTS"; reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"resources":{"listChanged":true}},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"tools/list"'*) reply "{\"tools\":[$(tool pid),$(tool keep),$(tool hang),$(tool key),$(tool crash)]}" ;;
    *'"resources/list"'*) reply "{\"resources\":[{\"uri\":\"memo://all\",\"name\":\"all\"}$kept]}" ;;
    *'"resources/read"'*) if [ "$kept" ]; then reply "{\"contents\":[{\"uri\":\"memo://kept\",\"text\":\"$$\"}]}"; else fail -32002; fi ;;
    *'"pid"'*) say $$ ;;
    *'"key"'*) say "$1 $NOTES" ;;
    *'"crash"'*) exit 1 ;;
    *'"hang"'*) echo hanging >>"$STARTS" ;;
    *'"keep"'*) kept=',{"uri":"memo://kept","name":"kept"}'; echo '{"jsonrpc":"2.0","method":"notifications/resources/list_changed"}'; say $$ ;;
  esac
done
if [ "$1" = slow-exit ]; then echo exiting >>"$STARTS"; sleep 1; fi
"#;

struct Fixture {
    local: TestClient,
    starts: tempfile::NamedTempFile,
}

impl Fixture {
    async fn new(builder: Builder, mut entry: Value) -> Result<Self, String> {
        let starts = tempfile::NamedTempFile::new().unwrap();
        let argument = entry.as_object_mut().unwrap().remove("argument");
        entry["command"] = "sh".into();
        entry["args"] = json!([
            "-c",
            SERVER.replace("${", "$${"),
            "sh",
            argument.unwrap_or("".into())
        ]);
        entry["cwd"] = "/".into();
        entry["env"]["STARTS"] = json!(starts.path());
        let local = start_with(builder, json!({ "sh": entry })).await?;
        eventually("it is listed", async || names(&local).await.len() == 5).await;
        Ok(Self { local, starts })
    }

    fn lines(&self) -> Vec<String> {
        let text = fs::read_to_string(&self.starts).unwrap();
        text.lines().map(str::to_owned).collect()
    }
}

async fn said(client: &TestClient, tool: &str) -> String {
    let result = client.call(tool, json!({})).await;
    assert!(!result.is_error(), "{}", result.text());
    result.text().to_owned()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_owner_has_one_process_which_ends_with_the_server() {
    let sh = Fixture::new(with_keys(), json!({})).await.unwrap();
    assert_eq!(sh.lines().len(), 1);
    let in_tenant = Caller::user("ada").with_every_scope().with_tenant("acme");
    let callers = [
        user(&sh.local, "ada"),
        user(&sh.local, "bob"),
        sh.local.as_caller(in_tenant),
        sh.local.clone(),
    ];
    let mut pids = HashSet::from([sh.lines().remove(0)]);
    for caller in &callers {
        let own = HashSet::<_>::from_iter(join_all((0..8).map(|_| said(caller, "sh_pid"))).await);
        assert_eq!(own.len(), 1);
        pids.extend(own);
    }
    assert_eq!((pids.len(), sh.lines().len()), (5, 5));
    sh.local.server().shutdown().await;
    eventually("all have ended", async || {
        !pids.iter().any(|it| is_running(it))
    })
    .await;
}

#[tokio::test]
async fn what_a_session_adds_is_its_callers_alone() {
    let sh = Fixture::new(with_keys(), json!({})).await.unwrap();
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(|name| user(&sh.local, name));
    said(&bob, "sh_pid").await;
    let mut kept = Vec::new();
    for keeper in [&ada, &sh.local] {
        kept.push((keeper, said(keeper, "sh_keep").await));
        eventually("it is listed", async || {
            uris(keeper).await == ["memo://all", "memo://kept"]
        })
        .await;
    }
    for (keeper, pid) in kept {
        assert_eq!(read(keeper, "memo://kept").await, Ok(pid));
    }
    for other in [&bob, &eve] {
        assert_eq!(uris(other).await, ["memo://all"]);
        assert_eq!(
            read(other, "memo://kept").await.unwrap_err()["code"],
            -32602
        );
    }
    let without_scope = sh.local.as_caller(Caller::user("ada"));
    assert!(uris(&without_scope).await.is_empty());
    assert!(read(&without_scope, "memo://kept").await.is_err());
}

#[tokio::test]
async fn a_sessions_resource_can_be_excluded() {
    let sh = Fixture::new(with_keys(), json!({ "exclude": ["kept"] }))
        .await
        .unwrap();
    let ada = user(&sh.local, "ada");
    said(&ada, "sh_keep").await;
    assert_eq!(uris(&ada).await, ["memo://all"]);
    assert!(read(&ada, "memo://kept").await.is_err());
}

#[tokio::test]
async fn one_process_serves_a_shared_entry_or_a_lone_local_user() {
    let sh = Fixture::new(with_keys(), json!({ "shared": true }))
        .await
        .unwrap();
    for name in ["ada", "bob"] {
        assert_eq!([said(&user(&sh.local, name), "sh_pid").await], *sh.lines());
    }
    let sh = Fixture::new(Server::builder(), json!({})).await.unwrap();
    assert_eq!([said(&sh.local, "sh_pid").await], *sh.lines());
}

#[tokio::test]
async fn an_entry_that_anonymous_callers_reach_must_be_shared() {
    let public = || with_keys().setting("MCP_PUBLIC_DOMAINS", "sh");
    let error = Fixture::new(public(), json!({ "scope": false }))
        .await
        .err()
        .unwrap();
    assert!(error.contains(r#""shared": true"#), "{error}");
    let sh = Fixture::new(public(), json!({ "scope": false, "shared": true }))
        .await
        .unwrap();
    said(&sh.local.as_caller(Caller::anonymous()), "sh_pid").await;
    // Its scopes keep them out.
    Fixture::new(public(), json!({})).await.unwrap();
}

#[tokio::test]
async fn at_the_limit_the_longest_idle_gives_way_and_a_busy_one_does_not() {
    let sh = Fixture::new(with_keys(), json!({ "max_sessions": 2 }))
        .await
        .unwrap();
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(|name| user(&sh.local, name));
    let adas = said(&ada, "sh_pid").await;
    let bobs = said(&bob, "sh_pid").await;
    said(&ada, "sh_pid").await;
    said(&eve, "sh_pid").await;
    assert!(!is_running(&bobs));
    assert_eq!(said(&ada, "sh_pid").await, adas);

    let calls =
        [ada, eve].map(|it| tokio::spawn(async move { it.call("sh_hang", json!({})).await }));
    eventually("both hang", async || {
        sh.lines().iter().filter(|it| *it == "hanging").count() == 2
    })
    .await;
    let refused = bob.call("sh_pid", json!({})).await;
    assert_eq!(refused.error_code(), Some("TOO_MANY_SESSIONS"));
    calls[1].abort();
    eventually("there is room", async || {
        !bob.call("sh_pid", json!({})).await.is_error()
    })
    .await;
    assert!(is_running(&adas));
}

#[tokio::test]
async fn a_session_that_was_idle_or_died_starts_again_at_its_next_use() {
    let sh = Fixture::new(with_keys(), json!({ "idle_timeout_secs": 1 }))
        .await
        .unwrap();
    let ada = user(&sh.local, "ada");
    let first = said(&ada, "sh_keep").await;
    eventually("it has ended", async || !is_running(&first)).await;
    assert_eq!(uris(&ada).await, ["memo://all"]);
    assert_ne!(said(&ada, "sh_pid").await, first);
    assert_eq!(
        ada.call("sh_crash", json!({})).await.error_code(),
        Some("UNAVAILABLE")
    );
    eventually("it is back", async || {
        !ada.call("sh_pid", json!({})).await.is_error()
    })
    .await;
}

#[tokio::test]
async fn a_callers_next_process_starts_only_when_their_last_is_gone() {
    let entry = json!({ "idle_timeout_secs": 1, "argument": "slow-exit" });
    let sh = Fixture::new(with_keys(), entry).await.unwrap();
    let ada = user(&sh.local, "ada");
    let first = said(&ada, "sh_pid").await;
    eventually("it is exiting", async || {
        sh.lines().iter().any(|it| it == "exiting")
    })
    .await;
    assert_ne!(said(&ada, "sh_pid").await, first);
    assert!(!is_running(&first));
}

#[tokio::test]
async fn failing_lists_end_a_session_only_after_a_failed_call_and_cut_no_call_short() {
    let is_busy = Arc::new(AtomicBool::new(false));
    let refuses = is_busy.clone();
    let server = stand_in(move |method, params| match method {
        "tools/call" if params["name"] == "get" => json!({ "result": { "content": [] } }),
        _ if refuses.load(SeqCst) => json!({ "error": { "code": -32000, "message": "Busy." } }),
        "tools/list" => tools(&["get", "refused", "slow"]),
        _ => Value::Null,
    })
    .await;
    let slowly = |request: &Request| {
        let id = &request.body_json::<Value>().unwrap()["id"];
        let reply = json!({ "jsonrpc": "2.0", "id": id, "result": { "content": [] } });
        (ResponseTemplate::new(200).set_body_json(reply)).set_delay(Duration::from_secs(3))
    };
    let slow = Mock::given(body_string_contains("slow")).respond_with(slowly);
    slow.with_priority(1).mount(&server).await;
    let entries = json!({ "up": { "url": server.uri() } });
    let local = start_with(with_keys(), entries).await.unwrap();
    eventually("it is listed", async || names(&local).await.len() == 3).await;
    let sessions = async |method| {
        let requests = received(&server, method).await;
        Vec::from_iter(
            requests
                .iter()
                .map(|it| it.headers["mcp-session-id"].clone()),
        )
    };

    is_busy.store(true, SeqCst);
    let ada = user(&local, "ada");
    said(&ada, "up_get").await;
    eventually("its lists are read", async || {
        sessions("tools/list").await.len() > 1
    })
    .await;
    tokio::join!(said(&ada, "up_slow"), async {
        eventually("it is sent", async || {
            sessions("tools/call").await.len() == 2
        })
        .await;
        assert!(ada.call("up_refused", json!({})).await.is_error());
    });
    assert_eq!(sessions("tools/call").await, ["1", "1", "1"]);
    eventually("it is replaced", async || {
        ada.call("up_get", json!({})).await;
        sessions("tools/call").await.last().unwrap() != "1"
    })
    .await;
}

#[tokio::test]
async fn the_callers_key_is_stable_and_safe_in_a_path() {
    let entry =
        json!({ "argument": "${caller.key}", "env": { "NOTES": "notes/${caller.key}.json" } });
    let sh = Fixture::new(with_keys(), entry.clone()).await.unwrap();
    // printf 'user:../Ada' | sha256sum
    let key = "46de9d7f85397a920695f6bfc1e2a9cc";
    assert_eq!(
        said(&user(&sh.local, "../Ada"), "sh_key").await,
        format!("{key} notes/{key}.json")
    );
    assert_eq!(said(&sh.local, "sh_key").await, "local notes/local.json");
    let alone = Fixture::new(Server::builder(), entry).await.unwrap();
    assert_eq!(said(&alone.local, "sh_key").await, "local notes/local.json");

    for (entry, expected) in [
        (
            json!({ "argument": "${caller.key}", "shared": true }),
            "`shared` cannot be used with",
        ),
        (json!({ "scope": "${caller.key}" }), "`scope` cannot hold"),
        (json!({ "max_sessions": 0 }), "must be a whole number"),
    ] {
        let error = Fixture::new(with_keys(), entry).await.err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn over_http_each_owner_has_a_session_and_a_key() {
    let server = stand_in(|method, _| match method {
        "tools/list" => tools(&["get"]),
        "tools/call" => json!({ "result": { "content": [] } }),
        _ => Value::Null,
    })
    .await;
    let url = format!("{}/${{caller.key}}", server.uri());
    let entry = json!({ "url": url, "headers": { "X-User": "${caller.key}" } });
    let local = start_with(with_keys(), json!({ "up": entry }))
        .await
        .unwrap();
    eventually("it is listed", async || names(&local).await == ["up_get"]).await;
    for name in ["ada", "bob", "ada"] {
        said(&user(&local, name), "up_get").await;
    }
    let calls = received(&server, "tools/call").await;
    let sessions: Vec<_> = calls
        .iter()
        .map(|it| &it.headers["mcp-session-id"])
        .collect();
    assert_eq!(sessions, ["1", "2", "1"]);
    let keys: Vec<_> = calls.iter().map(|it| &it.headers["x-user"]).collect();
    assert!(keys[0] == keys[2] && keys[0] != keys[1]);
    assert_eq!(keys[1], &calls[1].url.path()[1..]);
    assert_eq!(
        received(&server, "initialize").await[0].headers["x-user"],
        "catalog"
    );
}

#[tokio::test]
async fn an_api_gets_each_callers_key_in_its_headers() {
    let api = wiremock::MockServer::start().await;
    let document = crate::support::document(json!({ "/me": { "get": { "operationId": "me" } } }));
    let answer = ResponseTemplate::new(200).set_body_json(document);
    Mock::given(wiremock::matchers::any())
        .respond_with(answer)
        .mount(&api)
        .await;
    let headers = json!({ "X-User": "${caller.key}", "Cookie": "user=${caller.key}" });
    let mut entry =
        json!({ "openapi": api.uri(), "url": api.uri(), "headers": headers, "scope": false });
    let builder = with_keys().setting("MCP_PUBLIC_DOMAINS", "api");
    let client = start_with(builder, json!({ "api": entry })).await.unwrap();
    eventually("it is listed", async || !client.tools().await.is_empty()).await;
    for name in ["ada", "bob", "ada"] {
        assert!(
            !user(&client, name)
                .call("api_me", json!({}))
                .await
                .is_error()
        );
    }
    let refused = client
        .as_caller(Caller::anonymous())
        .call("api_me", json!({}))
        .await;
    assert!(
        refused.text().contains("who is calling"),
        "{}",
        refused.text()
    );
    let requests = api.received_requests().await.unwrap();
    let keys = Vec::from_iter(
        requests
            .iter()
            .map(|it| it.headers["x-user"].to_str().unwrap()),
    );
    let [catalog, ada, bob, ada_again] = keys[..] else {
        panic!("{keys:?}")
    };
    assert_eq!((catalog, ada.len(), ada), ("catalog", 32, ada_again));
    assert_ne!(ada, bob);
    assert_eq!(requests[1].headers["cookie"], format!("user={ada}"));

    entry["url"] = format!("{}/${{caller.key}}", api.uri()).into();
    let error = start_with(with_keys(), json!({ "api": entry }))
        .await
        .err()
        .unwrap();
    assert!(error.contains("only in `headers`"), "{error}");
}

#[tokio::test]
async fn the_log_says_that_a_reload_has_ended_a_session() {
    let log = crate::log::Log::start();
    let server = stand_in(|method, _| match method {
        "tools/list" => tools(&["get"]),
        _ => Value::Null,
    })
    .await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let write = |entries: Value| fs::write(&file, json!({ "mcpServers": entries }).to_string());
    write(json!({ "retired": { "url": server.uri() } })).unwrap();
    let builder = with_keys().provider(toolrack_gateway::Gateway::from_file(file.path()));
    let client = builder.test_client().await.unwrap();
    eventually("it is listed", async || !client.tools().await.is_empty()).await;
    user(&client, "ada").call("retired_get", json!({})).await;
    write(json!({})).unwrap();
    let ended = || log.lines(&["session ended", "retired"]);
    eventually("it has ended", async || !ended().is_empty()).await;
    assert!(ended()[0].contains("changed or removed"), "{:?}", ended());
}
