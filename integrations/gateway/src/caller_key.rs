//! `${caller.key}`, which is filled in when a caller's session starts, or for each request to an API.

use reqwest::header::{HeaderMap, HeaderValue};
use sha2::{Digest, Sha256};
use toolrack::{Caller, ToolError};

use crate::{
    caller_tokens::CallerTokens,
    config::{CALLER_KEY_PLACEHOLDER, McpServer},
};

/// The key of the connection that only reads the lists.
pub(crate) const CATALOG: &str = "catalog";
pub(crate) const LOCAL: &str = "local";

/// The key of an owner. It is a digest, because an owner's id may be long, hold `../`, or differ
/// from another only in letter case.
pub(crate) fn of(owner: &str) -> String {
    if Caller::local().owner() == Some(owner) {
        return LOCAL.to_owned();
    }
    let digest = Sha256::digest(owner);
    digest[..16].iter().map(|it| format!("{it:02x}")).collect()
}

/// Anonymous callers have no key, since they cannot be told apart.
pub(crate) fn of_caller(caller: &Caller) -> Result<String, ToolError> {
    caller.owner().map(of).ok_or_else(|| {
        ToolError::forbidden("This API needs to know who is calling.").with_hint("Sign in.")
    })
}

/// A variable or a header is left out if it needs a token that is not among `tokens`.
pub(crate) fn fill_in(
    server: &McpServer,
    key: &str,
    tokens: &CallerTokens,
) -> Result<McpServer, String> {
    let filled = |text: &str| text.replace(CALLER_KEY_PLACEHOLDER, key);
    let mut server = server.clone();
    match &mut server {
        McpServer::Stdio(program) => {
            let values = program.env.iter_mut().map(|(_, value)| value);
            for text in program.args.iter_mut().chain(values) {
                *text = filled(text);
            }
            program
                .env
                .retain_mut(|(_, value)| tokens.fill_in(value).map(|it| *value = it).is_some());
        }
        McpServer::Http(url, headers) => {
            *url = filled(url.as_str())
                .parse()
                .map_err(|_| "its URL is not valid")?;
            *headers = tokens.fill_in_headers(&fill_in_headers(headers, key)?)?;
        }
    }
    Ok(server)
}

pub(crate) fn fill_in_headers(headers: &HeaderMap, key: &str) -> Result<HeaderMap, &'static str> {
    let mut headers = headers.clone();
    for value in headers.values_mut() {
        let text = String::from_utf8_lossy(value.as_bytes()).replace(CALLER_KEY_PLACEHOLDER, key);
        *value = HeaderValue::try_from(text).map_err(|_| "a header is not valid")?;
        value.set_sensitive(true);
    }
    Ok(headers)
}
