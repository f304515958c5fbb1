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

use super::{
    crates::{served_domains, served_functions},
    instances::DomainInstance,
};
use crate::{
    api::{
        DomainState, DomainStates, SchemaFn, StartError, StartFailure, Startup, ToolError,
        states::ProvidedStates,
    },
    catalog::{Definition, STOP_TIMEOUT, is_selected},
    entry::{Constructor, DomainEntry, FromSettingsFns},
    platform::{Handle, run_at_exit, timeout},
    settings::{Env, KnownSettings, SettingsSchema, StartupError},
    util::catch_panic,
};

/// How often the log says which domain a slow startup is waiting for.
const SLOW_START_INTERVAL: Duration = Duration::from_secs(3);

/// The domains that have been started. Dropping this stops them, unless they have been stopped
/// already.
pub struct StartedDomains {
    pub states: Arc<DomainStates>,
    /// Every instance, started or not.
    pub(super) instances: Arc<Vec<DomainInstance>>,
    /// Why each mount that is not among them cannot be served.
    pub(super) problems: Vec<String>,
    is_stopped: AtomicBool,
    runtime: Handle,
}

/// What is needed to start the linked domains.
pub struct DomainStartOptions<'a> {
    pub env: &'a Env,
    pub startup: Startup,
    pub provided_states: ProvidedStates,
    /// The domains to start. An empty list means all of them.
    pub selected: &'a [String],
    /// Whether a domain with none of its settings is disabled, instead of stopping the server.
    pub skip_unconfigured: bool,
}

impl StartedDomains {
    /// Knows the domains and their mounts, and starts none of them.
    pub fn none(provided: &ProvidedStates) -> Self {
        let mut problems = Vec::new();
        Self {
            states: Arc::default(),
            instances: Arc::new(DomainInstance::all(provided, &mut problems)),
            problems,
            is_stopped: AtomicBool::new(false),
            runtime: Handle::current(),
        }
    }

    /// Starts the selected domains one after another, in name order.
    pub async fn start(options: DomainStartOptions<'_>, problems: &mut StartupError) -> Self {
        for type_name in &options.provided_states.repeated {
            problems.add(format!(
                "`.state(...)` is given more than one `{type_name}`, and a domain has one state; remove all but one, or give the others to `.mount(name, ...)`"
            ));
        }
        let mut domains = Self::none(&options.provided_states);
        let states = Arc::make_mut(&mut domains.states);
        let instances = Arc::get_mut(&mut domains.instances).expect("not shared yet");
        for instance in instances {
            let name = &instance.name;
            if is_selected(options.selected, name) {
                instance.state = options
                    .start_domain(instance, problems)
                    .await
                    .map_err(|why| {
                        let error = format!("The domain `{name}` is disabled. {why}");
                        states.disabled.insert(name.clone(), why);
                        error
                    });
            }
            let type_id = instance.entry.id.type_id;
            if let Some(mount) = &instance.mount {
                if instance.state.is_ok() {
                    states.mounts.insert(name.clone(), mount.clone());
                }
                let domain = instance.entry.id.name;
                let why = || {
                    Err(format!(
                        "The domain `{domain}` has only mounts; give it a struct of its own with `.state(...)`."
                    ))
                };
                states.by_type.entry(type_id).or_insert_with(why);
            } else {
                states.by_type.insert(type_id, instance.state.clone());
            }
        }
        domains
    }

    /// The settings that a domain reads. A mount reads none.
    pub fn settings(&self, domain: &str) -> Option<SettingsSchema> {
        let instance = self.named(domain).filter(|it| it.mount.is_none())?;
        settings_of(instance.entry)
    }

    /// Runs a domain's `FromSettings::check`.
    pub async fn check(&self, domain: &str) -> Result<(), ToolError> {
        match self.named(domain).and_then(lifecycle_of) {
            Some((functions, state)) => catch_panic((functions.check)(state)).await?,
            None => Ok(()),
        }
    }

    pub(super) async fn stop(&self) {
        if !self.is_stopped.swap(true, SeqCst) {
            stop_all(self.instances.clone()).await;
        }
    }

    fn named(&self, name: &str) -> Option<&DomainInstance> {
        self.instances.iter().find(|instance| instance.name == name)
    }
}

/// The `check` and `stop` of an instance that has started, if its domain has them.
fn lifecycle_of(instance: &DomainInstance) -> Option<(FromSettingsFns, &DomainState)> {
    let state = instance.state.as_deref().ok()?;
    match (instance.entry.build)() {
        Constructor::FromSettings(functions) => Some((functions, state)),
        _ => None,
    }
}

async fn stop_all(instances: Arc<Vec<DomainInstance>>) {
    let stops = instances.iter().filter_map(lifecycle_of);
    let stops =
        stops.map(|(functions, state)| catch_panic((functions.stop)(state)).map(drop).boxed());
    join_all(stops.collect::<Vec<_>>()).await;
}

/// Stops the domains of a server that was never shut down: a router has no `shutdown`, and a
/// startup can be abandoned. This may be the last thing that `main` drops, so it waits for the
/// domains if the runtime has other threads to run them.
impl Drop for StartedDomains {
    fn drop(&mut self) {
        if *self.is_stopped.get_mut() || self.instances.iter().all(|it| it.state.is_err()) {
            return;
        }
        let stops = stop_all(self.instances.clone());
        run_at_exit(self.runtime.clone(), stops, STOP_TIMEOUT);
    }
}

impl DomainStartOptions<'_> {
    /// The domain's state, or why it has none.
    async fn start_domain(
        &self,
        instance: &DomainInstance,
        problems: &mut StartupError,
    ) -> Result<Arc<DomainState>, String> {
        if let Some(mount) = &instance.mount {
            return Ok(mount.state.clone());
        }
        let entry = instance.entry;
        let schema = settings_of(entry);
        let mut building = pin!(catch_panic(self.build(entry, schema.as_ref())));
        let built = loop {
            match timeout(SLOW_START_INTERVAL, building.as_mut()).await {
                Ok(built) => break built,
                Err(_) => {
                    tracing::warn!(target: "toolrack", domain = instance.name, "waiting for a domain to start")
                }
            }
        };
        let is_unconfigured = match (&schema, (entry.build)()) {
            (Some(SettingsSchema { variables, .. }), _) => {
                !variables.is_empty() && !variables.iter().any(|it| it.is_chosen(self.env))
            }
            (None, build) => matches!(build, Constructor::ProvidedOnly),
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
                    problems.add_for_domain(&instance.name, &reason);
                }
                reason
            }
        });
        Err(reasons.collect::<Vec<_>>().join(" "))
    }

    async fn build(
        &self,
        entry: &DomainEntry,
        schema: Option<&SettingsSchema>,
    ) -> Result<Arc<DomainState>, Vec<StartError>> {
        if let Some(state) = self.provided_states.by_type.get(&entry.id.type_id) {
            return Ok(state.clone());
        }
        match ((entry.build)(), schema) {
            (Constructor::WithoutSettings(unit), _) => Ok(unit()),
            (Constructor::FromSettings(functions), Some(schema)) => {
                let (settings, problems) = schema.read(self.env);
                if !problems.is_empty() {
                    return Err(problems.into_iter().map(StartError::new).collect());
                }
                (functions.start)(settings, &self.startup)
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

/// The settings struct of a domain that implements `FromSettings`.
fn settings_of(entry: &DomainEntry) -> Option<SettingsSchema> {
    match (entry.build)() {
        Constructor::FromSettings(functions) => Some(SettingsSchema::new(functions.settings)),
        _ => None,
    }
}

/// Every setting that the linked code reads, with the `others` and those that `definitions` require.
pub fn known_settings(
    others: impl Iterator<Item = SchemaFn>,
    definitions: &[Definition],
) -> KnownSettings {
    let schemas = served_domains()
        .filter_map(settings_of)
        .chain(others.map(SettingsSchema::new));
    let linked = served_functions().flat_map(|function| function.options.requires);
    let given = definitions.iter().flat_map(|it| &it.spec.notes.requires);
    KnownSettings::new(schemas, linked.copied().chain(given.map(String::as_str)))
}
