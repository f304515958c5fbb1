//! Lists one provider, and checks what it gives.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::{
    definition::check_domain,
    function::Function,
    hooks::BuiltInTool,
    provider::{DynProvider, Listing, ServerConfig},
    reserved::{ReservedName, ReservedNames},
    spec::{Primitive, Spec},
};
use crate::{
    api::{Notifier, ToolError},
    platform::timeout,
    util::catch_panic,
};

const LIST_TIMEOUT: Duration = Duration::from_secs(30);

/// The checked result of listing one provider.
#[derive(Default)]
pub(super) struct ProviderList {
    /// The name and instructions of each domain that the provider declares or uses, served or not.
    pub domains: Vec<(String, String)>,
    pub functions: Vec<Arc<Function>>,
    /// Those of the domains that are not selected.
    pub unserved: Vec<Arc<Spec>>,
    /// Whether a refresh lists this provider again.
    pub changes: bool,
    /// The errors in its definitions. The invalid functions are left out.
    pub problems: Vec<String>,
    /// Why it lacks something that it should have.
    pub incomplete: Vec<String>,
    /// The names of all its functions, including those that are not served.
    pub names: Vec<ReservedName>,
}

impl ProviderList {
    /// Lists a provider. Each function takes over the state of its namesake in `before`.
    pub async fn of(
        provider: &dyn DynProvider,
        config: &Arc<ServerConfig>,
        notifier: Notifier,
        before: &Self,
        taken: ReservedNames,
    ) -> Result<Self, ToolError> {
        let mut listing = Listing {
            config: config.clone(),
            notifier,
            domains: Vec::new(),
            definitions: Vec::new(),
            problems: Vec::new(),
            incomplete: Vec::new(),
            taken,
        };
        let listing_result = catch_panic(async { provider.list(&mut listing).await });
        let timed_out =
            |_| ToolError::unavailable(format!("It took longer than {LIST_TIMEOUT:?}."));
        let listed = timeout(LIST_TIMEOUT, listing_result)
            .await
            .map_err(timed_out)??;
        listed.map(|()| Self::check(listing, provider, before))
    }

    fn check(listing: Listing, provider: &dyn DynProvider, before: &Self) -> Self {
        let config = listing.config;
        let mut listed = Self {
            domains: listing.domains,
            functions: Vec::new(),
            unserved: Vec::new(),
            changes: provider.changes(),
            problems: listing.problems,
            incomplete: listing.incomplete,
            names: Vec::new(),
        };
        for (name, _) in &listed.domains {
            listed.problems.extend(check_domain(name).err());
        }
        let earlier_states: HashMap<_, _> = before
            .functions
            .iter()
            .map(|function| ((function.primitive, function.name()), &function.state))
            .collect();
        for mut definition in listing.definitions {
            let spec = &definition.spec;
            let is_served = config.serves(&spec.domain);
            listed.names.push(ReservedName {
                is_served,
                ..ReservedName::of(spec)
            });
            if listed.domains.iter().all(|(name, _)| *name != spec.domain) {
                listed.domains.push((spec.domain.clone(), String::new()));
            }
            if let Err(problem) = definition.check() {
                listed.problems.push(problem);
            } else if is_served {
                let state = earlier_states.get(&(spec.primitive, spec.name()));
                let state = state.map(|&state| state.clone()).unwrap_or_default();
                // One that is made at run time must not reach the first instance either.
                definition.spec.mount = config.states.mounts.get(&spec.domain).cloned();
                let mut function = match Function::new(definition, provider.name(), &config, state)
                {
                    Ok(function) => function,
                    Err(problem) => {
                        listed.problems.push(problem);
                        continue;
                    }
                };
                if provider.is_listed_last() {
                    let mut domains = listed.domains.iter();
                    let place = domains.position(|(name, _)| *name == function.domain);
                    function.rank = 1 + place.unwrap_or_default();
                }
                listed.functions.push(Arc::new(function));
            } else {
                listed.unserved.push(Arc::new(definition.spec));
            }
        }
        listed
    }

    /// The domains, names and URIs that these lists use, whether they are served or not.
    pub fn reserved_by<'a>(lists: impl Iterator<Item = &'a Self>) -> ReservedNames {
        let mut reserved = ReservedNames::default();
        for list in lists {
            for (name, _) in &list.domains {
                reserved.add_domain(name);
            }
            for name in &list.names {
                reserved.insert(name, None);
            }
        }
        reserved
    }

    fn served_names(&self) -> impl Iterator<Item = &ReservedName> {
        self.names.iter().filter(|name| name.is_served)
    }

    /// An error for each name or URI that this list uses twice, or that one of the `others` uses.
    /// Only what is served counts, and a built-in tool only if some tool needs that one.
    pub fn duplicates(&self, others: &[&Self], built_in: &[BuiltInTool]) -> Vec<String> {
        let mut reserved = ReservedNames::default();
        for name in others.iter().flat_map(|list| list.served_names()) {
            reserved.insert(name, None);
        }
        let mut errors = Vec::new();
        for name in self.served_names() {
            errors.extend(reserved.insert(name, None));
        }
        for added in built_in {
            let lists = others.iter().copied().chain([self]);
            let mut functions = lists.flat_map(|list| &list.functions);
            let needs_it =
                |it: &&Arc<Function>| it.primitive == Primitive::Tool && (added.is_needed_by)(it);
            let Some(tool) = functions.find(needs_it) else {
                continue;
            };
            let mut name = ReservedName::of(&added.definition.spec);
            name.origin.source = format!(
                "{}, where the server adds it for `{}` because of {}",
                tool.notes.source, tool.name, added.cause
            );
            errors.extend(reserved.insert(&name, None));
        }
        errors
    }
}
