//! An upstream's lists as a contract has recorded them, for one that answers only its callers.

use serde_json::{Value, json};

use super::lists::Lists;
use crate::{
    config::Entry,
    contract::{Contract, Recorded},
};

pub(super) fn lists(entry: &Entry, contract: &Contract) -> Lists {
    let prefix = format!("{}_", entry.domain);
    let item = |name: &str, recorded: &Recorded| {
        let own_name = name.strip_prefix(&prefix).filter(|_| entry.has_prefix);
        json!({ "name": own_name.unwrap_or(name), "description": recorded.description })
    };
    let mut lists = Lists::default();
    for (name, recorded) in &contract.tools {
        let mut tool = item(name, recorded);
        if let Some(renamed) = entry.tools.iter().find(|it| it.name.as_ref() == Some(name)) {
            tool["name"] = renamed.key.clone().into();
        }
        tool["inputSchema"] = recorded.input.clone();
        tool["outputSchema"] = recorded.output.clone().into();
        tool["annotations"] = recorded.annotations.clone().into();
        lists.tools.push(tool);
    }
    for (name, recorded) in &contract.prompts {
        let mut prompt = item(name, recorded);
        prompt["arguments"] = prompt_arguments(&recorded.input);
        lists.prompts.push(prompt);
    }
    for (name, recorded) in &contract.resources {
        let mut resource = item(name, recorded);
        resource["mimeType"] = recorded.mime_type.clone().into();
        let uri = recorded.uri.as_deref().unwrap_or_default();
        if uri.contains('{') {
            resource["uriTemplate"] = uri.into();
            lists.templates.push(resource);
        } else {
            resource["uri"] = uri.into();
            lists.resources.push(resource);
        }
    }
    // A caller's session may list resources of its own.
    lists.has_resources = true;
    lists
}

fn prompt_arguments(schema: &Value) -> Value {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let mut arguments: Vec<_> = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .collect();
    // The contract sorts the properties, and keeps their order only in `required`.
    arguments.sort_by_key(|(name, _)| {
        required
            .iter()
            .position(|it| it == *name)
            .unwrap_or(usize::MAX)
    });
    let arguments = arguments.into_iter().map(|(name, property)| {
        let is_required = required.iter().any(|it| it == name);
        json!({ "name": name, "description": property["description"], "required": is_required })
    });
    arguments.collect()
}
