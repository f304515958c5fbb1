//! The page that a browser gets for an upload link.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::{error::size_text, format::UploadLink};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub(super) static POLICY: LazyLock<String> = LazyLock::new(|| {
    // Browsers hash the text with LF line ends, whatever the checkout has.
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text.replace('\r', "")));
    format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
        hash(SCRIPT),
        hash(STYLE),
    )
});

pub(super) fn form(server: &str, link: &UploadLink) -> String {
    let limits = &link.limits;
    let accept = (!limits.accept.is_empty()).then(|| limits.accept.join(", "));
    let body = html! {
        p { "Whoever made this link can use the file that you send. Go on only if you asked for the link." }
        form data-max-bytes=[limits.max_bytes] {
            label for="file" { (link.name.as_deref().unwrap_or("File")) }
            input #file type="file" accept=[&accept] aria-describedby="limits" required;
            p #limits {
                @if let Some(bytes) = limits.max_bytes { "Up to " (size_text(bytes)) ". " }
                @if let Some(accept) = &accept { "Types: " (accept) "." }
            }
            progress aria-label="Sent so far" value="0" hidden {}
            button { "Send" }
        }
        p #status role="status" {}
        script type="module" { (PreEscaped(SCRIPT)) }
    };
    page(server, &body)
}

pub(super) fn notice(server: &str, text: &str) -> String {
    page(server, &html! { p { (text) } })
}

fn page(server: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Send a file to " (server) }
                style { (PreEscaped(STYLE)) }
            }
            body { main { h1 { "Send a file to " (server) } (body) } }
        }
    };
    page.into_string()
}
