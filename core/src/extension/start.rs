//! Sets up a server's extensions, and merges what they add.

use std::{collections::HashMap, sync::Arc};

use super::{
    builder::{Extension, ExtensionParts},
    server::ServerHandle,
};
use crate::{
    api::{SchemaFn, StartError, StartFailure},
    catalog::{Function, ServerConfig},
    connection::{Driver, MethodHandler, ProtocolHooks},
    settings::{Env, SettingsSchema, StartupError},
    wire::params::{ListenFilter, Method},
};

pub use super::{
    builder::{HttpHooks, RequestCheck, ServiceCheck},
    server::ServerParts,
};

/// All extensions of one server, with their settings applied.
#[derive(Default)]
pub struct Extensions {
    pub hooks: ExtensionParts,
    pub protocol: Vec<ProtocolHooks>,
}

/// The settings that an extension reads.
pub fn schemas_of(extension: &Extension) -> impl Iterator<Item = SchemaFn> {
    extension.settings_steps.iter().map(|step| step.schema)
}

impl Extensions {
    /// Runs an extension's steps that wait for settings, and adds it unless it disables itself.
    /// Returns false if it has failed.
    pub fn set_up(
        &mut self,
        mut extension: Extension,
        env: &Env,
        server: &ServerHandle,
        problems: &mut StartupError,
    ) -> bool {
        let id = extension.id();
        while !extension.settings_steps.is_empty() {
            let step = extension.settings_steps.remove(0);
            let (settings, found) = SettingsSchema::new(step.schema).read(env);
            if !found.is_empty() {
                problems.extend(found);
                return false;
            }
            let authenticates = !extension.hooks.http.authenticators.is_empty();
            extension = match (step.configure)(extension, settings, server) {
                Ok(extension) => extension,
                // Without its authenticator, a server on loopback would let everybody in.
                Err(StartError(StartFailure::Disabled(why))) if authenticates => {
                    let why = server.redactor().redact(why);
                    problems.add(format!(
                        "the extension `{id}` authenticates, so it cannot be disabled: {why}"
                    ));
                    return false;
                }
                Err(StartError(StartFailure::Fatal(why))) => {
                    problems.add(server.redactor().redact(why));
                    return false;
                }
                Err(StartError(StartFailure::Disabled(why))) => {
                    let reason = server.redactor().redact(why);
                    tracing::info!(target: "toolrack", extension = id, reason, "extension disabled");
                    return true;
                }
            };
        }
        self.add(extension);
        true
    }

    fn add(&mut self, extension: Extension) {
        let new = extension.hooks;
        let all = &mut self.hooks;
        all.catalog.built_in.extend(new.catalog.built_in);
        all.catalog
            .claimed_options
            .extend(new.catalog.claimed_options);
        all.catalog.on_definition.extend(new.catalog.on_definition);
        all.catalog.list_filters.extend(new.catalog.list_filters);
        all.catalog.shared.extend(new.catalog.shared);
        all.call.middleware.extend(new.call.middleware);
        all.call.observers.extend(new.call.observers);
        all.call.on_call.extend(new.call.on_call);
        all.call.on_result.extend(new.call.on_result);
        all.call.runners.extend(new.call.runners);
        all.http.routes.extend(new.http.routes);
        all.http.authenticators.extend(new.http.authenticators);
        all.http.checks.extend(new.http.checks);
        all.background.extend(new.background);
        all.on_shutdown.extend(new.on_shutdown);
        all.service_checks.extend(new.service_checks);
        self.protocol.push(extension.protocol);
    }

    /// Reports each name that is taken, and each built-in tool that is not valid.
    pub fn check_names(&self, problems: &mut StartupError) {
        let mut owners = HashMap::new();
        for extension in &self.protocol {
            let id = extension.id;
            let is_ours = matches!(
                id,
                "io.modelcontextprotocol/ui" | "io.modelcontextprotocol/skills"
            );
            let mut claim = |kind, name, is_built_in| {
                let owner = match owners.insert((kind, name), id) {
                    Some(other) => format!("the extension `{other}`"),
                    None if is_built_in => "MCP itself".to_owned(),
                    None => return,
                };
                problems.add(format!(
                    "the extension `{id}` cannot have the {kind} `{name}`, which belongs to {owner}"
                ));
            };
            claim("id", id, is_ours);
            for &(name, _) in &extension.methods {
                let is_built_in = Method::is_built_in(name) || name.starts_with("notifications/");
                claim("method", name, is_built_in);
            }
            for &(key, _) in &extension.listen_filters {
                claim("listener's filter", key, ListenFilter::is_built_in(key));
            }
        }
        for tool in &self.hooks.catalog.built_in {
            let mut definition = tool.definition.clone();
            definition.spec.domain = "any".to_owned();
            let checked = definition.check();
            problems.take(checked.and_then(|()| self.hooks.catalog.apply(&mut definition)));
        }
    }

    /// By name, the methods that run through the pipeline.
    pub fn method_functions(
        &self,
        config: &ServerConfig,
        problems: &mut StartupError,
    ) -> HashMap<&'static str, Arc<Function>> {
        let mut functions = HashMap::new();
        for (name, handler) in self.protocol.iter().flat_map(|it| &it.methods) {
            if let MethodHandler::Call(definition) = handler {
                let function = Function::new((**definition).clone(), "", config, Arc::default());
                if let Some(function) = problems.take(function) {
                    functions.insert(*name, Arc::new(function));
                }
            }
        }
        functions
    }

    /// Gives the extensions their server, and starts their background work.
    pub fn start(&self, server: &ServerHandle, driver: &Arc<Driver>) {
        server.0.driver.get_or_init(|| Arc::downgrade(driver));
        for work in &self.hooks.background {
            driver.spawn_background(work(server.clone()));
        }
    }
}
