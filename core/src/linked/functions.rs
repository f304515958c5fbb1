//! Turns each linked entry into a definition.

use std::{cell::OnceCell, collections::HashMap, sync::Arc};

use futures_util::future::{BoxFuture, ready};
use serde_json::{Map, Value};
use toolrack_schema::{Input, Problems};

use super::{
    adapters::adapt,
    crates::{check_linked, served_domains, served_functions},
    domains::StartedDomains,
    embedded,
};
use crate::{
    api::{Ctx, Icon, Json, Output, State, ToolError, ToolOutput},
    catalog::{
        AuthorNotes, Definition, Handler, Listing, Location, Primitive, Provider, ReservedName,
        Spec, UriTemplate,
    },
    entry::{Args, CompleteFn, FunctionEntry, Kind},
};

pub struct LinkedProvider(pub Arc<StartedDomains>);

impl Provider for LinkedProvider {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        check_linked(&mut listing.problems);
        // The compiler finds most duplicates, but not those of a crate that is linked only indirectly.
        let mut sources = HashMap::new();
        for domain in served_domains() {
            let (name, source) = (domain.name, domain.source);
            listing.domain(name, domain.instructions);
            for file in (domain.skills.iter()).flat_map(|skill| embedded::files_of(skill, domain)) {
                listing.add(file);
            }
            if let Some(first) = sources.insert(name.replace('-', "_"), source) {
                let problem =
                    format!("the domain `{name}` is defined twice: at {first} and at {source}");
                listing.problems.push(problem);
            }
        }
        for entry in served_functions() {
            if listing.serves(entry.domain) {
                let state = self.0.states.of(entry.domain).cloned();
                let mut definition = define(entry, state, listing);
                if let Some(page) = embedded::link_app(&mut definition, entry.options) {
                    listing.add(page);
                }
                listing.add(definition);
            } else {
                listing.unserved.push(reserved(entry));
            }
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
        self.0.stop().await;
    }
}

fn primitive_of(entry: &FunctionEntry) -> Primitive {
    match entry.kind {
        Kind::Tool { .. } => Primitive::Tool,
        Kind::Prompt => Primitive::Prompt,
        Kind::Resource { .. } => Primitive::Resource,
    }
}

fn location_of(entry: &FunctionEntry) -> Option<Location> {
    let Kind::Resource { uri, mime_type } = entry.kind else {
        return None;
    };
    Some(Location {
        uri: uri.to_owned(),
        template: Arc::new(UriTemplate::parse(uri).expect("the macro has checked it")),
        mime_type: mime_type.to_owned(),
        annotations: entry.options.annotations.map(|annotations| annotations()),
        changes: entry.options.changes,
    })
}

fn reserved(entry: &FunctionEntry) -> ReservedName {
    ReservedName {
        primitive: primitive_of(entry),
        name: entry.name.to_owned(),
        uri: location_of(entry).map(|at| (at.uri, at.template.shape())),
        source: entry.source.to_string(),
    }
}

fn define(
    entry: &'static FunctionEntry,
    state: Result<Arc<State>, String>,
    listing: &Listing,
) -> Definition {
    let mut definition = Definition::new(describe(entry));
    let input = match entry.options.input_schema {
        Some(schema) => Input::hand_written(schema()),
        None => Input::of_params(entry.params),
    };
    if let Some(input) = definition.take(input) {
        let is_excused = entry.options.allow.contains(&"unchecked");
        let unchecked = input.unchecked().iter().filter(|_| !is_excused);
        for found in input.unreadable().iter().chain(unchecked) {
            let (name, path) = (&definition.spec.name, &found.path);
            tracing::warn!(target: "toolrack", "in `{name}`, `{path}` {}", found.message);
        }
        definition.spec.input = Arc::new(input);
    }
    if let Kind::Tool {
        output: Some(schema),
    } = entry.kind
    {
        definition.spec.output = definition
            .take(toolrack_schema::Output::of_type(schema))
            .map(Arc::new);
    }
    let state = state.and_then(|state| check_enabled(entry, &*state, listing).map(|()| state));
    definition.handler = state.map(|state| {
        if let Some(timeout) = entry.options.timeout_from_state {
            definition.spec.options.timeout = Some(timeout(&*state));
        }
        for param in entry.params {
            if let Some(offer) = param.options.complete {
                let completer = Arc::new(Completer {
                    offer,
                    state: state.clone(),
                });
                definition
                    .completers
                    .push((param.name.to_owned(), completer));
            }
        }
        let input = definition.spec.input.clone();
        let shimmed = ShimHandler {
            entry,
            state,
            input,
        };
        adapt(entry, Arc::new(shimmed))
    });
    definition
}

/// All of its spec that cannot fail and needs no state.
fn describe(entry: &FunctionEntry) -> Spec {
    let options = entry.options;
    let (domain, name, description) = (
        entry.domain.into(),
        entry.name.into(),
        entry.description.into(),
    );
    let mut spec = Spec::new(primitive_of(entry), domain, name, description);
    if let Some(title) = entry.title {
        spec.title = title.to_owned();
    }
    if let Some(note) = options.deprecated {
        spec.deprecate(note);
    }
    spec.options = options.common;
    spec.location = location_of(entry);
    spec.meta = options.meta.map(|meta| meta());
    spec.icons.extend(
        options
            .icon
            .map(|(bytes, mime_type)| Icon::new(bytes, mime_type)),
    );
    spec.scope = options.scope.map(str::to_owned);
    let undocumented = entry
        .params
        .iter()
        .filter(|param| param.description.is_empty());
    spec.notes = AuthorNotes {
        source: entry.source.to_string(),
        requires: options.requires,
        has_enabled_fn: options.enabled.is_some(),

        has_timeout_from_state: options.timeout_from_state.is_some(),
        allow: options.allow.iter().map(|&rule| rule.to_owned()).collect(),
        undocumented: (options.input_schema.is_none())
            .then(|| undocumented.map(|param| param.name).collect()),
    };
    spec
}

fn check_enabled(entry: &FunctionEntry, state: &State, listing: &Listing) -> Result<(), String> {
    let mut unset = entry.options.requires.to_vec();
    unset.retain(|name| listing.setting(name).is_none());
    if !unset.is_empty() {
        return Err(format!(
            "Set {} on the server to enable it.",
            unset.join(" and ")
        ));
    }
    match entry.options.enabled.map(|enabled| enabled(state)) {
        Some(Err(reason)) if reason.is_empty() => Err(format!(
            "The settings of the `{}` domain turn it off.",
            entry.domain
        )),
        Some(Err(reason)) => Err(reason),
        Some(Ok(())) | None => Ok(()),
    }
}

struct ShimHandler {
    entry: &'static FunctionEntry,
    state: Arc<State>,
    input: Arc<Input>,
}

impl Handler for ShimHandler {
    fn call<'a>(
        &'a self,
        ctx: &'a Ctx,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>> {
        let call_with = |arguments: &Value| {
            let none = Map::new();
            let (params, values) = (self.entry.params, arguments.as_object().unwrap_or(&none));
            let args = Args {
                params,
                input: &self.input,
                values,
                error: OnceCell::new(),
            };
            let running = (self.entry.shim)(&*self.state, ctx, &args);
            running.ok_or_else(|| args.error.into_inner().expect("`take` has left its reason"))
        };
        // `3.0` is an integer to the schema but not to serde, so validation lets it through.
        let retry = |error| {
            let mut arguments = arguments.clone();
            match self.input.retype(&mut arguments) {
                true => call_with(&arguments),
                false => Err(error),
            }
        };
        let refuse = |error| {
            Box::pin(ready(Err(ToolError::invalid_arguments(Problems::from(
                error,
            ))))) as _
        };
        call_with(arguments).or_else(retry).unwrap_or_else(refuse)
    }
}

struct Completer {
    offer: CompleteFn,
    state: Arc<State>,
}

impl Handler for Completer {
    fn call<'a>(
        &'a self,
        ctx: &'a Ctx,
        typed: &'a Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>> {
        let values = (self.offer)(
            &*self.state,
            ctx,
            typed.as_str().unwrap_or_default().to_owned(),
        );
        Box::pin(async { Json(values.await?).into_output() })
    }
}
