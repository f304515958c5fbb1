//! The file changes while the server runs.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolrack::testing::TestClient;
use toolrack_gateway::Gateway;

use crate::{
    children::is_running,
    log::Log,
    stand_in::{user, with_keys},
    support::{document, eventually, names},
};

/// `say` gives `$SAY` and the process's id. `wait` answers once the file `go` exists.
const SERVER: &str = r#"
tool() { printf '{"name":"%s","inputSchema":{"type":"object"}}' "$1"; }
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$SAY $$\"}]}"; }
while read -r line; do
  id=${line#*'"id":'}; id=${id%%,*}
  case $line in
    *'"server/discover"'*) printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"No."}}\n' "$id" ;;
    *'"initialize"'*) echo "start $SAY" >>events; reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"tools/list"'*) reply "{\"tools\":[$(tool say),$(tool wait)]}" ;;
    *'"say"'*) say ;;
    *'"wait"'*) echo waiting >>events; (until [ -e go ]; do sleep 0.05; done; echo answered >>events; say) & ;;
  esac
done
"#;

fn child(say: &str) -> Value {
    json!({ "command": "sh", "args": ["server.sh"], "env": { "SAY": say } })
}

struct Fixture {
    folder: TempDir,
    ada: TestClient,
}

impl Fixture {
    async fn new(entries: Value, files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = json!({ "mcpServers": entries }).to_string();
        for (name, text) in [("server.sh", SERVER), ("mcp.json", &file)]
            .iter()
            .chain(files)
        {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let builder = (with_keys().without_environment().local_only())
            .setting("MCP_STORE_URL", "memory:")
            .provider(Gateway::from_file(folder.path().join("mcp.json")));
        let ada = user(&builder.start().await.unwrap().client(), "ada");
        Self { folder, ada }
    }

    /// Replaces a file in one step, as editors do.
    fn write(&self, name: &str, text: &str) {
        let new = self.folder.path().join("new");
        fs::write(&new, text).unwrap();
        fs::rename(new, self.folder.path().join(name)).unwrap();
    }

    fn set_entries(&self, entries: Value) {
        self.write("mcp.json", &json!({ "mcpServers": entries }).to_string());
    }

    fn events(&self) -> String {
        fs::read_to_string(self.folder.path().join("events")).unwrap_or_default()
    }

    /// Waits until the domain's server says `word`, and gives the id of Ada's process.
    async fn process(&self, domain: &str, word: &str) -> String {
        let name = format!("{domain}_say");
        let pid = async || {
            let result = self.ada.call(&name, json!({})).await;
            Some(result.text().strip_prefix(word)?.trim().to_owned())
        };
        eventually(word, async || pid().await.is_some()).await;
        pid().await.unwrap()
    }
}

#[tokio::test]
async fn only_the_entries_that_changed_lose_their_processes() {
    let entries = json!({ "same": child("one"), "edited": child("two"), "gone": child("three") });
    let fixture = Fixture::new(entries, &[]).await;
    let same = fixture.process("same", "one").await;
    let edited = fixture.process("edited", "two").await;
    let gone = fixture.process("gone", "three").await;

    let reordered = json!({ "env": { "SAY": "one" }, "args": ["server.sh"], "command": "sh" });
    fixture
        .set_entries(json!({ "added": child("four"), "edited": child("five"), "same": reordered }));
    fixture.process("added", "four").await;
    fixture.process("edited", "five").await;
    assert_eq!(fixture.process("same", "one").await, same);
    assert!(!is_running(&edited));
    eventually("it has ended", async || !is_running(&gone)).await;
    assert!(!names(&fixture.ada).await.contains(&"gone_say".to_owned()));

    fixture.ada.server().shutdown().await;
    eventually("it has ended", async || !is_running(&same)).await;
}

#[tokio::test]
async fn a_call_in_flight_ends_before_the_new_process_starts() {
    let log = Log::start();
    let fixture = Fixture::new(json!({ "draining": child("old") }), &[]).await;
    fixture.process("draining", "old").await;
    let reload = async {
        eventually("it waits", async || fixture.events().contains("waiting")).await;
        fixture.set_entries(json!({ "draining": child("newer") }));
        let is_reloaded = async || !log.lines(&["is reloaded", "draining"]).is_empty();
        eventually("it is reloaded", is_reloaded).await;
        assert!(fixture.ada.call("draining_say", json!({})).await.is_error());
        fixture.write("go", "");
    };
    let (result, ()) = tokio::join!(fixture.ada.call("draining_wait", json!({})), reload);
    assert!(result.text().starts_with("old"), "{}", result.text());
    fixture.process("draining", "newer").await;
    let events = fixture.events();
    assert!(
        events.contains("waiting\nanswered\nstart newer"),
        "{events}"
    );
}

#[tokio::test]
async fn a_file_with_a_mistake_changes_nothing() {
    let log = Log::start();
    let fixture = Fixture::new(json!({ "kept": child("one") }), &[]).await;
    let pid = fixture.process("kept", "one").await;
    let api = json!({ "openapi": "late.json", "url": "http://127.0.0.1:1" });
    for (entries, reason) in [
        (json!({ "kept_typo": { "comand": "sh" } }), "kept_typo"),
        (json!({ "health": child("two") }), "own routes"),
        (json!({ "kept": child("two"), "api": api }), "late.json"),
    ] {
        fixture.set_entries(entries);
        let is_logged = async || !log.lines(&["ERROR", "not reloaded", reason]).is_empty();
        eventually(reason, is_logged).await;
        assert_eq!(fixture.process("kept", "one").await, pid);
    }
    fixture.write(
        "late.json",
        &document(json!({ "/a": { "get": {} } })).to_string(),
    );
    fixture.process("kept", "two").await;
}

#[tokio::test]
async fn a_change_to_a_document_or_an_env_file_is_followed() {
    let with_path = |path: &str| document(json!({ path: { "get": {} } })).to_string();
    let entries = json!({
        "api": { "openapi": "api.json", "url": "http://127.0.0.1:1" },
        "sh": { "command": "sh", "args": ["server.sh"], "envFile": "vars" },
    });
    let fixture = Fixture::new(
        entries,
        &[("api.json", &with_path("/a")), ("vars", "SAY=one")],
    )
    .await;
    let pid = fixture.process("sh", "one").await;
    fixture.write("api.json", &with_path("/bc"));
    let is_listed = async || names(&fixture.ada).await[0] == "api_get_bc";
    eventually("it is listed", is_listed).await;
    assert_eq!(fixture.process("sh", "one").await, pid);
    fixture.write("vars", "SAY=three");
    fixture.process("sh", "three").await;
}
