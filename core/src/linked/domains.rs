//! Starts the linked domains, and stops them.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::{FutureExt, future::join_all};

use super::crates::{served_domains, served_functions};
use crate::{
    api::{
        DomainStates, SchemaFn, StartError, StartFailure, Startup, State, ToolError,
        states::ProvidedStates,
    },
    catalog::TIME_TO_STOP,
    entry::{Build, DomainEntry},
    platform::{Handle, run_at_exit, timeout},
    settings::{Env, KnownSettings, SettingsSchema, StartupError},
    util::catch_panic,
};

/// How often the log says which domain a slow startup is waiting for.
const SLOW_START: Duration = Duration::from_secs(3);

/// The domains that have been started. Dropping it stops them, if nothing has yet.
pub struct StartedDomains {
    pub states: Arc<DomainStates>,
    is_stopped: AtomicBool,
    runtime: Handle,
}

pub struct DomainStartOptions<'a> {
    pub env: &'a Env,
    pub startup: Startup,
    pub provided_states: ProvidedStates,
    /// The domains to start, or none for all of them.
    pub selected: &'a [String],
    /// Whether a domain with none of its settings is disabled, instead of stopping the server.
    pub skip_unconfigured: bool,
}

impl StartedDomains {
    pub fn none() -> Self {
        Self {
            states: Arc::default(),
            is_stopped: AtomicBool::new(false),
            runtime: Handle::current(),
        }
    }

    /// Starts them one after another, in name order.
    pub async fn start(plan: DomainStartOptions<'_>, problems: &mut StartupError) -> Self {
        for type_name in plan.provided_states.repeated() {
            problems.add(format!(
                "`.state(...)` is given more than one `{type_name}`, and a domain has one state; remove all but one"
            ));
        }
        let is_selected = |name: &str| {
            plan.selected
                .iter()
                .any(|wanted| wanted.eq_ignore_ascii_case(name))
        };
        let mut entries: Vec<_> = served_domains().collect();
        entries.retain(|entry| plan.selected.is_empty() || is_selected(entry.name));
        entries.sort_by_key(|entry| entry.name);
        let mut domains = Self::none();
        for entry in entries {
            let state = plan.start_domain(entry, problems).await;
            Arc::make_mut(&mut domains.states)
                .0
                .insert(entry.name, state);
        }
        domains
    }

    /// Tries a domain's store.
    pub async fn check(&self, domain: &str) -> Result<(), ToolError> {
        let entry = served_domains().find(|entry| entry.name == domain);
        match (entry.map(|entry| (entry.build)()), self.states.of(domain)) {
            (Some(Build::FromSettings(starter)), Ok(state)) => {
                catch_panic((starter.check)(&**state)).await?
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn stop(&self) {
        if !self.is_stopped.swap(true, SeqCst) {
            stop_all(self.states.clone()).await;
        }
    }
}

async fn stop_all(states: Arc<DomainStates>) {
    let stops =
        served_domains().filter_map(|entry| match ((entry.build)(), states.of(entry.name)) {
            (Build::FromSettings(starter), Ok(state)) => {
                Some(catch_panic((starter.stop)(&**state)).map(drop).boxed())
            }
            _ => None,
        });
    join_all(stops.collect::<Vec<_>>()).await;
}

/// A router has no `shutdown`, and a startup can be given up. Either may be the last thing that
/// `main` holds, so where other threads can run the stops, this waits for them.
impl Drop for StartedDomains {
    fn drop(&mut self) {
        if *self.is_stopped.get_mut() || self.states.0.is_empty() {
            return;
        }
        let stops = stop_all(self.states.clone());
        run_at_exit(self.runtime.clone(), stops, TIME_TO_STOP);
    }
}

impl DomainStartOptions<'_> {
    /// The domain's state, or why it has none.
    async fn start_domain(
        &self,
        entry: &DomainEntry,
        problems: &mut StartupError,
    ) -> Result<Arc<State>, String> {
        let form = settings_of(entry);
        let mut building = pin!(catch_panic(self.build(entry, form.as_ref())));
        let built = loop {
            match timeout(SLOW_START, building.as_mut()).await {
                Ok(built) => break built,
                Err(_) => {
                    tracing::warn!(target: "toolrack", domain = entry.name, "waiting for a domain to start")
                }
            }
        };
        let is_unconfigured = match (&form, (entry.build)()) {
            (Some(SettingsSchema { variables, .. }), _) => {
                !variables.is_empty()
                    && variables
                        .iter()
                        .all(|variable| !variable.is_chosen(self.env))
            }
            (None, build) => matches!(build, Build::ReadyMadeOnly),
        };
        let (errors, is_skipped) = match built {
            Ok(Ok(state)) => return Ok(state),
            Ok(Err(errors)) => (errors, self.skip_unconfigured && is_unconfigured),
            Err(panicked) => (vec![panicked.into()], false),
        };
        let redactor = self.startup.redactor();
        let reasons = errors.into_iter().map(|StartError(failure)| match failure {
            StartFailure::Disabled(reason) => redactor.redact(reason),
            StartFailure::Fatal(reason) => {
                let reason = redactor.redact(reason);
                if !is_skipped {
                    problems.add_for_domain(entry.name, &reason);
                }
                reason
            }
        });
        Err(reasons.collect::<Vec<_>>().join(" "))
    }

    async fn build(
        &self,
        entry: &DomainEntry,
        form: Option<&SettingsSchema>,
    ) -> Result<Arc<State>, Vec<StartError>> {
        if let Some(state) = self.provided_states.get(entry.name) {
            return Ok(state.clone());
        }
        match ((entry.build)(), form) {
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
                entry.source
            ))]),
        }
    }
}

pub fn settings_of(entry: &DomainEntry) -> Option<SettingsSchema> {
    match (entry.build)() {
        Build::FromSettings(starter) => Some(SettingsSchema::new(starter.settings)),
        _ => None,
    }
}

/// Every setting that the linked code reads, and the `others`.
pub fn known_settings(others: impl Iterator<Item = SchemaFn>) -> KnownSettings {
    let settings = served_domains().filter_map(|domain| match (domain.build)() {
        Build::FromSettings(starter) => Some(starter.settings),
        _ => None,
    });
    let required = served_functions().flat_map(|function| function.options.requires);
    KnownSettings::new(settings.chain(others), required.copied())
}
