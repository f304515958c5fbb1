//! Apps' pages and skills' files, as resources.

use std::{borrow::Cow, sync::Arc};

use futures_util::future::{BoxFuture, ready};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{
    api::{Ctx, Output, ToolError, output::Payload},
    catalog::{Definition, Embedded, Handler, Location, Primitive, Spec, UriTemplate},
    entry::{App, DomainEntry, Options, Skill},
    wire::results::APP_MIME_TYPE,
};

/// What a path cannot keep as it is in a URI.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'/');

/// Adds a tool's `_meta.ui`, and gives its page. Whoever may call the tool may read the page.
pub(super) fn link_app(tool: &mut Definition, options: &Options) -> Option<Definition> {
    if options.app_only {
        ui_of(tool)?.insert("visibility".into(), json!(["app"]));
    }
    let app = options.app?;
    let spec = &tool.spec;
    let name = format!("{}.html", spec.name);
    let uri = format!("ui://{}/{name}", spec.domain);
    ui_of(tool)?.insert("resourceUri".into(), uri.as_str().into());
    let spec = &mut tool.spec;
    // Hosts from before the extension was final look here.
    spec.meta.as_mut()?["ui/resourceUri"] = uri.as_str().into();

    let description = format!("The app of `{}`.", spec.name);
    let described = Spec::new(Primitive::Resource, spec.domain.clone(), name, description);
    let mut page = resource(
        described,
        uri,
        APP_MIME_TYPE,
        with_script(app.page).into_bytes().into(),
    );
    page.spec.title.clone_from(&spec.title);
    page.spec.scope.clone_from(&spec.scope);
    page.spec.notes.source.clone_from(&spec.notes.source);
    page.spec.meta = Some(json!({ "ui": { "csp": policy_of(app) } }));
    if let Err(why) = &tool.handler {
        page.handler = Err(why.clone());
    }
    Some(page)
}

/// `None` if the tool's own `_meta` has another shape, which startup then reports.
fn ui_of(tool: &mut Definition) -> Option<&mut Map<String, Value>> {
    let meta = tool.spec.meta.get_or_insert_with(|| json!({}));
    let ui = meta.as_object_mut()?.entry("ui").or_insert(json!({}));
    if !ui.is_object() {
        tool.mistakes.push("its _meta.ui must be an object".into());
    }
    ui.as_object_mut()
}

/// Browsers skip the page's own doctype, and merge its `html` and `head` into those begun here.
fn with_script(page: &str) -> String {
    let (script, page) = (include_str!("app.js"), page.trim_start_matches('\u{feff}'));
    format!("<!doctype html><meta charset=\"utf-8\"><script>\n{script}</script>\n{page}")
}

fn policy_of(app: &App) -> Value {
    let lists = [
        ("connectDomains", app.connect_domains),
        ("resourceDomains", app.resource_domains),
        ("frameDomains", app.frame_domains),
    ];
    lists
        .into_iter()
        .filter(|(_, origins)| !origins.is_empty())
        .collect()
}

/// One resource for each of a skill's files.
pub(super) fn files_of(skill: &Skill, domain: &DomainEntry) -> Vec<Definition> {
    let frontmatter: Value = serde_json::from_str(skill.frontmatter).expect("the macro wrote it");
    let name_of = |path| format!("{}/{}", skill.name, utf8_percent_encode(path, RESERVED));
    let uri_of = |path| format!("skill://{}", name_of(path));
    let manifest = skill.files.iter().map(|&(path, bytes)| {
        let digest: String = Sha256::digest(bytes)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        json!({ "uri": uri_of(path), "digest": format!("sha256:{digest}"), "size": bytes.len() })
    });
    let entry = json!({ "uri": uri_of("SKILL.md"), "frontmatter": frontmatter, "resources": manifest.collect::<Value>() });

    let files = skill.files.iter().map(|&(path, bytes)| {
        let is_main = path == "SKILL.md";
        let (name, description) = match is_main {
            true => (
                skill.name.to_owned(),
                frontmatter["description"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
            ),
            false => (
                name_of(path),
                format!("A file of the skill `{}`.", skill.name),
            ),
        };
        let described = Spec::new(
            Primitive::Resource,
            domain.name.to_owned(),
            name,
            description,
        );
        let mut file = resource(
            described,
            uri_of(path),
            mime_type_of(path, bytes),
            bytes.into(),
        );
        file.spec.notes.source = domain.source.to_string();
        match is_main {
            true => file.spec.embedded = Some(Embedded::Skill(entry.clone())),
            false => file.spec.title = path.to_owned(),
        }
        file
    });
    files.collect()
}

/// Only the types that a client treats in a way of their own.
fn mime_type_of(path: &str, bytes: &[u8]) -> &'static str {
    let extension = path.rsplit('.').next().unwrap_or_default();
    match extension.to_ascii_lowercase().as_str() {
        "md" => "text/markdown",
        "json" => "application/json",
        "pdf" => "application/pdf",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        _ if str::from_utf8(bytes).is_ok() => "text/plain",
        _ => "application/octet-stream",
    }
}

fn resource(mut spec: Spec, uri: String, mime_type: &str, bytes: Cow<'static, [u8]>) -> Definition {
    spec.embedded = Some(Embedded::File);
    spec.location = Some(Location {
        template: Arc::new(UriTemplate::parse(&uri).expect("it has no braces")),
        uri,
        mime_type: mime_type.to_owned(),
        annotations: None,
        changes: false,
    });
    let mut definition = Definition::new(spec);
    definition.handler = Ok(Arc::new(Contents(bytes)));
    definition
}

struct Contents(Cow<'static, [u8]>);

impl Handler for Contents {
    fn call<'a>(&'a self, _: &'a Ctx, _: &'a Value) -> BoxFuture<'a, Result<Output, ToolError>> {
        let payload = match String::from_utf8(self.0.to_vec()) {
            Ok(text) => Payload::Text(text),
            Err(binary) => Payload::Bytes(binary.into_bytes()),
        };
        Box::pin(ready(Ok(Output(payload))))
    }
}
