//! Startup, which goes on past a problem so that it can report all of them at once.

use std::{sync::Arc, time::Duration};

use super::Builder;
use crate::{
    api::Startup,
    call::{Gauge, Pipeline, Sealer},
    entry::{Build, DOMAINS, FUNCTIONS},
    protocol::{Limits, Protocol},
    registry::{Manifest, Registry, StartPlan, find_domains},
    settings::{GeneralSettings, HttpSettings, Inventory, StartupError, split_list},
    transport::http::{self as web, App, Placement},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// stdio, the command line and tests, where the caller is the local user.
    Local,
    /// HTTP on a port of our own.
    Listening,
    /// HTTP inside someone's app.
    Embedded,
}

pub(crate) struct Started {
    pub protocol: Arc<Protocol>,
    pub shutdown_timeout: Duration,
    web: Option<web::Config>,
}

impl Started {
    pub fn into_app(self) -> Arc<App> {
        App::new(self.protocol, self.web.expect("started in an HTTP mode"))
    }
}

impl Builder {
    /// What would be served, without starting anything.
    pub(crate) fn manifest(&self) -> Result<Manifest, StartupError> {
        let mut problems = StartupError::default();
        let selected = self.selection(self.env().get("MCP_DOMAINS"), &mut problems);
        let manifest = Manifest::collect(self.identity(), &selected, &mut problems);
        problems.into_result().map(|()| manifest)
    }

    fn selection(&self, setting: Option<&str>, problems: &mut StartupError) -> Vec<&'static str> {
        if self.domains.is_empty() {
            find_domains(split_list(setting), "MCP_DOMAINS", problems)
        } else {
            find_domains(
                self.domains.iter().map(String::as_str),
                "--domains",
                problems,
            )
        }
    }

    pub(crate) async fn start(self, mode: Mode) -> Result<Started, StartupError> {
        let mut env = self.env();
        let mut problems = StartupError::default();
        let inventory = inventory();
        inventory.check_names(&self.settings, &mut problems);
        let redactor = inventory.complete(&mut env, self.login.is_some());
        let general = GeneralSettings::load(&env, &mut problems);
        let known_problems = problems.problems().count();
        let selected = self.selection(general.mcp_domains.as_deref(), &mut problems);
        // Without knowing which domains are meant, their problems would be noise.
        if selected.is_empty() && problems.problems().count() > known_problems {
            return Err(problems);
        }
        let manifest = Manifest::collect(self.identity(), &selected, &mut problems);

        let web = (mode != Mode::Local).then(|| {
            let settings = HttpSettings::load(&env, mode == Mode::Listening, &mut problems);
            let placement = match mode {
                Mode::Embedded => Placement::Embedded {
                    local_only: self.local_only,
                },
                _ => Placement::Listening,
            };
            web::Config::new(
                &settings,
                placement,
                &self.base_path,
                self.login,
                &manifest,
                &mut problems,
            )
        });
        let public = match &web {
            Some(web) => web.public_domains.clone(),
            // Off HTTP, only a test's caller can be anonymous, so a mistake here stops nothing.
            None => find_domains(
                split_list(env.get("MCP_PUBLIC_DOMAINS")),
                "",
                &mut StartupError::default(),
            ),
        };
        let plan = StartPlan {
            env: &env,
            startup: Startup::new(
                self.demo,
                web.as_ref().is_some_and(|web| web.exposed),
                redactor,
                env.file(),
            ),
            ready_made: self.ready_made,
            public: &public,
            skip_unconfigured: mode == Mode::Local && selected.is_empty(),
        };
        let registry = Registry::start(manifest, plan, &mut problems).await;
        problems.into_result()?;
        registry.log_disabled();

        let seconds = |seconds: u32| Duration::from_secs(seconds.into());
        let pipeline = Pipeline {
            registry,
            middleware: self.middleware,
            sealer: Sealer::new(&general)?,
            in_flight: Gauge::new(general.mcp_max_in_flight),
            buffered: Gauge::new(general.mcp_max_buffered_bytes),
        };
        let limits = Limits {
            body_bytes: general.mcp_max_body_bytes,
            depth: general.mcp_max_depth,
            buffered: pipeline.buffered.clone(),
        };
        // Hosts send SIGKILL 30 seconds after SIGTERM; a stdio client waits much less.
        let usual_shutdown = if mode == Mode::Local { 5 } else { 25 };
        Ok(Started {
            protocol: Arc::new(Protocol::new(pipeline, limits)),
            shutdown_timeout: seconds(general.mcp_shutdown_timeout_secs.unwrap_or(usual_shutdown)),
            web,
        })
    }
}

fn inventory() -> Inventory {
    let settings = DOMAINS.iter().filter_map(|domain| match (domain.build)() {
        Build::FromSettings(starter) => Some(starter.settings),
        _ => None,
    });
    let required = FUNCTIONS
        .iter()
        .flat_map(|function| function.options.requires);
    Inventory::new(settings, required.copied())
}
