//! Lists one provider, and checks what it gives.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::{
    definition::{Definition, check_domain},
    function::Function,
    hooks::BuiltInTool,
    provider::{DynProvider, Listing, ReservedName, ServerConfig},
    reserved::ReservedNames,
    spec::Primitive,
};
use crate::{
    api::{Notifier, ToolError},
    platform::timeout,
    util::catch_panic,
};

const LIST_TIMEOUT: Duration = Duration::from_secs(30);

/// What one provider gave.
#[derive(Default)]
pub(super) struct ProviderList {
    /// Those that it declares or uses, served or not, with their instructions.
    pub domains: Vec<(String, String)>,
    pub functions: Vec<Arc<Function>>,
    pub changes: bool,
    /// The mistakes in it. Those functions are left out.
    pub problems: Vec<String>,
    names: Vec<ReservedName>,
}

pub(super) enum ListError {
    /// It needs a domain that has not been started.
    Absent(String),
    /// It could not be asked.
    Failed(String),
}

impl ProviderList {
    pub async fn of(
        provider: &dyn DynProvider,
        config: &Arc<ServerConfig>,
        notifier: Notifier,
        before: &Self,
        taken: ReservedNames,
    ) -> Result<Self, ListError> {
        let mut listing = Listing {
            config: config.clone(),
            notifier,
            domains: Vec::new(),
            definitions: Vec::new(),
            unserved: Vec::new(),
            problems: Vec::new(),
            taken,
        };
        let asked = catch_panic(async { provider.list(&mut listing).await });
        let error = match timeout(LIST_TIMEOUT, asked).await {
            Ok(Ok(Ok(()))) => return Ok(Self::check(listing, provider, before)),
            Ok(Ok(Err(error))) => error,
            Ok(Err(panicked)) => panicked.into(),
            Err(_) => ToolError::unavailable(format!("It took longer than {LIST_TIMEOUT:?}.")),
        };
        let why = config.redactor.redact(format!(
            "the provider `{}` could not be listed: {error:?}",
            provider.name()
        ));
        Err(match error.is_absent() {
            true => ListError::Absent(why),
            false => ListError::Failed(why),
        })
    }

    fn check(listing: Listing, provider: &dyn DynProvider, before: &Self) -> Self {
        let config = listing.config;
        let mut listed = Self {
            domains: listing.domains,
            functions: Vec::new(),
            changes: provider.changes(),
            problems: listing.problems,
            names: listing.unserved,
        };
        listed.problems.extend(
            listed
                .domains
                .iter()
                .filter_map(|(name, _)| check_domain(name).err()),
        );
        let earlier_states: HashMap<_, _> = (before.functions.iter())
            .map(|function| ((function.primitive, function.name()), &function.state))
            .collect();
        for definition in listing.definitions {
            let spec = &definition.spec;
            listed.names.push(name_of(&definition));
            if listed.domains.iter().all(|(name, _)| *name != spec.domain) {
                listed.domains.push((spec.domain.clone(), String::new()));
            }
            if let Err(problem) = definition.check() {
                listed.problems.push(problem);
            } else if config.serves(&spec.domain) {
                let state = earlier_states.get(&(spec.primitive, spec.name()));
                let state = state.map(|&state| state.clone()).unwrap_or_default();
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
            }
        }
        listed
    }

    /// What these have, and the tools that the server may add.
    pub fn taken_by<'a>(
        others: impl Iterator<Item = &'a Self>,
        built_in: &[BuiltInTool],
    ) -> ReservedNames {
        let mut taken = ReservedNames::default();
        for listed in others {
            for (name, _) in &listed.domains {
                taken.add_domain(name);
            }
            for reserved in &listed.names {
                taken.add(reserved);
            }
        }
        for tool in built_in {
            taken.add_name(Primitive::Tool, tool.name());
        }
        taken
    }

    /// The names that it uses twice, or that the others use already.
    pub fn clashes<'a>(
        &'a self,
        others: impl Iterator<Item = &'a Self>,
        built_in: &[BuiltInTool],
    ) -> Vec<String> {
        let mut claimed = HashMap::new();
        let mut clashes = Vec::new();
        let others: Vec<_> = others.collect();
        let functions = || (others.iter().chain([&self])).flat_map(|listed| &listed.functions);
        let added = built_in.iter().filter_map(|added| {
            let is_served =
                |it: &&Arc<Function>| it.primitive == Primitive::Tool && (added.is_needed_by)(it);
            functions()
                .find(is_served)
                .map(|tool| name_for(added, tool))
        });
        let added: Vec<_> = added.collect();
        let theirs =
            (others.iter().flat_map(|listed| &listed.names)).map(|reserved| (reserved, false));
        let own = self.names.iter().chain(&added);
        for (reserved, is_own) in theirs.chain(own.map(|reserved| (reserved, true))) {
            // Some clients turn `-` into `_`.
            let name = (
                reserved.primitive.noun(),
                &reserved.name,
                reserved.name.replace('-', "_"),
            );
            let uri =
                (reserved.uri.as_ref()).map(|(uri, shape)| ("resource URI", uri, shape.clone()));
            for (what, shown, key) in [name].into_iter().chain(uri) {
                if let Some(first) = claimed.insert((what, key), &reserved.source)
                    && is_own
                {
                    let second = &reserved.source;
                    clashes.push(format!(
                        "the {what} `{shown}` is defined twice: at {first} and at {second}"
                    ));
                }
            }
        }
        clashes
    }
}

fn name_of(Definition { spec, .. }: &Definition) -> ReservedName {
    ReservedName {
        primitive: spec.primitive,
        name: spec.name.clone(),
        uri: (spec.location.as_ref()).map(|at| (at.uri.clone(), at.template.shape())),
        source: spec.notes.source.clone(),
    }
}

fn name_for(added: &BuiltInTool, tool: &Function) -> ReservedName {
    let (source, name, cause) = (&tool.notes.source, tool.name(), &added.cause);
    ReservedName {
        primitive: Primitive::Tool,
        name: added.name().to_owned(),
        uri: None,
        source: format!("{source}, where the server adds it for `{name}` because of {cause}"),
    }
}
