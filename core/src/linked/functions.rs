//! Turns each linked entry into a definition.

use std::{cell::OnceCell, sync::Arc};

use futures_util::future::{BoxFuture, ready};
use serde_json::{Map, Value};
use toolrack_schema::{Input, Problems};

use super::{
    adapters::adapt,
    crates::{check_linked, functions_of, library_of},
    domains::StartedDomains,
    events::filter_of,
    instances::{DomainInstance, duplicates},
    skills,
};
use crate::{
    api::{Ctx, DomainState, Icon, Json, ToolError, ToolOutput, output::CallResult},
    catalog::{
        AppOptions, Definition, Example, Handler, Listing, Primitive, Provider, ResourceLocation,
        Spec,
    },
    entry::{CompleteFn, EntryOptions, FunctionEntry, FunctionKind, ShimArguments},
    util::decode,
};

/// The provider of everything that is compiled in.
pub struct LinkedProvider {
    pub domains: Arc<StartedDomains>,
    /// What `Builder::tool` was given.
    pub definitions: Vec<Definition>,
}

impl Provider for LinkedProvider {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        check_linked(&mut listing.problems);
        listing.problems.extend_from_slice(&self.domains.problems);
        let instances = self.domains.instances.iter();
        let duplicates = duplicates(instances.clone().filter(|it| listing.serves(&it.name)));
        listing.problems.extend(duplicates);
        for domain in instances {
            listing.domain(&domain.name, domain.entry.instructions);
            // A skill's text names the tools of the domain itself, so a mount does not repeat it.
            for skill in domain
                .entry
                .skills
                .iter()
                .filter(|_| domain.mount.is_none())
            {
                for file in skills::files_of(skill, domain) {
                    listing.add(file);
                }
            }
            for entry in functions_of(domain.entry.id) {
                if listing.serves(&domain.name) {
                    listing.add(define(entry, domain, listing));
                    continue;
                }
                // It is not served, but a provider that yields still leaves it its name, unless a
                // prefix has made that too long.
                let unserved = Definition::new(basic_spec(entry, domain));
                if unserved.check().is_ok() {
                    listing.add(unserved);
                }
            }
        }
        for definition in &self.definitions {
            listing.add(definition.clone());
        }
        Ok(())
    }

    fn name(&self) -> &str {
        ""
    }

    fn changes(&self) -> bool {
        false
    }

    async fn stop(&self) {
        self.domains.stop().await;
    }
}

/// The part of a function's spec that identifies it. Making it runs none of the user's code.
fn basic_spec(entry: &FunctionEntry, domain: &DomainInstance) -> Spec {
    let primitive = match entry.kind {
        FunctionKind::Tool { .. } => Primitive::Tool,
        FunctionKind::Prompt => Primitive::Prompt,
        FunctionKind::Resource { .. } => Primitive::Resource,
        FunctionKind::Event { .. } => Primitive::Event,
    };
    let prefix = domain.prefix_for(entry);
    let name = format!("{prefix}{}", entry.name);
    let mut spec = Spec::new(primitive, &domain.name, name, entry.description);
    spec.mount.clone_from(&domain.mount);
    spec.notes.prefix = prefix;
    spec.notes.library = library_of(&entry.source);
    spec.notes.source = entry.source.to_string();
    if let FunctionKind::Event { payload, .. } = entry.kind {
        spec.payload_type = Some(payload.id);
    }
    if let FunctionKind::Resource { uri, mime_type } = entry.kind {
        let uri = spec
            .mount
            .as_ref()
            .map_or(uri.into(), |mount| mount.uri(uri));
        let location = ResourceLocation::new(uri.into_owned(), mime_type);
        spec.location = Some(location.expect("the macro has checked the URI"));
    }
    spec
}

fn define(entry: &'static FunctionEntry, domain: &DomainInstance, listing: &Listing) -> Definition {
    let mut definition = Definition::new(describe(entry, domain));
    let input = match entry.options.input_schema {
        Some(schema) => Input::hand_written(schema()),
        None => Input::of_params(entry.params),
    };
    if let Ok(input) = &input {
        let is_excused = entry.options.allow.contains(&"unchecked");
        let unchecked = input.unchecked().iter().filter(|_| !is_excused);
        for found in input.unreadable().iter().chain(unchecked) {
            tracing::warn!(target: "toolrack", "in `{}`, `{}` {}", definition.spec.name, found.path, found.message);
        }
    }
    definition.set_input(input);
    if let FunctionKind::Tool { output, extension } = entry.kind {
        definition.spec.result_extension = extension;
        if let Some(schema) = output {
            definition.set_output(toolrack_schema::Output::of_type(schema));
        }
    }
    if let FunctionKind::Event { payload, .. } = entry.kind {
        definition.set_output(toolrack_schema::Output::of_type(payload.schema));
    }
    definition.app = app_options(entry.options);
    if definition.app.page.is_some() {
        definition.app.renamed_tools = domain.renamed_tools(entry);
    }
    // The domain's own `enabled` and `timeout` functions may count on the required settings.
    let state = domain.state.clone().and_then(|state| {
        listing.check_requires(&definition.spec)?;
        check_enabled(entry, &domain.name, &*state)?;
        Ok(state)
    });
    definition.handler = state.map(|state| {
        if let Some(timeout) = entry.options.timeout_from_state {
            definition.spec.options.timeout = Some(timeout(&*state));
        }
        for param in entry.params {
            if let Some(complete) = param.options.complete {
                let completer = Arc::new(CompleterHandler {
                    complete,
                    state: state.clone(),
                });
                definition
                    .completers
                    .push((param.name.to_owned(), completer));
            }
        }
        definition.filter = filter_of(entry, &definition.spec, &state);
        let input = definition.spec.input.clone();
        let handler = ShimHandler {
            entry,
            state,
            input,
        };
        adapt(entry, domain.mount.as_ref(), Arc::new(handler))
    });
    definition
}

/// The part of a function's spec that cannot fail and does not need its domain's state.
fn describe(entry: &FunctionEntry, domain: &DomainInstance) -> Spec {
    let options = entry.options;
    let mut spec = basic_spec(entry, domain);
    if let Some(title) = entry.title {
        // People approve a call by its title, so that must say which of two it is.
        spec.title = match spec.notes.prefix.strip_suffix('_') {
            Some(prefix) => format!("{title} ({prefix})"),
            None => title.to_owned(),
        };
    }
    if let Some(note) = options.deprecated {
        spec.deprecate(note);
    }
    spec.options = options.tool;
    for (request, json) in options.examples {
        // Only JSON that is nested too deeply fails here, and the check of examples refuses a null.
        let arguments = decode(json.as_bytes()).unwrap_or_default();
        spec.examples.push(Example::new(request, arguments));
    }
    if let Some(location) = &mut spec.location {
        location.annotations = options.annotations.map(|annotations| annotations());
        location.changes = options.changes;
    }
    spec.meta = options.meta.map(|meta| meta());
    if let Some((bytes, mime_type)) = options.icon {
        spec.icons.push(Icon::new(bytes, mime_type));
    }
    spec.scope = options.scope.map(|scope| match &domain.mount {
        Some(mount) => mount.name.scope(scope).into_owned(),
        None => scope.to_owned(),
    });
    spec.notes.requires = to_strings(options.requires);
    spec.notes.has_enabled_fn = options.enabled.is_some();
    spec.notes.has_timeout_from_state = options.timeout_from_state.is_some();
    spec.notes.allow = to_strings(options.allow);
    if options.input_schema.is_none() {
        let undocumented = entry.params.iter().filter(|it| it.description.is_empty());
        spec.notes.undocumented = Some(undocumented.map(|param| param.name).collect());
    }
    spec
}

fn app_options(options: &EntryOptions) -> AppOptions {
    let mut app = AppOptions {
        app_only: options.app_only,
        ..AppOptions::default()
    };
    if let Some(entry) = options.app {
        app.page = Some(entry.page.to_owned());
        app.connect_domains = to_strings(entry.connect_domains);
        app.resource_domains = to_strings(entry.resource_domains);
        app.frame_domains = to_strings(entry.frame_domains);
    }
    app
}

fn to_strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

/// Runs the function's `enabled` option, and says why it is disabled if it is.
fn check_enabled(entry: &FunctionEntry, domain: &str, state: &DomainState) -> Result<(), String> {
    match entry.options.enabled.map(|enabled| enabled(state)) {
        Some(Err(reason)) if reason.is_empty() => Err(format!(
            "The settings of the `{domain}` domain turn it off."
        )),
        Some(Err(reason)) => Err(reason),
        Some(Ok(())) | None => Ok(()),
    }
}

/// Calls a linked function through its shim.
struct ShimHandler {
    entry: &'static FunctionEntry,
    state: Arc<DomainState>,
    input: Arc<Input>,
}

impl Handler for ShimHandler {
    fn call<'a>(&'a self, ctx: &'a Ctx, arguments: &'a Value) -> BoxFuture<'a, CallResult> {
        let no_arguments = Map::new();
        let args = ShimArguments {
            params: self.entry.params,
            input: &self.input,
            values: arguments.as_object().unwrap_or(&no_arguments),
            error: OnceCell::new(),
        };
        (self.entry.shim)(&*self.state, ctx, &args).unwrap_or_else(|| {
            let error = args
                .error
                .into_inner()
                .expect("`take` has stored its error");
            let error = ToolError::invalid_arguments(Problems::from(error));
            Box::pin(ready(Err(error)))
        })
    }
}

/// Calls the `complete` function of one of a linked function's arguments.
struct CompleterHandler {
    complete: CompleteFn,
    state: Arc<DomainState>,
}

impl Handler for CompleterHandler {
    fn call<'a>(&'a self, ctx: &'a Ctx, typed: &'a Value) -> BoxFuture<'a, CallResult> {
        let typed = typed.as_str().unwrap_or_default().to_owned();
        let values = (self.complete)(&*self.state, ctx, typed);
        Box::pin(async { Json(values.await?).into_output() })
    }
}
