//! What no program can check or supply. An item is left out where it cannot apply.

use toolrack_core::{Primitive, Spec};

use super::{schemas::top_level, wording::has_word};
use crate::server::{Authentication, Manifest};

/// The names of an argument that holds a query in some API's own language.
const FREE_FORM: [&str; 7] = ["sql", "graphql", "jql", "cql", "soql", "cypher", "endpoint"];

pub(super) fn claude(manifest: &Manifest) -> Vec<String> {
    let mut items = vec!["Public documentation.".to_owned()];
    if needs_sign_in(manifest) {
        items.push("A test account.".to_owned());
    }
    items.extend(sign_in(manifest));
    if manifest.functions().any(|it| is_app(it)) {
        items.push("Three to five screenshots of your apps.".to_owned());
    }
    let is_free_form =
        |tool: &Spec| top_level(tool.input_schema()).any(|(name, _)| has_word(name, &FREE_FORM));
    if let Some(names) = names(manifest, Primitive::Tool, is_free_form) {
        items.push(format!("Name or link the API in the description of each tool that takes a free-form query: {names}."));
    }
    if manifest
        .domains
        .iter()
        .any(|it| manifest.is_public(it.name()))
    {
        items.push("Allow for Claude's shared addresses in MCP_RATE_LIMIT: all its anonymous users come from a few.".to_owned());
    }
    items.extend([
        "Check that each description is accurate, that no tool both reads and writes, and that each error says what went wrong.",
        "Check that no tool moves money, or makes images, video or audio with AI.",
    ].map(str::to_owned));
    items
}

pub(super) fn chatgpt(manifest: &Manifest) -> Vec<String> {
    let mut items = Vec::from([
        "A verified identity, and links to your privacy policy, terms and support.",
        "A video, five positive and three negative test cases, and a package with at least one skill.",
        "Check that each hint is true. The portal may ask you to justify each.",
    ].map(str::to_owned));
    if !manifest.has_domain_challenge {
        items.push(
            "Set MCP_OPENAI_APPS_CHALLENGE to the portal's token, unless a parent host serves it."
                .to_owned(),
        );
    }
    items.extend(sign_in(manifest));
    let is_hidden = |tool: &Spec| tool.scope().is_some() && manifest.is_public(tool.domain());
    if let Some(names) = names(manifest, Primitive::Tool, is_hidden) {
        items.push(format!("Check that users get to sign in for {names}. A public domain hides a tool with a scope from anonymous callers, and answers its call with a 401, which ChatGPT may not take as a prompt."));
    }
    let has_frames = |app: &Spec| {
        let frames = app
            .meta()
            .and_then(|meta| meta["ui"]["csp"]["frameDomains"].as_array());
        frames.is_some_and(|frames| !frames.is_empty())
    };
    if let Some(names) = names(manifest, Primitive::Resource, has_frames) {
        items.push(format!("A reason for each frame domain of {names}."));
    }
    // A provider's app may declare its policy only when it is read.
    let unknown = manifest
        .functions()
        .filter(|it| is_app(it) && !lists_policy(it) && !it.provider.is_empty());
    items.extend(unknown.map(|app| {
        format!(
            "Check that the app `{}` declares a content security policy.",
            app.name()
        )
    }));
    items
}

fn sign_in(manifest: &Manifest) -> Option<String> {
    let item = match manifest.authentication {
        _ if !needs_sign_in(manifest) => return None,
        Authentication::ApiKeys => return None,
        Authentication::None => {
            "Set MCP_SIGN_IN or MCP_OAUTH_ISSUER, or open the tools that have no scope to anyone with MCP_PUBLIC_DOMAINS. Then lint again with those settings."
        }
        Authentication::Custom => {
            "Check that your own authenticator sends clients to an OAuth server that takes client metadata documents or dynamic registration."
        }
        Authentication::OAuth => {
            "Check that clients can register with your OAuth server, by a metadata document or dynamically. Toolrack's own sign-in takes both."
        }
    };
    Some(item.to_owned())
}

/// Whether some tool is closed to anonymous callers.
pub(super) fn needs_sign_in(manifest: &Manifest) -> bool {
    let mut tools = manifest.tools();
    tools.any(|tool| tool.scope().is_some() || !manifest.is_public(tool.domain()))
}

pub(super) fn is_app(function: &Spec) -> bool {
    let mut location = function.location.iter();
    location.any(|at| at.uri.starts_with("ui://"))
}

/// Whether an app's item in `resources/list` has a content security policy.
pub(super) fn lists_policy(app: &Spec) -> bool {
    app.meta().is_some_and(|meta| meta["ui"]["csp"].is_object())
}

/// The listed functions of which `is_meant` is true, if there are any.
fn names(
    manifest: &Manifest,
    primitive: Primitive,
    is_meant: impl Fn(&Spec) -> bool,
) -> Option<String> {
    let functions = manifest.functions();
    let meant =
        functions.filter(|it| it.primitive() == primitive && !it.is_unlisted() && is_meant(it));
    let names: Vec<_> = meant.map(|it| format!("`{}`", it.name())).collect();
    (!names.is_empty()).then(|| names.join(", "))
}
