//! Turns a call's arguments into a request that stays on its host and its path.

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use reqwest::{
    Client, Method, RequestBuilder, Url,
    header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HeaderMap, HeaderName, HeaderValue},
};
use serde_json::Value;
use toolrack::ToolError;

use super::{
    body::{Body, Written},
    pinned_names::PinnedNames,
    style::{self, IN_COOKIE, Style},
};
use crate::{caller_key, caller_tokens::CallerTokens};

/// Where requests go, and what the operator adds to each.
pub(super) struct ApiClient {
    pub client: Client,
    pub url: Url,
    pub headers: HeaderMap,
    pub allows_slashes: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Location {
    Path,
    Query,
    Header(HeaderName),
    Cookie,
}

pub(super) struct Parameter {
    pub argument: String,
    pub name: String,
    pub location: Location,
    pub style: Style,
    /// The default of a required parameter. The API itself applies that of an optional one.
    pub default: Option<Value>,
}

pub(super) struct Operation {
    pub base: Arc<ApiClient>,
    pub method: Method,
    /// It starts with `/`, and may end in a fixed query.
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    pub pinned_names: PinnedNames,
    pub accept: HeaderValue,
    /// The response headers that the result shows.
    pub shown_headers: Vec<HeaderName>,
}

impl ApiClient {
    /// Whether the operator has given this parameter its value.
    pub fn sets(&self, location: &Location, name: &str) -> bool {
        match location {
            Location::Path => false,
            Location::Query => {
                (self.url.query_pairs()).any(|(own, _)| own.eq_ignore_ascii_case(name))
            }
            Location::Header(name) => self.headers.contains_key(name),
            Location::Cookie => (self.cookies().unwrap_or_default().split(';'))
                .any(|cookie| cookie.split('=').next().map(str::trim) == Some(name)),
        }
    }

    fn cookies(&self) -> Option<&str> {
        self.headers.get(COOKIE)?.to_str().ok()
    }
}

impl Operation {
    pub fn request(
        &self,
        arguments: &Value,
        key: Option<&str>,
        tokens: &CallerTokens,
    ) -> Result<RequestBuilder, ToolError> {
        let base = &self.base;
        let mut headers = tokens
            .fill_in_headers(&base.headers)
            .map_err(ToolError::internal)?;
        if let Some(key) = key {
            headers = caller_key::fill_in_headers(&headers, key).map_err(ToolError::internal)?;
        }
        let (path, own_query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let mut segments: Vec<_> = path.split('/').map(str::to_owned).collect();
        let mut query = vec![
            base.url.query().unwrap_or_default().to_owned(),
            own_query.to_owned(),
        ];
        let own_cookies = headers.get(COOKIE).and_then(|it| it.to_str().ok());
        let mut cookies = Vec::from_iter(own_cookies.map(str::to_owned));
        for parameter in &self.parameters {
            let value = match (&arguments[&parameter.argument], &parameter.default) {
                (Value::Null, Some(default)) => default,
                (given, _) => given,
            };
            match &parameter.location {
                Location::Path => self.fill_in(&mut segments, parameter, value)?,
                _ if value.is_null() => {}
                Location::Query => query.push(style::join(&self.pairs(parameter, value)?, "&")),
                Location::Cookie => cookies.push(style::join(&self.pairs(parameter, value)?, "; ")),
                Location::Header(name) => {
                    let text = parameter.style.text(&parameter.name, value, None);
                    let text = HeaderValue::try_from(text)
                        .map_err(|_| refuse(parameter, "cannot hold control characters"))?;
                    headers.insert(name, text);
                }
            }
        }
        let mut url = base.url.clone();
        let prefix = base.url.path().trim_end_matches('/');
        url.set_path(&format!("{prefix}{}", segments.join("/")));
        url.set_query(joined(query, "&").as_deref());
        if let Some(cookies) = joined(cookies, "; ") {
            headers.insert(COOKIE, cookies.try_into()?);
        }
        headers.entry(ACCEPT).or_insert(self.accept.clone());
        let mut request = base.client.request(self.method.clone(), url);
        let body = self
            .body
            .as_ref()
            .map(|body| body.write(arguments, &self.pinned_names));
        match body.transpose()?.flatten() {
            Some(Written::Bytes(media_type, bytes)) => {
                headers.insert(CONTENT_TYPE, media_type.try_into()?);
                request = request.body(bytes);
            }
            Some(Written::Upload(media_type, upload)) => {
                headers.insert(CONTENT_TYPE, media_type.try_into()?);
                headers.insert(CONTENT_LENGTH, upload.size().into());
                request = request.body(reqwest::Body::wrap_stream(upload.stream()));
            }
            Some(Written::FormWithUploads(form)) => {
                // The form sets its own, with the boundary.
                headers.remove(CONTENT_TYPE);
                request = request.multipart(form);
            }
            // Some servers refuse these without a length.
            None if matches!(self.method, Method::POST | Method::PUT | Method::PATCH) => {
                headers.insert(CONTENT_LENGTH, HeaderValue::from(0));
            }
            None => {}
        }
        Ok(request.headers(headers))
    }

    fn fill_in(
        &self,
        segments: &mut [String],
        parameter: &Parameter,
        value: &Value,
    ) -> Result<(), ToolError> {
        let text = parameter.style.path_text(&parameter.name, value);
        let placeholder = format!("{{{}}}", parameter.name);
        for segment in segments.iter_mut().filter(|it| it.contains(&placeholder)) {
            *segment = segment.replace(&placeholder, &text);
            // Many servers decode `%2F` before they route.
            let decoded = percent_decode_str(segment).decode_utf8_lossy();
            if decoded.contains(['/', '\\']) && !self.base.allows_slashes {
                return Err(refuse(
                    parameter,
                    "is part of a path, and cannot hold a slash",
                ));
            }
            let mut steps = decoded.split(['/', '\\']);
            if text.is_empty() || steps.any(|step| matches!(step, "" | "." | "..")) {
                let why = "is part of a path, and cannot be empty, `.` or `..`";
                return Err(refuse(parameter, why));
            }
        }
        Ok(())
    }

    /// The names and values of a parameter. An exploded object supplies its own names, which must
    /// not replace one that the operator sets.
    fn pairs(
        &self,
        parameter: &Parameter,
        value: &Value,
    ) -> Result<Vec<(String, String)>, ToolError> {
        let pairs = match parameter.location {
            Location::Cookie => parameter.style.pairs(&parameter.name, value, IN_COOKIE),
            _ => parameter.style.query_pairs(&parameter.name, value),
        };
        for (name, _) in &pairs {
            let name = percent_decode_str(name).decode_utf8_lossy();
            if self.base.sets(&parameter.location, &name) {
                let why = format!("cannot hold `{name}`, which the server sets");
                return Err(refuse(parameter, &why));
            }
        }
        self.pinned_names.check(&parameter.name, &pairs)?;
        Ok(pairs)
    }
}

fn joined(mut pieces: Vec<String>, between: &str) -> Option<String> {
    pieces.retain(|piece| !piece.is_empty());
    (!pieces.is_empty()).then(|| pieces.join(between))
}

fn refuse(parameter: &Parameter, why: &str) -> ToolError {
    ToolError::bad_input(format!("`{}` {why}.", parameter.argument))
}
