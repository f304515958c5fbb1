//! How a store fails.

use std::{error::Error, fmt};

/// Why a store cannot be used. The message is for the server's operator, and never holds a
/// password.
#[derive(Clone, Debug)]
pub struct StoreError(String);

impl StoreError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for StoreError {}
