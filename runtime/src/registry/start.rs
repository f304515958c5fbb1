//! Starts the domains of a [`Manifest`], and stops them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;

use super::{Domain, DomainManifest, Function, Manifest, Primitive, Registry};
use crate::{
    api::{StartError, StartFailure, Startup},
    entry::{Build, State},
    settings::{Env, StartupError, Variable},
};

const TIME_TO_STOP: Duration = Duration::from_secs(3);

pub(crate) struct StartPlan<'a> {
    pub env: &'a Env,
    pub startup: Startup,
    pub ready_made: HashMap<&'static str, Arc<State>>,
    pub public: &'a [&'static str],
    /// Whether a domain with none of its settings is disabled, instead of stopping the server.
    pub skip_unconfigured: bool,
}

impl Registry {
    pub async fn start(
        manifest: Manifest,
        plan: StartPlan<'_>,
        problems: &mut StartupError,
    ) -> Self {
        let mut registry = Self {
            name: manifest.name,
            version: manifest.version,
            domains: Vec::new(),
            named: Default::default(),
            resources: Vec::new(),
            redactor: plan.startup.redactor(),
        };
        for domain in manifest.domains {
            let state = plan.start_domain(&domain, problems).await;
            registry.add(domain, state, &plan);
        }
        registry
            .resources
            .sort_by_key(|resource| resource.template.as_ref().map(|t| t.generality()));
        registry
    }

    fn add(
        &mut self,
        domain: DomainManifest,
        state: Result<Arc<State>, String>,
        plan: &StartPlan<'_>,
    ) {
        let public = plan.public.contains(&domain.entry.name);
        let functions = (domain.functions.into_iter())
            .map(|definition| Arc::new(Function::new(definition, &state, public, plan.env)));
        let functions: Vec<_> = functions.collect();
        for function in &functions {
            let primitive = function.primitive();
            self.named[primitive as usize].insert(function.entry.name, function.clone());
            if primitive == Primitive::Resource {
                self.resources.push(function.clone());
            }
        }
        self.domains.push(Domain {
            entry: domain.entry,
            state,
            public,
            functions,
        });
    }

    pub async fn stop(&self) {
        let stops = self.domains.iter().filter_map(|domain| {
            match ((domain.entry.build)(), &domain.state) {
                (Build::FromSettings(starter), Ok(state)) => Some((starter.stop)(&**state)),
                _ => None,
            }
        });
        if tokio::time::timeout(TIME_TO_STOP, join_all(stops))
            .await
            .is_err()
        {
            tracing::warn!(target: "toolrack", "a domain did not stop in time");
        }
    }

    pub fn log_disabled(&self) {
        for domain in &self.domains {
            let name = domain.entry.name;
            if let Err(reason) = &domain.state {
                tracing::info!(target: "toolrack", domain = name, reason, "domain disabled");
                continue;
            }
            for function in &domain.functions {
                if let Err(reason) = &function.state {
                    let tool = function.entry.name;
                    tracing::info!(target: "toolrack", domain = name, tool, reason, "disabled");
                }
            }
        }
    }
}

impl DomainManifest {
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.settings.iter().flat_map(|form| &form.variables)
    }
}

impl StartPlan<'_> {
    /// The domain's state, or why it has none.
    async fn start_domain(
        &self,
        domain: &DomainManifest,
        problems: &mut StartupError,
    ) -> Result<Arc<State>, String> {
        let reasons = match self.build(domain).await {
            Ok(state) => return Ok(state),
            Err(errors) => errors,
        };
        let unconfigured = domain.variables().all(|v| self.env.get(&v.name).is_none());
        let reasons = reasons
            .into_iter()
            .map(|StartError(failure)| match failure {
                StartFailure::Disabled(reason) => self.startup.redactor().redact(reason),
                StartFailure::Fatal(reason) => {
                    let reason = self.startup.redactor().redact(reason);
                    if !(self.skip_unconfigured && unconfigured) {
                        problems.add_for_domain(domain.entry.name, &reason);
                    }
                    reason
                }
            });
        Err(reasons.collect::<Vec<_>>().join(" "))
    }

    async fn build(&self, domain: &DomainManifest) -> Result<Arc<State>, Vec<StartError>> {
        if let Some(state) = self.ready_made.get(domain.entry.name) {
            return Ok(state.clone());
        }
        match ((domain.entry.build)(), &domain.settings) {
            (Build::Unit(unit), _) => Ok(unit()),
            (Build::FromSettings(starter), Some(form)) => {
                let (settings, problems) = form.read(self.env);
                if !problems.is_empty() {
                    return Err(problems.into_iter().map(StartError::new).collect());
                }
                (starter.start)(settings, &self.startup)
                    .await
                    .map_err(|error| vec![error])
            }
            _ => Err(vec![StartError::new(format!(
                "Nothing builds the struct at {}. Implement `Default` or `FromSettings` for it, or pass one to `Server::builder().state(...)`.",
                domain.entry.source
            ))]),
        }
    }
}
