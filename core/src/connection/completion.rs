//! `completion/complete`.

use serde_json::Value;

use super::{reply_stream::Handled, request::RequestContext, shape::Subject};
use crate::{
    call::{self, Operation},
    catalog::Primitive,
    wire::{
        RpcError, excerpt,
        params::{Complete, Reference},
        results::CompleteResult,
    },
};

impl RequestContext<'_> {
    pub(super) fn complete(self, request: Complete) -> Result<Handled, RpcError> {
        let (endpoint, caller, typed) = (self.endpoint, &self.peer.caller, request.argument);
        let function = match request.reference {
            Reference::Prompt { name } => call::find(endpoint, Primitive::Prompt, &name, caller)?,
            Reference::Resource { uri } => (endpoint.all(Primitive::Resource))
                .filter(|function| function.is_enabled() && endpoint.shows(function, caller))
                .find(|function| function.location.as_ref().is_some_and(|at| at.uri == uri))
                .ok_or_else(|| {
                    RpcError::unknown_name(format!(
                        "Unknown resource template `{}`.",
                        excerpt(&uri)
                    ))
                })?,
        };
        if let Some((_, completer)) = function
            .completers
            .iter()
            .find(|(name, _)| *name == typed.name)
        {
            let operation = Operation::Complete(completer.clone(), Box::new(typed.value.into()));
            let filled_in = request.context["arguments"]
                .as_object()
                .cloned()
                .unwrap_or_default();
            return self.start(function, operation, filled_in.into(), None, Subject::Named);
        }
        let mut values = choices(&function.input_schema()["properties"][&typed.name]);
        let prefix = typed.value.to_lowercase();
        values.retain(|value| value.to_lowercase().starts_with(&prefix));
        self.answer(&CompleteResult::new(&values), None)
    }
}

fn choices(schema: &Value) -> Vec<String> {
    if schema["type"] == "boolean" {
        return vec!["true".to_owned(), "false".to_owned()];
    }
    let as_text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .map(as_text)
        .collect()
}
