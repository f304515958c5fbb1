//! The other end of a request.

use std::sync::Arc;

use http::request::Parts;

use crate::{
    api::{Caller, LogLevel, ctx::Capabilities},
    call::{QuotaKey, TaskDelivery},
    util::random,
    wire::Revision,
};

pub struct Peer {
    pub caller: Caller,
    pub quota: QuotaKey,
    pub http: Option<Arc<Parts>>,
    /// Whether its headers, if it has any, must repeat parts of the body.
    pub mirrors: bool,
    /// Whether messages can reach it before the reply.
    pub streams: bool,
    /// Whether its transport can hold a stream open for changes.
    pub listens: bool,
    /// Whether its transport has already counted the next request against the caller's rate.
    pub has_spent_rate: bool,
    pub session: Session,
}

/// What a 2025 client says once, and a 2026 client says in every request.
#[derive(Clone, Copy)]
pub struct Session {
    /// Without one, a client can neither cancel a call by message nor be sent a question.
    pub id: Option<SessionId>,
    pub revision: Revision,
    pub capabilities: Capabilities,
    pub delivery: TaskDelivery,
    pub(super) log_level: Option<LogLevel>,
    /// Whether its transport keeps it in this process. Over HTTP the client carries it instead.
    pub(super) is_kept: bool,
}

/// Random, with the process that issued it in its top bits. It is no credential.
pub type SessionId = u128;

pub(super) fn new_id(process: u32) -> SessionId {
    u128::from(process) << 96 | u128::from(random() as u32) << 64 | u128::from(random())
}

pub(super) fn issuer_of(id: SessionId) -> u32 {
    (id >> 96) as u32
}

impl Session {
    /// For a transport with one client at its other end.
    pub fn kept() -> Self {
        Self {
            id: Some(new_id(0)),
            revision: Revision::November2025,
            capabilities: Capabilities::default(),
            delivery: TaskDelivery::Handle,
            log_level: Some(LogLevel::Info),
            is_kept: true,
        }
    }
}

impl Session {
    /// From an `Mcp-Session-Id`. One that is missing or unreadable is no session, never an error.
    pub fn carried(token: Option<&str>) -> Self {
        let none = Self {
            id: None,
            revision: Revision::March2025,
            capabilities: Capabilities::default(),
            delivery: TaskDelivery::Handle,
            log_level: Some(LogLevel::Info),
            is_kept: false,
        };
        let read = || {
            let mut parts = token?.split('.');
            let (id, revision, declared) = (parts.next()?, parts.next()?, parts.next()?);
            Some(Self {
                id: Some(SessionId::from_str_radix(id, 16).ok()?),
                revision: Revision::named(revision).filter(|revision| !revision.is_modern())?,
                capabilities: Capabilities {
                    forms: declared.contains('f'),
                    pages: declared.contains('u'),
                    sampling: declared.contains('s'),
                    roots: declared.contains('r'),
                },
                ..none
            })
        };
        read().unwrap_or(none)
    }

    /// The `Mcp-Session-Id` that holds all of it, so that the server need keep nothing.
    pub fn token(&self) -> Option<String> {
        let Capabilities {
            forms,
            pages,
            sampling,
            roots,
        } = self.capabilities;
        let letters = [
            (forms, 'f'),
            (pages, 'u'),
            (sampling, 's'),
            (roots, 'r'),
            (true, '0'),
        ];
        let declared: String = letters
            .into_iter()
            .filter_map(|(has, envelope)| has.then_some(envelope))
            .collect();
        Some(format!(
            "{:032x}.{}.{declared}",
            self.id?,
            self.revision.name()
        ))
    }
}
