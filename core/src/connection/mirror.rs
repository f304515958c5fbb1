//! The headers that repeat parts of the body for gateways. They must agree with it; nothing but the
//! revision is ever decided on them.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::session::Peer;
use crate::{
    catalog::{Endpoint, MirroredHeader, Primitive},
    wire::{Request, Revision, RpcError, params::Method},
};

static VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
static METHOD: HeaderName = HeaderName::from_static("mcp-method");
static NAME: HeaderName = HeaderName::from_static("mcp-name");

/// The revision that the header names, or else the session's. Revision 2025-03-26 had no such
/// header.
pub(super) fn revision(peer: &Peer) -> Result<Revision, RpcError> {
    let named = headers_of(peer).map(|headers| single_header(headers, &VERSION));
    let named = named.transpose()?.flatten();
    named.map_or(Ok(peer.session.revision), parse_revision)
}

fn headers_of(peer: &Peer) -> Option<&HeaderMap> {
    Some(&peer.http.as_ref().filter(|_| peer.mirrors)?.headers)
}

pub(super) fn parse_revision(name: &str) -> Result<Revision, RpcError> {
    Revision::named(name).ok_or_else(|| RpcError::unsupported_revision(name))
}

/// Checks the headers against the request, and returns the [`revision`]. `subject` is the name or
/// URI that `Mcp-Name` must repeat.
pub(super) fn check(
    request: &Request<'_>,
    subject: Option<&str>,
    peer: &Peer,
    endpoint: &Endpoint,
) -> Result<Revision, RpcError> {
    let Some(headers) = headers_of(peer) else {
        return Ok(peer.session.revision);
    };
    // An `initialize` request is a handshake, whatever version its headers name.
    if let Ok(Method::Initialize(_)) = request.method {
        return match single_header(headers, &METHOD)? {
            Some(method) if method != "initialize" => Err(mismatch(&METHOD, "the method")),
            _ => Ok(peer.session.revision),
        };
    }
    let version = single_header(headers, &VERSION)?;
    let in_body = request.meta.revision.as_deref();
    if let Some(in_body) = in_body {
        expect(version, in_body, &VERSION, "the protocol version in _meta")?;
    }
    let revision = version.map_or(Ok(peer.session.revision), parse_revision)?;
    // A 2026 request without `_meta` is refused later, with a more useful error.
    if !revision.is_modern() || in_body.is_none() {
        return Ok(revision);
    }

    let method = single_header(headers, &METHOD)?;
    expect(method, &request.method_name, &METHOD, "the method")?;
    if let Some(name) = subject {
        let sent = decoded(headers, &NAME)?;
        expect(sent.as_deref(), name, &NAME, "the name or URI in params")?;
    }
    if let Ok(Method::CallTool(call)) = &request.method
        && let Some(tool) = endpoint.find(Primitive::Tool, &call.name)
        && !tool.mirrored.is_empty()
        && endpoint.is_visible_to(tool, &peer.caller)
    {
        for mirrored in &tool.mirrored {
            check_argument(headers, mirrored, &call.arguments)?;
        }
    }
    Ok(revision)
}

/// Checks the `Mcp-Param-*` headers of a call that was redirected to another tool. The client has
/// not been told to send them, but one that it does send must not mislead a gateway.
pub(super) fn check_those_sent(
    peer: &Peer,
    mirrored: &[MirroredHeader],
    arguments: &Value,
) -> Result<(), RpcError> {
    let Some(headers) = peer.http.as_ref().map(|head| &head.headers) else {
        return Ok(());
    };
    let mut sent = mirrored
        .iter()
        .filter(|it| headers.contains_key(&it.header));
    sent.try_for_each(|mirrored| check_argument(headers, mirrored, arguments))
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
    let agrees = match (argument, decoded(headers, header)?) {
        (Value::Null | Value::Array(_) | Value::Object(_), sent) => sent.is_none(),
        (_, None) => return Err(absent(header)),
        (Value::String(text), Some(sent)) => *text == sent,
        (scalar, Some(sent)) => {
            without_zero_fraction(&scalar.to_string()) == without_zero_fraction(&sent)
        }
    };
    if agrees { Ok(()) } else { Err(differs()) }
}

/// Drops a fraction of zeroes, so that `42.0` equals `42`. Numbers are compared as text, which
/// keeps every digit.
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

/// The header's one value. A repeated header is refused, since a gateway might route on the other
/// copy.
fn single_header<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> Result<Option<&'a str>, RpcError> {
    let mut values = headers.get_all(name).into_iter();
    let first = values.next().map(HeaderValue::to_str).transpose();
    match (first, values.next()) {
        (Ok(value), None) => Ok(value),
        _ => Err(RpcError::header_mismatch(format!(
            "The {name} header must appear once, in ASCII."
        ))),
    }
}

fn decoded<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> Result<Option<Cow<'a, str>>, RpcError> {
    let value = single_header(headers, name)?;
    let Some(encoded) = value.and_then(|value| value.strip_prefix("=?base64?")?.strip_suffix("?="))
    else {
        return Ok(value.map(Cow::from));
    };
    match BASE64_STANDARD.decode(encoded).map(String::from_utf8) {
        Ok(Ok(text)) => Ok(Some(text.into())),
        _ => Err(RpcError::header_mismatch(format!(
            "The {name} header is not valid Base64."
        ))),
    }
}

fn absent(header: &HeaderName) -> RpcError {
    RpcError::header_mismatch(format!("The {header} header is missing."))
}

fn mismatch(header: &HeaderName, what: &str) -> RpcError {
    RpcError::header_mismatch(format!("The {header} header does not match {what}."))
}
