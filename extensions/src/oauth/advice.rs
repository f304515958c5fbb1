//! What `check` says. Unlike a refusal it is for the operator, so it may quote a token's claims.

use std::collections::BTreeSet;

use serde_json::Value;
use toolrack_core::{
    Caller,
    extension::{Audience, AuthError, Claims, is_scope},
};

use super::{
    rules::{Rules, client_of},
    scopes::scopes_in,
};

/// What a provider's metadata lacks that MCP clients look for.
pub(super) fn on_metadata(metadata: &Value) -> Vec<String> {
    let mut findings = Vec::new();
    let methods = metadata["code_challenge_methods_supported"].as_array();
    if !methods.is_some_and(|methods| methods.contains(&"S256".into())) {
        findings.push("Its metadata does not list S256 in code_challenge_methods_supported, so a client that follows MCP refuses to sign in. Entra ID and Cognito leave it out, and no setting here can add it. Try each client that you need; for those that refuse, use MCP_SIGN_IN in place of MCP_OAUTH_ISSUER.");
    }
    let takes_documents = metadata["client_id_metadata_document_supported"] == true;
    if !takes_documents && !metadata["registration_endpoint"].is_string() {
        findings.push("Clients cannot register themselves there. Register each with its redirect URI, and give it the client id; or use MCP_SIGN_IN in place of MCP_OAUTH_ISSUER.");
    }
    findings.into_iter().map(str::to_owned).collect()
}

/// All that is wrong with a token. Its claims are read without verifying them, but only for advice.
pub(super) fn on_refusal(rules: &Rules, token: &str, error: AuthError) -> Vec<String> {
    let why = match error {
        AuthError::Invalid(why) => why,
        _ => "The provider's keys cannot be fetched; the log says why.",
    };
    let Ok(token) = jsonwebtoken::dangerous::insecure_decode::<Claims>(token) else {
        return vec![format!(
            "{why} If the provider's tokens are opaque or encrypted, set MCP_OAUTH_INTROSPECTION_ID and MCP_OAUTH_INTROSPECTION_SECRET."
        )];
    };
    on_claims(rules, &token.claims, why)
}

/// The same for a token that the provider was asked about.
pub(super) fn on_introspection(
    rules: &Rules,
    answer: anyhow::Result<Option<Claims>>,
    error: AuthError,
) -> Vec<String> {
    match (answer, error) {
        (Ok(Some(claims)), AuthError::Invalid(why)) => on_claims(rules, &claims, why),
        (Ok(None), AuthError::Invalid(why)) => vec![format!(
            "{why} A provider also says so of a token that the client in MCP_OAUTH_INTROSPECTION_ID may not ask about."
        )],
        _ => vec!["The provider cannot be asked about the token; the log says why.".to_owned()],
    }
}

fn on_claims(rules: &Rules, claims: &Claims, why: &str) -> Vec<String> {
    let mut findings = broken_rules(rules, claims);
    if let Some(issuer) = claims.text("iss").filter(|iss| *iss != rules.issuer) {
        findings.insert(0, format!("The token's issuer is not MCP_OAUTH_ISSUER. If it is your provider, set MCP_OAUTH_ISSUER={issuer}"));
    } else if !findings.iter().any(|finding| finding.starts_with(why)) {
        findings.insert(0, why.to_owned());
    }
    findings
}

/// Each rule that the claims break, with the setting that would accept them.
fn broken_rules(rules: &Rules, claims: &Claims) -> Vec<String> {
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
        (rules.audience(claims).err(), &audience),
        (rules.subject(claims).err(), &names),
        (rules.tenant(claims).err(), &names),
    ];
    let findings = findings.into_iter();
    findings
        .filter_map(|(why, advice)| Some(format!("{} {advice}", why?)))
        .collect()
}

/// The endpoints that an accepted token is for, and each scope that it lacks there.
pub(super) fn on_acceptance(rules: &Rules, caller: &Caller) -> Vec<String> {
    let audience = caller.value::<Audience>();
    let mut urls = Vec::new();
    let mut endpoints = Vec::new();
    for domain in audience.map_or(&[None][..], |audience| &audience.domains) {
        if let Some(endpoint) = rules.resources.server.endpoint(domain.as_deref()) {
            urls.push(rules.resources.url_of(domain.as_deref()));
            endpoints.push(endpoint);
        }
    }
    let urls = audience.map_or("all".to_owned(), |_| urls.join(" "));
    let mut lines = vec![format!("Endpoints: {urls}")];
    let needed: BTreeSet<_> = endpoints.iter().flat_map(|it| it.scopes()).collect();
    for scope in needed.into_iter().filter(|scope| !caller.has_scope(scope)) {
        lines.push(format!("It lacks {scope}. {}", how_to_grant(scope, caller)));
    }
    lines
}

fn how_to_grant(scope: &str, caller: &Caller) -> String {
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

/// The names of the claims, with `a.b` for each field of a claim that is an object.
fn names_of(claims: &Claims) -> Vec<String> {
    let names = claims.0.iter().flat_map(|(name, claim)| match claim {
        Value::Object(inner) => inner.keys().map(|key| format!("{name}.{key}")).collect(),
        _ => vec![name.clone()],
    });
    names.collect()
}
