//! Tasks and `at_most_once` calls. Most tools are made at run time, so that no other test's server
//! needs a store.

mod extension;
mod format;
mod handles;
mod keys;
#[cfg(feature = "sqlite")]
mod replicas;
mod startup;

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::time::sleep;
use toolrack::{Builder, Ctx, Definition, Json, Server, Tool, ToolError, testing::TestClient};

/// What the tools have done.
#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<Vec<String>>>);

impl Journal {
    pub fn note(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub async fn wait_for(&self, lines: usize) {
        for _ in 0..6000 {
            if self.lines().len() >= lines {
                return;
            }
            sleep(Duration::from_millis(10)).await;
        }
        panic!("the journal has only {:?}", self.lines());
    }

    /// Gives `tool` a function that does each of the words in `do`, and returns how many they were.
    pub fn tool(&self, tool: Tool) -> Definition {
        let schema = json!({
            "type": "object",
            "properties": { "do": { "type": "string" } },
            "additionalProperties": false,
        });
        let journal = self.clone();
        (tool.input_schema(schema)).handler(move |ctx: Ctx, arguments: Value| {
            let journal = journal.clone();
            async move {
                assert_eq!(arguments.get("idempotency_key"), None);
                let words: Vec<_> = arguments["do"]
                    .as_str()
                    .unwrap_or_default()
                    .split_whitespace()
                    .collect();
                for (done, word) in words.iter().enumerate() {
                    ctx.progress(done, words.len(), word);
                    journal.act(&ctx, word).await?;
                }
                Ok::<_, ToolError>(Json(words.len()))
            }
        })
    }

    async fn act(&self, ctx: &Ctx, word: &str) -> Result<(), ToolError> {
        match word.split_once(':').unwrap_or((word, "")) {
            ("sleep", secs) => sleep(Duration::from_secs(secs.parse()?)).await,
            ("note", line) => self.note(line),
            // Acts once a second.
            ("tick", secs) => {
                for _ in 0..secs.parse()? {
                    sleep(Duration::from_secs(1)).await;
                    self.note("tick");
                }
            }
            ("step", key) => {
                let step = async {
                    self.note(key);
                    Ok(())
                };
                ctx.once(key, step).await?;
            }
            ("large-step", _) => drop(ctx.once("large", async { Ok("x".repeat(10_000)) }).await?),
            ("hang-until", line) if !self.lines().contains(&line.to_owned()) => pending().await,
            ("hang-until", _) => {}
            ("ask", message) => assert!(ctx.confirm(message).await),
            ("who", _) => self.note(format!(
                "{:?} {:?}",
                ctx.caller().claim("org"),
                ctx.caller().value::<u8>()
            )),
            ("scope", scope) => ctx.require_scope(scope)?,
            ("fail", _) => {
                return Err(ToolError::not_found("No such thing.").with_hint("Look again."));
            }
            ("fail-at-length", _) => return Err(ToolError::not_found("x".repeat(10_000))),
            _ => panic!("as it was told"),
        }
        Ok(())
    }

    /// With the task `export`.
    pub fn server(&self) -> Builder {
        builder().tool(self.tool(tool("export").task()))
    }
}

pub fn builder() -> Builder {
    Server::builder().without_environment().domains(["jobs"])
}

pub fn tool(name: &str) -> Tool {
    Tool::new("jobs", name, "Does as it is told.")
}

/// A request of a client that has the tasks extension and can fill in forms.
pub async fn extended(
    client: &TestClient,
    method: &str,
    mut params: Value,
) -> Result<Value, Value> {
    let declared =
        json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
    params["_meta"] = json!({ "io.modelcontextprotocol/clientCapabilities": declared });
    client.request(method, params).await
}

/// Starts `export`, and gives the params that name its task.
pub async fn start(client: &TestClient, words: &str) -> Value {
    let params = json!({ "name": "export", "arguments": { "do": words } });
    let task = extended(client, "tools/call", params).await.unwrap();
    assert_eq!(task["resultType"], "task", "{task}");
    json!({ "taskId": task["taskId"] })
}

/// The task, once it is no longer working.
pub async fn settled(client: &TestClient, id: &Value) -> Value {
    for _ in 0..4000 {
        let task = extended(client, "tasks/get", id.clone()).await.unwrap();
        if task["status"] != "working" {
            return task;
        }
        sleep(Duration::from_millis(50)).await;
    }
    panic!("the task is still working");
}

/// The params of the `tasks/update` that agrees to a task's one question.
pub fn agreement(task: &Value) -> Value {
    let key = task["inputRequests"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    let responses = json!({ key: { "action": "accept", "content": { "confirm": true } } });
    json!({ "taskId": task["taskId"], "inputResponses": responses })
}

/// Agrees to the task's one question, and gives its key.
pub async fn agree(client: &TestClient, id: &Value) -> String {
    let params = agreement(&settled(client, id).await);
    extended(client, "tasks/update", params.clone())
        .await
        .unwrap();
    let responses = params["inputResponses"].as_object().unwrap();
    responses.keys().next().unwrap().clone()
}

/// A call of a client that has no extension, and does not wait for ever.
pub async fn plain(client: &TestClient, name: &str, arguments: Value) -> Value {
    let params = json!({ "name": name, "arguments": arguments });
    client.request("tools/call", params).await.unwrap()
}

pub fn text(result: &Value) -> &str {
    result["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("{result}"))
}

#[track_caller]
pub fn assert_fails(result: &Value, code: &str) {
    assert!(
        result["isError"] == true && text(result).starts_with(code),
        "{result}"
    );
}
