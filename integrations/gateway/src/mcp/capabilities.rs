//! What an upstream is told that its client can do.

use serde_json::{Value, json};
use toolrack::Ctx;

pub(super) const APP_MIME_TYPE: &str = "text/html;profile=mcp-app";
pub(super) const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";
const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";

/// The kinds of question that an upstream may ask.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Capabilities {
    form: bool,
    url: bool,
    sampling: bool,
    roots: bool,
}

impl Capabilities {
    /// For a connection that is opened before any client is known. Some servers list a tool only for
    /// a client that can answer its questions.
    pub const ALL_BUT_ROOTS: Self = Self {
        form: true,
        url: true,
        sampling: true,
        roots: false,
    };

    /// Those of the caller's own client.
    pub fn of(ctx: &Ctx) -> Self {
        Self {
            form: ctx.can_ask(),
            url: ctx.can_ask_to_open(),
            sampling: ctx.can_sample(),
            roots: relays_roots(ctx) && ctx.can_list_roots(),
        }
    }

    /// A 2025 server asks for roots as soon as it starts, when there is no call to ask through.
    pub fn without_roots(self) -> Self {
        Self {
            roots: false,
            ..self
        }
    }

    pub fn can_answer(self, request: &Value) -> bool {
        match request["method"].as_str() {
            Some("sampling/createMessage") => self.sampling,
            Some("elicitation/create") if request["params"]["mode"] == "url" => self.url,
            Some("elicitation/create") => self.form,
            _ => false,
        }
    }

    pub fn to_json(self) -> Value {
        let mut all = json!({ "extensions": { APPS_EXTENSION: { "mimeTypes": [APP_MIME_TYPE] } } });
        if self.form {
            all["elicitation"]["form"] = json!({});
        }
        if self.url {
            all["elicitation"]["url"] = json!({});
        }
        if self.sampling {
            all["sampling"] = json!({});
        }
        if self.roots {
            all["roots"] = json!({});
        }
        all
    }
}

/// A server may let roots replace the folders that it is allowed to use, and a remote caller's roots
/// name nothing on this machine that is theirs.
pub(super) fn relays_roots(ctx: &Ctx) -> bool {
    ctx.caller().is_local()
}
