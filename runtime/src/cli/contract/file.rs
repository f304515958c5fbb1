//! The contract file. Users commit it, so every version of its format must keep opening.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolrack_core::{Primitive, extension::Function, internal::read_text};

use crate::server::Manifest;

/// Version 2 adds an entry's `provider`, `task`, `resume` and `at_most_once`, version 3 its
/// `unlisted`, and version 4 the section `events`. A file is written as the lowest version that can hold it.
const VERSION: u64 = 4;

/// What clients may rely on. It leaves out what changes with every release, such as the server's
/// version.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Contract {
    contract_version: u64,
    tools: Section,
    prompts: Section,
    resources: Section,
    #[serde(default, skip_serializing_if = "Section::is_empty")]
    events: Section,
}

pub(super) type Section = BTreeMap<String, Entry>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    pub route: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    provider: String,
    pub description: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deprecated: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unlisted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskSupport>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resume: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub at_most_once: bool,
    pub input: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
}

/// Ordered by how much each demands of a client.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum TaskSupport {
    Optional,
    Required,
}

/// The part of the format that no version may change.
#[derive(Deserialize)]
struct Header {
    contract_version: u64,
}

impl Contract {
    pub fn of(manifest: &Manifest) -> Self {
        let section = |primitive| {
            manifest
                .functions()
                .filter(|function| function.primitive() == primitive)
                .map(|function| (function.name().to_owned(), Entry::of(function)))
                .collect()
        };
        Self {
            contract_version: 1,
            tools: section(Primitive::Tool),
            prompts: section(Primitive::Prompt),
            resources: section(Primitive::Resource),
            events: section(Primitive::Event),
        }
    }

    pub fn of_tools(tools: Section) -> Self {
        Self {
            contract_version: 1,
            tools,
            prompts: Section::new(),
            resources: Section::new(),
            events: Section::new(),
        }
    }

    pub fn into_tools(self) -> Section {
        self.tools
    }

    /// Copies the recorded entries that this run could not see: those of domains that were not
    /// selected, and of providers that could not be listed.
    pub fn keep_unseen(&mut self, earlier: &Self, manifest: &Manifest) {
        let is_unseen = |entry: &Entry| {
            let is_selected = |name| entry.route.eq_ignore_ascii_case(&format!("/{name}/mcp"));
            let is_missing = |(name, _): &(String, _)| *name == entry.provider;
            !(manifest.selected.is_empty() || manifest.selected.iter().any(is_selected))
                || manifest.missing_providers.iter().any(is_missing)
                || (manifest.is_providers_only && entry.provider.is_empty())
        };
        let sections = [
            &mut self.tools,
            &mut self.prompts,
            &mut self.resources,
            &mut self.events,
        ];
        for (section, (_, earlier)) in sections.into_iter().zip(earlier.sections()) {
            for (name, entry) in earlier.iter().filter(|(_, entry)| is_unseen(entry)) {
                section.entry(name.clone()).or_insert_with(|| entry.clone());
            }
        }
    }

    pub fn sections(&self) -> [(Primitive, &Section); 4] {
        [
            (Primitive::Tool, &self.tools),
            (Primitive::Prompt, &self.prompts),
            (Primitive::Resource, &self.resources),
            (Primitive::Event, &self.events),
        ]
    }

    /// Whether `text` is meant as a contract, even if it has been damaged.
    pub fn is_meant_by(text: &str) -> bool {
        match serde_json::from_str::<Value>(text) {
            Ok(json) => json.get("contract_version").is_some(),
            Err(_) => text.contains("\"contract_version\""),
        }
    }

    /// `text` is what the file at `path` holds.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let shown = path.display();
        let unreadable = || format!("{shown} is not a contract file");
        let header: Header = serde_json::from_str(text).with_context(unreadable)?;
        header.check(path)?;
        let contract: Self = serde_json::from_str(text).with_context(unreadable)?;
        // A mistyped schema accepts nothing, which would make any change look like a widening.
        for (name, entry) in contract.sections().into_iter().flat_map(|(_, all)| all) {
            for schema in entry.output.iter().chain([&entry.input]) {
                toolrack_schema::verify(schema)
                    .map_err(|why| anyhow!("{shown}, `{name}`: {why}"))?;
            }
        }
        Ok(contract)
    }

    /// Refuses to overwrite a file that is not a contract. A contract with merge conflicts is
    /// overwritten.
    pub fn write(mut self, path: &Path, manifest: &Manifest) -> Result<()> {
        let shown = path.display();
        let before = if path.exists() {
            read(path)?
        } else {
            String::new()
        };
        ensure!(
            before.trim().is_empty() || Self::is_meant_by(&before),
            "{shown} is not a contract file, so it was left as it is"
        );
        if let Ok(header) = serde_json::from_str::<Header>(&before) {
            header.check(path)?;
        }
        let is_partial = !manifest.selected.is_empty()
            || !manifest.missing_providers.is_empty()
            || manifest.is_providers_only;
        if is_partial && !before.trim().is_empty() {
            self.keep_unseen(&Self::parse(&before, path)?, manifest);
        }
        let entries = self
            .sections()
            .into_iter()
            .flat_map(|(_, all)| all.values());
        let of_sections = if self.events.is_empty() { 1 } else { 4 };
        self.contract_version = entries.map(Entry::version).fold(of_sections, u64::max);
        let text = serde_json::to_string_pretty(&self)?;
        fs::write(path, text + "\n").with_context(|| format!("cannot write {shown}"))
    }
}

pub(super) fn read(path: &Path) -> Result<String> {
    read_text(path).map_err(|why| anyhow!("cannot read {}: {why}", path.display()))
}

impl Header {
    fn check(&self, path: &Path) -> Result<()> {
        ensure!(
            self.contract_version <= VERSION,
            "{} has contract version {}, and this build reads up to {VERSION}; update Toolrack",
            path.display(),
            self.contract_version
        );
        Ok(())
    }
}

impl Entry {
    /// The lowest version of the format that can hold it.
    fn version(&self) -> u64 {
        if self.unlisted {
            3
        } else if !self.provider.is_empty() || self.task.is_some() || self.at_most_once {
            2
        } else {
            1
        }
    }

    fn of(function: &Function) -> Self {
        let location = function.location.as_ref();
        let output = function.output.as_ref();
        Self {
            route: format!("/{}/mcp", function.domain()),
            provider: function.provider.clone(),
            description: function.description().to_owned(),
            deprecated: function.is_deprecated(),
            unlisted: function.is_unlisted(),
            scope: function.scope().map(str::to_owned),
            uri: location.map(|at| at.uri.clone()),
            mime_type: location.map(|at| at.mime_type.clone()),
            // Only the annotations that the author wrote. The others are derived from these.
            annotations: serde_json::from_value(function.options().annotations().into())
                .expect("named booleans"),
            task: if function.options().is_task_required {
                Some(TaskSupport::Required)
            } else {
                function.is_task().then_some(TaskSupport::Optional)
            },
            resume: function.options().resume,
            at_most_once: function.is_at_most_once(),
            input: sorted(function.input.contract()),
            output: output.map(|output| sorted(output.published())),
        }
    }
}

/// Sorts the keys, so that the file does not change when fields or schemars' keywords are
/// reordered.
fn sorted(schema: &Value) -> Value {
    let mut schema = schema.clone();
    schema.sort_all_objects();
    schema
}
