//! The loop over a call's rounds.
//!
//! A round that ends in questions is answered with them if the client speaks MCP 2026-07-28, and the
//! client comes back for the next round itself. Any other client is sent each question as a request
//! of ours, and the next round starts here with its answers.

use std::pin::pin;

use serde_json::{Map, Value, json};

use super::{
    reply,
    reply_stream::ReplyFuture,
    request::{ReplyHandle, ReplyMemory},
    session::SessionId,
};
use crate::{
    api::{Output, ToolError, output::Payload},
    call::{AdmittedCall, ClientContext, InputChannel, ResumeFrom, Resumption},
    lifecycle::Phase,
    platform::sleep,
    wire::{self, Reply, results::downgrade_form},
};

/// `memory` outlasts the rounds, so that it is given back only once the arguments have been freed.
pub(super) fn run(
    first_round: AdmittedCall,
    handle: ReplyHandle,
    mut memory: ReplyMemory,
) -> ReplyFuture {
    Box::pin(async move {
        let reply = handle
            .unless_aborted(pin!(run_rounds(first_round, &handle, &mut memory)))
            .await;
        Some(memory.admit(reply, &handle.driver, Some(&handle.id)))
    })
}

async fn run_rounds(
    mut round: AdmittedCall,
    handle: &ReplyHandle,
    memory: &mut ReplyMemory,
) -> Reply {
    let responder = handle.responder();
    let pipeline = &handle.driver.pipeline;
    loop {
        let (result, state) = round.run().await;
        let call = &state.call;
        let questions = match result {
            Ok(Output(Payload::InputRequired(questions))) => *questions,
            Ok(output) => {
                // Before the reply is built, so that a result which does not fit is never copied.
                let length = output.text().map_or(0, str::len);
                return match memory.reserve(length, &handle.driver, Some(responder.id)) {
                    Ok(_) => reply::success(responder, output, call),
                    Err(refusal) => refusal,
                };
            }
            Err(error) => return reply::failure(responder, &error, call),
        };
        let InputChannel::Request(session) = call.client.input_channel else {
            let state = pipeline.cipher.seal(&questions.history, &call.identity());
            let result = json!({ "inputRequests": questions.requests, "requestState": state });
            return responder.raw("input_required", &result);
        };
        // Boxed, so that the futures of calls that ask nothing stay small.
        let responses = match Box::pin(ask(questions.requests, session, &call.client, handle)).await
        {
            Ok(responses) => responses,
            Err(why) => return reply::failure(responder, &ToolError::new("CANNOT_ASK", why), call),
        };
        let from = ResumeFrom::History(questions.history);
        round = match pipeline.admit(call.clone(), Some(Resumption { from, responses })) {
            Ok(round) => round,
            Err(error) => {
                let observers = &pipeline.observers;
                observers.refuse(&call.client, call.method(), call.function.name(), &error);
                return responder.error(error);
            }
        };
    }
}

/// Sends the questions one after another, and returns their answers by key.
async fn ask(
    requests: Map<String, Value>,
    session: SessionId,
    client: &ClientContext,
    handle: &ReplyHandle,
) -> Result<Map<String, Value>, String> {
    let driver = &handle.driver;
    // All the answers must come within MCP_STATE_TTL_SECS.
    let mut expired = pin!(sleep(driver.pipeline.cipher.lifetime));
    let mut responses = Map::new();
    for (key, mut request) in requests {
        let permit = driver
            .admit_waiting(client.quota)
            .map_err(|error| error.message)?;
        let mut interest = driver.replicas.interest(client.http.is_some());
        interest.subscribed().await;
        let (_registration, id, answer) =
            (driver.pending).expect_answer(session, client, permit, interest);
        let mut params = request["params"].take();
        downgrade_form(&mut params, handle.revision);
        if params["mode"] == "url" {
            params["elicitationId"] = id.as_str().into();
        }
        let method = request["method"].as_str().unwrap_or_default();
        client.outbox.send(wire::request(&id, method, &params));
        let unanswered = tokio::select! {
            biased;
            answer = answer => match answer {
                Ok(Ok(response)) => {
                    responses.insert(key, response);
                    continue;
                }
                Ok(Err(error)) => return Err(format!("The client refused the question: {}", error["message"])),
                Err(_) => "The client hung up, and the server needed the question's place.",
            },
            () = &mut expired => "The client did not answer the question.",
            () = driver.lifecycle.reached(Phase::Draining) => "The client did not answer the question before the server shut down.",
        };
        // Or the user would go on looking at a dialog that leads nowhere.
        let withdrawal = json!({ "requestId": id, "reason": unanswered });
        client
            .outbox
            .send(wire::notification("notifications/cancelled", &withdrawal));
        return Err(unanswered.to_owned());
    }
    Ok(responses)
}
