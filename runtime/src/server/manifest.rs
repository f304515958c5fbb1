//! What a server would serve, found without starting a domain.

use std::sync::{Arc, OnceLock};

use toolrack_core::{
    Primitive, Redactor, Spec, StartupError,
    extension::{Endpoint, Function, ServerHandle},
    internal::{
        CatalogHooks, Env, Extensions, GeneralSettings, Implementation, Lifecycle, ServerConfig,
        ServerParts, SettingsSchema, StartedDomains, Variable, stop_provider,
    },
    store::{Limits, MemoryStore},
};

use super::{builder::Builder, start::names_in};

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
    /// The mistakes for which an extension has its default settings in place of the given ones.
    pub setting_mistakes: Vec<String>,
    /// By name, the providers that have settings.
    pub provider_settings: Vec<(String, SettingsSchema)>,
    /// By title, the settings of the server itself and of its extensions.
    pub own_settings: Vec<(&'static str, Vec<SettingsSchema>)>,
    /// How callers would sign in over HTTP.
    pub authentication: Authentication,
    /// Whether `MCP_OPENAI_APPS_CHALLENGE` is set.
    pub has_domain_challenge: bool,
    /// The domains that `MCP_PUBLIC_DOMAINS` names.
    public: Vec<String>,
    /// With the built-in tools, which are in no domain.
    hooks: CatalogHooks,
}

/// The way of signing in that a hosted client would meet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Authentication {
    None,
    ApiKeys,
    /// An authenticator of the author's, which may or may not speak OAuth.
    Custom,
    OAuth,
}

pub(crate) struct DomainManifest {
    endpoint: Arc<Endpoint>,
    settings: Option<SettingsSchema>,
}

impl Builder {
    /// The extensions have their default settings, so that a contract is the same on every machine.
    pub(crate) async fn manifest(&self) -> Result<Manifest, StartupError> {
        self.manifest_with(false).await
    }

    /// The extensions have the settings that are given, so that the tools are those that a client
    /// would get.
    pub(crate) async fn configured_manifest(&self) -> Result<Manifest, StartupError> {
        self.manifest_with(true).await
    }

    async fn manifest_with(&self, is_configured: bool) -> Result<Manifest, StartupError> {
        let mut env = self.env();
        let domains = Arc::new(StartedDomains::none(&self.provided_states));
        // A mistake in a setting stops only the commands that start the server.
        let settings: GeneralSettings = env.load(&mut StartupError::default());
        let redactor = self.inventory().load_secrets(&mut env, true);
        let no_settings = Env::default();
        let (hooks, setting_mistakes) =
            self.catalog_hooks(if is_configured { &env } else { &no_settings }, &redactor);
        let config = ServerConfig {
            redactor,
            states: domains.states.clone(),
            selected: self.selection(&env),
            public: Vec::new(),
            has_authentication: false,
            is_describing: true,
            read_only: false,
            hooks: CatalogHooks {
                built_in: Vec::new(),
                ..hooks.clone()
            },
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

        let env = &registry.config.env;
        let manifest = Manifest {
            authentication: self.authentication(env),
            has_domain_challenge: env.get("MCP_OPENAI_APPS_CHALLENGE").is_some(),
            public: names_in(env.get("MCP_PUBLIC_DOMAINS")),
            hooks,
            identity: self.identity(),
            domains: domains.collect(),
            selected: registry.config.selected.clone(),
            is_providers_only: settings.mcp_providers_only,
            missing_providers,
            incomplete: list_problems.incomplete,
            setting_mistakes,
            own_settings: self.documented_settings(),
            provider_settings: (self.providers.iter())
                .filter_map(|it| Some((it.name().to_owned(), SettingsSchema::new(it.settings()?))))
                .collect(),
        };
        problems.into_result().map(|()| manifest)
    }

    fn authentication(&self, env: &Env) -> Authentication {
        if self.uses_oauth(env) {
            Authentication::OAuth
        } else if !self.authenticators.is_empty() {
            Authentication::Custom
        } else if env.get("MCP_API_KEYS").is_some() {
            Authentication::ApiKeys
        } else {
            Authentication::None
        }
    }

    /// What the extensions add to the catalog, on a server with a store, and the mistakes in their
    /// settings.
    fn catalog_hooks(&self, env: &Env, redactor: &Redactor) -> (CatalogHooks, Vec<String>) {
        let server = ServerHandle::from(ServerParts {
            state_keys: Vec::new(),
            store: Some(Arc::new(MemoryStore::default())),
            store_usage: Default::default(),
            store_limits: Limits::NONE,
            may_have_replicas: false,
            is_read_only: false,
            is_exposed: false,
            may_serve_http: cfg!(feature = "http"),
            public_url: None,
            base_path: String::new(),
            redactor: redactor.clone(),
            lifecycle: Lifecycle::default(),
            driver: OnceLock::new(),
        });
        let mut extensions = Extensions::default();
        // One that lacks a required setting is left out, as a domain is not started either.
        let mut ignored = StartupError::default();
        let mut mistakes = Vec::new();
        for (_, extension) in self.all_extensions() {
            let mut found = StartupError::default();
            // One with a mistake in its settings must still claim its options.
            if !extensions.set_up(extension.clone(), env, &server, &mut found)
                && extensions.set_up(extension, &Env::default(), &server, &mut ignored)
            {
                mistakes.extend(found.problems().map(str::to_owned));
            }
        }
        self.add_security_schemes(env, &mut extensions.hooks.catalog);
        (extensions.hooks.catalog, mistakes)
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

    /// Whether anonymous callers may use this domain.
    pub fn is_public(&self, domain: &str) -> bool {
        self.public.iter().any(|it| it.eq_ignore_ascii_case(domain))
    }

    /// The tools that extensions add to a domain's endpoint, or with `None` to the one for all.
    pub fn built_in_tools(&self, domain: Option<&str>) -> Vec<Spec> {
        let needed = (self.hooks.built_in.iter())
            .filter(|built_in| self.tools_of(domain).any(built_in.is_needed_by));
        let listed: Vec<_> = self
            .tools_of(domain)
            .filter(|it| !it.is_unlisted())
            .collect();
        let specs = needed.filter_map(|built_in| {
            let mut definition = built_in.definition.clone();
            self.hooks.apply(&mut definition).ok()?;
            Some(definition.spec().described_among(&listed))
        });
        specs.collect()
    }

    /// What that endpoint's `tools/list` holds if every tool is enabled and the caller may use it.
    pub fn listed_tools(&self, domain: Option<&str>) -> Vec<Spec> {
        let own = self.tools_of(domain).cloned();
        let mut tools: Vec<_> = own.chain(self.built_in_tools(domain)).collect();
        let filters = &self.hooks.list_filters;
        tools.retain(|tool| !tool.is_unlisted() && filters.iter().all(|keeps| keeps(tool)));
        tools
    }

    fn tools_of(&self, domain: Option<&str>) -> impl Iterator<Item = &Spec> {
        let tools = self.tools().map(|tool| -> &Spec { tool });
        tools.filter(move |tool| domain.is_none_or(|domain| tool.domain() == domain))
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
