//! The stored format "files 1". All of it is under `toolrack-files-1/SERVER/`, where `SERVER` is the
//! digest of the server's name. A later format gets another prefix, so that replicas of two versions do
//! not sweep each other's files.
//!
//! | Object | Holds |
//! |---|---|
//! | `quota/OWNER/ID-EXPIRES-BYTES` | Nothing. This marker says that `files/ID/` takes so many bytes of its owner's quota until then. |
//! | `files/ID/link.json` | An [`UploadLink`]. |
//! | `files/ID/file.json` | A [`Record`]. It is written once, after the bytes. |
//! | `files/ID/data` or `data.EXT` | The bytes, in a folder. |
//! | `files/ID/part-N` | The bytes, in a bucket. |
//!
//! A marker is written before anything in `files/ID/`, and deleted after all of that. So whenever a
//! process dies, a sweep of the markers finds what it has left.
//!
//! A bucket gets each part as an object of its own. S3's multipart uploads are not used, because one that
//! a killed process has left is in no listing of objects, and is paid for until somebody aborts it.
//!
//! The `ID` of a link is the digest of the link's key. So neither a listing nor an error gives a link away.

use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toolrack_core::{Caller, platform, util::random};

use super::media::Limits;

pub(super) const PREFIX: &str = "toolrack-files-1";
pub(super) const LINK: &str = "link.json";
pub(super) const RECORD: &str = "file.json";

/// 128 bits in hexadecimal, which is always safe in a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Id(String);

impl Id {
    pub fn random() -> Self {
        Self(format!("{:016x}{:016x}", random(), random()))
    }

    /// The first half of the text's SHA-256.
    pub fn digest(text: &str) -> Self {
        Self(hex::encode(&Sha256::digest(text)[..16]))
    }

    /// Anonymous callers have one quota between them.
    pub fn of_owner(caller: &Caller) -> Self {
        Self::digest(caller.owner().unwrap_or_default())
    }

    pub fn parse(text: &str) -> Option<Self> {
        let is_digit = |it| matches!(it, b'0'..=b'9' | b'a'..=b'f');
        (text.len() == 32 && text.bytes().all(is_digit)).then(|| Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("an id has 32 hexadecimal digits")
    }
}

/// Seconds since 1970, by this machine's clock.
pub(super) fn now() -> u64 {
    let elapsed = platform::now().duration_since(UNIX_EPOCH);
    elapsed.unwrap_or_default().as_secs()
}

/// A time in RFC 3339.
pub(super) fn time_text(seconds: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
}

/// What `create_upload` has allowed. The link is used up once its folder has a [`Record`].
#[derive(Serialize, Deserialize)]
pub(super) struct UploadLink {
    pub owner: Id,
    pub expires: u64,
    pub name: Option<String>,
    pub media_type: Option<String>,
    pub limits: Limits,
}

/// A whole file. The steps of a task and the state of a call's rounds hold these too.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub owner: Id,
    pub expires: u64,
    pub name: String,
    pub media_type: String,
    /// Whether the key of its link lets anybody read it. That of an upload link does not.
    pub is_download: bool,
    pub data: Data,
}

/// Where a file's bytes are.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Data {
    /// Each `PUT` to a link writes to an id of its own, so that two cannot mix their bytes.
    pub id: Id,
    pub size: u64,
    #[serde(flatten)]
    pub layout: Layout,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Layout {
    /// One object of this name.
    Object(String),
    /// Parts of this size, apart from the last. They are counted from 0.
    PartBytes(u64),
}

pub(super) fn part_name(index: u64) -> String {
    format!("part-{index}")
}

/// An id may have several while it is being written. The largest that has not expired counts.
#[derive(Clone, PartialEq)]
pub(super) struct Marker {
    pub id: Id,
    pub expires: u64,
    pub bytes: u64,
}

impl Marker {
    pub fn name(&self) -> String {
        format!("{}-{}-{}", self.id.0, self.expires, self.bytes)
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (id, rest) = name.split_once('-')?;
        let (expires, bytes) = rest.split_once('-')?;
        Some(Self {
            id: Id::parse(id)?,
            expires: expires.parse().ok()?,
            bytes: bytes.parse().ok()?,
        })
    }
}
