//! One round of a call upstream, which ends in a result or in questions for the caller. It hides how
//! the revisions differ in asking questions and in running tasks.

use std::time::Duration;

use rmcp::{ErrorData, ServiceError, model::ErrorCode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::time::sleep;
use toolrack::{Ctx, ToolError};

use super::{
    capabilities::TASKS_EXTENSION,
    client::{Cancellation, Received, SentRequest, UpstreamClient},
};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(100);
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(10);
/// The key of a 2025 server's question, since it asks one at a time.
const QUESTION_KEY: &str = "question";

pub(super) enum RoundEnd {
    Result(Map<String, Value>),
    Questions(Questions),
}

/// It travels to the caller's client and back, encrypted.
#[derive(Serialize, Deserialize)]
pub(super) struct Questions {
    /// By key, each with its `method` and `params`.
    pub requests: Map<String, Value>,
    pub recipient: Recipient,
}

/// Where the answers go.
#[derive(Serialize, Deserialize)]
pub(super) enum Recipient {
    /// In the same request again, with this `requestState`.
    Retry(Option<String>),
    /// To the request to a 2025 server that waits under this id.
    Waiting(String),
    /// To a 2026 server's task of this id.
    Task(String),
}

pub(super) struct Answers {
    pub responses: Map<String, Value>,
    pub recipient: Recipient,
}

pub(super) enum RoundError {
    Request(ServiceError),
    Other(ToolError),
}

impl From<ServiceError> for RoundError {
    fn from(error: ServiceError) -> Self {
        Self::Request(error)
    }
}

pub(super) struct Request<'a> {
    pub ctx: &'a Ctx,
    pub method: &'a str,
    /// Builds the `params`, which are needed again only after a question.
    pub params: &'a (dyn Fn() -> Value + Sync),
}

impl Request<'_> {
    pub async fn run_round(
        &self,
        client: &UpstreamClient,
        answers: Option<Answers>,
    ) -> Result<RoundEnd, RoundError> {
        let Some(Answers {
            mut responses,
            recipient,
        }) = answers
        else {
            return self.start(client, self.params).await;
        };
        match recipient {
            Recipient::Retry(state) => {
                let with_answers = || {
                    let mut params = (self.params)();
                    if !responses.is_empty() {
                        params["inputResponses"] = responses.clone().into();
                    }
                    if let Some(state) = &state {
                        params["requestState"] = state.as_str().into();
                    }
                    params
                };
                self.start(client, &with_answers).await
            }
            Recipient::Waiting(id) => {
                let sent = client.waiting.answer(&id, responses.remove(QUESTION_KEY));
                self.receive(client, sent.ok_or_else(not_waiting)?).await
            }
            Recipient::Task(id) => {
                let answered: Vec<_> = responses.keys().cloned().collect();
                let params = json!({ "taskId": id, "inputResponses": responses });
                self.task_request(client, "tasks/update", params).await?;
                self.poll_task(client, id, &answered).await
            }
        }
    }

    /// A tool runs as a task only if it refuses to run otherwise, in which case it has done nothing
    /// yet. No list says so in 2026, and rmcp drops what a 2025 list says.
    async fn start(
        &self,
        client: &UpstreamClient,
        params: &(dyn Fn() -> Value + Sync),
    ) -> Result<RoundEnd, RoundError> {
        let ctx = Some(self.ctx);
        let sent = client.send(self.method, params(), ctx, false).await?;
        let end = self.receive(client, sent).await;
        if self.method != "tools/call" || !requires_task(&end) {
            return end;
        }
        let mut params = params();
        if !client.is_modern {
            params["task"] = json!({});
        }
        let sent = client.send(self.method, params, ctx, true).await?;
        self.receive(client, sent).await
    }

    async fn receive(
        &self,
        client: &UpstreamClient,
        mut sent: SentRequest,
    ) -> Result<RoundEnd, RoundError> {
        loop {
            let mut result = match client.receive(&mut sent, self.ctx).await? {
                Received::Result(result) => result,
                Received::Question(question) => {
                    return Ok(RoundEnd::Questions(Questions {
                        requests: Map::from_iter([(QUESTION_KEY.to_owned(), question.request)]),
                        recipient: Recipient::Waiting(client.waiting.add(sent, question.answer)),
                    }));
                }
            };
            match text(&result, "resultType") {
                "input_required" => {
                    let state = result.get("requestState").and_then(Value::as_str);
                    return Ok(RoundEnd::Questions(Questions {
                        recipient: Recipient::Retry(state.map(str::to_owned)),
                        requests: take_object(&mut result, "inputRequests"),
                    }));
                }
                "task" => {
                    let id = text(&result, "taskId").to_owned();
                    // Boxed, so that the futures of other calls stay small.
                    return Box::pin(self.poll_task(client, id, &[])).await;
                }
                _ => {}
            }
            let task = result.get("task").filter(|_| !client.is_modern);
            let Some(id) = task.and_then(|task| task["taskId"].as_str()) else {
                return Ok(RoundEnd::Result(result));
            };
            // In 2025 this request waits for the task's end, and brings its questions.
            let params = json!({ "taskId": id });
            sent = (client.send("tasks/result", params, Some(self.ctx), true)).await?;
            sent.cancellation.set_task(client, id);
        }
    }

    /// Follows a 2026 task until it ends, or has questions besides those that are `answered`.
    async fn poll_task(
        &self,
        client: &UpstreamClient,
        id: String,
        answered: &[String],
    ) -> Result<RoundEnd, RoundError> {
        let mut cancellation = Cancellation::new(client);
        cancellation.set_task(client, &id);
        let mut status_message = String::new();
        let mut reports = 0;
        let end = loop {
            let params = json!({ "taskId": id });
            let mut task = self.task_request(client, "tasks/get", params).await?;
            let mut requests = take_object(&mut task, "inputRequests");
            requests.retain(|key, _| !answered.contains(key));
            match text(&task, "status") {
                "completed" => break Ok(RoundEnd::Result(take_object(&mut task, "result"))),
                "failed" | "cancelled" => break Err(task_failure(task)),
                _ if !requests.is_empty() => {
                    break Ok(RoundEnd::Questions(Questions {
                        requests,
                        recipient: Recipient::Task(id),
                    }));
                }
                _ => {}
            }
            if text(&task, "statusMessage") != status_message {
                text(&task, "statusMessage").clone_into(&mut status_message);
                reports += 1;
                self.ctx.progress(reports, 0, &status_message);
            }
            let interval = task.get("pollIntervalMs").and_then(Value::as_u64);
            let interval = interval.map_or(DEFAULT_POLL_INTERVAL, Duration::from_millis);
            sleep(interval.clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)).await;
        };
        cancellation.disarm();
        end
    }

    async fn task_request(
        &self,
        client: &UpstreamClient,
        method: &str,
        params: Value,
    ) -> Result<Map<String, Value>, ServiceError> {
        let mut sent = client.send(method, params, Some(self.ctx), true).await?;
        match client.receive(&mut sent, self.ctx).await? {
            Received::Result(result) => Ok(result),
            Received::Question(_) => Err(ServiceError::UnexpectedResponse),
        }
    }
}

fn requires_task(end: &Result<RoundEnd, RoundError>) -> bool {
    // The code alone could also come from a tool that has run, and passed on another's error.
    let says_so = |message: &str| message.contains("requires task");
    match end {
        Err(RoundError::Request(ServiceError::McpError(error))) => {
            let required = error.data.as_ref().map(|it| &it["requiredCapabilities"]);
            match error.code.0 {
                -32021 => required.is_some_and(|it| it["extensions"][TASKS_EXTENSION].is_object()),
                -32601 => says_so(&error.message),
                _ => false,
            }
        }
        // The TypeScript SDK turns the error into a failed result.
        Ok(RoundEnd::Result(result)) if result.get("isError").is_some_and(|is| is == true) => {
            let said = result.get("content").and_then(|it| it[0]["text"].as_str());
            said.is_some_and(|it| it.starts_with("MCP error -32601: ") && says_so(it))
        }
        _ => false,
    }
}

fn task_failure(mut task: Map<String, Value>) -> RoundError {
    let error = serde_json::from_value(take_object(&mut task, "error").into());
    let error = error.unwrap_or_else(|_| {
        let message = format!("The server's task ended as {}.", text(&task, "status"));
        ErrorData::new(ErrorCode::INTERNAL_ERROR, message, None)
    });
    ServiceError::McpError(error).into()
}

fn not_waiting() -> RoundError {
    let error = ToolError::unavailable("The server no longer waits for this answer.");
    RoundError::Other(
        error.with_hint("The call may have taken effect, so check before you repeat it."),
    )
}

fn text<'a>(object: &'a Map<String, Value>, key: &str) -> &'a str {
    object.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn take_object(object: &mut Map<String, Value>, key: &str) -> Map<String, Value> {
    match object.shift_remove(key) {
        Some(Value::Object(members)) => members,
        _ => Map::new(),
    }
}
