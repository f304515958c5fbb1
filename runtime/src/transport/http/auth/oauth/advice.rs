//! What `check` says. Unlike a refusal, it is for the operator, and so quotes the claims.

use std::collections::BTreeSet;

use serde_json::Value;
use toolrack_core::{
    Caller,
    internal::{Claims, is_scope},
};

use super::{
    rules::{Rules, client_of},
    scopes::scopes_in,
};
use crate::transport::http::auth::{
    layout::needed_scopes,
    visitor::{Visitor, describe},
};

/// What a provider's metadata lacks that MCP clients look for.
pub(super) fn on_metadata(metadata: &Value) -> Vec<&'static str> {
    let mut findings = Vec::new();
    let methods = metadata["code_challenge_methods_supported"].as_array();
    if !methods.is_some_and(|methods| methods.contains(&"S256".into())) {
        findings.push("Its metadata does not list S256 in code_challenge_methods_supported, so a client that follows MCP refuses to sign in. Entra ID and Cognito leave it out, and no setting here can add it. Try each client that you need; for those that refuse, use another provider as the issuer, with this one as a way to sign in there.");
    }
    let takes_documents = metadata["client_id_metadata_document_supported"] == true;
    if !takes_documents && !metadata["registration_endpoint"].is_string() {
        findings.push("Clients cannot register themselves there. Register each with its redirect URI, and give it the client id.");
    }
    findings
}

/// Each rule that the claims break, with the setting that would accept them.
pub(super) fn on_refusal(rules: &Rules, claims: &Claims) -> Vec<String> {
    if let Err(why) = rules.check_kind(claims) {
        return vec![why.to_owned()];
    }
    let client = match client_of(claims) {
        Some(id) => {
            format!("Its client is {id}. If that is yours, add it to MCP_OAUTH_CLIENT_IDS.")
        }
        None => "It names no client.".to_owned(),
    };
    let audiences: Vec<_> = claims.strings("aud").collect();
    let audience = match audiences.first() {
        Some(first) => format!(
            "Its audience is {}. Have the provider write an endpoint's URL there, such as {}; or, if the token is meant for this server, set MCP_OAUTH_AUDIENCE={first}",
            audiences.join(" and "),
            rules.resources.url_of(None),
        ),
        None => client.clone(),
    };
    let names = format!("Its claims are: {}.", names_of(claims).join(", "));
    let findings = [
        (rules.check_client(claims).err(), &client),
        (rules.endpoints(claims).err(), &audience),
        (rules.subject(claims).err(), &names),
        (rules.tenant(claims).err(), &names),
    ];
    let findings = findings.into_iter();
    findings
        .filter_map(|(why, advice)| Some(format!("{} {advice}", why?)))
        .collect()
}

/// Who the token is, where it holds, and each scope that it lacks there.
pub(super) fn on_acceptance(rules: &Rules, visitor: &Visitor) -> Vec<String> {
    let (caller, resources) = (&visitor.caller, &rules.resources);
    let mut lines = describe(caller);
    let urls = visitor.only.as_ref().map(|only| {
        let urls = only
            .iter()
            .map(|domain| resources.url_of(domain.as_deref()));
        urls.collect::<Vec<_>>().join(" ")
    });
    lines.push(format!("Endpoints: {}", urls.as_deref().unwrap_or("all")));
    let catalog = resources.registry.catalog();
    let endpoints = catalog.domains.iter().chain([&catalog.everything]);
    let open = endpoints.filter(|endpoint| visitor.opens(endpoint.domain.as_deref()));
    let needed: BTreeSet<_> = open.flat_map(|endpoint| needed_scopes(endpoint)).collect();
    let lacking = needed.into_iter().filter(|scope| !caller.has_scope(scope));
    lines.extend(lacking.map(|scope| format!("It lacks {scope}. {}", way_to(scope, caller))));
    lines
}

fn way_to(scope: &str, caller: &Caller) -> String {
    let held = caller.listed_scopes().unwrap_or_default().iter();
    let mut held = held.filter(|held| is_scope(held));
    if let Some(prefix) = held.find_map(|held| held.strip_suffix(scope)) {
        return format!("It has that scope under a prefix: set MCP_OAUTH_SCOPE_PREFIX={prefix}");
    }
    let holder = caller.claims().and_then(|claims| {
        let holds = |name: &String| scopes_in(claims, [name.as_str()]).any(|held| held == scope);
        names_of(claims).into_iter().find(holds)
    });
    match holder {
        Some(name) => format!(
            "Its claim {name} has it. If users cannot change that claim, name it in MCP_OAUTH_SCOPE_CLAIMS."
        ),
        None => "Have the provider grant it, or give it to everyone with MCP_OAUTH_GRANTED_SCOPES."
            .to_owned(),
    }
}

/// With those inside an object, one level down.
fn names_of(claims: &Claims) -> Vec<String> {
    let names = claims.0.iter().flat_map(|(name, claim)| match claim {
        Value::Object(inner) => inner.keys().map(|key| format!("{name}.{key}")).collect(),
        _ => vec![name.clone()],
    });
    names.collect()
}
