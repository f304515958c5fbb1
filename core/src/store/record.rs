//! Records, and what a writer asks for.

use std::{sync::Arc, time::Duration};

/// A century. A store shortens any longer `ttl` or lease to this, so that adding it to a clock
/// cannot overflow.
pub const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// The most records in [`Leases::lapsed`].
pub const MAX_LAPSED: usize = 500;

/// Names a record. All three parts must match, so one owner never reaches another's record.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// What the record is for, such as `task`. Limits apply to one kind.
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

    /// How many bytes a record with this key and `value` counts toward the [`Limits`], without its
    /// attachments.
    pub fn record_size(&self, value: &[u8]) -> u64 {
        (self.owner.len() + self.id.len() + value.len()) as u64 + 256
    }
}

/// Marks one state of a record. Versions have no order, and one does not come back, even after
/// its record is deleted and made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version(pub i64);

/// A record as it was read, without its attachments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// What was written.
    pub value: Vec<u8>,
    /// Changes with each write.
    pub version: Version,
    /// What its attachments count toward the [`Limits`]. It is zero if there are none.
    pub attached_bytes: u64,
    /// Present while someone works on the record, or was meant to.
    pub lease: Option<Lease>,
}

/// Says that someone is working on a record, for as long as they renew it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    /// The version that the record got when this lease was taken.
    pub holder: Version,
    /// It was not renewed in time.
    pub lapsed: bool,
    /// What its holder said with the last renewal, such as how far it has got.
    pub note: Vec<u8>,
}

/// One lease that its holder wants to keep.
#[derive(Clone, Debug)]
pub struct Renewal {
    /// The record that it is on.
    pub key: Key,
    /// As in [`Lease::holder`].
    pub holder: Version,
    /// The new [`Lease::note`]. It counts toward no limit, so keep it short.
    pub note: Vec<u8>,
}

/// The leases on the records of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Leases {
    /// Up to [`MAX_LAPSED`] records whose lease has lapsed, the latest lapse first.
    pub lapsed: Vec<(Key, Record)>,
    /// Whether any lease has not lapsed.
    pub any_running: bool,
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
    /// Any bytes. Every read and write carries them, so attach what is large.
    pub value: Vec<u8>,
    /// What to add to the record's attachments, in this order.
    pub attachments: Vec<Arc<[u8]>>,
    /// Whether the attachments that the record has already stay.
    pub keeps_attachments: bool,
    /// How long from now the record exists, whatever its lease says.
    pub ttl: Duration,
    /// What becomes of the lease.
    pub lease: LeaseChange,
    /// Whether a running lease on the record counts toward the limits on leases.
    pub is_counted: bool,
    /// Whether the write conflicts with a lease that has not lapsed.
    pub yields_to_lease: bool,
    /// What this write must stay within. Limits are not stored.
    pub limits: Limits,
}

impl Write {
    /// A write that leaves no lease and no attachments, and has no limits.
    pub fn new(value: impl Into<Vec<u8>>, ttl: Duration) -> Self {
        Self {
            value: value.into(),
            attachments: Vec::new(),
            keeps_attachments: false,
            ttl,
            lease: LeaseChange::End,
            is_counted: true,
            yields_to_lease: false,
            limits: Limits::NONE,
        }
    }

    /// Adds an attachment after those that the record has.
    pub fn attach(mut self, attachment: impl Into<Arc<[u8]>>) -> Self {
        self.attachments.push(attachment.into());
        self.keeps_attachments = true;
        self
    }

    /// Sets what becomes of the lease.
    pub fn lease(self, lease: LeaseChange) -> Self {
        Self { lease, ..self }
    }

    /// Sets the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// What one attachment counts toward the [`Limits`].
    pub fn attachment_size(attachment: &[u8]) -> u64 {
        attachment.len() as u64 + 128
    }

    /// The [`Record::attached_bytes`] after this write, where `old` is the record that it replaces.
    pub fn attached_bytes(&self, old: Option<&Record>) -> u64 {
        let kept = old.filter(|_| self.keeps_attachments);
        let added = self.attachments.iter().map(|it| Self::attachment_size(it));
        kept.map_or(0, |old| old.attached_bytes) + added.sum::<u64>()
    }

    /// Whether a store needs to count leases for [`check`](Self::check).
    pub fn needs_lease_count(&self) -> bool {
        let limit = self.limits.owner_leases.min(self.limits.total_leases);
        self.is_counted && matches!(self.lease, LeaseChange::Take(_)) && limit < u64::MAX
    }

    /// Decides whether the write may be made. `old` is the record that is there, and `leases` and
    /// `bytes` are what is in use now. Returns the bytes in use afterwards, or else the answer to
    /// the writer.
    pub fn check(
        &self,
        key: &Key,
        expected: Option<Version>,
        old: Option<&Record>,
        leases: Usage,
        bytes: Usage,
    ) -> Result<Usage, Put> {
        let lease = old.and_then(|old| old.lease.as_ref());
        let is_running = lease.is_some_and(|lease| !lease.lapsed);
        if old.map(|old| old.version) != expected || (self.yields_to_lease && is_running) {
            return Err(Put::Conflict(old.cloned()));
        }
        let old_size = old.map_or(0, |old| key.record_size(&old.value) + old.attached_bytes);
        let size = key.record_size(&self.value) + self.attached_bytes(old);
        let after = Usage {
            owner: (bytes.owner + size).saturating_sub(old_size),
            total: (bytes.total + size).saturating_sub(old_size),
        };
        let adds_lease = self.needs_lease_count() && !is_running;
        let limits = &self.limits;
        let exceeded = if adds_lease && leases.owner >= limits.owner_leases {
            Limit::OwnerLeases
        } else if adds_lease && leases.total >= limits.total_leases {
            Limit::TotalLeases
        } else if size > old_size && after.owner > limits.owner_bytes {
            Limit::OwnerBytes
        } else if size > old_size && after.total > limits.total_bytes {
            Limit::TotalBytes
        } else {
            return Ok(after);
        };
        Err(Put::Full(exceeded))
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
    /// of zero has lapsed at once, which offers the record to any other process.
    Take(Duration),
}

/// The most that the records of one kind may use, counted over all processes.
///
/// A write is refused only for what it adds: for bytes if it makes its record larger, and for
/// leases if it takes one where none was running. A lease that has lapsed does not count, so a
/// process that dies leaks nothing. A record counts as its value, owner and id, plus 256 bytes,
/// and each attachment as its length plus 128.
///
/// The limits on leases are exact. Writes that are under way at the same moment need not see each
/// other's bytes, so together they may pass a limit on those.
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
}

/// How many leases or bytes the records of one kind use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    /// The room on the store's disk. It applies to writes with a limit on bytes.
    Disk,
}

/// How a write ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Put {
    /// The record was written, and has this version. These bytes are now in use.
    Stored(Version, Usage),
    /// Nothing changed, because the version was not the expected one, or the write yields to a
    /// running lease. This is what is there. A conflict is reported before any limit.
    Conflict(Option<Record>),
    /// Nothing changed, because this limit would be exceeded.
    Full(Limit),
}
