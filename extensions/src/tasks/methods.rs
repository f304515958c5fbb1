//! The protocol of the tasks extension: `tasks/get`, `tasks/update`, `tasks/cancel`, and listening
//! with `taskIds`. A listener is sent the whole task, first as it is and then after each change.

use std::{collections::BTreeSet, sync::Arc};

use futures_util::{Stream, StreamExt, future::join_all, stream};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{
    Map, Value, json,
    value::{RawValue, to_raw_value},
};
use tokio::sync::Mutex;
use toolrack_core::{
    Extension,
    extension::{ClientRequest, Notifications, RpcError},
    platform::{Instant, sleep},
    unstable::{ClientContext, Permit, client_of_request},
    util::excerpt,
};

use super::{
    entry::TaskEntry,
    error::TaskError,
    leases::{RENEWAL_INTERVAL, RETRY_DELAY},
    service::{Tasks, authorise},
    watchers::Watcher,
    wire::{Status, TASKS_EXTENSION, TaskFields},
};

/// For one listener.
const MAX_FOLLOWED_TASKS: usize = 50;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TaskParams {
    task_id: String,
    input_responses: Option<Map<String, Value>>,
}

pub(super) fn add(mut extension: Extension, tasks: &Arc<Tasks>) -> Extension {
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        let tasks = tasks.clone();
        let handle = move |request, params| serve(tasks.clone(), method, request, params);
        extension = extension.bare_method(method, Some("taskId"), handle);
    }
    let tasks = tasks.clone();
    extension.listen_filter("taskIds", move |request, ids| {
        listen(tasks.clone(), request, ids)
    })
}

async fn serve(
    tasks: Arc<Tasks>,
    method: &str,
    request: ClientRequest,
    params: Map<String, Value>,
) -> Result<Box<RawValue>, RpcError> {
    let params: TaskParams = parse(params.into())?;
    request.require_extension(TASKS_EXTENSION, method)?;
    let client = client_of_request(&request);

    let id = params.task_id;
    let result = match method {
        "tasks/get" => {
            let entry = tasks.find(client, &id).await?;
            let end = tasks.repository.end_of(&entry, client).await?;
            to_raw_value(&entry.details(end.as_ref().map(|(end, _)| end)))
        }
        "tasks/cancel" => {
            // By then its process has heard of it, unless that is cut off.
            let deadline = Instant::now() + 2 * RENEWAL_INTERVAL;
            tasks.cancel(client, &id, deadline).await?;
            to_raw_value(&json!({}))
        }
        _ => {
            let responses = params.input_responses.unwrap_or_default();
            tasks.answer(client, &id, responses).await?;
            to_raw_value(&json!({}))
        }
    };
    Ok(result.expect("a task is JSON"))
}

async fn listen(
    tasks: Arc<Tasks>,
    request: ClientRequest,
    ids: Value,
) -> Result<Notifications, RpcError> {
    let ids: BTreeSet<String> = parse(ids)?;
    if !ids.is_empty() {
        request.require_extension(TASKS_EXTENSION, "taskIds")?;
    }
    if ids.len() > MAX_FOLLOWED_TASKS {
        return Err(RpcError::invalid_params(format!(
            "A client may listen to {MAX_FOLLOWED_TASKS} tasks at most."
        )));
    }
    let client = client_of_request(&request);
    let reading = Arc::default();
    let followers = join_all(ids.into_iter().map(async |id| {
        let watcher = tasks.watch(client, &id);
        let unsent = match tasks.find(client, &id).await {
            Ok(entry) => Some(entry),
            // An outage says nothing of this id. The watcher reads it when the store is back.
            Err(TaskError::Store(_)) => None,
            Err(_) => return None,
        };
        Some(Follower {
            tasks: tasks.clone(),
            client: client.clone(),
            reading: Arc::clone(&reading),
            id,
            watcher,
            unsent,
            last_sent: None,
        })
    }));
    let followers: Vec<_> = followers.await.into_iter().flatten().collect();
    let ids: Vec<_> = followers.iter().map(|follower| &follower.id).collect();
    let accepted = if ids.is_empty() {
        Value::Null
    } else {
        json!(ids)
    };
    let followers = followers.into_iter().map(|it| it.into_stream().boxed());
    Ok(Notifications::new(
        accepted,
        "notifications/tasks",
        stream::select_all(followers),
    ))
}

/// Follows one task for one listener.
struct Follower {
    tasks: Arc<Tasks>,
    client: ClientContext,
    id: String,
    watcher: Watcher,
    /// A result may be large, so a listener's followers take this lock and read one at a time.
    reading: Arc<Mutex<()>>,
    unsent: Option<TaskEntry>,
    last_sent: Option<TaskEntry>,
}

impl Follower {
    fn into_stream(self) -> impl Stream<Item = TaskFields> {
        // The stream is polled again once its last message has been taken, so it holds that
        // message's memory until then.
        stream::unfold((Some(self), None), |(follower, memory)| async move {
            drop(memory);
            let mut follower = follower?;
            let (task, memory) = follower.next_change().await?;
            let goes_on = matches!(task.status, Status::Working | Status::InputRequired);
            Some((task, (goes_on.then_some(follower), memory)))
        })
    }

    /// `None` if the task is gone.
    async fn next_change(&mut self) -> Option<(TaskFields, Option<Permit>)> {
        loop {
            let entry = match self.unsent.take() {
                Some(entry) => entry,
                None => authorise(self.watcher.changed().await, &self.client, &self.id).ok()?,
            };
            if (self.last_sent.as_ref()).is_some_and(|sent| sent.is_same_as(&entry)) {
                continue;
            }
            let reading = self.reading.lock().await;
            match self.tasks.repository.end_of(&entry, &self.client).await {
                Ok(end) => {
                    let task = entry.details(end.as_ref().map(|(end, _)| end));
                    self.last_sent = Some(entry);
                    return Some((task, end.and_then(|(_, memory)| memory)));
                }
                Err(TaskError::Gone) => return None,
                Err(_) => self.unsent = Some(entry),
            }
            drop(reading);
            sleep(RETRY_DELAY).await;
        }
    }
}

fn parse<T: DeserializeOwned>(params: Value) -> Result<T, RpcError> {
    serde_json::from_value(params).map_err(|error| {
        RpcError::invalid_params(format!("Invalid params: {}", excerpt(&error.to_string())))
    })
}
