//! `completion/complete`.

use serde_json::{Value, json};

use super::{
    Dispatched, RpcError,
    dispatch::{Turn, missing},
    params::Reference,
    reply::{Writer, excerpt},
};
use crate::{call::Job, entry::Kind, registry::Primitive};

/// The protocol's own limit.
const MOST_VALUES: usize = 100;

impl Turn<'_, '_> {
    pub(super) fn complete(mut self) -> Result<Dispatched, RpcError> {
        let reference = self
            .request
            .params
            .reference
            .take()
            .ok_or_else(|| missing("ref"))?;
        let typed = self
            .request
            .params
            .argument
            .take()
            .ok_or_else(|| missing("argument"))?;
        let function = match *reference {
            Reference::Prompt { name } => self.find(Primitive::Prompt, &name)?,
            Reference::Resource { uri: wanted } => {
                let endpoint = self.peer.endpoint;
                let caller = self.peer.caller;
                let mut visible = endpoint
                    .templates
                    .visible_to(caller)
                    .chain(endpoint.resources.visible_to(caller));
                visible
                    .find(|function| matches!(function.entry.kind, Kind::Resource { uri, .. } if uri == wanted))
                    .ok_or_else(|| RpcError::invalid_params(format!("Unknown resource template `{}`.", excerpt(&wanted))))?
            }
        };

        let param = function
            .entry
            .params
            .iter()
            .find(|param| param.name == typed.name);
        if let Some(completer) = param.and_then(|param| param.options.complete) {
            let job = Job::Complete {
                completer,
                typed: typed.value,
            };
            let context = self.request.params.context.take().unwrap_or_default();
            let filled_in = context["arguments"].as_object().cloned();
            return self.start(function, job, filled_in.unwrap_or_default().into());
        }
        let mut values = choices(&function.input.published()["properties"][&typed.name]);
        let prefix = typed.value.to_lowercase();
        values.retain(|value| value.to_lowercase().starts_with(&prefix));
        Ok(self.answer(0, |result| write(&values, result)))
    }
}

fn choices(schema: &Value) -> Vec<String> {
    if schema["type"] == "boolean" {
        return vec!["true".to_owned(), "false".to_owned()];
    }
    let values = schema["enum"].as_array().into_iter().flatten();
    values
        .map(|value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        })
        .collect()
}

pub(super) fn write(values: &[String], result: &mut Writer) {
    let shown = &values[..values.len().min(MOST_VALUES)];
    let has_more = shown.len() < values.len();
    result
        .key("completion")
        .value(&json!({ "values": shown, "total": values.len(), "hasMore": has_more }));
}
