//! Clients that try the replicas at random until they have an answer.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::world::{LACKING, REPLICAS, World};

pub async fn run(world: &World, number: u8, mut rng: Rng) {
    sleep(Duration::from_millis(rng.u64(..10_000))).await;
    let tool = ["pay", "export", "report"][rng.usize(..3)];
    let asks = rng.u8(..3) == 0;
    let label = format!("{tool} {number}");
    let plan = json!({ "tool": tool, "label": label, "asks": asks, "steps": rng.u8(1..5), "step_secs": rng.u8(1..16) });
    if tool == "pay" {
        // As when a client sends a call again while the first is still under way.
        tokio::join!(pay(world, &plan, rng.fork()), pay(world, &plan, rng));
    } else {
        follow_task(world, plan, rng).await;
    }
}

async fn pay(world: &World, plan: &Value, mut rng: Rng) {
    let arguments = json!({ "idempotency_key": plan["label"], "plan": plan });
    let outcome = loop {
        pause(&mut rng).await;
        let replica = world.replica(rng.usize(..REPLICAS));
        let client = replica.client.answering([true]);
        let patience = Duration::from_secs(rng.u64(5..60));
        match timeout(patience, client.call("pay", arguments.clone())).await {
            _ if replica.has_crashed.load(SeqCst) => {}
            Ok(result) if !result.is_error() => break "paid",
            Ok(result) if result.error_code() == Some("OUTCOME_UNKNOWN") => break "unknown",
            _ => {}
        }
    };
    end(world, plan, outcome);
}

async fn follow_task(world: &World, mut plan: Value, mut rng: Rng) {
    let label = plan["label"].as_str().unwrap().to_owned();
    let mut attempts = 0;
    let id = loop {
        // An attempt that was not acknowledged may have started too.
        attempts += 1;
        plan["label"] = format!("{label}.{attempts}").into();
        let call = json!({ "name": plan["tool"], "arguments": { "plan": plan } });
        match send(world, rng.usize(..LACKING), "tools/call", call).await {
            Some(Ok(task)) if task["resultType"] == "task" => break task["taskId"].clone(),
            _ => pause(&mut rng).await,
        }
    };
    let cancels = rng.u8(..4) == 0;
    loop {
        pause(&mut rng).await;
        let params = json!({ "taskId": id });
        if cancels && rng.u8(..3) == 0 {
            send(world, rng.usize(..REPLICAS), "tasks/cancel", params.clone()).await;
        }
        let task = match send(world, rng.usize(..REPLICAS), "tasks/get", params).await {
            Some(Ok(task)) => task,
            Some(Err(error)) if error["code"] == -32602 => {
                return world.violate(format!("{label}: an acknowledged task is lost"));
            }
            _ => continue,
        };
        let ends = ["completed", "failed", "cancelled"];
        if let Some(status) = ends.into_iter().find(|status| task["status"] == *status) {
            if status == "completed" && task["result"]["content"][0]["text"] != "Done." {
                world.violate(format!("{label}: its result is {task}"));
            }
            return end(world, &plan, status);
        }
        if let Some(key) = task["inputRequests"]
            .as_object()
            .and_then(|it| it.keys().next())
        {
            let responses = json!({ key: { "action": "accept", "content": { "confirm": true } } });
            let update = json!({ "taskId": id, "inputResponses": responses });
            send(world, rng.usize(..REPLICAS), "tasks/update", update).await;
        }
    }
}

/// `None` if the replica has crashed, or takes too long.
async fn send(
    world: &World,
    index: usize,
    method: &str,
    mut params: Value,
) -> Option<Result<Value, Value>> {
    let declared =
        json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
    params["_meta"] = json!({ "io.modelcontextprotocol/clientCapabilities": declared });
    let replica = world.replica(index);
    let reply = timeout(
        Duration::from_secs(20),
        replica.client.request(method, params),
    )
    .await;
    reply.ok().filter(|_| !replica.has_crashed.load(SeqCst))
}

async fn pause(rng: &mut Rng) {
    sleep(Duration::from_millis(rng.u64(..8000))).await;
}

fn end(world: &World, plan: &Value, outcome: &'static str) {
    let label = plan["label"].as_str().unwrap();
    world.note(format!("{label}: {outcome}"));
    world.count(outcome);
    let mut calls = world.calls.lock().unwrap();
    let call = calls.entry(label.to_owned()).or_default();
    call.has_ended = true;
    if matches!(outcome, "paid" | "completed") && call.effects == 0 {
        world.violate(format!("{label}: it has a result without having run"));
    }
}
