//! The protocol of the tasks extension: `tasks/get`, `tasks/update`, `tasks/cancel`, and listening
//! with `taskIds`. A listener is sent the whole task, first as it is and then after each change.

use std::{collections::BTreeSet, sync::Arc};

use futures_util::{FutureExt, Stream, StreamExt, stream};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{
    Map, Value, json,
    value::{RawValue, to_raw_value},
};
use tokio::sync::Mutex;
use toolrack_core::{
    Extension,
    extension::{ClientRequest, Notifications, RpcError},
    unstable::{ClientContext, client_of_request, with_bare_method},
    util::excerpt,
};

use super::{
    error::TaskError,
    repository::TaskWatcher,
    service::Tasks,
    wire::{Status, TASKS_EXTENSION, TaskFields},
};

/// For one listener. Each is read from a shared store twice a second until it has ended.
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
        let handle = move |request, params| serve(tasks.clone(), method, request, params).boxed();
        extension = with_bare_method(extension, method, "taskId", Arc::new(handle));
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
        "tasks/get" => to_raw_value(&tasks.find(client, &id).await?.task.details()),
        "tasks/cancel" => {
            tasks.cancel(client, &id).await?;
            to_raw_value(&json!({}))
        }
        _ => {
            let responses = params.input_responses.unwrap_or_default();
            tasks.answer(client.clone(), id, responses).await?;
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
    let mut ids: BTreeSet<String> = parse(ids)?;
    if !ids.is_empty() {
        request.require_extension(TASKS_EXTENSION, "taskIds")?;
    }
    if ids.len() > MAX_FOLLOWED_TASKS {
        return Err(RpcError::invalid_params(format!(
            "A client may listen to {MAX_FOLLOWED_TASKS} tasks at most."
        )));
    }
    let client = client_of_request(&request);
    for id in ids.clone() {
        match tasks.find(client, &id).await {
            Ok(_) => {}
            // An outage says nothing of this id or the others. Each is checked again when it is followed.
            Err(TaskError::Store(_)) => break,
            Err(_) => drop(ids.remove(&id)),
        }
    }
    let accepted = if ids.is_empty() {
        Value::Null
    } else {
        json!(ids)
    };
    let reading = Arc::default();
    let followers = ids.into_iter().map(|id| {
        let follower = Follower {
            watcher: tasks.repository.watcher(&id),
            tasks: tasks.clone(),
            client: client.clone(),
            reading: Arc::clone(&reading),
            id,
            last_sent: None,
        };
        follower.into_stream().boxed()
    });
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
    watcher: TaskWatcher,
    /// A result may be large, so a listener's followers take this lock and read one at a time.
    reading: Arc<Mutex<()>>,
    last_sent: Option<String>,
}

impl Follower {
    fn into_stream(self) -> impl Stream<Item = TaskFields> {
        stream::unfold(Some(self), |follower| async move {
            let mut follower = follower?;
            let task = follower.next_change().await?;
            let goes_on = matches!(task.status, Status::Working | Status::InputRequired);
            Some((task, goes_on.then_some(follower)))
        })
    }

    /// `None` if the task is gone.
    async fn next_change(&mut self) -> Option<TaskFields> {
        let mut is_first_read = self.last_sent.is_none();
        loop {
            if !std::mem::take(&mut is_first_read) {
                self.tasks.pause(&mut self.watcher).await;
            }
            let _reading = self.reading.lock().await;
            let task = match self.tasks.find(&self.client, &self.id).await {
                Ok(entry) => entry.task.details(),
                Err(TaskError::Store(_)) => continue,
                Err(_) => return None,
            };
            let json = serde_json::to_string(&task).ok();
            if json != self.last_sent {
                self.last_sent = json;
                return Some(task);
            }
        }
    }
}

fn parse<T: DeserializeOwned>(params: Value) -> Result<T, RpcError> {
    serde_json::from_value(params).map_err(|error| {
        RpcError::invalid_params(format!("Invalid params: {}", excerpt(&error.to_string())))
    })
}
