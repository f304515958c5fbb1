//! The names under which the linked domains and their functions are served.
//!
//! A domain has one instance of its own, and one more for each `Builder::mount`. Every function of
//! the domain is served once for each instance.

use std::{collections::HashMap, sync::Arc};

use super::crates::{
    find_domain, functions_of, library_of, prefix_of, served_domains, served_functions,
};
use crate::{
    api::{
        DomainState, Mount,
        mount::{MountName, strip_domain},
        states::{ProvidedStates, not_started},
    },
    catalog::{Origin, check_domain, defined_twice},
    entry::{Constructor, DomainEntry, FunctionEntry, FunctionKind},
};

/// One domain, under one name.
pub(super) struct DomainInstance {
    /// The mount's name, or else the domain's with the prefix of its crate.
    pub name: String,
    pub entry: &'static DomainEntry,
    pub mount: Option<Arc<Mount>>,
    /// Its struct, or why it has none.
    pub state: Result<Arc<DomainState>, String>,
}

impl DomainInstance {
    /// All instances, in name order and not yet started. A mount that cannot be served is reported
    /// and left out.
    pub fn all(provided: &ProvidedStates, problems: &mut Vec<String>) -> Vec<Self> {
        let mut instances = Vec::new();
        for entry in served_domains().filter(|entry| !is_only_mounted(entry, provided)) {
            let name = with_underscore(prefix_of(&entry.source)) + entry.id.name;
            instances.push(Self::new(name, entry, None));
        }
        for (name, id, state) in &provided.mounts {
            let entry = find_domain(*id).map_err(|why| format!("it is given {why}"));
            match check_domain(name).and(entry) {
                Ok(entry) => {
                    let mount = Arc::new(Mount {
                        name: Arc::new(MountName {
                            served: name.clone(),
                            domain: id.name,
                        }),
                        state: state.clone(),
                        has_own_scheme: has_own_scheme(entry),
                    });
                    instances.push(Self::new(name.clone(), entry, Some(mount)));
                }
                Err(why) => {
                    problems.push(format!("`.mount({name:?}, ...)` cannot be served: {why}"))
                }
            }
        }
        instances.sort_by(|a, b| a.name.cmp(&b.name));
        instances
    }

    fn new(name: String, entry: &'static DomainEntry, mount: Option<Arc<Mount>>) -> Self {
        Self {
            state: Err(not_started(&name)),
            name,
            entry,
            mount,
        }
    }

    /// What goes before the name of one of its functions, such as `jira_`. A mount's name replaces
    /// the prefix of the domain's crate. A function that another crate has added to the domain keeps
    /// that crate's prefix, which may be all that tells it from a namesake.
    pub fn prefix_for(&self, function: &FunctionEntry) -> String {
        let of_crate = prefix_of(&function.source);
        let Some(mount) = &self.mount else {
            return with_underscore(of_crate);
        };
        let kept = of_crate.filter(|_| of_crate != prefix_of(&self.entry.source));
        format!("{}_{}", mount.name.served, with_underscore(kept))
    }

    /// The own and the served name of each tool that `tool`'s app may call, where the two differ.
    /// Those are the tools of its domain, and the others of its crate.
    pub fn renamed_tools(&self, tool: &FunctionEntry) -> Vec<(&'static str, String)> {
        let tools = served_functions().filter(|it| matches!(it.kind, FunctionKind::Tool { .. }));
        let renamed = tools.filter_map(|other| {
            let prefix = if other.domain == self.entry.id {
                self.prefix_for(other)
            } else if library_of(&other.source) == library_of(&tool.source) {
                with_underscore(prefix_of(&other.source))
            } else {
                return None;
            };
            (!prefix.is_empty()).then(|| (other.name, prefix + other.name))
        });
        renamed.collect()
    }

    fn origin(&self) -> Origin {
        Origin {
            source: self.entry.source.to_string(),
            library: library_of(&self.entry.source),
            mount: self.mount.clone(),
        }
    }
}

/// An error for each name that two of these instances have. The compiler finds most duplicates, but
/// not those of a mount, of a crate with a prefix, or of a crate that is linked only indirectly.
pub(super) fn duplicates<'a>(instances: impl Iterator<Item = &'a DomainInstance>) -> Vec<String> {
    let mut by_name = HashMap::new();
    let duplicates = instances.filter_map(|second| {
        // Settings such as `MCP_PUBLIC_DOMAINS` ignore case, so they could not tell the two apart.
        let key = second.name.replace('-', "_").to_ascii_lowercase();
        let first = by_name.insert(key, second)?;
        Some(defined_twice(
            "domain",
            &second.name,
            &first.origin(),
            &second.origin(),
        ))
    });
    duplicates.collect()
}

/// Whether a domain has mounts, and nothing that could build an instance of its own.
fn is_only_mounted(entry: &DomainEntry, provided: &ProvidedStates) -> bool {
    provided.mounts.iter().any(|(_, id, _)| *id == entry.id)
        && !provided.by_type.contains_key(&entry.id.type_id)
        && matches!((entry.build)(), Constructor::ProvidedOnly)
}

fn has_own_scheme(domain: &DomainEntry) -> bool {
    functions_of(domain.id).any(|function| match function.kind {
        FunctionKind::Resource { uri, .. } => strip_domain(uri, domain.id.name).is_some(),
        _ => false,
    })
}

fn with_underscore(prefix: Option<&str>) -> String {
    prefix.map_or(String::new(), |prefix| format!("{prefix}_"))
}
