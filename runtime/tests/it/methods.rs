//! `#[mcp_tools]`, and descriptions that come from constants.

use std::{
    sync::Mutex,
    thread::{self, ThreadId},
    time::Duration,
};

use serde_json::{Value, json};
use toolrack::{Server, prelude::*, testing::TestClient};

const INSTRUCTIONS: &str = "Keeps a diary.";
const ENTRY: &str = "What happened.";

/// This is for readers of the Rust.
#[mcp_domain(instructions = INSTRUCTIONS)]
struct Diary {
    entries: Mutex<Vec<String>>,
    is_open: bool,
    test_thread: ThreadId,
}

#[mcp_tools]
impl Diary {
    const ADD_ENTRY: &str = "Adds an entry.";

    /// This is for readers of the Rust.
    #[mcp_tool(description = Self::ADD_ENTRY, enabled = Self::is_open, timeout = Self::timeout)]
    async fn add_diary_entry(
        &self,
        caller: &Caller,
        #[arg(description = ENTRY, max_len = 20)] entry: String,
    ) {
        let author = caller.id().unwrap_or("nobody");
        self.entries
            .lock()
            .unwrap()
            .push(format!("{author}: {entry}"));
    }

    /// Says whether it runs on the blocking pool.
    #[mcp_tool]
    fn check_diary_thread(&self) -> bool {
        thread::current().id() != self.test_thread
    }

    #[mcp_tool(description = "Takes no `self`.")]
    async fn get_diary_year() -> u32 {
        1660
    }

    /// One entry.
    #[mcp_resource(uri = "diary://{number}")]
    async fn diary_entry(&self, number: usize) -> String {
        self.entries.lock().unwrap()[number].clone()
    }

    /// Asks about an entry.
    #[mcp_prompt]
    async fn recall_diary(&self, #[arg(complete = Self::entries)] entry: String) -> String {
        format!("Why {entry}, of {}?", self.entries.lock().unwrap().len())
    }

    async fn entries(&self, _: &Ctx, _typed: String) -> Vec<String> {
        self.entries.lock().unwrap().clone()
    }

    fn is_open(&self) -> bool {
        self.is_open
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(30)
    }
}

/// Counts the entries.
#[mcp_tool(domain = Diary)]
async fn count_diary_entries(diary: &Diary) -> usize {
    diary.entries.lock().unwrap().len()
}

fn diary(is_open: bool) -> Diary {
    Diary {
        entries: Mutex::default(),
        is_open,
        test_thread: thread::current().id(),
    }
}

async fn client(diary: Diary) -> TestClient {
    let builder = Server::builder().domains(["diary"]).state(diary);
    builder.test_client().await.unwrap()
}

#[tokio::test]
async fn methods_and_free_functions_share_the_state() {
    let client = client(diary(true)).await.as_caller(Caller::user("sam"));
    let added = client
        .call("add_diary_entry", json!({"entry": "fire"}))
        .await;
    assert_eq!(added.text(), "Done.");
    assert_eq!(
        client
            .call("count_diary_entries", json!({}))
            .await
            .json::<u32>(),
        1
    );

    let read = client
        .request("resources/read", json!({"uri": "diary://0"}))
        .await
        .unwrap();
    let entry = &read["contents"][0]["text"];
    assert!(entry.as_str().unwrap().ends_with("sam: fire"), "{read}");

    let prompt = json!({"name": "recall_diary", "arguments": {"entry": "fire"}});
    let prompt = client.request("prompts/get", prompt).await.unwrap();
    assert_eq!(prompt["messages"][0]["content"]["text"], "Why fire, of 1?");

    let typed = json!({
        "ref": {"type": "ref/prompt", "name": "recall_diary"},
        "argument": {"name": "entry", "value": ""},
    });
    let offered = client.request("completion/complete", typed).await.unwrap();
    assert_eq!(offered["completion"]["values"], json!([entry]));
}

#[tokio::test]
async fn a_method_stays_an_ordinary_method() {
    let diary = diary(true);
    diary
        .add_diary_entry(&Caller::user("sam"), "fire".to_owned())
        .await;
    assert_eq!(count_diary_entries(&diary).await, 1);
}

#[tokio::test]
async fn a_plain_method_runs_on_the_blocking_pool_and_self_is_optional() {
    let client = client(diary(true)).await;
    assert!(
        client
            .call("check_diary_thread", json!({}))
            .await
            .json::<bool>()
    );
    assert_eq!(
        client.call("get_diary_year", json!({})).await.json::<u32>(),
        1660
    );
}

#[tokio::test]
async fn a_methods_bounds_and_options_hold() {
    let long = json!({"entry": "x".repeat(21)});
    assert!(
        client(diary(true))
            .await
            .call("add_diary_entry", long)
            .await
            .is_error()
    );
    let tools = client(diary(false)).await.tools().await;
    let names: Vec<_> = tools.iter().map(|tool| &tool["name"]).collect();
    assert_eq!(
        names,
        [
            "check_diary_thread",
            "count_diary_entries",
            "get_diary_year"
        ]
    );
}

#[tokio::test]
async fn descriptions_and_instructions_can_be_constants() {
    let client = client(diary(true)).await;
    let tools = client.tools().await;
    assert_eq!(tools[0]["description"], Diary::ADD_ENTRY);
    assert_eq!(
        tools[0]["inputSchema"]["properties"],
        json!({"entry": {"type": "string", "description": ENTRY, "maxLength": 20}})
    );
    assert_eq!(tools[3]["description"], "Takes no `self`.");
    let server: Value = client.request("server/discover", json!({})).await.unwrap();
    assert_eq!(server["instructions"], INSTRUCTIONS);
}
