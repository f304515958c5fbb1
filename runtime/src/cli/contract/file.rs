//! The contract file. Users commit it, so every version of its format must keep opening.

use std::{collections::BTreeMap, fs, io::ErrorKind, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    entry::Kind,
    registry::{Definition, Manifest, Primitive},
};

const VERSION: u64 = 1;

/// What clients may rely on. It leaves out what changes with every release, such as the server's
/// version.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Contract {
    contract_version: u64,
    tools: Section,
    prompts: Section,
    resources: Section,
}

pub(super) type Section = BTreeMap<String, Entry>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    pub route: String,
    pub description: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deprecated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, bool>,
    pub input: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
}

/// The part of the format that no version may change.
#[derive(Deserialize)]
struct Header {
    contract_version: u64,
}

impl Contract {
    pub fn of(manifest: &Manifest) -> Self {
        let section = |primitive| {
            let all = manifest.domains.iter().flat_map(|domain| &domain.functions);
            all.filter(|function| function.primitive() == primitive)
                .map(|function| (function.entry.name.to_owned(), Entry::of(function)))
                .collect()
        };
        Self {
            contract_version: VERSION,
            tools: section(Primitive::Tool),
            prompts: section(Primitive::Prompt),
            resources: section(Primitive::Resource),
        }
    }

    pub fn sections(&self) -> [(Primitive, &Section); 3] {
        [
            (Primitive::Tool, &self.tools),
            (Primitive::Prompt, &self.prompts),
            (Primitive::Resource, &self.resources),
        ]
    }

    pub fn read(path: &Path) -> Result<Self, String> {
        let shown = path.display();
        let text = read_text(path)?
            .ok_or_else(|| format!("{shown} does not exist; make it with `contract write`"))?;
        let unreadable = |error| format!("{shown} is not a contract file: {error}");
        let header: Header = serde_json::from_str(&text).map_err(unreadable)?;
        header.check(path)?;
        let contract: Self = serde_json::from_str(&text).map_err(unreadable)?;
        // A mistyped schema accepts nothing, which would make any change look like a widening.
        for (name, entry) in contract.sections().into_iter().flat_map(|(_, all)| all) {
            for schema in entry.output.iter().chain([&entry.input]) {
                toolrack_schema::verify(schema)
                    .map_err(|why| format!("{shown}, `{name}`: {why}"))?;
            }
        }
        Ok(contract)
    }

    /// Replaces only a contract, even one that a merge has broken.
    pub fn write(&self, path: &Path) -> Result<(), String> {
        let shown = path.display();
        let before = read_text(path)?.unwrap_or_default();
        if !before.trim().is_empty() && !before.contains("\"contract_version\"") {
            return Err(format!(
                "{shown} is not a contract file, so it was left as it is"
            ));
        }
        if let Ok(header) = serde_json::from_str::<Header>(&before) {
            header.check(path)?;
        }
        let text = serde_json::to_string_pretty(self).map_err(|error| error.to_string())?;
        fs::write(path, text + "\n").map_err(|error| format!("cannot write {shown}: {error}"))
    }
}

fn read_text(path: &Path) -> Result<Option<String>, String> {
    let shown = path.display();
    match fs::read(path)
        .as_deref()
        .map(|bytes| encoding_rs::UTF_8.decode(bytes))
    {
        Ok((text, _, false)) => Ok(Some(text.into_owned())),
        Ok((_, _, true)) => Err(format!("{shown} is not UTF-8 text")),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(format!("cannot read {shown}: {error}")),
    }
}

impl Header {
    fn check(&self, path: &Path) -> Result<(), String> {
        match self.contract_version {
            0..=VERSION => Ok(()),
            newer => Err(format!(
                "{} has contract version {newer}, and this build reads up to {VERSION}; update Toolrack",
                path.display()
            )),
        }
    }
}

impl Entry {
    fn of(function: &Definition) -> Self {
        let entry = function.entry;
        let (uri, mime_type) = match entry.kind {
            Kind::Resource { uri, mime_type } => (Some(uri.into()), Some(mime_type.into())),
            _ => (None, None),
        };
        let annotations = function.listing().remove("annotations");
        Self {
            route: format!("/{}/mcp", entry.domain),
            description: function.description.clone(),
            deprecated: function.is_deprecated(),
            scope: entry.options.scope.map(str::to_owned),
            uri,
            mime_type,
            annotations: (annotations.and_then(|hints| serde_json::from_value(hints).ok()))
                .unwrap_or_default(),
            input: sorted(function.input.contract()),
            output: function
                .output
                .as_ref()
                .map(|output| sorted(output.published())),
        }
    }
}

/// Keeps the file still when fields, or schemars' keywords, change places.
fn sorted(schema: &Value) -> Value {
    let mut schema = schema.clone();
    schema.sort_all_objects();
    schema
}
