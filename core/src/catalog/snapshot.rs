//! The catalog at one moment, and what differs between two of them.

use std::{collections::HashMap, sync::Arc};

use super::{
    endpoint::{Endpoint, ToolFilter},
    function::Function,
    provider::ServerConfig,
    provider_list::ProviderList,
    spec::{Primitive, Spec},
};
use crate::wire::Revision;

/// All that is served at one moment. It never changes: a refresh makes a new one.
pub struct Catalog {
    /// The endpoint of `/mcp` and of stdio, which serves every domain.
    pub everything: Arc<Endpoint>,
    /// Each served domain's own endpoint, in name order.
    pub domains: Vec<Arc<Endpoint>>,
    /// The names of all domains, served or not.
    pub known_domains: Vec<String>,
    /// The functions of the domains that are not selected.
    pub unserved: Vec<Arc<Spec>>,
}

impl Catalog {
    pub(super) fn new(
        lists: &[ProviderList],
        config: &ServerConfig,
        filters: &[ToolFilter],
    ) -> Self {
        let declared = || lists.iter().flat_map(|listed| &listed.domains);
        let functions = || lists.iter().flat_map(|listed| &listed.functions);
        let mut known_domains: Vec<_> = declared().map(|(name, _)| name.clone()).collect();
        known_domains.sort_unstable();
        known_domains.dedup();

        // A provider may add functions to any domain, so if one list can change, every endpoint
        // can.
        let changes = lists.iter().any(|listed| listed.changes);
        let served = known_domains.iter().filter(|name| config.serves(name));
        let domains = served.map(|name| {
            let own = functions().filter(|function| function.domain == *name);
            let mut endpoint = endpoint(Some(name), own.cloned().collect(), config, filters);
            let described = declared().find(|(other, text)| other == name && !text.is_empty());
            endpoint.instructions = described.map_or(String::new(), |(_, text)| text.clone());
            endpoint.is_public = config.is_public(name);
            endpoint.changes = changes;
            Arc::new(endpoint)
        });
        let domains: Vec<_> = domains.collect();
        let mut everything = endpoint(None, functions().cloned().collect(), config, filters);
        everything.instructions = joined_instructions(&domains, config);
        everything.is_public = !domains.is_empty() && domains.iter().all(|domain| domain.is_public);
        everything.changes = changes;
        Self {
            everything: Arc::new(everything),
            domains,
            known_domains,
            unserved: lists.iter().flat_map(|it| it.unserved.clone()).collect(),
        }
    }

    /// One domain's endpoint, or with `None` the one for all of them.
    pub fn endpoint(&self, domain: Option<&str>) -> Option<&Arc<Endpoint>> {
        let Some(domain) = domain else {
            return Some(&self.everything);
        };
        let found = self
            .domains
            .binary_search_by(|other| other.name().cmp(domain));
        Some(&self.domains[found.ok()?])
    }
}

fn endpoint(
    domain: Option<&str>,
    mut functions: Vec<Arc<Function>>,
    config: &ServerConfig,
    filters: &[ToolFilter],
) -> Endpoint {
    let is_tool = |it: &&Arc<Function>| it.primitive == Primitive::Tool && it.is_enabled();
    let tools = || functions.iter().filter(is_tool);
    let added = config.hooks.built_in.iter().filter_map(|built_in| {
        // The built-in tool joins a public domain if it can, so that every caller of a tool that
        // needs it may call it too.
        let needing = tools().filter(|tool| (built_in.is_needed_by)(tool));
        let host = needing.min_by_key(|tool| (!tool.is_public, tool.domain()))?;
        let mut definition = built_in.definition.clone();
        definition.spec.domain = host.domain().to_owned();
        let function = Function::new(definition, "", config, built_in.state.clone());
        Some(Arc::new(function.ok()?))
    });
    let added: Vec<_> = added.collect();
    functions.extend(added);
    let mut endpoint = Endpoint::new(domain.map(str::to_owned), functions, filters);
    endpoint.list_filters = config.hooks.list_filters.clone();
    endpoint
}

fn joined_instructions(domains: &[Arc<Endpoint>], config: &ServerConfig) -> String {
    if let [only] = domains {
        return only.instructions.clone();
    }
    let described = domains.iter().filter(|domain| {
        !domain.instructions.is_empty() && config.states.why_disabled(domain.name()).is_none()
    });
    let sections = described.map(|domain| format!("## {}\n{}", domain.name(), domain.instructions));
    sections.collect::<Vec<_>>().join("\n\n")
}

/// A change that listening clients and other replicas are told of.
pub enum CatalogChange {
    /// A refresh has run. It holds the old and new versions of each function that it changed.
    Refreshed(Vec<Arc<Function>>),
    /// The contents of the resource at this URI have changed, for one owner or for everybody.
    ResourceUpdated { uri: String, owner: Option<String> },
}

/// The functions that were added, removed or changed between two versions of an endpoint.
pub(super) fn differences(old: &Endpoint, new: &Endpoint) -> Vec<Arc<Function>> {
    fn listed(endpoint: &Endpoint) -> impl Iterator<Item = &Arc<Function>> {
        endpoint.functions.iter().filter(|it| it.is_enabled())
    }
    let key = |function: &'_ Arc<Function>| (function.primitive, function.name.clone());
    let mut gone: HashMap<_, _> = listed(old)
        .map(|function| (key(function), function))
        .collect();
    let mut changed = Vec::new();
    for function in listed(new) {
        match gone.remove(&key(function)) {
            Some(before) if looks_the_same(before, function) => {}
            before => changed.extend(before.into_iter().chain([function]).cloned()),
        }
    }
    changed.extend(gone.into_values().cloned());
    changed
}

/// Whether clients would see no difference. A template with a lister always counts as changed,
/// since what it lists is known only when it is asked.
fn looks_the_same(old: &Function, new: &Function) -> bool {
    let item = |function| Function::item(function, Revision::July2026).get();
    new.lister.is_none()
        && old.is_unlisted() == new.is_unlisted()
        && (item(old), &old.scope, &old.domain) == (item(new), &new.scope, &new.domain)
}
