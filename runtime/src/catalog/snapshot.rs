use std::{collections::BTreeMap, sync::Arc};

use super::{
    endpoint::{Endpoint, Filter},
    function::Function,
    listed::Listed,
    provider::Surroundings,
    spec::Reach,
};

/// All that is served at one moment. It never changes: a refresh makes a new one.
pub(crate) struct Catalog {
    /// `/mcp`, and stdio.
    pub everything: Arc<Endpoint>,
    /// In name order.
    pub domains: Vec<Arc<Endpoint>>,
    /// The names of all domains, served or not.
    pub known_domains: Vec<String>,
}

#[derive(Default)]
struct Gathered<'a> {
    instructions: &'a str,
    functions: Vec<Arc<Function>>,
}

impl Catalog {
    pub(super) fn new(lists: &[Listed], surroundings: &Surroundings, filters: &[Filter]) -> Self {
        let mut gathered: BTreeMap<&str, Gathered> = BTreeMap::new();
        for (name, instructions) in lists.iter().flat_map(|listed| &listed.domains) {
            let domain = gathered.entry(name).or_default();
            if domain.instructions.is_empty() {
                domain.instructions = instructions;
            }
        }
        let functions = || lists.iter().flat_map(|listed| &listed.functions);
        for function in functions() {
            let domain = gathered.entry(&function.domain).or_default();
            domain.functions.push(function.clone());
        }
        let known_domains = gathered.keys().map(|&name| name.to_owned()).collect();
        gathered.retain(|name, _| surroundings.serves(name));

        // A provider may add to any domain.
        let changes = lists.iter().any(|listed| listed.changes);
        let domains = gathered.into_iter().map(|(name, domain)| {
            let functions = with_task_tools(domain.functions, Reach::Domain, surroundings);
            let mut endpoint = Endpoint::new(Some(name.to_owned()), functions, filters);
            endpoint.instructions = domain.instructions.to_owned();
            endpoint.is_public = surroundings.is_public(name);
            endpoint.changes = changes;
            Arc::new(endpoint)
        });
        let domains: Vec<_> = domains.collect();
        let all = with_task_tools(
            functions().cloned().collect(),
            Reach::Everything,
            surroundings,
        );
        let mut everything = Endpoint::new(None, all, filters);
        everything.instructions = joined_instructions(&domains, surroundings);
        everything.is_public = !domains.is_empty() && domains.iter().all(|domain| domain.is_public);
        everything.changes = changes;
        Self {
            everything: Arc::new(everything),
            domains,
            known_domains,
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

/// They join the domain of a task tool, and a public one if there is any, so that whoever can start
/// a task can collect it.
fn with_task_tools(
    mut functions: Vec<Arc<Function>>,
    reach: Reach,
    surroundings: &Surroundings,
) -> Vec<Arc<Function>> {
    let tasks = (functions.iter()).filter(|function| function.is_task() && function.is_enabled());
    let host = tasks.min_by_key(|task| (!task.is_public, task.domain()));
    if let (Some(host), Some(tools)) = (host, &surroundings.task_tools) {
        let added = tools.definitions(host.domain(), reach);
        functions.extend(
            added.map(|(tool, stats)| Arc::new(Function::new(tool, "", surroundings, stats))),
        );
    }
    functions
}

fn joined_instructions(domains: &[Arc<Endpoint>], surroundings: &Surroundings) -> String {
    if let [only] = domains {
        return only.instructions.clone();
    }
    let described = domains.iter().filter(|domain| {
        !domain.instructions.is_empty() && surroundings.states.why_disabled(domain.name()).is_none()
    });
    let sections = described.map(|domain| format!("## {}\n{}", domain.name(), domain.instructions));
    sections.collect::<Vec<_>>().join("\n\n")
}
