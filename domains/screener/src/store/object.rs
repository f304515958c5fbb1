//! What reading one key gives, and how large that may be.

use std::hash::{DefaultHasher, Hasher};

use crate::error::{Error, Result};

pub const MAX_OBJECT_BYTES: u64 = 16 << 20;

pub enum Fetched {
    Absent,
    /// It still has the ETag that the reader knows.
    Unchanged,
    Object {
        bytes: Vec<u8>,
        etag: Option<String>,
    },
}

impl Fetched {
    /// A file's ETag is a hash of its bytes, since a rewrite can keep both its size and its time.
    pub fn of_file(bytes: Option<Vec<u8>>, known_etag: Option<&str>) -> Self {
        let Some(bytes) = bytes else {
            return Self::Absent;
        };
        let mut hasher = DefaultHasher::new();
        hasher.write(&bytes);
        let etag = Some(hasher.finish().to_string());
        if etag.as_deref() == known_etag {
            return Self::Unchanged;
        }
        Self::Object { bytes, etag }
    }
}

pub fn check_size(key: &str, bytes: u64) -> Result<()> {
    if bytes > MAX_OBJECT_BYTES {
        let key = key.to_owned();
        return Err(Error::TooLarge { key }.into());
    }
    Ok(())
}
