//! One write or deletion, as a backend gets it in a batch.

use std::sync::Arc;

use toolrack_core::store::{Key, Put, Version, Write};

/// The SHA-256 of some texts. An index could not hold the texts themselves if they were long or had
/// a NUL.
pub(super) type Digest = [u8; 32];

pub(super) struct Change {
    pub row: RowId,
    /// A deletion also takes a record that has expired, whatever its version.
    pub expected: Option<Version>,
    /// `None` for a deletion.
    pub new: Option<NewRecord>,
}

/// Finds a record's row, and the two sums of bytes that it counts toward.
pub(super) struct RowId {
    pub digest: Digest,
    pub total_account: Digest,
    pub owner_account: Digest,
}

pub(super) struct NewRecord {
    pub server: Arc<str>,
    pub key: Key,
    /// The writer chooses it, so that a change which is sent twice is made once.
    pub version: Version,
    pub write: Write,
}

pub(super) enum Outcome {
    /// For a deletion, [`Put::Stored`] means that the record is gone.
    Decided(Put),
    /// Somebody else is writing the record just now, so the change must be sent again.
    Locked,
}

impl Change {
    /// The version to report once it is made.
    pub fn version(&self) -> Version {
        self.new.as_ref().map_or(Version(0), |new| new.version)
    }

    pub fn bytes(&self) -> usize {
        self.new.as_ref().map_or(0, |NewRecord { write, .. }| {
            write.value.len() + write.attachments.iter().map(|it| it.len()).sum::<usize>()
        })
    }
}
