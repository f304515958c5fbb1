//! What an endpoint says about itself: the handshake, discovery, and its lists.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{
    driver::Driver,
    reply,
    reply_stream::Handled,
    request::RequestContext,
    session::{client_name, new_id},
};
use crate::{
    api::{Caller, LogLevel, ResourcePage, capabilities::InputCapabilities},
    call::{Invocation, Operation},
    catalog::{Endpoint, Function},
    wire::{
        CachePolicy, Revision, RpcError,
        params::{InitializeParams, ListKind},
        results::APP_MIME_TYPE,
    },
};

pub(super) fn discover(request: RequestContext<'_>) -> Result<Handled, RpcError> {
    let mut discovered = json!({ "supportedVersions": Revision::ALL.map(Revision::name) });
    describe_endpoint(&request, &mut discovered);
    let meta = request.driver.identity.result_meta();
    let mut responder = request.responder();
    responder.meta = &meta;
    let cache = request.cache_policy(request.endpoint.is_public);
    Ok(Handled::Ready(responder.complete(&discovered, Some(cache))))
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
    let server = &request.driver.identity;
    let mut initialized = json!({ "protocolVersion": revision.name(), "serverInfo": server });
    describe_endpoint(&request, &mut initialized);
    request.reply(&initialized)
}

pub(super) fn list(
    request: RequestContext<'_>,
    list: ListKind,
    cursor: Option<String>,
) -> Result<Handled, RpcError> {
    let endpoint = request.endpoint;
    let caller = &request.peer.caller;
    let revision = request.client.revision;
    let cursor = cursor.filter(|cursor| !cursor.is_empty());
    if list == ListKind::Resources
        && (cursor.is_some() || listers(endpoint, caller).next().is_some())
    {
        return page_of_resources(request, cursor);
    }
    refuse_cursor(cursor)?;
    let items = endpoint.items(list, revision, caller);
    let cache = request.cache_policy(endpoint.is_shared(list));
    let reply = request.responder().list(list, &items, None, cache);
    Ok(Handled::Ready(reply))
}

/// The fixed resources come first, with the first page of the first template that lists its
/// own. A cursor is a template's name, and after a colon that template's own cursor.
fn page_of_resources(
    request: RequestContext<'_>,
    cursor: Option<String>,
) -> Result<Handled, RpcError> {
    let endpoint = request.endpoint;
    let caller = &request.peer.caller;
    let revision = request.client.revision;
    let mut parts = cursor.iter().flat_map(|cursor| cursor.splitn(2, ':'));
    let name = parts.next();
    let own_cursor = parts.next();
    let mut rest = listers(endpoint, caller)
        .skip_while(|template| name.is_some_and(|name| template.name() != name));
    let Some((function, lister)) = rest.next().and_then(|it| Some((it, it.lister.clone()?))) else {
        return Err(RpcError::invalid_params("Unknown cursor."));
    };
    let next_template = rest.next().map(|template| template.name().to_owned());
    let fixed = match cursor {
        Some(_) => String::new(),
        None => endpoint.items(ListKind::Resources, revision, caller).into(),
    };
    drop(rest);

    let mut call = Invocation::new(function.clone(), Map::new().into(), request.client.clone());
    call.operation = Operation::List(lister, Box::new(own_cursor.into()));
    // This method has no way to ask a question.
    call.client.capabilities = InputCapabilities::default();
    let handle = request.reply_handle();
    let admitted = request.driver.pipeline.admit(call, None)?;
    Ok(request.reply_later(false, async move {
        let responder = handle.responder();
        let (result, state) = admitted.run().await;
        let output = match result {
            Ok(output) => output,
            Err(error) => return reply::failure(responder, &error, &state.call),
        };
        let Ok(page) = serde_json::from_str::<ResourcePage>(output.text().unwrap_or_default())
        else {
            return responder.error(RpcError::internal("The resources could not be listed."));
        };
        let mut items = Vec::from_iter((!fixed.is_empty()).then_some(fixed));
        items.extend(page.resources.iter().map(|link| json!(link).to_string()));
        let items = items.join(",");
        let name = state.call.function.name();
        let within_template = page.next_cursor.map(|cursor| format!("{name}:{cursor}"));
        let next = within_template.or(next_template);
        responder.list(
            ListKind::Resources,
            &items,
            next.as_deref(),
            CachePolicy::NONE,
        )
    }))
}

fn listers<'a>(endpoint: &'a Endpoint, caller: &Caller) -> impl Iterator<Item = &'a Arc<Function>> {
    (endpoint.list(ListKind::Templates)).filter(move |template| {
        template.lister.is_some() && endpoint.is_visible_to(template, caller)
    })
}

/// Adds what `initialize` and `server/discover` both say: the capabilities and the instructions.
fn describe_endpoint(request: &RequestContext<'_>, result: &mut Value) {
    let endpoint = request.endpoint;
    // A provider may bring its first prompt or resource later.
    let has = |list| endpoint.changes || endpoint.list(list).next().is_some();
    let mut list = json!({});
    if request.offers_changes() && endpoint.changes {
        list["listChanged"] = true.into();
    }
    let mut capabilities = json!({ "tools": list, "logging": {} });
    if has(ListKind::Prompts) {
        capabilities["prompts"] = list.clone();
    }
    if has(ListKind::Resources) || has(ListKind::Templates) || !endpoint.per_caller.is_empty() {
        capabilities["resources"] = list;
        if request.offers_changes() {
            capabilities["resources"]["subscribe"] = true.into();
        }
    }
    if has(ListKind::Prompts) || has(ListKind::Templates) {
        capabilities["completions"] = json!({});
    }
    let extensions = extensions(request.driver, endpoint);
    if !extensions.is_empty() {
        capabilities["extensions"] = extensions.into();
    }
    let offered = request.driver.extensions_on(endpoint);
    for key in offered.filter_map(|extension| extension.capability) {
        capabilities[key] = json!({});
    }
    result["capabilities"] = capabilities;
    if !endpoint.instructions.is_empty() {
        result["instructions"] = endpoint.instructions.as_str().into();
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

pub(super) fn refuse_cursor(cursor: Option<String>) -> Result<(), RpcError> {
    match cursor.filter(|cursor| !cursor.is_empty()) {
        Some(_) => Err(RpcError::invalid_params(
            "Unknown cursor: this list comes in one page.",
        )),
        None => Ok(()),
    }
}
