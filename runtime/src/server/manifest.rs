//! What a server would serve, found without starting a domain.

use std::sync::Arc;

use toolrack_core::{
    Primitive, StartupError,
    internal::{
        Domains, Endpoint, Function, ServerConfig, SettingsSchema, Variable, served_domains,
        settings_of, stop_provider,
    },
};

use super::builder::Builder;
use crate::store;

pub(crate) struct Manifest {
    pub name: String,
    #[allow(dead_code, reason = "only some commands name it")]
    pub version: String,
    /// In name order.
    pub domains: Vec<DomainManifest>,
    /// The domains that `--domains` names, or none for all of them.
    pub selected: Vec<String>,
    /// By name, the providers that could not be listed, and why.
    pub unlisted: Vec<(String, String)>,
    /// By name, the providers that have settings.
    pub provider_settings: Vec<(String, SettingsSchema)>,
}

pub(crate) struct DomainManifest {
    endpoint: Arc<Endpoint>,
    settings: Option<SettingsSchema>,
}

impl Builder {
    pub(crate) async fn manifest(&self) -> Result<Manifest, StartupError> {
        let (mut env, domains) = (self.env(), Arc::new(Domains::none()));
        let config = ServerConfig {
            redactor: self.inventory(&env).complete(&mut env, true),
            states: domains.states.clone(),
            selected: self.selection(&env),
            public: Vec::new(),
            has_authentication: false,
            read_only: false,
            // So that no tool is refused for want of one.
            store: store::open(Some("memory:"), "", false).ok().flatten(),
            tool_search: false,
            max_result: None,
            cuts_results: true,
            built_in: Vec::new(),
            env,
        };
        let registry = self.registry(domains, config);
        let shortfall = registry.fill().await;
        let unlisted = [shortfall.absent, shortfall.failed].concat();
        let mut problems = StartupError::default();
        problems.extend(shortfall.invalid);
        // A provider that could not be listed may have the domain that seems unknown.
        if unlisted.is_empty() {
            self.check_selection(&registry, &mut problems);
        }
        let catalog = registry.catalog();
        let domains = catalog.domains.iter().map(|endpoint| {
            let entry = served_domains().find(|entry| entry.name == endpoint.name());
            DomainManifest {
                endpoint: endpoint.clone(),
                settings: entry.and_then(settings_of),
            }
        });
        let identity = self.identity();
        let manifest = Manifest {
            name: identity.name,
            version: identity.version,
            domains: domains.collect(),
            selected: registry.config.selected.clone(),
            unlisted,
            provider_settings: (self.providers.iter())
                .filter_map(|it| Some((it.name().to_owned(), SettingsSchema::new(it.settings()?))))
                .collect(),
        };
        problems.into_result().map(|()| manifest)
    }

    pub(crate) fn has_providers_or_observers(&self) -> bool {
        self.providers_in_use(&self.env()).next().is_some() || !self.observers.is_empty()
    }

    pub(crate) async fn stop_providers(&self) {
        for provider in self.providers.iter().rev() {
            stop_provider(&**provider).await;
        }
    }
}

impl Manifest {
    pub fn functions(&self) -> impl Iterator<Item = &Arc<Function>> {
        self.domains.iter().flat_map(|domain| &domain.functions)
    }

    pub fn tools(&self) -> impl Iterator<Item = &Arc<Function>> {
        self.domains
            .iter()
            .flat_map(|domain| domain.all(Primitive::Tool))
    }
}

impl DomainManifest {
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.settings.iter().flat_map(|form| &form.variables)
    }
}

impl std::ops::Deref for DomainManifest {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}
