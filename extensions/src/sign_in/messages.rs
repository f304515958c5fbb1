//! Reads the parameters of a request, and writes JSON responses.

use std::collections::HashMap;

use http::{Response, StatusCode, header};
use serde_json::{Value, json};
use toolrack_core::{
    extension::{RouteRequest, RouteResult},
    util::excerpt,
};
use url::form_urlencoded;

use super::failure::{Failure, log_unavailable};

const MAX_PARAMS_BYTES: usize = 32 * 1024;

/// The parameters of a query or a form. An empty one counts as missing, as RFC 6749 says.
pub(super) struct Params(HashMap<String, String>);

impl Params {
    pub fn of_query(request: &RouteRequest) -> Result<Self, Failure> {
        Self::parse(request.head.uri.query().unwrap_or_default().as_bytes())
    }

    pub fn parse(text: &[u8]) -> Result<Self, Failure> {
        if text.len() > MAX_PARAMS_BYTES {
            return Err(Failure::Refused("The request is too large."));
        }
        let mut params = HashMap::new();
        let pairs = form_urlencoded::parse(text).into_owned();
        for (name, value) in pairs.filter(|(_, value)| !value.is_empty()) {
            if params.insert(name, value).is_some() {
                return Err(Failure::Refused("The request repeats a parameter."));
            }
        }
        Ok(Self(params))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The code in a callback, or `None` if the person has said no.
    pub fn upstream_code(&self) -> Result<Option<&str>, Failure> {
        match (self.get("error"), self.get("code")) {
            (None, Some(code)) => Ok(Some(code)),
            (Some("access_denied"), _) => Ok(None),
            (error, _) => Err(Failure::Unavailable(format!(
                "a callback has no code, and the error {:?}: {:?}",
                excerpt(error.unwrap_or_default()),
                excerpt(self.get("error_description").unwrap_or_default()),
            ))),
        }
    }
}

/// An error of OAuth: its code, and its description.
#[derive(Clone, Copy)]
pub(super) struct OAuthError(pub &'static str, pub &'static str);

impl OAuthError {
    /// `code` is what a refusal counts as.
    pub fn of(code: &'static str, failure: Failure) -> Self {
        match failure {
            Failure::Refused(why) => Self(code, why),
            Failure::Unavailable(why) => {
                log_unavailable(&why);
                Self("temporarily_unavailable", "Try again shortly.")
            }
        }
    }

    pub fn into_response(self) -> RouteResult {
        let Self(code, description) = self;
        let body = json!({ "error": code, "error_description": description });
        let (status, header) = match code {
            "invalid_client" => (
                StatusCode::UNAUTHORIZED,
                Some((header::WWW_AUTHENTICATE, r#"Basic realm="oauth""#)),
            ),
            "temporarily_unavailable" => (
                StatusCode::SERVICE_UNAVAILABLE,
                Some((header::RETRY_AFTER, "5")),
            ),
            _ => (StatusCode::BAD_REQUEST, None),
        };
        let mut response = json_response(status, &body)?;
        let header = header.map(|(name, value)| (name, http::HeaderValue::from_static(value)));
        response.headers_mut().extend(header);
        Ok(response)
    }
}

pub(super) fn json_response(status: StatusCode, body: &Value) -> RouteResult {
    let response = Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "application/json")
        .header(header::CACHE_CONTROL, "no-store")
        .body(body.to_string().into());
    Ok(response.expect("the headers are valid"))
}
