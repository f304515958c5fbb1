//! One domain's part of a file that `contract write` has written.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use serde_json::{Map, Value};
use toolrack::{Primitive, Spec};

use crate::text;

#[derive(Default, Deserialize)]
pub(crate) struct Contract {
    pub tools: BTreeMap<String, Recorded>,
    pub prompts: BTreeMap<String, Recorded>,
    pub resources: BTreeMap<String, Recorded>,
}

/// The fields of an item that come from the upstream.
#[derive(Deserialize)]
pub(crate) struct Recorded {
    route: String,
    pub description: String,
    pub uri: Option<String>,
    pub mime_type: Option<String>,
    #[serde(default)]
    pub annotations: Map<String, Value>,
    pub input: Value,
    pub output: Option<Value>,
}

impl Contract {
    pub fn read(path: &Path, domain: &str) -> Result<Self, String> {
        let mut contract: Self = serde_json::from_str(&text::read(path)?)
            .map_err(|error| format!("it is not a contract file (line {})", error.line()))?;
        let route = format!("/{domain}/mcp");
        for section in [
            &mut contract.tools,
            &mut contract.prompts,
            &mut contract.resources,
        ] {
            section.retain(|_, recorded| recorded.route == route);
        }
        Ok(contract)
    }

    /// How a function differs from its record, if it does.
    pub fn difference(&self, spec: &Spec) -> Option<&'static str> {
        let item = Value::from(spec.list_item());
        let uri = item["uri"].as_str().or(item["uriTemplate"].as_str());
        let section = match spec.primitive() {
            Primitive::Tool => &self.tools,
            Primitive::Prompt => &self.prompts,
            _ if uri.is_some() => &self.resources,
            // It stands for a caller's own resources, which no contract has.
            _ => return None,
        };
        let Some(recorded) = section.get(spec.name()) else {
            return Some("new");
        };
        let mime_type = recorded.mime_type.as_deref().filter(|it| !it.is_empty());
        let fields = [
            ("description", recorded.description == spec.description()),
            ("arguments", recorded.input == *spec.input_schema()),
            ("result", recorded.output.as_ref() == spec.output_schema()),
            (
                "annotations",
                recorded.annotations == spec.options().annotations(),
            ),
            ("URI", recorded.uri.as_deref() == uri),
            ("media type", mime_type == item["mimeType"].as_str()),
        ];
        let differing = fields.into_iter().find(|(_, is_same)| !is_same);
        differing.map(|(field, _)| field)
    }
}
