//! Clients, their redirect URIs, and dynamic registration.
//!
//! Anybody may register anything, so a registration proves nothing and need not be kept: the client's
//! id is the registration itself. It never expires, takes no room, and outlives a change of key. Changing
//! any of it gives another id, and so another client.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;
use toolrack_core::{
    extension::RouteResult,
    util::{decode, is_loopback_host},
};
use url::Url;

use super::messages::{OAuthError, json_response};
use crate::{
    cipher::{digest, now, random_text},
    oauth::is_secure,
};

/// For a registration and for a metadata document.
pub(super) const MAX_METADATA_BYTES: usize = 5 * 1024;
/// The digit is the number of the format.
const ID_PREFIX: &str = "mcp1_";
const MAX_ID_BYTES: usize = 2048;
const MAX_REDIRECT_BYTES: usize = 512;
const MAX_NAME_CHARS: usize = 80;
pub(super) const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];
pub(super) const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];

#[derive(Clone)]
pub(super) struct Client {
    pub name: String,
    redirect_uris: Vec<String>,
    secret_digest: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Metadata {
    pub client_id: Option<String>,
    pub client_name: Option<String>,
    pub client_secret: Option<String>,
    #[serde(default)]
    pub redirect_uris: Vec<String>,
    pub grant_types: Option<Vec<String>>,
    pub application_type: Option<String>,
    pub token_endpoint_auth_method: Option<String>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

/// What an id encodes: a random part, the name, the redirect URIs and the digest of any secret.
type Registration = (String, String, Vec<String>, Option<String>);

impl Client {
    /// A client without a secret. Redirect URIs that may not be used are dropped, since Cursor lists its own
    /// scheme beside valid ones.
    pub fn new(name: &str, mut redirect_uris: Vec<String>) -> Result<Self, &'static str> {
        redirect_uris.retain(|uri| parse_redirect(uri).is_some());
        if redirect_uris.is_empty() {
            return Err(
                "A redirect URI must start with https://, or http:// on loopback, and have no fragment or user name.",
            );
        }
        // The marks that change the direction of text could make the words around a name read as others.
        let is_hidden = |c: &char| {
            c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        let name = name.chars().filter(|c| !is_hidden(c)).take(MAX_NAME_CHARS);
        let name = match name.collect::<String>().trim() {
            "" => "An unnamed app".to_owned(),
            name => name.to_owned(),
        };
        Ok(Self {
            name,
            redirect_uris,
            secret_digest: None,
        })
    }

    /// The client that was given this id at registration.
    pub fn registered(id: &str) -> Option<Self> {
        let encoded = id.strip_prefix(ID_PREFIX);
        let json = BASE64.decode(encoded.filter(|_| id.len() <= MAX_ID_BYTES)?);
        let (_, name, redirect_uris, secret_digest): Registration = decode(&json.ok()?).ok()?;
        Some(Self {
            secret_digest,
            ..Self::new(&name, redirect_uris).ok()?
        })
    }

    /// The digest is public, so the time that the comparison takes gives nothing away.
    pub fn accepts_secret(&self, secret: Option<&str>) -> bool {
        self.secret_digest.is_none() || self.secret_digest == secret.map(digest)
    }

    /// The URI, if the client has listed it. On loopback it may have any port.
    pub fn redirect(&self, uri: &str) -> Option<Url> {
        let wanted = parse_redirect(uri)?;
        let is_same_but_for_port = |listed: &str| {
            Url::parse(listed).is_ok_and(|mut listed| {
                is_loopback(&listed) && listed.set_port(wanted.port()).is_ok() && listed == wanted
            })
        };
        let mut listed = self.redirect_uris.iter();
        (listed.any(|it| it == uri || is_same_but_for_port(it))).then_some(wanted)
    }
}

pub(super) fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(is_loopback_host)
}

fn parse_redirect(uri: &str) -> Option<Url> {
    let url = Url::parse(uri).ok().filter(is_secure)?;
    let is_plain = url.fragment().is_none() && !url.authority().contains('@');
    (is_plain && uri.len() <= MAX_REDIRECT_BYTES).then_some(url)
}

pub(super) fn register(body: &[u8]) -> RouteResult {
    match registration(body) {
        Ok(registered) => json_response(StatusCode::CREATED, &registered),
        Err(error) => error.into_response(),
    }
}

fn registration(body: &[u8]) -> Result<serde_json::Value, OAuthError> {
    let invalid = |why| OAuthError("invalid_client_metadata", why);
    if body.len() > MAX_METADATA_BYTES {
        return Err(invalid("A registration may have at most 5 KiB."));
    }
    let metadata: Metadata =
        decode(body).map_err(|_| invalid("Send the client's metadata as a JSON object."))?;
    let method = metadata.token_endpoint_auth_method.as_deref();
    let method = method.unwrap_or("client_secret_basic");
    if !AUTH_METHODS.contains(&method) {
        return Err(invalid(
            "token_endpoint_auth_method must be none, client_secret_basic or client_secret_post.",
        ));
    }
    let wanted = metadata.grant_types;
    let is_wanted = |kind: &&str| {
        wanted
            .as_ref()
            .is_none_or(|all| all.iter().any(|it| it == kind))
    };
    if !is_wanted(&GRANT_TYPES[0]) {
        return Err(invalid("grant_types must include authorization_code."));
    }
    let name = metadata.client_name.unwrap_or_default();
    let client = Client::new(&name, metadata.redirect_uris);
    let client = client.map_err(|why| OAuthError("invalid_redirect_uri", why))?;
    let secret = (method != "none").then(random_text::<32>);
    let registration: Registration = (
        random_text::<9>(),
        client.name.clone(),
        client.redirect_uris.clone(),
        secret.as_deref().map(digest),
    );
    let id = ID_PREFIX.to_owned() + &BASE64.encode(json!(registration).to_string());
    if id.len() > MAX_ID_BYTES {
        return Err(invalid("The redirect URIs are too long together."));
    }
    let mut registered = json!({
        "client_id": id,
        "client_id_issued_at": now(),
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "grant_types": GRANT_TYPES.into_iter().filter(is_wanted).collect::<Vec<_>>(),
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    });
    if let Some(kind @ ("web" | "native")) = metadata.application_type.as_deref() {
        registered["application_type"] = kind.into();
    }
    if let Some(secret) = secret {
        registered["client_secret"] = secret.into();
        registered["client_secret_expires_at"] = 0.into();
    }
    Ok(registered)
}
