//! Who a request comes from, and the session of a 2025 client.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use http::request::Parts;

use crate::{
    api::{Caller, LogLevel, capabilities::InputCapabilities},
    call::QuotaKey,
    util::random,
    wire::Revision,
};

/// A client, as its transport describes it.
pub struct Peer {
    pub caller: Caller,
    pub quota: QuotaKey,
    pub http: Option<Arc<Parts>>,
    /// Whether the `Mcp-*` headers, if there are any headers, must repeat parts of the body.
    pub mirrors: bool,
    /// Whether messages can reach it before the reply.
    pub streams: bool,
    /// Whether its transport can hold a stream open for changes.
    pub listens: bool,
    /// Whether its transport has already counted the next request against the caller's rate.
    pub has_spent_rate: bool,
    /// Whether it is code in this process, which is sent each question as a request, and no keep-alives.
    pub is_in_process: bool,
    /// Whether a test has made its caller up, who is then served even if their credentials have expired.
    pub is_test: bool,
    /// Whether it gives up on a reply that takes long.
    pub has_timeout: bool,
    pub session: Session,
}

/// What a 2025 client declares in `initialize`, and the later requests of its session rely on.
#[derive(Clone)]
pub struct Session {
    /// Without one, a client can neither cancel a call by message nor be sent a question.
    pub id: Option<SessionId>,
    pub revision: Revision,
    pub capabilities: InputCapabilities,
    pub(super) client_name: Option<Arc<str>>,
    pub(super) log_level: Option<LogLevel>,
    /// Whether its transport keeps it in this process. Over HTTP the client carries it instead.
    pub(super) is_kept: bool,
}

/// A random number whose top 32 bits name the process that issued it. It is not a credential.
pub type SessionId = u128;

pub(super) fn new_id(process: u32) -> SessionId {
    u128::from(process) << 96 | u128::from(random() as u32) << 64 | u128::from(random())
}

pub(super) fn issuer_of(id: SessionId) -> u32 {
    (id >> 96) as u32
}

impl Session {
    /// A session that this process keeps, for a transport with one client at its other end.
    pub fn kept() -> Self {
        Self {
            id: Some(new_id(0)),
            revision: Revision::November2025,
            is_kept: true,
            ..Self::carried(None)
        }
    }

    /// The session that an `Mcp-Session-Id` holds. A missing or unreadable id gives no session, and
    /// no error.
    pub fn carried(token: Option<&str>) -> Self {
        let none = Self {
            id: None,
            revision: Revision::March2025,
            capabilities: InputCapabilities::default(),
            client_name: None,
            log_level: Some(LogLevel::Info),
            is_kept: false,
        };
        let read = || {
            let mut parts = token?.split('.');
            let id = parts.next()?;
            let revision = parts.next()?;
            let declared = parts.next()?;
            let name = parts.next().and_then(|name| BASE64.decode(name).ok());
            let name = name.and_then(|name| String::from_utf8(name).ok());
            Some(Self {
                id: Some(SessionId::from_str_radix(id, 16).ok()?),
                revision: Revision::named(revision).filter(|revision| !revision.is_modern())?,
                capabilities: InputCapabilities {
                    forms: declared.contains('f'),
                    pages: declared.contains('u'),
                    sampling: declared.contains('s'),
                    roots: declared.contains('r'),
                },
                client_name: name.as_deref().map(client_name),
                ..none
            })
        };
        read().unwrap_or(none)
    }

    /// The `Mcp-Session-Id` that holds all of it, so that the server need keep nothing.
    pub fn token(&self) -> Option<String> {
        let letters = [
            (self.capabilities.forms, 'f'),
            (self.capabilities.pages, 'u'),
            (self.capabilities.sampling, 's'),
            (self.capabilities.roots, 'r'),
        ];
        let letters = letters.into_iter().filter(|&(has, _)| has);
        let declared: String = letters.map(|(_, letter)| letter).collect();
        let mut token = format!("{:032x}.{}.{declared}0", self.id?, self.revision.name());
        if let Some(name) = &self.client_name {
            token.extend([".", &BASE64.encode(&**name)]);
        }
        Some(token)
    }
}

/// The start of the name that a client gives itself. Over HTTP it travels in the session's id.
pub(super) fn client_name(name: &str) -> Arc<str> {
    name[..name.floor_char_boundary(64)].into()
}
