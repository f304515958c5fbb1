//! What an endpoint says about itself: the handshake, discovery, and its lists.

use std::sync::Arc;

use serde_json::{Map, Value, json, value::to_raw_value};

use super::{
    reply_stream::Handled,
    request::RequestContext,
    session::{Session, new_id},
    shape::{self, Subject},
};
use crate::{
    api::{Caller, LogLevel, Payload, ResourcePage},
    call::{Ending, Invocation, Operation},
    catalog::{Endpoint, Function},
    wire::{
        CachePolicy, Responder, Revision, RpcError,
        params::{Initialize, ListKind},
        results::{
            APP_MIME_TYPE, DiscoverResult, Empty, InitializeResult, ListCapability, ResultMeta,
            ServerCapabilities,
        },
        tasks::TASKS_EXTENSION,
    },
};

impl RequestContext<'_> {
    pub(super) fn discover(self) -> Result<Handled, RpcError> {
        let discovered = DiscoverResult {
            supported_versions: &Revision::ALL.map(Revision::name),
            capabilities: capabilities(self.endpoint, self.offers_changes()),
            instructions: &self.endpoint.instructions,
        };
        let server = &self.driver.identity;
        let meta = &to_raw_value(&ResultMeta { server }).expect("strings");
        let (responder, cache) = (
            Responder {
                meta,
                ..self.responder()
            },
            self.cache(self.endpoint.is_public),
        );
        Ok(Handled::Ready(responder.complete(
            &discovered,
            0,
            Some(cache),
        )))
    }

    pub(super) fn initialize(self, hello: Initialize) -> Result<Handled, RpcError> {
        let (before, revision) = (
            self.peer.session,
            Revision::negotiated(&hello.protocol_version),
        );
        self.peer.session = Session {
            id: (before.id.filter(|_| before.is_kept))
                .or_else(|| Some(new_id(self.driver.pending.process))),
            revision,
            capabilities: hello.capabilities.unwrap_or_default().into(),
            log_level: Some(LogLevel::Info),
            ..before
        };
        let initialized = InitializeResult {
            protocol_version: revision.name(),
            server_info: &self.driver.identity,
            capabilities: capabilities(self.endpoint, self.offers_changes()),
            instructions: &self.endpoint.instructions,
        };
        self.answer(&initialized, None)
    }

    pub(super) fn list(self, list: ListKind, cursor: Option<String>) -> Result<Handled, RpcError> {
        let (endpoint, caller, revision) =
            (self.endpoint, &self.peer.caller, self.negotiated.revision);
        let cursor = cursor.filter(|cursor| !cursor.is_empty());
        if list == ListKind::Resources
            && (cursor.is_some() || listers(endpoint, caller).next().is_some())
        {
            return self.page_of_resources(cursor);
        }
        if cursor.is_some() {
            return Err(RpcError::invalid_params(
                "Unknown cursor: this list comes in one page.",
            ));
        }
        let (items, cache) = (
            endpoint.items(list, revision, caller),
            self.cache(endpoint.is_shared(list)),
        );
        Ok(Handled::Ready(
            self.responder().list(list, &items, None, cache),
        ))
    }

    /// The fixed resources come first, with the first page of the first template that lists its
    /// own. A cursor is a template's name, and after a colon that template's own cursor.
    fn page_of_resources(self, cursor: Option<String>) -> Result<Handled, RpcError> {
        let (endpoint, caller, revision) =
            (self.endpoint, &self.peer.caller, self.negotiated.revision);
        let mut parts = cursor
            .as_deref()
            .map(|cursor| cursor.splitn(2, ':'))
            .into_iter()
            .flatten();
        let (name, own_cursor) = (parts.next(), parts.next());
        let mut rest = listers(endpoint, caller)
            .skip_while(|template| name.is_some_and(|name| template.name() != name));
        let Some((function, Some(lister))) = rest
            .next()
            .map(|template| (template, template.lister.clone()))
        else {
            return Err(RpcError::invalid_params("Unknown cursor."));
        };
        let next_template = rest.next().map(|template| template.name().to_owned());
        let fixed = cursor.is_none().then(|| {
            endpoint
                .items(ListKind::Resources, revision, caller)
                .into_owned()
        });
        drop(rest);

        let call = Invocation {
            uri: None,
            function: function.clone(),
            operation: Operation::List(lister, Box::new(own_cursor.into())),
            arguments: serde_json::Map::new().into(),
            client: self.client(),
        };
        let (outbox, reply_handle) = (call.client.outbox.clone(), self.reply_handle());
        let admitted = self.driver.pipeline.admit(call, None)?;
        Ok(self.answer_later(outbox, false, async move {
            let (responder, (ending, state)) = (reply_handle.responder(), admitted.run().await);
            let page = match ending {
                Ending::Failed(failed) => {
                    return shape::failure(responder, failed, &state.call, &Subject::Named);
                }
                Ending::Done(output) => match output.0 {
                    Payload::Json(json) => serde_json::from_str::<ResourcePage>(&json).ok(),
                    _ => None,
                },
                _ => None,
            };
            let Some(page) = page else {
                return responder.error(RpcError::internal("The resources could not be listed."));
            };
            let links = page
                .resources
                .iter()
                .filter_map(|link| serde_json::to_string(link).ok());
            let items: Vec<_> = fixed
                .filter(|fixed| !fixed.is_empty())
                .into_iter()
                .chain(links)
                .collect();
            let name = state.call.function.name();
            let next_cursor = page
                .next_cursor
                .map(|cursor| format!("{name}:{cursor}"))
                .or(next_template);
            let afresh = CachePolicy {
                ttl_ms: 0,
                is_public: false,
            };
            responder.list(
                ListKind::Resources,
                &items.join(","),
                next_cursor.as_deref(),
                afresh,
            )
        }))
    }

    pub(super) fn cache(&self, is_public: bool) -> CachePolicy {
        // Without a provider, lists change only with a deploy.
        let changes = self.endpoint.changes || !self.endpoint.per_caller.is_empty();
        let ttl_ms = if changes { 0 } else { 60_000 };
        CachePolicy { ttl_ms, is_public }
    }
}

fn listers<'a>(endpoint: &'a Endpoint, caller: &Caller) -> impl Iterator<Item = &'a Arc<Function>> {
    (endpoint.list(ListKind::Templates))
        .filter(move |template| template.lister.is_some() && endpoint.shows(template, caller))
}

fn capabilities(endpoint: &Endpoint, offers_changes: bool) -> ServerCapabilities {
    // A provider may bring its first prompt or resource later.
    let has = |list| endpoint.changes || endpoint.list(list).next().is_some();
    let offer = ListCapability {
        list_changed: offers_changes && endpoint.changes,
        subscribe: false,
    };
    let has_resources =
        has(ListKind::Resources) || has(ListKind::Templates) || !endpoint.per_caller.is_empty();
    ServerCapabilities {
        tools: offer,
        logging: Empty {},
        prompts: has(ListKind::Prompts).then_some(offer),
        resources: has_resources.then_some(ListCapability {
            subscribe: offers_changes,
            ..offer
        }),
        completions: (has(ListKind::Prompts) || has(ListKind::Templates)).then_some(Empty {}),
        extensions: extensions(endpoint),
    }
}

fn extensions(endpoint: &Endpoint) -> Map<String, Value> {
    let resources = || endpoint.list(ListKind::Resources);
    let mut extensions = Map::new();
    if resources().any(|file| file.location.iter().any(|at| at.mime_type == APP_MIME_TYPE)) {
        extensions.insert("io.modelcontextprotocol/ui".into(), json!({}));
    }
    if resources().any(|file| file.skill().is_some()) {
        let settings = json!({ "directoryRead": true });
        extensions.insert("io.modelcontextprotocol/skills".into(), settings);
    }
    if endpoint.has_tasks {
        extensions.insert(TASKS_EXTENSION.into(), json!({}));
    }
    extensions
}
