//! `GET /console`: one page that holds its own style and script. It is the same for everyone, and
//! learns about the server as any client does.

use std::sync::LazyLock;

use axum::response::Response;
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, StatusCode, header};
use sha2::{Digest, Sha256};

use super::response;

/// Joined into one module, so each comes after those it imports, and top-level names are unique.
const MODULES: [&str; 8] = [
    include_str!("dom.js"),
    include_str!("json.js"),
    include_str!("client.js"),
    include_str!("curl.js"),
    include_str!("form.js"),
    include_str!("result.js"),
    include_str!("panel.js"),
    include_str!("main.js"),
];

struct Page {
    html: String,
    policy: HeaderValue,
}

static PAGE: LazyLock<Page> = LazyLock::new(|| {
    // Browsers hash the text with LF line ends, whatever the checkout has.
    let style = include_str!("style.css").replace('\r', "");
    let script = MODULES.map(without_imports).concat().replace('\r', "");
    let policy = format!(
        "default-src 'none'; script-src '{}'; style-src '{}'; connect-src 'self'; \
         img-src data:; media-src data:; base-uri 'none'; form-action 'none'; \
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
        policy: policy.try_into().expect("ASCII"),
    }
});

pub(super) fn get() -> Response {
    let html = PAGE.html.as_str();
    let mut response = response::with_type(StatusCode::OK, "text/html; charset=utf-8", html);
    let fixed = HeaderValue::from_static;
    response.headers_mut().extend([
        (header::CONTENT_SECURITY_POLICY, PAGE.policy.clone()),
        (header::X_CONTENT_TYPE_OPTIONS, fixed("nosniff")),
        (header::REFERRER_POLICY, fixed("same-origin")),
    ]);
    response::uncached(response)
}

/// A module's imports are its first statements.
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
