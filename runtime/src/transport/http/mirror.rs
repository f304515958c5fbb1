//! The headers that repeat parts of the body for gateways. They must agree with it; nothing is
//! ever decided on them.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::{
    api::Caller,
    protocol::{Endpoint, Request, Revision, RpcError},
    registry::{MirroredHeader, Primitive, Registry},
};

static VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
static METHOD: HeaderName = HeaderName::from_static("mcp-method");
static NAME: HeaderName = HeaderName::from_static("mcp-name");

/// What a request has under one header's name.
#[derive(Clone, Copy)]
struct Sent<'a> {
    name: &'a HeaderName,
    value: Option<&'a HeaderValue>,
    is_repeated: bool,
}

/// The revision that the header names. 2025-03-26 had no such header.
pub(super) fn revision(headers: &HeaderMap) -> Result<Revision, RpcError> {
    let [version] = Sent::under(headers, [&VERSION]);
    revision_named(version.sole()?)
}

fn revision_named(name: Option<&str>) -> Result<Revision, RpcError> {
    match name {
        Some(name) => Revision::named(name).ok_or_else(|| RpcError::unsupported_revision(name)),
        None => Ok(Revision::March2025),
    }
}

/// Checks the headers against the request, and returns its revision.
pub(super) fn check(
    headers: &HeaderMap,
    request: &Request<'_>,
    registry: &Registry,
    endpoint: &Endpoint,
    caller: &Caller,
) -> Result<Revision, RpcError> {
    let [version, method, sent_name] = Sent::under(headers, [&VERSION, &METHOD, &NAME]);
    if request.is_handshake() {
        return match method.sole()? {
            Some(method) if method != "initialize" => Err(mismatch(&METHOD, "the method")),
            _ => Ok(Revision::November2025),
        };
    }
    let params = &request.params;
    let version = version.sole()?;
    if let Some(in_body) = params.meta.revision.as_deref() {
        expect(version, in_body, &VERSION, "the protocol version in _meta")?;
    }
    let revision = revision_named(version)?;
    // A request without `_meta` has a better error coming.
    if !revision.is_modern() || params.meta.revision.is_none() {
        return Ok(revision);
    }

    expect(method.sole()?, &request.method, &METHOD, "the method")?;
    let name = match &*request.method {
        "tools/call" | "prompts/get" => params.name.as_deref(),
        "resources/read" => params.uri.as_deref(),
        _ => None,
    };
    let Some(name) = name else {
        return Ok(revision);
    };
    expect(
        sent_name.decoded()?.as_deref(),
        name,
        &NAME,
        "the name or URI in params",
    )?;

    if &*request.method == "tools/call"
        && let Some(tool) = registry.find(Primitive::Tool, name)
        && endpoint.serves(tool)
        && tool.allows(caller)
    {
        for mirrored in &tool.mirrored {
            check_argument(headers, mirrored, &params.arguments)?;
        }
    }
    Ok(revision)
}

fn check_argument(
    headers: &HeaderMap,
    mirrored: &MirroredHeader,
    arguments: &Value,
) -> Result<(), RpcError> {
    let header = &mirrored.header;
    let differs = || {
        let argument = format!("the argument `{}`", mirrored.path.join("."));
        mismatch(header, &argument)
    };
    let mut argument = arguments;
    for key in &mirrored.path {
        // Repair would unpack an object sent as JSON text, after its header had gone unchecked.
        if argument.as_str().is_some_and(|text| text.contains('{')) {
            return Err(differs());
        }
        argument = &argument[key];
    }
    let [sent] = Sent::under(headers, [header]);
    let agrees = match (argument, sent.decoded()?) {
        (Value::Null | Value::Array(_) | Value::Object(_), sent) => sent.is_none(),
        (_, None) => return Err(absent(header)),
        (Value::String(text), Some(sent)) => *text == sent,
        (scalar, Some(sent)) => {
            without_zero_fraction(&scalar.to_string()) == without_zero_fraction(&sent)
        }
    };
    if agrees { Ok(()) } else { Err(differs()) }
}

/// `42.0` is `42`. Comparing as text keeps every digit.
fn without_zero_fraction(number: &str) -> &str {
    match number.split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
        _ => number,
    }
}

fn expect(
    sent: Option<&str>,
    in_body: &str,
    header: &HeaderName,
    what: &str,
) -> Result<(), RpcError> {
    match sent {
        Some(sent) if sent == in_body => Ok(()),
        Some(_) => Err(mismatch(header, what)),
        None => Err(absent(header)),
    }
}

impl<'a> Sent<'a> {
    /// Among a request's few headers, one scan is quicker than hashing each name.
    fn under<const N: usize>(headers: &'a HeaderMap, names: [&'a HeaderName; N]) -> [Self; N] {
        let mut all = names.map(|name| Self {
            name,
            value: None,
            is_repeated: false,
        });
        for (name, value) in headers {
            if let Some(sent) = all.iter_mut().find(|sent| sent.name == name) {
                sent.is_repeated = sent.value.replace(value).is_some();
            }
        }
        all
    }

    /// A repeated header is refused: a gateway might route on the other copy.
    fn sole(self) -> Result<Option<&'a str>, RpcError> {
        match self.value.map(HeaderValue::to_str).transpose() {
            Ok(value) if !self.is_repeated => Ok(value),
            _ => Err(RpcError::header_mismatch(format!(
                "The {} header must appear once, in ASCII.",
                self.name
            ))),
        }
    }

    fn decoded(self) -> Result<Option<Cow<'a, str>>, RpcError> {
        let Some(value) = self.sole()? else {
            return Ok(None);
        };
        let Some(encoded) = value
            .strip_prefix("=?base64?")
            .and_then(|rest| rest.strip_suffix("?="))
        else {
            return Ok(Some(value.into()));
        };
        match BASE64_STANDARD.decode(encoded).map(String::from_utf8) {
            Ok(Ok(text)) => Ok(Some(text.into())),
            _ => Err(RpcError::header_mismatch(format!(
                "The {} header is not valid Base64.",
                self.name
            ))),
        }
    }
}

fn absent(header: &HeaderName) -> RpcError {
    RpcError::header_mismatch(format!("The {header} header is missing."))
}

fn mismatch(header: &HeaderName, what: &str) -> RpcError {
    RpcError::header_mismatch(format!("The {header} header does not match {what}."))
}
