//! `GET /console`: one page that holds its own style and script. It is the same for everyone, and
//! learns about the server as any client does.
//!
//! When a kept-alive connection drops before the reply, browsers send the request again, even a POST,
//! and a page can neither prevent that nor see it. So the page gives each write a random id, and the
//! server refuses an id that it has seen lately.

use std::{
    collections::VecDeque,
    sync::{LazyLock, Mutex},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderName, Response, header, request::Parts};
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use toolrack_core::{
    Extension,
    extension::{Route, RouteRequest, RouteResult, RpcError},
    util::lock,
};

/// It holds 128 random bits in hexadecimal, so one caller cannot guess another's id and use it up.
static WRITE_ID: HeaderName = HeaderName::from_static("toolrack-write-id");
const MAX_WRITE_IDS: usize = 4096;

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// Whether to serve /console.
    #[serde(default = "crate::enabled")]
    mcp_console: bool,
}

/// Serves `/console`.
pub fn extension() -> Extension {
    Extension::unadvertised("console").settings(|extension, settings: Settings, _| {
        if !settings.mcp_console {
            return Ok(extension);
        }
        let recent_ids = Mutex::default();
        Ok(extension
            .route(Route::get("/console", serve_page).public())
            .check_request(move |request| refuse_repeat(request, &recent_ids)))
    })
}

/// These are joined into one script. So each must come after those that it imports, and their top-level
/// names must be unique.
const MODULES: &[&str] = &[
    include_str!("dom.js"),
    include_str!("json.js"),
    include_str!("uri.js"),
    include_str!("http.js"),
    include_str!("requests.js"),
    include_str!("catalog.js"),
    include_str!("changes.js"),
    include_str!("curl.js"),
    include_str!("rules.js"),
    include_str!("inputs.js"),
    include_str!("files.js"),
    include_str!("form.js"),
    include_str!("completion.js"),
    include_str!("editor.js"),
    include_str!("content.js"),
    include_str!("question.js"),
    include_str!("outcome.js"),
    include_str!("tasks.js"),
    include_str!("events.js"),
    include_str!("history.js"),
    include_str!("app.js"),
    include_str!("call.js"),
    include_str!("panel.js"),
    include_str!("list.js"),
    include_str!("keys.js"),
    include_str!("sign-in.js"),
    include_str!("main.js"),
];

struct Page {
    html: String,
    policy: String,
}

static PAGE: LazyLock<Page> = LazyLock::new(|| {
    // Browsers hash the text with LF line ends, whatever the checkout has.
    let style = include_str!("style.css").replace('\r', "");
    let script = MODULES.iter().copied().map(without_imports);
    let script = script.collect::<String>().replace('\r', "");
    let policy = format!(
        "default-src 'none'; script-src '{}'; style-src '{}'; connect-src 'self'; \
         img-src data:; media-src data:; frame-src 'self'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
        hash_source(&script),
        hash_source(&style),
    );
    Page {
        html: include_str!("index.html")
            .replace(
                r#"<link rel="stylesheet" href="style.css" />"#,
                &format!("<style>{style}</style>"),
            )
            .replace(r#" src="main.js">"#, &format!(">{script}")),
        policy,
    }
});

/// An app's code cannot run under the page's policy, so its frame is a document of its own. The
/// sandbox gives that document no origin, even when it is opened outside the page.
const FRAME_POLICY: &str = "sandbox allow-scripts allow-forms; frame-ancestors 'self'";
const FRAME: &str = concat!(
    "<!doctype html><script>",
    include_str!("frame.js"),
    "</script>"
);

async fn serve_page(request: RouteRequest) -> RouteResult {
    let (html, policy) = match request.head.uri.query() {
        Some("frame") => (FRAME, FRAME_POLICY),
        _ => (PAGE.html.as_str(), PAGE.policy.as_str()),
    };
    let response = Response::builder()
        .header(header::CONTENT_TYPE, "text/html; charset=utf-8")
        .header(header::CONTENT_SECURITY_POLICY, policy)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::REFERRER_POLICY, "same-origin")
        .header(header::CACHE_CONTROL, "no-store");
    Ok(response.body(html.into()).expect("the headers are valid"))
}

fn refuse_repeat(request: &Parts, recent_ids: &Mutex<VecDeque<u128>>) -> Result<(), RpcError> {
    let id = request.headers.get(&WRITE_ID);
    let Some(id) = id.and_then(|id| u128::from_str_radix(id.to_str().ok()?, 16).ok()) else {
        return Ok(());
    };
    let mut recent_ids = lock(recent_ids);
    if recent_ids.contains(&id) {
        let why = "This request came before and may have run, so it was not run again.";
        return Err(RpcError::with_http_status(409, why));
    }
    recent_ids.truncate(MAX_WRITE_IDS - 1);
    recent_ids.push_front(id);
    Ok(())
}

/// Cuts off a module's imports, which must be its first statements.
fn without_imports(mut module: &str) -> &str {
    while module.starts_with("import ")
        && let Some((_, rest)) = module.split_once(';')
    {
        module = rest.trim_start();
    }
    module
}

fn hash_source(text: &str) -> String {
    format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(text)))
}
