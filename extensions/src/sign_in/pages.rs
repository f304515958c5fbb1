//! The pages that a person sees. They run no script, and `maud` escapes all text.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, Response, StatusCode, header};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};
use toolrack_core::extension::{RouteResult, ServerHandle};
use url::Url;

use super::{
    clients::is_loopback,
    failure::{Failure, log_unavailable},
    grants::Terms,
};

const STYLE: &str = include_str!("page.css");

/// It has no `form-action`, which browsers would also apply to the redirects that follow a form.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let style = BASE64_STANDARD.encode(Sha256::digest(STYLE));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; img-src 'self' https: data:; base-uri 'none'; frame-ancestors 'none'"
    )
});

/// What a browser is sent.
pub(super) struct Reply {
    content: Content,
    /// The values of `Set-Cookie`.
    pub cookies: Vec<String>,
}

enum Content {
    Page(StatusCode, String, Markup),
    Redirect(String),
}

pub(super) struct Consent<'a> {
    pub server_name: &'a str,
    pub terms: &'a Terms,
    pub redirect: &'a Url,
    /// The host of the client's metadata document, if it has one.
    pub publisher: Option<&'a str>,
    /// Who is logged in to the app, if that is how people sign in.
    pub user: Option<&'a str>,
    /// The provider's host, and what it will be asked for.
    pub provider: Option<(&'a str, &'a [String])>,
}

impl Reply {
    fn page(status: StatusCode, title: impl Into<String>, body: Markup) -> Self {
        Self {
            content: Content::Page(status, title.into(), body),
            cookies: Vec::new(),
        }
    }

    pub fn redirect(location: impl Into<String>) -> Self {
        Self {
            content: Content::Redirect(location.into()),
            cookies: Vec::new(),
        }
    }

    pub fn with_cookies(mut self, cookies: impl IntoIterator<Item = String>) -> Self {
        self.cookies.extend(cookies);
        self
    }

    pub fn consent(consent: &Consent<'_>, form: &str) -> Self {
        let Consent {
            terms, redirect, ..
        } = consent;
        let body = html! {
            dl {
                dt { "App" }
                dd {
                    bdi { (terms.client_name) } br;
                    small {
                        @match consent.publisher {
                            Some(host) => { "Described by " b { (host) } }
                            None => "The app chose this name itself, and nobody has checked it.",
                        }
                    }
                }
                dt { "Access goes to" }
                dd { strong { (redirect.authority()) } small { (redirect.as_str()) } }
                dt { "It can act as you with" }
                dd {
                    ul {
                        li {
                            @match &terms.domain {
                                Some(domain) => { "The basic tools of " code { (domain) } }
                                None => "The server’s basic tools",
                            }
                        }
                        @for scope in &terms.scopes { li { code { (scope) } } }
                    }
                }
                @if let Some(user) = consent.user {
                    dt { "You are signed in as" }
                    dd { bdi { (user) } }
                }
                @if let Some((host, scopes)) = consent.provider {
                    dt { "Next you sign in at " (host) ", where this server asks for" }
                    dd { (scope_list(scopes)) }
                }
            }
            @if is_loopback(redirect) {
                p.warning { "Access goes to your own computer, where any program could claim to be this app. Go on only if you have just started to sign in." }
            } @else {
                p { "Go on only if you have just started to sign in, and you trust " b { (redirect.authority()) } "." }
            }
            (buttons("consent", form, "Deny", "Allow"))
        };
        let title = format!("Allow this app to use {}?", consent.server_name);
        Self::page(StatusCode::OK, title, body)
    }

    pub fn connect(service: &str, host: &str, scopes: &[String], form: &str) -> Self {
        let body = html! {
            p { "Tools that you call on this server will be able to act as you there. Your app never sees the token." }
            dl {
                dt { "Service" }
                dd { strong { (host) } }
                dt { "It is asked for" }
                dd { (scope_list(scopes)) }
            }
            (buttons("connect", form, "Cancel", "Connect"))
        };
        Self::page(
            StatusCode::OK,
            format!("Connect your {service} account?"),
            body,
        )
    }

    pub fn connected() -> Self {
        let body = html! { p { "You can close this page and go back to your app." } };
        Self::page(StatusCode::OK, "Connected", body)
    }

    pub fn not_connected() -> Self {
        let body = html! { p { "Nothing has changed. You can close this page." } };
        Self::page(StatusCode::OK, "Not connected", body)
    }

    pub fn other_user() -> Self {
        let body = html! { p { "It was made for another account than the one that you are signed in with here. Nothing has been connected." } };
        Self::page(
            StatusCode::FORBIDDEN,
            "This link is for somebody else",
            body,
        )
    }

    pub fn not_allowed(name: Option<&str>, id: &str, back: Option<&Url>) -> Self {
        let body = html! {
            p {
                "You signed in as " b { bdi { (name.unwrap_or(id)) } } ", with the id " code { (id) }
                ". Ask the server’s operator for access, or sign in with another account."
            }
            @if let Some(url) = back { (link_back(url)) }
        };
        Self::page(
            StatusCode::FORBIDDEN,
            "You are not allowed to use this server",
            body,
        )
    }

    /// An error for a client, which the person may take there.
    pub fn client_error(why: &str, back: &Url) -> Self {
        let body = html! { p { (why) } (link_back(back)) };
        Self::page(
            StatusCode::BAD_REQUEST,
            "The app’s request is not valid",
            body,
        )
    }

    pub fn into_response(self, server: &ServerHandle) -> RouteResult {
        let mut response = Response::builder()
            .header(header::CACHE_CONTROL, "no-store")
            .header(header::CONTENT_SECURITY_POLICY, &*POLICY)
            .header(header::X_FRAME_OPTIONS, "DENY")
            .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
            // With `no-referrer`, a browser would post our forms with `Origin: null`, which is refused.
            .header(header::REFERRER_POLICY, "same-origin");
        for cookie in self.cookies {
            response = response.header(header::SET_COOKIE, cookie);
        }
        let response = match self.content {
            Content::Redirect(location) => response
                .status(StatusCode::SEE_OTHER)
                .header(header::LOCATION, location)
                .body(Default::default()),
            Content::Page(status, title, body) => response
                .status(status)
                .header(
                    header::CONTENT_TYPE,
                    HeaderValue::from_static("text/html; charset=utf-8"),
                )
                .body(document(server, &title, &body).into_string().into()),
        };
        Ok(response.expect("URLs and cookies are ASCII"))
    }
}

impl From<Failure> for Reply {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(why) => Self::page(
                StatusCode::BAD_REQUEST,
                "This cannot go on",
                html! { p { (why) } },
            ),
            Failure::Unavailable(why) => {
                log_unavailable(&why);
                let body = html! { p { "Start again from your app in a moment. The server’s log has the cause." } };
                Self::page(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "Signing in is not possible just now",
                    body,
                )
            }
        }
    }
}

fn document(server: &ServerHandle, title: &str, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body {
                main {
                    header {
                        @if let Some(icon) = server.icons().first() {
                            img src=(icon.src()) alt="" width="40" height="40";
                        }
                        (server.name())
                    }
                    h1 { (title) }
                    (body)
                }
            }
        }
    }
}

fn scope_list(scopes: &[String]) -> Markup {
    html! {
        ul {
            @if scopes.is_empty() { li { "Its basic access" } }
            @for scope in scopes { li { code { (scope) } } }
        }
    }
}

/// `action` is relative, so it holds under any prefix.
fn buttons(action: &str, form: &str, no: &str, yes: &str) -> Markup {
    html! {
        form method="post" action=(action) {
            input type="hidden" name="request" value=(form);
            button name="decision" value="deny" { (no) }
            button name="decision" value="allow" { (yes) }
        }
    }
}

fn link_back(url: &Url) -> Markup {
    html! { p { a href=(url.as_str()) { "Return to " (url.authority()) } } }
}
