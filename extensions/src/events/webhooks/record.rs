//! A webhook subscription as the store has it, in the format "events 1".

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolrack_core::{
    extension::{CallerSnapshot, CredentialId},
    platform,
    store::{Key, Record},
    util::decode,
};

use crate::{
    cipher::Cipher,
    events::format::{Cursor, FORMAT},
};

/// The record's value, which is sealed as a whole. Times are in milliseconds since 1970.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Subscription {
    pub format: u32,
    /// Tells it from an earlier subscription with the same id, in the ids of its messages.
    pub nonce: String,
    pub name: String,
    pub arguments: Value,
    pub url: String,
    pub secret: String,
    /// The secret that this one has replaced, and until when it signs too.
    pub former_secret: Option<(String, u64)>,
    pub caller: CallerSnapshot,
    pub credential: Option<CredentialId>,
    pub expires_at: u64,
    /// As of when the lease was taken. The lease's note is later.
    pub progress: Progress,
}

/// How far delivery has got. It is also the note of the record's lease.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// Everything up to here has been acknowledged or given up.
    pub cursor: String,
    pub last_delivery_at: Option<u64>,
    /// The reason for the last failure, unless a delivery has worked since.
    pub last_error: Option<String>,
}

/// Why a record cannot be used here.
pub(super) enum Unreadable {
    OtherKey,
    LaterFormat,
}

impl Subscription {
    pub fn seal(&self, cipher: &Cipher, key: &Key) -> Vec<u8> {
        cipher.seal(self, &context(key))
    }

    /// Reads a record, with the progress that its holder has noted since it was written.
    pub fn open(cipher: &Cipher, key: &Key, record: &Record) -> Result<Self, Unreadable> {
        let json = cipher.open::<Value>(&record.value, &context(key));
        let json = json.ok_or(Unreadable::OtherKey)?;
        let read = serde_json::from_value::<Self>(json).ok();
        let read = read.filter(|it| it.format == FORMAT && it.cursor().is_some());
        let mut subscription = read.ok_or(Unreadable::LaterFormat)?;
        let note = record
            .lease
            .as_ref()
            .and_then(|it| decode::<Progress>(&it.note).ok());
        if let Some(progress) = note.filter(|it| Cursor::parse(&it.cursor).is_some()) {
            subscription.progress = progress;
        }
        Ok(subscription)
    }

    pub fn cursor(&self) -> Option<Cursor> {
        Cursor::parse(&self.progress.cursor)
    }

    pub fn time_left(&self) -> Duration {
        Duration::from_millis(self.expires_at.saturating_sub(now_millis()))
    }

    /// Those that sign a message now.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let former = self.former_secret.iter();
        let former = former.filter(|(_, until)| now_millis() < *until);
        [&*self.secret]
            .into_iter()
            .chain(former.map(|(secret, _)| &**secret))
    }
}

/// A sealed value opens only under its own key.
fn context(key: &Key) -> String {
    json!([key.kind, key.owner, key.id]).to_string()
}

pub(super) fn now_millis() -> u64 {
    let since_1970 = platform::now().duration_since(SystemTime::UNIX_EPOCH);
    since_1970.unwrap_or_default().as_millis() as u64
}
