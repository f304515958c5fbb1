//! The format "events 1": topics, entries and cursors. Stores and clients keep these, so a change needs a
//! new number, and this one must keep opening.

use std::{
    fmt,
    sync::OnceLock,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{json, value::RawValue};
use sha2::{Digest, Sha256};
use toolrack_core::{
    Caller, Spec,
    extension::AnyPayload,
    store::{LogEntry, LogLimits, Topic},
    util::decode,
};

use crate::cipher::random_text;

pub(super) const FORMAT: u32 = 1;

/// Who may hear of an event. Its scope and its function can only narrow that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Audience {
    /// The caller with this [owner](Caller::owner).
    Owner(String),
    /// Every caller of this [tenant](Caller::tenant).
    Tenant(String),
    /// Every caller who may use the event's domain, in any tenant.
    Everyone,
}

impl Audience {
    /// The caller's tenant, or else the caller alone. An anonymous caller has neither.
    pub fn of(caller: &Caller) -> Option<Self> {
        Self::tenant_of(caller).or_else(|| Self::owner_of(caller))
    }

    /// The caller alone, unless they are anonymous.
    pub fn owner_of(caller: &Caller) -> Option<Self> {
        Some(Self::Owner(caller.owner()?.to_owned()))
    }

    fn tenant_of(caller: &Caller) -> Option<Self> {
        Some(Self::Tenant(caller.tenant()?.to_owned()))
    }

    /// Replicas that serve different domains may each have an event of one name, so the domain counts.
    pub(super) fn topic(&self, event: &Spec) -> Topic {
        let (kind, name) = match self {
            Self::Owner(owner) => ("owner", &**owner),
            Self::Tenant(tenant) => ("tenant", &**tenant),
            Self::Everyone => ("everyone", ""),
        };
        Sha256::digest(json!([event.domain(), event.name(), kind, name]).to_string()).into()
    }
}

/// The topics of an event that a caller is in the audience of.
pub(super) fn topics_of(event: &Spec, caller: &Caller) -> Vec<Topic> {
    let own = [Audience::tenant_of(caller), Audience::owner_of(caller)];
    let audiences = own.into_iter().flatten().chain([Audience::Everyone]);
    audiences.map(|audience| audience.topic(event)).collect()
}

/// The body of an entry.
#[derive(Deserialize)]
pub(super) struct Body {
    format: u32,
    pub id: String,
    pub data: Box<RawValue>,
}

impl Body {
    /// A new event, whose payload is the JSON `data`.
    pub fn encode(data: &str) -> String {
        let id = random_text::<16>();
        format!(r#"{{"format":{FORMAT},"id":"{id}","data":{data}}}"#)
    }
}

/// An entry as it was read. The subscribers of one process share it.
pub(super) struct Entry {
    pub position: u64,
    pub size: usize,
    /// `None` if it is of a later format.
    pub body: Option<Body>,
    /// The first subscriber decodes it.
    pub payload: OnceLock<Option<Box<AnyPayload>>>,
}

impl From<&LogEntry> for Entry {
    fn from(entry: &LogEntry) -> Self {
        let body = decode::<Body>(&entry.body).ok();
        Self {
            position: entry.position,
            size: LogLimits::entry_size(&entry.body) as usize,
            body: body.filter(|body| body.format == FORMAT),
            payload: OnceLock::new(),
        }
    }
}

/// An event as a client gets it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Occurrence<'a> {
    pub event_id: &'a str,
    name: &'a str,
    timestamp: String,
    data: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<Cursor>,
}

impl Entry {
    /// It must be an entry that a subscriber has accepted.
    pub fn occurrence<'a>(&'a self, name: &'a str, cursor: Option<Cursor>) -> Occurrence<'a> {
        let body = self.body.as_ref().expect("an accepted entry has a body");
        Occurrence {
            event_id: &body.id,
            name,
            timestamp: timestamp(Duration::from_micros(self.position)),
            data: &body.data,
            cursor,
        }
    }
}

pub(super) fn timestamp(since_1970: Duration) -> String {
    humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + since_1970).to_string()
}

/// How far a subscriber has read. It holds only positions of their own entries, and times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cursor {
    pub log_id: u64,
    /// They have had everything up to this position.
    pub position: u64,
    /// Nothing that they have yet to read is older than this. The log forgets what it has dropped long
    /// ago, so this shows whether they can have missed any of that.
    pub time: u64,
}

impl Cursor {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('.').map(|it| u64::from_str_radix(it, 16).ok());
        let mut next = || parts.next().flatten();
        next().filter(|format| *format == u64::from(FORMAT))?;
        let cursor = Self {
            log_id: next()?,
            position: next()?,
            time: next()?,
        };
        parts.next().is_none().then_some(cursor)
    }

    /// The cursor just after the entry at `position`.
    pub fn after(self, position: u64) -> Self {
        Self {
            position: self.position.max(position),
            ..self.as_of(position)
        }
    }

    /// The cursor of a subscriber who had nothing more to read at `time`.
    pub fn as_of(self, time: u64) -> Self {
        Self {
            time: self.time.max(time),
            ..self
        }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{FORMAT:x}.{:x}.{:x}.{:x}",
            self.log_id, self.position, self.time
        )
    }
}

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
