//! MCP Apps: a tool's `ui` option, which becomes keys in its `_meta` and a resource for its page.

use serde_json::{Value, json};

use super::{
    definition::Definition,
    spec::{Primitive, Spec},
};
use crate::wire::results::APP_MIME_TYPE;

/// A tool's options for MCP Apps. The macros and [`Tool`](crate::Tool) both fill in this struct.
#[derive(Clone, Default, PartialEq)]
pub struct AppOptions {
    /// The HTML of the page that clients show with the tool's result.
    pub page: Option<String>,
    pub connect_domains: Vec<String>,
    pub resource_domains: Vec<String>,
    pub frame_domains: Vec<String>,
    pub app_only: bool,
    /// The tools that the page knows by one name and must call by another, because of a prefix or a
    /// mount.
    pub renamed_tools: Vec<(&'static str, String)>,
}

impl AppOptions {
    /// Each list of origins, under its key in the page's `_meta.ui.csp`.
    fn origins(&self) -> [(&'static str, &[String]); 3] {
        [
            ("connectDomains", &self.connect_domains),
            ("resourceDomains", &self.resource_domains),
            ("frameDomains", &self.frame_domains),
        ]
    }

    pub(super) fn check(&self, meta: Option<&Value>) -> Result<(), String> {
        for origin in self.origins().into_iter().flat_map(|(_, origins)| origins) {
            if self.page.is_none() {
                return Err("only a tool with a `ui` can name origins".to_owned());
            }
            if !is_origin(origin) {
                return Err(format!(
                    "its origin {origin:?} must be a scheme and a host, with no path"
                ));
            }
        }
        let own_ui = meta.and_then(|meta| meta.get("ui"));
        if (self.page.is_some() || self.app_only) && own_ui.is_some_and(|ui| !ui.is_object()) {
            return Err("its _meta.ui must be an object".to_owned());
        }
        Ok(())
    }
}

/// Hosts paste origins into a Content-Security-Policy. The macros apply the same rule.
fn is_origin(text: &str) -> bool {
    let Some(("https" | "http" | "wss" | "ws", host)) = text.split_once("://") else {
        return false;
    };
    let host = host.strip_prefix("*.").unwrap_or(host);
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | ':');
    !host.is_empty() && host.chars().all(is_allowed)
}

/// Writes a tool's app options into its `_meta`, and returns the resource that serves its page.
/// Whoever may call the tool may read the page. An invalid tool is left for the registry to report.
pub(super) fn attach_page(tool: &mut Definition) -> Option<Definition> {
    if tool.app == AppOptions::default() || tool.check().is_err() {
        return None;
    }
    let spec = &mut tool.spec;
    let meta = spec.meta.get_or_insert_default();
    if tool.app.app_only {
        meta["ui"]["visibility"] = json!(["app"]);
    }
    let html = with_script(&tool.app.page.take()?, &tool.app.renamed_tools);
    let name = format!("{}.html", spec.name);
    let uri = format!("ui://{}/{name}", spec.domain);
    meta["ui"]["resourceUri"] = uri.as_str().into();
    // Hosts that are older than the final version of the extension read this key.
    meta["ui/resourceUri"] = uri.as_str().into();

    let description = format!("The app of `{}`.", spec.name);
    let mut page = Spec::new(Primitive::Resource, &spec.domain, name, description);
    page.title.clone_from(&spec.title);
    page.scope.clone_from(&spec.scope);
    page.notes.source.clone_from(&spec.notes.source);
    page.notes.library = spec.notes.library;
    page.mount.clone_from(&spec.mount);
    let app = std::mem::take(&mut tool.app);
    let origins = app.origins().into_iter();
    let policy: Value = origins.filter(|(_, list)| !list.is_empty()).collect();
    page.meta = Some(json!({ "ui": { "csp": policy } }));

    let mut page = Definition::file(page, uri, APP_MIME_TYPE, html.into_bytes().into());
    if let Err(why) = &tool.handler {
        page.handler = Err(why.clone());
    }
    Some(page)
}

/// Puts the script that talks to the host before the page. Browsers then ignore the page's own
/// doctype, and merge its `html` and `head` elements into those that are opened here.
fn with_script(page: &str, renamed_tools: &[(&str, String)]) -> String {
    let script = include_str!("app.js");
    let page = page.trim_start_matches('\u{feff}');
    // A tool's name holds nothing that HTML would need escaped.
    let renamed = renamed_tools
        .iter()
        .map(|(own, served)| format!("<meta name=\"toolrack-tool:{own}\" content=\"{served}\">"));
    let renamed: String = renamed.collect();
    format!("<!doctype html><meta charset=\"utf-8\">{renamed}<script>\n{script}</script>\n{page}")
}
