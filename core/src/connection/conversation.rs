//! Runs a call's rounds. A 2026 client comes back for each one itself; for a 2025 client, we put
//! the questions as requests of our own and start the next round with its answers.

use std::pin::pin;

use serde_json::{Map, Value, json};

use super::{
    lifecycle::Phase,
    reply_memory::ReplyMemory,
    reply_stream::ReplyFuture,
    request::ReplyHandle,
    session::SessionId,
    shape::{self, Subject},
};
use crate::{
    api::ctx::Capability,
    call::{AdmittedCall, ClientContext, Ending, Invocation, Refused, Resumption},
    platform::sleep,
    util::pin_in_place,
    wire::{self, Reply, RpcError, results::downgrade_form},
};

/// How a question reaches this client.
#[derive(Clone, Copy)]
pub(super) enum InputChannel {
    /// As an `input_required` result.
    Rounds,
    /// As a request, answered within this session.
    Requests(SessionId),
    /// It does not: without a session, the client has declared nothing.
    Sessionless,
    /// It does not, for this reason.
    Closed(&'static str),
}

pub(super) struct Conversation {
    pub reply_handle: ReplyHandle,
    pub channel: InputChannel,
    pub subject: Subject,
}

impl Conversation {
    /// `memory` outlasts the rounds, so that it is given back only once the arguments have been freed.
    pub fn run(self, first_round: AdmittedCall, mut memory: ReplyMemory) -> ReplyFuture {
        pin_in_place(|| async move {
            let reply_handle = &self.reply_handle;
            let reply = reply_handle
                .unless_cut(pin!(self.rounds(first_round, &mut memory)))
                .await;
            Some(memory.admit(reply, &reply_handle.driver, Some(&reply_handle.id)))
        })
    }

    async fn rounds(&self, mut round: AdmittedCall, memory: &mut ReplyMemory) -> Reply {
        let responder = self.reply_handle.responder();
        loop {
            let (ending, state) = round.run().await;
            let call = &state.call;
            let (asked, session) = match (ending, self.channel) {
                (Ending::Questions(asked), InputChannel::Requests(session)) => (asked, session),
                (Ending::Questions(asked), _) => return responder.input_required(&asked),
                (Ending::Done(output), _) => {
                    // Before the reply is built, so that a result which does not fit is never copied.
                    let length = output.text().map_or(0, str::len);
                    if let Err(refusal) =
                        memory.reserve(length, &self.reply_handle.driver, Some(responder.id))
                    {
                        return refusal;
                    }
                    return shape::success(responder, output, call, &self.subject);
                }
                (Ending::Failed(failed), _) => {
                    return shape::failure(responder, failed, call, &self.subject);
                }
                (Ending::Task(task), _) => return shape::task(responder, &task, call),
                (Ending::Unsupported(capability), _) => return self.unsupported(capability, call),
                (Ending::Denied(scope), _) => {
                    let (name, is_anonymous) =
                        (call.function.name(), call.client.caller.is_anonymous());
                    return responder.error(RpcError::denied(name, Some(&scope), is_anonymous));
                }
            };
            // Boxed, so that the futures of calls that ask nothing stay small.
            let responses =
                match Box::pin(self.ask(asked.input_requests, session, &call.client)).await {
                    Ok(responses) => responses,
                    Err(why) => return shape::cannot_ask(responder, &why, call, &self.subject),
                };
            let state = Some(asked.request_state);
            let pipeline = &self.reply_handle.driver.pipeline;
            round = match pipeline.admit(call.clone(), Some(Resumption { state, responses })) {
                Ok(round) => round,
                Err(error) => {
                    let (caller, method, name) =
                        (&call.client.caller, call.method(), call.function.name());
                    pipeline.observers.refuse(
                        Refused {
                            caller,
                            method,
                            name,
                        },
                        &error,
                    );
                    return responder.error(error);
                }
            };
        }
    }

    async fn ask(
        &self,
        requests: Map<String, Value>,
        session: SessionId,
        client: &ClientContext,
    ) -> Result<Map<String, Value>, String> {
        let driver = &self.reply_handle.driver;
        let mut permit = (driver.pipeline.limits)
            .admit_question(client.quota, client.outbox.clone())
            .map_err(|error| error.message)?;
        // All the answers must come before the round's state expires.
        let mut expired = pin!(sleep(driver.pipeline.cipher.lifetime));
        let mut responses = Map::new();
        for (key, mut request) in requests {
            let (_registration, id, answer) = driver.pending.expect_answer(session, &client.caller);
            let mut params = request["params"].take();
            downgrade_form(&mut params, self.reply_handle.revision);
            if params["mode"] == "url" {
                params["elicitationId"] = id.as_str().into();
            }
            let method = request["method"].as_str().unwrap_or_default();
            client.outbox.send(wire::request(&id, method, &params));
            let unanswered = tokio::select! {
                biased;
                Ok(outcome) = answer => {
                    let refused = |error: Value| format!("The client refused the question: {}", error["message"]);
                    responses.insert(key, outcome.map_err(refused)?);
                    continue;
                }
                () = &mut expired => "The client did not answer the question.",
                () = permit.evicted() => "The client hung up, and the server needed the question's place.",
                () = driver.lifecycle.reached(Phase::Draining) => {
                    "The client did not answer the question before the server shut down."
                }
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

    fn unsupported(&self, capability: Capability, call: &Invocation) -> Reply {
        let (needed, purpose) = match capability {
            Capability::Form => ("elicitation", "ask the user a question"),
            Capability::Page => ("elicitation.url", "ask the user to open a page"),
            Capability::Sampling => ("sampling", "ask the client's model"),
            Capability::Roots => ("roots", "ask for the client's roots"),
        };
        let needs = format!("`{}` needs to {purpose}", call.function.name());
        let why = match self.channel {
            InputChannel::Closed(why) => format!("{needs} ({needed}), but {why}."),
            InputChannel::Requests(_) | InputChannel::Sessionless if call.client.http.is_some() => {
                format!(
                    "{needs}, but the client has not declared the `{needed}` capability in a session. It must send `initialize`, and then the Mcp-Session-Id that it gets."
                )
            }
            _ => format!("{needs}, but the client has not declared the `{needed}` capability."),
        };
        let responder = self.reply_handle.responder();
        if let InputChannel::Rounds = self.channel {
            let required =
                (needed.rsplit('.')).fold(json!({}), |inner, name| json!({ name: inner }));
            return responder.error(RpcError::missing_capability(why, required));
        }
        shape::cannot_ask(responder, &why, call, &self.subject)
    }
}
