//! What a server would serve, found without starting a domain.

use std::sync::{Arc, OnceLock};

use toolrack_core::{
    Primitive, Redactor, StartupError,
    extension::{Endpoint, Function, ServerHandle},
    internal::{
        CatalogHooks, Env, Extensions, GeneralSettings, Implementation, Lifecycle, ServerConfig,
        ServerParts, SettingsSchema, StartedDomains, Variable, stop_provider,
    },
    store::{Limits, MemoryStore},
};

use super::builder::Builder;

pub(crate) struct Manifest {
    pub identity: Implementation,
    /// In name order.
    pub domains: Vec<DomainManifest>,
    /// The domains that `--domains` names, or none for all of them.
    pub selected: Vec<String>,
    /// Whether `MCP_PROVIDERS_ONLY` leaves out what is compiled in.
    pub is_providers_only: bool,
    /// By name, the providers that could not be listed, and why.
    pub missing_providers: Vec<(String, String)>,
    /// Why the lists of the other providers lack something.
    pub incomplete: Vec<String>,
    /// By name, the providers that have settings.
    pub provider_settings: Vec<(String, SettingsSchema)>,
    /// By title, the settings of the server itself and of its extensions.
    pub own_settings: Vec<(&'static str, Vec<SettingsSchema>)>,
}

pub(crate) struct DomainManifest {
    endpoint: Arc<Endpoint>,
    settings: Option<SettingsSchema>,
}

impl Builder {
    pub(crate) async fn manifest(&self) -> Result<Manifest, StartupError> {
        let mut env = self.env();
        let domains = Arc::new(StartedDomains::none(&self.provided_states));
        // A mistake in a setting stops only the commands that start the server.
        let settings: GeneralSettings = env.load(&mut StartupError::default());
        let config = ServerConfig {
            redactor: self.inventory().load_secrets(&mut env, true),
            states: domains.states.clone(),
            selected: self.selection(&env),
            public: Vec::new(),
            has_authentication: false,
            is_describing: true,
            read_only: false,
            hooks: self.catalog_hooks(),
            env,
        };
        let registry = self.registry(domains.clone(), config, settings.mcp_providers_only);
        let list_problems = registry.load().await;
        let missing_providers = [list_problems.absent, list_problems.failed].concat();
        let mut problems = StartupError::default();
        problems.extend(list_problems.invalid);
        // A provider that could not be listed may have the domain that seems unknown.
        if missing_providers.is_empty() && list_problems.incomplete.is_empty() {
            self.check_selection(&registry, &mut problems);
        }
        let catalog = registry.catalog();
        let domains = catalog.domains.iter().map(|endpoint| DomainManifest {
            endpoint: endpoint.clone(),
            settings: domains.settings(endpoint.name()),
        });

        let manifest = Manifest {
            identity: self.identity(),
            domains: domains.collect(),
            selected: registry.config.selected.clone(),
            is_providers_only: settings.mcp_providers_only,
            missing_providers,
            incomplete: list_problems.incomplete,
            own_settings: self.documented_settings(),
            provider_settings: (self.providers.iter())
                .filter_map(|it| Some((it.name().to_owned(), SettingsSchema::new(it.settings()?))))
                .collect(),
        };
        problems.into_result().map(|()| manifest)
    }

    /// What the extensions do to each definition, on a server with a store and default settings.
    fn catalog_hooks(&self) -> CatalogHooks {
        let server = ServerHandle::from(ServerParts {
            state_keys: Vec::new(),
            store: Some(Arc::new(MemoryStore::default())),
            store_usage: Default::default(),
            store_limits: Limits::NONE,
            may_have_replicas: false,
            is_read_only: false,
            is_exposed: false,
            public_url: None,
            base_path: String::new(),
            redactor: Redactor::default(),
            lifecycle: Lifecycle::default(),
            driver: OnceLock::new(),
        });
        let mut extensions = Extensions::default();
        // One that lacks a required setting is left out, as a domain is not started either.
        let mut ignored = StartupError::default();
        for (_, extension) in self.all_extensions() {
            extensions.set_up(extension, &Env::default(), &server, &mut ignored);
        }
        CatalogHooks {
            built_in: Vec::new(),
            ..extensions.hooks.catalog
        }
    }

    fn documented_settings(&self) -> Vec<(&'static str, Vec<SettingsSchema>)> {
        let mut sections = Vec::new();
        for (title, schemas) in self.setting_sections() {
            let schemas: Vec<_> = schemas.into_iter().map(SettingsSchema::new).collect();
            let has_variables = schemas.iter().any(|schema| !schema.variables.is_empty());
            if has_variables && (cfg!(feature = "otel") || title != "Traces") {
                sections.push((title, schemas));
            }
        }
        sections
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
