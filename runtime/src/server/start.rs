//! Startup, which goes on past a problem so that it can report all of them at once.

use std::{mem::take, sync::Arc, time::Duration};

use toolrack_core::{
    Secret, Startup, StartupError,
    internal::{
        AnyProvider, Catalog, Domains, Driver, Env, GeneralSettings, IgnoredArguments, Limiter,
        LinkedProvider, Observers, Pipeline, Rate, Registry, Remainders, ServerConfig, StartPlan,
        StateCipher, StaticProvider, Tasks, proxies, search_tools, split_list,
    },
    platform::IS_ISOLATE,
};
use toolrack_schema::nearest;

use super::{
    builder::Builder,
    handle::{Running, Server},
};
use crate::store;
#[cfg(feature = "http")]
use crate::transport::http::Plan;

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
        let (mut env, mut problems) = (self.env(), StartupError::default());
        let inventory = self.inventory(&env);
        // A provider may read any name.
        if self.providers_in_use(&env).next().is_none() {
            inventory.check_names(&self.settings, &mut problems);
        }
        #[cfg(feature = "http")]
        let has_login = self.placement.login.is_some();
        #[cfg(not(feature = "http"))]
        let has_login = false;
        let redactor = inventory.complete(&mut env, has_login);
        let settings = GeneralSettings::load(&env, &mut problems);
        let cipher = problems.take(StateCipher::new(&settings));
        if IS_ISOLATE && mode != Mode::Local {
            self.check_isolate(&env, &mut problems);
        }

        #[cfg(feature = "http")]
        let mut http_problems = StartupError::default();
        #[cfg(feature = "http")]
        let plan = (mode != Mode::Local).then(|| {
            let placement = take(&mut self.placement);
            Plan::new(
                &env,
                placement,
                !matches!(mode, Mode::Embedded | Mode::Undecided),
                self.local_only,
                &mut http_problems,
            )
        });
        #[cfg(feature = "http")]
        let (is_exposed, rate) = plan
            .as_ref()
            .map_or((false, None), |plan| (plan.is_exposed(), plan.rate()));
        #[cfg(not(feature = "http"))]
        let (is_exposed, rate) = (false, None);
        #[cfg(feature = "http")]
        let has_authentication = plan.as_ref().is_some_and(Plan::has_authentication);
        #[cfg(not(feature = "http"))]
        let has_authentication = false;

        let selected = self.selection(&env);
        let start = StartPlan {
            env: &env,
            startup: Startup::new(
                self.demo,
                self.check,
                is_exposed,
                redactor.clone(),
                env.file(),
            ),
            ready_made: take(&mut self.ready_made),
            selected: &selected,
            skip_unconfigured: mode == Mode::Local && selected.is_empty(),
        };
        let domains = Arc::new(Domains::start(start, &mut problems).await);
        let identity = self.identity();
        let store = store::open(
            settings.mcp_store_url.as_ref().map(Secret::expose),
            &identity.name,
            is_exposed,
        );
        let store = problems.take(store).flatten();
        let tasks = store.clone().map(|store| Tasks::new(store, &settings));
        let remainders = (store.clone().zip(tasks.as_ref()))
            .map(|(store, tasks)| Remainders::new(store, &settings, tasks.retention()));
        let mut built_in: Vec<_> = tasks.iter().flat_map(Tasks::tools).collect();
        built_in.extend(remainders.as_ref().map(Remainders::tool));
        if settings.mcp_tool_search {
            #[cfg(feature = "tool-search")]
            built_in.extend(proxies(settings.mcp_read_only).chain([search_tools()]));
            #[cfg(not(feature = "tool-search"))]
            problems.add("MCP_TOOL_SEARCH: this server was built without toolrack's feature `tool-search`; turn it on in Cargo.toml");
        }
        let config = ServerConfig {
            public: names_in(env.get("MCP_PUBLIC_DOMAINS")),
            states: domains.states.clone(),
            read_only: settings.mcp_read_only,
            tool_search: settings.mcp_tool_search,
            max_result: settings.mcp_max_result_chars,
            cuts_results: !self.gives_whole_results,
            has_authentication,
            built_in,
            store,
            env,
            redactor,
            selected,
        };
        let registry = self.registry(domains.clone(), config);
        let shortfall = registry.fill().await;
        for (_, why) in &shortfall.absent {
            tracing::info!(target: "toolrack", "{why}");
        }
        problems.extend(shortfall.problems());
        let catalog = registry.catalog();
        self.check_selection(&registry, &mut problems);
        #[cfg(feature = "http")]
        let http = plan.map(|plan| {
            check_domains(
                &registry.config.public,
                "MCP_PUBLIC_DOMAINS",
                &catalog,
                &mut http_problems,
            );
            let config = Arc::new(plan.finish(&registry, &mut http_problems));
            if mode != Mode::Undecided {
                problems.extend(http_problems.problems().map(str::to_owned));
            }
            http_problems.into_result().map(|()| config)
        });

        let cipher = match problems.into_result() {
            Ok(()) => cipher.expect("no problem was found"),
            Err(problems) => {
                registry.stop().await;
                return Err(problems);
            }
        };
        log_disabled(&catalog, &registry.config);
        let pipeline = Pipeline::new(
            registry,
            Limiter::new(&settings, Rate::new(rate, is_exposed)),
            self.middleware,
            Observers::new(self.observers, domains.states.clone()),
            cipher,
            IgnoredArguments(names_in(settings.mcp_ignored_arguments.as_deref())),
            remainders,
        );
        if let Some(tasks) = &tasks {
            // A file in the user's data directory is opened only at first use.
            let is_eager = mode != Mode::Local && !self.check && settings.mcp_store_url.is_some();
            tasks.attach(&pipeline, is_eager);
        }
        let driver = Driver::new(pipeline, tasks, identity, &settings);
        driver.start_relay(mode != Mode::Local && !self.check).await;
        Ok(Server(Arc::new(Running {
            driver,
            domains,
            shutdown_timeout: (settings.mcp_shutdown_timeout_secs)
                .map(|secs| Duration::from_secs(secs.into())),
            has_shut_down: Default::default(),
            arguments: self.arguments,
            #[cfg(feature = "http")]
            http,
            #[cfg(feature = "http")]
            additions: self.additions,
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
        match self.domains.is_empty() {
            true => names_in(env.get("MCP_DOMAINS")),
            false => self.domains.clone(),
        }
    }

    pub(super) fn registry(&self, domains: Arc<Domains>, config: ServerConfig) -> Arc<Registry> {
        let compiled_in: [Arc<dyn AnyProvider>; 2] = [
            Arc::new(LinkedProvider(domains)),
            Arc::new(StaticProvider(self.definitions.clone())),
        ];
        let providers = compiled_in
            .into_iter()
            .chain(self.providers_in_use(&config.env).cloned());
        let providers = providers.collect();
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
        if catalog.known_domains.is_empty() && self.providers.is_empty() {
            problems.add("no domain is linked: put #[mcp_domain] on a struct, or name its crate in `toolrack::main!(...)` or `toolrack::link!(...)`");
        }
    }
}

fn names_in(list: Option<&str>) -> Vec<String> {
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
            if let Err(reason) = &function.handler {
                tracing::info!(target: "toolrack", domain, tool = function.name(), reason, "disabled");
            } else if function.is_task() && config.store.is_none() {
                let why = match IS_ISOLATE {
                    true => "a Worker has no store",
                    false => "an exposed server has no store unless MCP_STORE_URL names one",
                };
                tracing::warn!(target: "toolrack", domain, tool = function.name(), "a task tool runs as an ordinary call, because {why}");
            }
        }
    }
}
