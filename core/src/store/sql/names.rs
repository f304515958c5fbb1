//! The keys of rows.

use sha2::{Digest, Sha256};

/// Stands for a list of texts, which an index could not hold if they were long or had a NUL.
pub(super) fn digest(parts: &[&str]) -> Vec<u8> {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().to_vec()
}

/// A positive number that no other process will pick.
pub(super) fn unique() -> i64 {
    let random = getrandom::u64().expect("the system has a source of randomness");
    (random >> 1).cast_signed()
}
