//! Startup, which goes on past a problem so that it can report all of them at once.

use std::{
    mem::take,
    sync::{Arc, OnceLock},
    time::Duration,
};

use toolrack_core::{
    Startup, StartupError,
    extension::ServerHandle,
    internal::{
        Catalog, DomainStartOptions, Driver, DriverConfig, DynProvider, Env, Extensions,
        GeneralSettings, IgnoredArguments, Lifecycle, Limiter, LinkedProvider, Observers, Pipeline,
        Registry, ServerConfig, ServerParts, StartedDomains, StateCipher, split_list,
    },
};
use toolrack_schema::nearest;

use super::{
    builder::Builder,
    extensions::{HTTP_SETTINGS_BY_FEATURE, SETTINGS_BY_FEATURE},
    handle::{Running, Server},
    store::store_limits,
};
use crate::settings::RateSettings;
#[cfg(feature = "http")]
use crate::transport::http::PendingConfig;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// stdio, the command line and tests, where the caller is the local user.
    Local,
    /// HTTP on the port that the settings name.
    #[cfg(all(feature = "cli", feature = "http"))]
    Listening,
    /// Inside someone's program, which may serve it anywhere.
    Embedded,
    /// The same, for a program that may serve only stdio, which HTTP's settings must not stop.
    Undecided,
}

impl Builder {
    /// Starts the domains and lists the providers.
    ///
    /// It reads no `.env` and installs no logger. It cannot know where it will be served, so it
    /// counts as exposed unless it is [`local_only`](Self::local_only). Such a server may be meant
    /// for stdio, so a wrong setting of HTTP stops it only when it is asked to serve HTTP.
    pub async fn start(self) -> Result<Server, StartupError> {
        let mode = if self.local_only {
            Mode::Undecided
        } else {
            Mode::Embedded
        };
        self.start_as(mode).await
    }

    pub(crate) async fn start_as(mut self, mode: Mode) -> Result<Server, StartupError> {
        let mut env = self.env();
        let mut problems = StartupError::default();
        let mut inventory = self.inventory();
        // These stop the server only if it serves HTTP.
        let mut http_problems = StartupError::default();
        for (feature, names) in SETTINGS_BY_FEATURE {
            inventory.check_feature_settings(feature, names, &env, &mut problems);
        }
        for (feature, names) in HTTP_SETTINGS_BY_FEATURE {
            inventory.check_feature_settings(feature, names, &env, &mut http_problems);
        }
        if !cfg!(feature = "metrics") && !self.custom_metrics.is_empty() {
            http_problems
                .add(".metrics(..) needs toolrack's feature `metrics`; turn it on in Cargo.toml");
        }
        if env
            .get("MCP_SIGN_IN")
            .and(env.get("MCP_OAUTH_ISSUER"))
            .is_some()
        {
            http_problems.add("MCP_SIGN_IN and MCP_OAUTH_ISSUER are both set, but clients can be sent to only one authorization server. Remove one of the two.");
        }
        if self.logins > 1 {
            problems.add(".authenticate(..) is called twice; keep one, or add the others with .authenticator(..)");
        }
        // A provider may read any name.
        if self.providers_in_use(&env).next().is_none() {
            inventory.check_names(&self.settings, &mut problems);
        }
        let redactor = inventory.load_secrets(&mut env, !self.authenticators.is_empty());
        let settings: GeneralSettings = env.load(&mut problems);
        // A key that is not valid has been reported, and must not be reported as missing too.
        let cipher = match (&settings.mcp_state_key, env.get("MCP_STATE_KEY")) {
            (None, Some(_)) => None,
            _ => problems.take(StateCipher::new(&settings)),
        };
        if cfg!(target_family = "wasm") && mode != Mode::Local {
            self.check_isolate(&env, &mut problems);
        }

        let serves_http = cfg!(feature = "http") && mode != Mode::Local;
        let rate: RateSettings = match mode {
            Mode::Local => RateSettings::default(),
            _ if serves_http => env.load(&mut http_problems),
            _ => env.load(&mut problems),
        };
        let base_path = self.base_path.split('/').filter(|it| !it.is_empty());
        let base_path: String = base_path.flat_map(|segment| ["/", segment]).collect();
        #[cfg(feature = "http")]
        let http = serves_http.then(|| {
            let listens = !matches!(mode, Mode::Embedded | Mode::Undecided);
            PendingConfig::new(&env, listens, self.local_only, &mut http_problems)
        });
        #[cfg(feature = "http")]
        let is_exposed = http.as_ref().is_some_and(PendingConfig::is_exposed);
        #[cfg(not(feature = "http"))]
        let is_exposed = mode == Mode::Embedded;

        let selected = self.selection(&env);
        let start = DomainStartOptions {
            env: &env,
            startup: Startup::new(
                self.demo,
                self.check,
                is_exposed,
                redactor.clone(),
                env.file(),
            ),
            provided_states: take(&mut self.provided_states),
            selected: &selected,
            skip_unconfigured: mode == Mode::Local && selected.is_empty(),
        };
        let domains = Arc::new(if settings.mcp_providers_only {
            StartedDomains::none(&start.provided_states)
        } else {
            StartedDomains::start(start, &mut problems).await
        });
        if settings.mcp_providers_only && self.providers_in_use(&env).next().is_none() {
            problems.add("MCP_PROVIDERS_ONLY leaves nothing to serve, since no provider is in use. Give one its settings, such as MCP_GATEWAY_FILE.");
        }
        let identity = self.identity();
        let store = self.open_store(&settings, is_exposed, &env, &inventory);
        let store = problems.take(store).flatten();
        let named_store = store
            .clone()
            .filter(|_| self.store.is_some() || settings.mcp_store_url.is_some());
        let is_lasting = mode != Mode::Local && !self.check;
        let lifecycle = Lifecycle::default();
        let handle = ServerHandle::from(ServerParts {
            store_limits: store_limits(&settings, store.as_deref()),
            store_usage: Default::default(),
            store,
            may_have_replicas: is_lasting && named_store.is_some(),
            is_read_only: settings.mcp_read_only,
            is_exposed,
            may_serve_http: serves_http,
            public_url: (env.get("MCP_PUBLIC_URL")).map(|url| url.trim_end_matches('/').to_owned()),
            base_path,
            redactor: redactor.clone(),
            // `settings` lacks a key that is too short, which an extension would report as missing.
            state_keys: ["MCP_STATE_KEY", "MCP_SECOND_STATE_KEY"]
                .into_iter()
                .filter_map(|name| env.get(name))
                .map(toolrack_core::Secret::new)
                .collect(),
            lifecycle: lifecycle.clone(),
            driver: OnceLock::new(),
        });
        let mut extensions = Extensions::default();
        let mut has_failed_extension = false;
        if serves_http {
            for (_, extension) in self.http_extensions() {
                has_failed_extension |=
                    !extensions.set_up(extension, &env, &handle, &mut http_problems);
            }
        }
        #[cfg(feature = "sign-in")]
        let operator =
            self.set_up_sign_in(&mut extensions, serves_http, &env, &handle, &mut problems);
        for (_, extension) in self.all_extensions() {
            extensions.set_up(extension, &env, &handle, &mut problems);
        }
        if serves_http {
            self.add_security_schemes(&env, &mut extensions.hooks.catalog);
        }
        extensions.check_names(&mut problems);
        let mut http_hooks = take(&mut extensions.hooks.http);
        http_hooks.authenticators.append(&mut self.authenticators);
        // An extension that failed may be the authenticator, so its error is the only one to report.
        let has_authenticator = has_failed_extension || !http_hooks.authenticators.is_empty();
        let has_authentication =
            serves_http && (has_authenticator || env.get("MCP_API_KEYS").is_some());
        let config = ServerConfig {
            public: names_in(env.get("MCP_PUBLIC_DOMAINS")),
            states: domains.states.clone(),
            is_describing: false,
            read_only: settings.mcp_read_only,
            hooks: extensions.hooks.catalog.clone(),
            has_authentication,
            env,
            redactor,
            selected,
        };
        let method_functions = extensions.method_functions(&config, &mut problems);
        let registry = self.registry(domains.clone(), config, settings.mcp_providers_only);
        let list_problems = registry.load().await;
        for (_, why) in &list_problems.absent {
            tracing::info!(target: "toolrack", "{why}");
        }
        // A provider that failed may have the domain that seems unknown.
        let are_domains_known = list_problems.failed.is_empty();
        problems.extend(list_problems.into_errors());
        let catalog = registry.catalog();
        if are_domains_known {
            self.check_selection(&registry, &mut problems);
        }
        #[cfg(feature = "http")]
        let http = http.map(|http| {
            let public = &registry.config.public;
            if are_domains_known {
                check_domains(public, "MCP_PUBLIC_DOMAINS", &catalog, &mut http_problems);
            }
            let config = Arc::new(http.finish(&registry, &handle, http_hooks, &mut http_problems));
            if mode != Mode::Undecided {
                problems.extend(http_problems.problems().map(str::to_owned));
            }
            http_problems.into_result().map(|()| config)
        });

        if let Err(problems) = problems.into_result() {
            registry.stop().await;
            return Err(problems);
        }
        log_disabled(&catalog, &registry.config);
        let mut hooks = extensions.hooks.call.clone();
        hooks.middleware.splice(..0, self.middleware);
        let pipeline = Pipeline::new(
            registry,
            Limiter::new(&settings, rate.mcp_rate_limit, is_exposed),
            Observers::new(&hooks.observers, self.observers, domains.states.clone()),
            cipher.expect("no problem was found"),
            lifecycle,
            IgnoredArguments(names_in(settings.mcp_ignored_arguments.as_deref())),
            hooks,
        );
        let driver = Driver::new(
            pipeline,
            DriverConfig {
                identity,
                keep_alive: Duration::from_secs(settings.mcp_keep_alive_secs.into()),
                named_store,
                has_state_key: settings.mcp_state_key.is_some(),
                extensions: extensions.protocol.clone(),
                method_functions,
                on_shutdown: extensions.hooks.on_shutdown.clone(),
            },
        );
        #[cfg(feature = "http")]
        if let Some(Ok(config)) = http.clone() {
            let _ = driver.recheck.set(Box::new(move |caller, credential| {
                let config = config.clone();
                Box::pin(async move { config.auth.recheck(&caller, &credential).await })
            }));
        }
        extensions.start(&handle, &driver);
        driver.start_relay().await;
        Ok(Server(Arc::new(Running {
            driver,
            #[cfg(feature = "cli")]
            domains,
            #[cfg(feature = "cli")]
            service_checks: extensions.hooks.service_checks,
            shutdown_timeout: (settings.mcp_shutdown_timeout_secs)
                .map(|secs| Duration::from_secs(secs.into())),
            has_shut_down: Default::default(),
            arguments: self.arguments,
            #[cfg(feature = "http")]
            http,
            #[cfg(feature = "http")]
            additions: self.additions,
            #[cfg(feature = "sign-in")]
            operator,
        })))
    }

    /// The host starts and stops copies of a Worker as it likes, and any may get the next request.
    fn check_isolate(&self, env: &Env, problems: &mut StartupError) {
        if env.get("MCP_STATE_KEY").is_none() {
            problems.add("A Worker needs the secret MCP_STATE_KEY, so that any copy of it can go on with a call that asked a question. Make one with `openssl rand -hex 32`.");
        }
        if env.get("MCP_STORE_URL").is_some() {
            problems.add("Unset MCP_STORE_URL: the copies of a Worker can share no store.");
        }
        if self.local_only {
            problems.add("A Worker is exposed, so it cannot be built with .local_only().");
        }
    }

    pub(super) fn selection(&self, env: &Env) -> Vec<String> {
        if self.domains.is_empty() {
            names_in(env.get("MCP_DOMAINS"))
        } else {
            self.domains.clone()
        }
    }

    pub(super) fn registry(
        &self,
        domains: Arc<StartedDomains>,
        config: ServerConfig,
        is_providers_only: bool,
    ) -> Arc<Registry> {
        let mut providers: Vec<Arc<dyn DynProvider>> = Vec::new();
        if !is_providers_only {
            providers.push(Arc::new(LinkedProvider {
                domains,
                definitions: self.definitions.clone(),
            }));
        }
        providers.extend(self.providers_in_use(&config.env).cloned());
        Registry::new(providers, self.filters.clone(), config)
    }

    pub(super) fn check_selection(&self, registry: &Registry, problems: &mut StartupError) {
        let catalog = registry.catalog();
        let origin = if self.domains.is_empty() {
            "MCP_DOMAINS"
        } else {
            "--domains"
        };
        check_domains(&registry.config.selected, origin, &catalog, problems);
        if catalog.known_domains.is_empty()
            && self.providers.is_empty()
            && self.extensions.is_empty()
        {
            problems.add("no domain is linked: put #[mcp_domain] on a struct, or name its crate in `toolrack::main!(...)` or `toolrack::link!(...)`");
        }
    }
}

pub(super) fn names_in(list: Option<&str>) -> Vec<String> {
    split_list(list).map(str::to_owned).collect()
}

/// Reports those of `names`, which the operator typed in `origin`, that are no domain.
fn check_domains(names: &[String], origin: &str, catalog: &Catalog, problems: &mut StartupError) {
    let known = &catalog.known_domains;
    for name in names {
        if known.iter().all(|known| !known.eq_ignore_ascii_case(name)) {
            let guess = nearest(name, known.iter().map(String::as_str));
            let guess = guess
                .map(|guess| format!(" Did you mean `{guess}`?"))
                .unwrap_or_default();
            let all = known.join(", ");
            problems.add(format!(
                "{origin} names `{name}`, which is not a domain.{guess} The domains are: {all}."
            ));
        }
    }
}

fn log_disabled(catalog: &Catalog, config: &ServerConfig) {
    for endpoint in &catalog.domains {
        let domain = endpoint.name();
        if let Some(reason) = config.states.why_disabled(domain) {
            tracing::info!(target: "toolrack", domain, reason, "domain disabled");
            continue;
        }
        for function in &endpoint.functions {
            if let Some(reason) = function.why_disabled() {
                tracing::info!(target: "toolrack", domain, tool = function.name(), reason, "disabled");
            }
        }
    }
}
