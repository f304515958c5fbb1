//! Sets up a server's extensions, and merges what they add.

use std::{collections::HashMap, sync::Arc};

use super::{
    builder::{Extension, Hooks},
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
    builder::{HttpHooks, RequestCheck},
    server::ServerParts,
};

/// All extensions of one server, with their settings applied.
#[derive(Default)]
pub struct Extensions {
    pub hooks: Hooks,
    pub protocol: Vec<ProtocolHooks>,
}

/// The settings that an extension reads.
pub fn schemas_of(extension: &Extension) -> impl Iterator<Item = SchemaFn> {
    extension.setups.iter().map(|setup| setup.schema)
}

impl Extensions {
    pub fn set_up(
        extensions: Vec<Extension>,
        env: &Env,
        server: &ServerHandle,
        problems: &mut StartupError,
    ) -> Self {
        let mut all = Self::default();
        for extension in extensions {
            match configure(extension, env, server) {
                Ok(Some(extension)) => all.add(extension),
                Ok(None) => {}
                Err(found) => problems.extend(found),
            }
        }
        all.check_names(problems);
        all
    }

    fn add(&mut self, extension: Extension) {
        let Hooks {
            catalog,
            call,
            http,
            background,
            on_shutdown,
        } = extension.hooks;
        let all = &mut self.hooks;
        all.catalog.built_in.extend(catalog.built_in);
        all.catalog.claimed_options.extend(catalog.claimed_options);
        all.catalog.on_definition.extend(catalog.on_definition);
        all.catalog.list_filters.extend(catalog.list_filters);
        all.call.middleware.extend(call.middleware);
        all.call.observers.extend(call.observers);
        all.call.on_call.extend(call.on_call);
        all.call.on_result.extend(call.on_result);
        all.call.runners.extend(call.runners);
        all.http.routes.extend(http.routes);
        all.http.authenticators.extend(http.authenticators);
        all.http.checks.extend(http.checks);
        all.background.extend(background);
        all.on_shutdown.extend(on_shutdown);
        self.protocol.push(extension.protocol);
    }

    fn check_names(&self, problems: &mut StartupError) {
        let mut owners = HashMap::new();
        for extension in &self.protocol {
            let id = extension.id;
            let is_ours = matches!(
                id,
                "io.modelcontextprotocol/ui" | "io.modelcontextprotocol/skills"
            );
            let methods = extension.methods.iter().map(|&(name, _)| {
                (
                    "method",
                    name,
                    Method::is_built_in(name) || name.starts_with("notifications/"),
                )
            });
            let filters = extension
                .listen_filters
                .iter()
                .map(|&(key, _)| ("listener's filter", key, ListenFilter::is_built_in(key)));
            for (kind, name, is_built_in) in [("id", id, is_ours)]
                .into_iter()
                .chain(methods)
                .chain(filters)
            {
                let owner = match owners.insert((kind, name), id) {
                    Some(other) => format!("the extension `{other}`"),
                    None if is_built_in => "MCP itself".to_owned(),
                    None => continue,
                };
                problems.add(format!(
                    "the extension `{id}` cannot have the {kind} `{name}`, which belongs to {owner}"
                ));
            }
        }
        for tool in &self.hooks.catalog.built_in {
            let mut definition = tool.definition.clone();
            definition.spec.domain = "any".to_owned();
            problems.take(
                definition
                    .check()
                    .and_then(|()| self.hooks.catalog.apply(&mut definition)),
            );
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
                functions.extend(
                    problems
                        .take(function)
                        .map(|function| (*name, Arc::new(function))),
                );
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

/// Runs an extension's steps that wait for settings. `None` means that it has disabled itself.
pub fn configure(
    mut extension: Extension,
    env: &Env,
    server: &ServerHandle,
) -> Result<Option<Extension>, Vec<String>> {
    let id = extension.id();
    while !extension.setups.is_empty() {
        let setup = extension.setups.remove(0);
        let (settings, problems) = SettingsSchema::new(setup.schema).read(env);
        if !problems.is_empty() {
            return Err(problems);
        }
        extension = match (setup.configure)(extension, settings, server) {
            Ok(extension) => extension,
            Err(StartError(StartFailure::Fatal(why))) => {
                return Err(vec![server.redactor().redact(why)]);
            }
            Err(StartError(StartFailure::Disabled(why))) => {
                let reason = server.redactor().redact(why);
                tracing::info!(target: "toolrack", extension = id, reason, "extension disabled");
                return Ok(None);
            }
        };
    }
    Ok(Some(extension))
}
