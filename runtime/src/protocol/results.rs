//! Shapes what a call produces for the client's revision.

use std::sync::Arc;

use serde_json::{json, value::RawValue};

use super::{Reply, Revision, RpcError, Verdict, completion, reply::Writer};
use crate::{
    api::{Content, Payload, Resource, ctx::Capability},
    call::{Ending, Failed, INVALID_ARGUMENTS, Invocation, Job, Notice},
    entry::Kind,
    registry::{Function, Primitive},
};

/// What a reply needs from its request.
pub(super) struct Shaper {
    pub id: Box<RawValue>,
    pub progress_token: Option<Box<RawValue>>,
    pub revision: Revision,
    pub uri: String,
    pub tail: Arc<str>,
}

impl Shaper {
    pub fn notification(&self, notice: Notice, function: &Function) -> Vec<u8> {
        #[derive(serde::Serialize)]
        struct Progress<'a> {
            #[serde(rename = "progressToken")]
            token: Option<&'a RawValue>,
            progress: usize,
            #[serde(skip_serializing_if = "Option::is_none")]
            total: Option<usize>,
            #[serde(skip_serializing_if = "String::is_empty")]
            message: String,
        }
        match notice {
            Notice::Progress {
                done,
                total,
                message,
            } => {
                let token = self.progress_token.as_deref();
                Writer::notification(
                    "notifications/progress",
                    &Progress {
                        token,
                        progress: done,
                        total,
                        message,
                    },
                )
            }
            Notice::Log { level, data } => {
                let params = json!({ "level": level, "logger": function.entry.name, "data": data });
                Writer::notification("notifications/message", &params)
            }
        }
    }

    pub fn reply(&self, ending: Ending, call: &Invocation) -> Reply {
        match ending {
            Ending::Done(output) => self.success(output.0, call),
            Ending::Failed(failed) => self.failure(failed, call),
            Ending::Unsupported(capability) => self.unsupported(capability, call),
            Ending::Questions { requests, state } => {
                let mut result = Writer::result(&self.id, 0);
                result.key("inputRequests").value(&requests);
                result.key("requestState").value(&state);
                result.finish(self.revision, "input_required", &self.tail)
            }
        }
    }

    fn success(&self, payload: Payload, call: &Invocation) -> Reply {
        let size = match &payload {
            Payload::Text(text) => text.len() + text.len() / 8,
            Payload::Json(json) => json.len() * 2 + json.len() / 4,
            _ => 0,
        };
        let mut result = Writer::result(&self.id, size);
        let function = &call.function;
        match (&call.job, &function.entry.kind, payload) {
            (Job::Complete { .. }, _, Payload::Json(values)) => {
                completion::write(
                    &serde_json::from_str::<Vec<_>>(&values).unwrap_or_default(),
                    &mut result,
                );
            }
            (Job::Run, Kind::Tool { .. }, Payload::Text(text)) => write_text(&text, &mut result),
            (Job::Run, Kind::Tool { .. }, Payload::Json(json)) => {
                self.write_json(json, function, &mut result)
            }
            (Job::Run, Kind::Tool { .. }, Payload::Content(mut blocks)) => {
                blocks.iter_mut().for_each(|block| self.downgrade(block));
                result.key("content").value(&blocks);
            }
            (Job::Run, Kind::Prompt, Payload::Messages(mut messages)) => {
                messages
                    .iter_mut()
                    .for_each(|message| self.downgrade(&mut message.content));
                result.key("description").value(&function.description);
                result.key("messages").value(&messages);
            }
            (
                Job::Run,
                Kind::Resource { mime_type, .. },
                Payload::Text(text) | Payload::Json(text),
            ) => {
                self.write_resource(Resource::text(&self.uri, text), mime_type, &mut result);
            }
            (Job::Run, Kind::Resource { mime_type, .. }, Payload::Bytes(bytes)) => {
                self.write_resource(Resource::bytes(&self.uri, bytes), mime_type, &mut result);
            }
            _ => {
                return RpcError::internal("Middleware returned a result of the wrong kind.")
                    .reply(Some(&self.id));
            }
        }
        result.finish(self.revision, "complete", &self.tail)
    }

    fn write_json(&self, mut json: String, function: &Function, result: &mut Writer) {
        if function
            .output
            .as_ref()
            .is_some_and(|output| output.is_wrapped())
        {
            json = [r#"{"result":"#, &json, "}"].concat();
        }
        write_text(&json, result);
        if self.revision.has_structured_output() {
            // A `RawValue` keeps its line breaks, and stdio and SSE are both framed by lines.
            if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_some() {
                json = json.replace(['\n', '\r'], " ");
            }
            result.key("structuredContent").raw(&json);
        }
    }

    fn write_resource(&self, resource: Resource, mime_type: &str, result: &mut Writer) {
        result
            .key("contents")
            .value(&[resource.with_mime_type(mime_type)]);
        result.cache_hints(self.revision, 0, false);
    }

    fn downgrade(&self, block: &mut Content) {
        if let Content::ResourceLink(link) = block
            && !self.revision.has_structured_output()
        {
            *block = format!("{}: {}", link.name, link.uri).into();
        }
    }

    /// Only a tool's result can carry a failure; the other methods use JSON-RPC errors.
    fn failure(&self, Failed { code, text }: Failed, call: &Invocation) -> Reply {
        let error = match (call.function.primitive(), &*code) {
            (Primitive::Tool, _) => {
                let mut result = Writer::result(&self.id, text.len());
                write_text(&text, &mut result);
                result.key("isError").raw("true");
                return result.finish(self.revision, "complete", &self.tail);
            }
            (Primitive::Resource, "NOT_FOUND") if matches!(call.job, Job::Run) => {
                RpcError::no_such_resource(text, &self.uri, self.revision)
            }
            (_, "NOT_FOUND" | "BAD_INPUT" | INVALID_ARGUMENTS) => RpcError::invalid_params(text),
            _ => RpcError::internal(text),
        };
        error.reply(Some(&self.id))
    }

    fn unsupported(&self, capability: Capability, call: &Invocation) -> Reply {
        let (needed, purpose) = match capability {
            Capability::Form => ("elicitation", "ask the user a question"),
            Capability::Page => ("elicitation.url", "ask the user to open a page"),
            Capability::Sampling => ("sampling", "ask the client's model"),
            Capability::Roots => ("roots", "ask for the client's roots"),
        };
        let needs = format!("`{}` needs to {purpose}", call.function.entry.name);
        let undeclared =
            format!("{needs}, but the client has not declared the `{needed}` capability.");
        if self.revision.is_modern() {
            let required = needed
                .rsplit('.')
                .fold(json!({}), |inner, name| json!({ name: inner }));
            let data = json!({ "requiredCapabilities": required });
            return RpcError::new(-32021, Verdict::Malformed, undeclared)
                .with_data(data)
                .reply(Some(&self.id));
        }
        let why = match call.client.http {
            Some(_) => format!(
                "{needs} ({needed}), which over HTTP takes a client of MCP 2026-07-28. Update the client, or connect over stdio."
            ),
            None => undeclared,
        };
        self.cannot_ask(&why, call)
    }

    pub fn cannot_ask(&self, why: &str, call: &Invocation) -> Reply {
        self.failure(
            Failed {
                code: "CANNOT_ASK".into(),
                text: format!("CANNOT_ASK: {why}"),
            },
            call,
        )
    }
}

fn write_text(text: &str, result: &mut Writer) {
    result
        .key("content")
        .raw(r#"[{"type":"text","text":"#)
        .value(text)
        .raw("}]");
}
