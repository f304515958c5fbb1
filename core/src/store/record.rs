//! Records, and what a writer asks for.

use std::time::Duration;

/// A century. A store shortens any longer `ttl` or lease to this, so that adding it to a clock
/// cannot overflow.
pub const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// Names a record. All three parts must match, so one owner never reaches another's record.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// What the record is for, such as `task`. Limits and claims apply to one kind.
    pub kind: &'static str,
    /// Whose it is: any text, of any length.
    pub owner: String,
    /// Which of the owner's it is: any text, of any length.
    pub id: String,
}

impl Key {
    /// A key with these parts.
    pub fn new(kind: &'static str, owner: impl Into<String>, id: impl Into<String>) -> Self {
        Self {
            kind,
            owner: owner.into(),
            id: id.into(),
        }
    }

    /// How many bytes a record with this key and `value` counts toward the [`Limits`].
    pub fn record_size(&self, value: &[u8]) -> u64 {
        (self.owner.len() + self.id.len() + value.len()) as u64 + 256
    }
}

/// Marks one state of a record. Versions have no order, and one does not come back, even after
/// its record is deleted and made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version(pub i64);

/// A record as it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// What was written.
    pub value: Vec<u8>,
    /// Changes with each write and each claim.
    pub version: Version,
    /// Present while someone works on the record, or was meant to.
    pub lease: Option<Lease>,
}

/// Says that someone is working on a record, for as long as they renew it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease {
    /// The version that the record got when this lease was taken or claimed.
    pub holder: Version,
    /// It was not renewed in time, so it can be claimed.
    pub lapsed: bool,
}

/// A record's next state.
///
/// ```
/// use std::time::Duration;
/// use toolrack::store::{Limits, Write};
///
/// let limits = Limits { owner_bytes: 1 << 20, ..Limits::NONE };
/// let write = Write::new("hello", Duration::from_secs(60)).limits(limits);
/// ```
#[derive(Clone, Debug)]
pub struct Write {
    /// Any bytes.
    pub value: Vec<u8>,
    /// How long from now the record exists, whatever its lease says.
    pub ttl: Duration,
    /// What becomes of the lease.
    pub lease: LeaseChange,
    /// What this write must stay within. Limits are not stored.
    pub limits: Limits,
}

impl Write {
    /// A write that leaves no lease and has no limits.
    pub fn new(value: impl Into<Vec<u8>>, ttl: Duration) -> Self {
        Self {
            value: value.into(),
            ttl,
            lease: LeaseChange::End,
            limits: Limits::NONE,
        }
    }

    /// Sets what becomes of the lease.
    pub fn lease(self, lease: LeaseChange) -> Self {
        Self { lease, ..self }
    }

    /// Sets the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The limits that a store must check for this write, which are those on what it adds.
    /// `old_size` and `old` are the size and the lease of the record that it replaces, or 0 and
    /// `None` if there is no record.
    pub fn applicable_limits(&self, key: &Key, old_size: u64, old: Option<Lease>) -> Limits {
        let mut limits = self.limits;
        if key.record_size(&self.value) <= old_size {
            limits.owner_bytes = u64::MAX;
            limits.total_bytes = u64::MAX;
        }
        if !matches!(self.lease, LeaseChange::Take(_)) || old.is_some_and(|lease| !lease.lapsed) {
            limits.owner_leases = u64::MAX;
            limits.total_leases = u64::MAX;
        }
        limits
    }
}

/// What a [`Write`] does to the record's lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseChange {
    /// The record has none afterwards.
    End,
    /// It stays as it is, with its holder and its end, if there is one.
    Keep,
    /// A new one starts, for this long. Its holder is the version that the write returns. A lease
    /// of zero has lapsed at once, which offers the record to any claimant.
    Take(Duration),
}

/// The most that the records of one kind may use, counted over all processes.
///
/// A write is refused only for what it adds: for bytes if it makes its record larger, and for
/// leases if it takes one where none was running. A lease that has lapsed does not count, so a
/// process that dies leaks nothing. A record counts as its value, owner and id, plus 256 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Running leases on the owner's records.
    pub owner_leases: u64,
    /// Running leases on everyone's.
    pub total_leases: u64,
    /// Bytes in the owner's records.
    pub owner_bytes: u64,
    /// Bytes in everyone's.
    pub total_bytes: u64,
}

impl Limits {
    /// Refuses nothing. The record still counts toward the limits of other writes.
    pub const NONE: Self = Self {
        owner_leases: u64::MAX,
        total_leases: u64::MAX,
        owner_bytes: u64::MAX,
        total_bytes: u64::MAX,
    };

    /// Whether leases are limited. If not, a store need not count them.
    pub fn has_lease_limit(&self) -> bool {
        self.owner_leases.min(self.total_leases) < u64::MAX
    }

    /// The first limit that is exceeded, given the running leases and the bytes that there would
    /// be after a write.
    pub fn exceeded_by(&self, leases: Usage, bytes: Usage) -> Option<Limit> {
        [
            (leases.owner > self.owner_leases, Limit::OwnerLeases),
            (leases.total > self.total_leases, Limit::TotalLeases),
            (bytes.owner > self.owner_bytes, Limit::OwnerBytes),
            (bytes.total > self.total_bytes, Limit::TotalBytes),
        ]
        .into_iter()
        .find_map(|(exceeded, limit)| exceeded.then_some(limit))
    }
}

/// How many leases or bytes the records of one kind use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Used by the owner of the record that is being written.
    pub owner: u64,
    /// Used by all owners together.
    pub total: u64,
}

/// One of the [`Limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// [`Limits::owner_leases`].
    OwnerLeases,
    /// [`Limits::total_leases`].
    TotalLeases,
    /// [`Limits::owner_bytes`].
    OwnerBytes,
    /// [`Limits::total_bytes`].
    TotalBytes,
}

/// How a write ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Put {
    /// The record was written, and has this version.
    Stored(Version),
    /// Nothing changed, because the version was not the expected one. This is what is there.
    /// A conflict is reported before any limit.
    Conflict(Option<Record>),
    /// Nothing changed, because this limit would be exceeded.
    Full(Limit),
}
