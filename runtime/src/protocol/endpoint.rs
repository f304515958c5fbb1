//! What one route offers. Its lists are serialised once, at startup.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::{Revision, reply::Writer};
use crate::{
    api::Caller,
    registry::{Domain, Function, Primitive},
};

/// Lists change only with a deploy.
const LIST_TTL_MS: u32 = 60_000;

pub(crate) struct Endpoint {
    /// `None` serves every domain.
    pub domain: Option<&'static str>,
    pub public: bool,
    instructions: String,
    pub(super) tools: List,
    pub(super) prompts: List,
    pub(super) resources: List,
    pub(super) templates: List,
}

#[derive(Default)]
pub(super) struct List {
    items: Vec<Arc<Item>>,
    bytes: usize,
    /// One function for each rule of access among the items.
    samples: Vec<Arc<Function>>,
    /// All the items, for the usual caller, who sees them all.
    joined: OnceLock<String>,
}

struct Item {
    function: Arc<Function>,
    json: String,
    /// The item without its output schema, if it has one.
    unstructured: Option<String>,
}

impl Endpoint {
    pub(super) fn of_domain(domain: &Domain) -> Self {
        let list = |primitive, template| {
            let listed = domain.functions.iter().filter(|function| {
                function.is_enabled()
                    && function.primitive() == primitive
                    && function.is_template() == template
            });
            List::new(listed.map(Item::new).collect())
        };
        Self {
            domain: Some(domain.entry.name),
            public: domain.public,
            instructions: domain.entry.instructions.to_owned(),
            tools: list(Primitive::Tool, false),
            prompts: list(Primitive::Prompt, false),
            resources: list(Primitive::Resource, false),
            templates: list(Primitive::Resource, true),
        }
    }

    pub(super) fn of_all(domains: &[Domain], endpoints: &[Self]) -> Self {
        let merge = |list: fn(&Self) -> &List| {
            let mut items: Vec<_> = endpoints
                .iter()
                .flat_map(|e| &list(e).items)
                .cloned()
                .collect();
            items.sort_by_key(|item| item.function.entry.name);
            List::new(items)
        };
        let described = domains
            .iter()
            .filter(|domain| domain.state.is_ok())
            .map(|domain| domain.entry);
        let described = described.filter(|entry| !entry.instructions.is_empty());
        let instructions: Vec<_> = match domains {
            [only] => vec![only.entry.instructions.to_owned()],
            _ => described
                .map(|entry| format!("## {}\n{}", entry.name, entry.instructions))
                .collect(),
        };
        Self {
            domain: None,
            public: domains.iter().all(|domain| domain.public),
            instructions: instructions.join("\n\n"),
            tools: merge(|endpoint| &endpoint.tools),
            prompts: merge(|endpoint| &endpoint.prompts),
            resources: merge(|endpoint| &endpoint.resources),
            templates: merge(|endpoint| &endpoint.templates),
        }
    }

    pub fn serves(&self, function: &Function) -> bool {
        self.domain
            .is_none_or(|domain| domain == function.entry.domain)
    }

    /// The fields that `initialize` and `server/discover` share.
    pub(super) fn describe(&self, revision: Revision, result: &mut Writer) {
        let mut capabilities = json!({ "tools": {}, "logging": {} });
        let has_prompts = !self.prompts.items.is_empty();
        let has_templates = !self.templates.items.is_empty();
        for (capability, offered) in [
            ("prompts", has_prompts),
            (
                "resources",
                has_templates || !self.resources.items.is_empty(),
            ),
            ("completions", has_prompts || has_templates),
        ] {
            if offered {
                capabilities[capability] = json!({});
            }
        }
        result.key("capabilities").value(&capabilities);
        if !self.instructions.is_empty() {
            result.key("instructions").value(&self.instructions);
        }
        result.cache_hints(revision, LIST_TTL_MS, self.public);
    }
}

impl Item {
    fn new(function: &Arc<Function>) -> Arc<Self> {
        let mut listing = Value::from(function.listing());
        let json = listing.to_string();
        let output_schema = listing
            .as_object_mut()
            .and_then(|item| item.shift_remove("outputSchema"));
        Arc::new(Self {
            function: function.clone(),
            json,
            unstructured: output_schema.map(|_| listing.to_string()),
        })
    }
}

impl List {
    fn new(items: Vec<Arc<Item>>) -> Self {
        let mut samples: Vec<Arc<Function>> = Vec::new();
        for item in &items {
            if !samples
                .iter()
                .any(|sample| sample.access() == item.function.access())
            {
                samples.push(item.function.clone());
            }
        }
        Self {
            bytes: items.iter().map(|item| item.json.len() + 1).sum(),
            samples,
            joined: OnceLock::new(),
            items,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn visible_to(&self, caller: &Caller) -> impl Iterator<Item = &Arc<Function>> {
        self.visible_items(caller).map(|item| &item.function)
    }

    fn visible_items(&self, caller: &Caller) -> impl Iterator<Item = &Arc<Item>> {
        self.items
            .iter()
            .filter(|item| item.function.allows(caller))
    }

    fn shows_all_to(&self, caller: &Caller) -> bool {
        self.samples.iter().all(|sample| sample.allows(caller))
    }

    /// The caller's items, and the commas between them.
    fn pieces(&self, caller: &Caller, revision: Revision) -> impl Iterator<Item = &str> {
        let items = self
            .visible_items(caller)
            .map(move |item| match &item.unstructured {
                Some(unstructured) if !revision.has_structured_output() => unstructured.as_str(),
                _ => &item.json,
            });
        items.flat_map(|item| [",", item]).skip(1)
    }

    pub fn write(&self, caller: &Caller, revision: Revision, public: bool, result: &mut Writer) {
        let pieces = self.pieces(caller, revision);
        result.raw("[");
        if revision.has_structured_output() && self.shows_all_to(caller) {
            result.raw(self.joined.get_or_init(|| pieces.collect()));
        } else {
            for piece in pieces {
                result.raw(piece);
            }
        }
        result.raw("]");
        let is_shared = public && self.shows_all_to(&Caller::anonymous());
        result.cache_hints(revision, LIST_TTL_MS, is_shared);
    }
}
