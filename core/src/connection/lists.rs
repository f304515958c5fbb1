//! What an endpoint says about itself: the handshake, discovery, and its lists.

use std::sync::Arc;

use serde_json::{Map, Value, json, value::to_raw_value};

use super::{
    driver::Driver,
    reply,
    reply_stream::Handled,
    request::RequestContext,
    session::{client_name, new_id},
};
use crate::{
    api::{Caller, LogLevel, ResourcePage, capabilities::InputCapabilities},
    call::{ClientContext, Invocation, Operation},
    catalog::{Endpoint, Function},
    wire::{
        CachePolicy, Responder, Revision, RpcError,
        params::{InitializeParams, ListKind},
        results::{
            APP_MIME_TYPE, DiscoverResult, EmptyObject, InitializeResult, ListCapability,
            ResultMeta, ServerCapabilities,
        },
    },
};

pub(super) fn discover(request: RequestContext<'_>) -> Result<Handled, RpcError> {
    let discovered = DiscoverResult {
        supported_versions: &Revision::ALL.map(Revision::name),
        capabilities: capabilities(&request),
        instructions: &request.endpoint.instructions,
    };
    let server = &request.driver.identity;
    let meta = &to_raw_value(&ResultMeta { server }).expect("strings");
    let (responder, cache) = (
        Responder {
            meta,
            ..request.responder()
        },
        request.cache_policy(request.endpoint.is_public),
    );
    Ok(Handled::Ready(responder.complete(
        &discovered,
        0,
        Some(cache),
    )))
}

pub(super) fn initialize(
    request: RequestContext<'_>,
    hello: InitializeParams,
) -> Result<Handled, RpcError> {
    let revision = Revision::negotiated(&hello.protocol_version);
    let session = &mut request.peer.session;
    if !session.is_kept {
        session.id = Some(new_id(request.driver.pending.process));
    }
    session.revision = revision;
    session.capabilities = (&hello.capabilities.unwrap_or_default()).into();
    session.log_level = Some(LogLevel::Info);
    session.client_name = hello.client_info["name"].as_str().map(client_name);
    let initialized = InitializeResult {
        protocol_version: revision.name(),
        server_info: &request.driver.identity,
        capabilities: capabilities(&request),
        instructions: &request.endpoint.instructions,
    };
    request.reply(&initialized, None)
}

pub(super) fn list(
    request: RequestContext<'_>,
    list: ListKind,
    cursor: Option<String>,
) -> Result<Handled, RpcError> {
    let (endpoint, caller, revision) = (
        request.endpoint,
        &request.peer.caller,
        request.client.revision,
    );
    let cursor = cursor.filter(|cursor| !cursor.is_empty());
    if list == ListKind::Resources
        && (cursor.is_some() || listers(endpoint, caller).next().is_some())
    {
        return page_of_resources(request, cursor);
    }
    if cursor.is_some() {
        return Err(RpcError::invalid_params(
            "Unknown cursor: this list comes in one page.",
        ));
    }
    let (items, cache) = (
        endpoint.items(list, revision, caller),
        request.cache_policy(endpoint.is_shared(list)),
    );
    Ok(Handled::Ready(
        request.responder().list(list, &items, None, cache),
    ))
}

/// The fixed resources come first, with the first page of the first template that lists its
/// own. A cursor is a template's name, and after a colon that template's own cursor.
fn page_of_resources(
    request: RequestContext<'_>,
    cursor: Option<String>,
) -> Result<Handled, RpcError> {
    let (endpoint, caller, revision) = (
        request.endpoint,
        &request.peer.caller,
        request.client.revision,
    );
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

    // This method has no way to ask a question.
    let client = ClientContext {
        capabilities: InputCapabilities::default(),
        ..request.client.clone()
    };
    let call = Invocation {
        operation: Operation::List(lister, Box::new(own_cursor.into())),
        ..Invocation::new(function.clone(), Map::new().into(), client)
    };
    let handle = request.reply_handle();
    let admitted = request.driver.pipeline.admit(call, None)?;
    Ok(request.reply_later(false, async move {
        let responder = handle.responder();
        let (result, state) = admitted.run().await;
        let page = match result {
            Ok(output) => output
                .text()
                .and_then(|json| serde_json::from_str::<ResourcePage>(json).ok()),
            Err(error) => return reply::failure(responder, &error, &state.call),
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
        let afresh = CachePolicy::NONE;
        responder.list(
            ListKind::Resources,
            &items.join(","),
            next_cursor.as_deref(),
            afresh,
        )
    }))
}

fn listers<'a>(endpoint: &'a Endpoint, caller: &Caller) -> impl Iterator<Item = &'a Arc<Function>> {
    (endpoint.list(ListKind::Templates)).filter(move |template| {
        template.lister.is_some() && endpoint.is_visible_to(template, caller)
    })
}

fn capabilities(request: &RequestContext<'_>) -> ServerCapabilities {
    let endpoint = request.endpoint;
    let offers_changes = request.offers_changes();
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
        logging: EmptyObject {},
        prompts: has(ListKind::Prompts).then_some(offer),
        resources: has_resources.then_some(ListCapability {
            subscribe: offers_changes,
            ..offer
        }),
        completions: (has(ListKind::Prompts) || has(ListKind::Templates)).then_some(EmptyObject {}),
        extensions: extensions(request.driver, endpoint),
    }
}

fn extensions(driver: &Driver, endpoint: &Endpoint) -> Map<String, Value> {
    let resources = || endpoint.list(ListKind::Resources);
    let mut extensions = Map::new();
    if resources().any(|file| file.location.iter().any(|at| at.mime_type == APP_MIME_TYPE)) {
        extensions.insert("io.modelcontextprotocol/ui".into(), json!({}));
    }
    if resources().any(|file| file.skill().is_some()) {
        let settings = json!({ "directoryRead": true });
        extensions.insert("io.modelcontextprotocol/skills".into(), settings);
    }
    for extension in driver.extensions_on(endpoint).filter(|it| it.is_advertised) {
        extensions.insert(extension.id.into(), json!({}));
    }
    extensions
}
