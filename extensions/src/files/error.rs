//! Why a file cannot be stored or read, as a tool's error and as an HTTP one.

use std::{error::Error, io};

use bytesize::ByteSize;
use toolrack_core::{Refusal, ToolError, extension::RpcError};

const STORAGE_FAILED: &str = "The server's storage for files cannot be used just now.";

#[derive(Debug)]
pub(super) enum FileError {
    /// It has more than this many bytes.
    TooLarge(u64),
    /// The limit that its name and media type do not fit.
    NotAccepted { media_type: String, accept: String },
    /// Its owner's files would take more than this many bytes.
    OverQuota(u64),
    /// The memory budget has had no room for a long time.
    Busy,
    /// It has this many bytes, which is more than the whole memory budget.
    OverBudget(u64),
    /// Its bytes stopped coming.
    Source(io::Error),
    /// The cause names the objects, which never hold a link.
    Storage(Box<dyn Error + Send + Sync>),
}

/// A size for people, such as `20.0 MB`.
pub(super) fn size_text(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

impl FileError {
    pub fn storage(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Storage(cause.into())
    }

    fn is_timeout(&self) -> bool {
        matches!(self, Self::Source(error) if error.kind() == io::ErrorKind::TimedOut)
    }

    /// `subject` starts a sentence, as "The file" does.
    fn message(&self, subject: &str) -> String {
        match self {
            Self::TooLarge(limit) => {
                let size = size_text(*limit);
                format!("{subject} is larger than the limit of {size} ({limit} bytes).")
            }
            Self::NotAccepted { media_type, accept } => {
                format!(
                    "{subject} is of the type {media_type}, and must be one of these: {accept}."
                )
            }
            Self::OverQuota(limit) => format!(
                "{subject} does not fit in the {} that your files may take together (MCP_MAX_FILE_BYTES_PER_CALLER). There is room again when earlier ones have expired.",
                size_text(*limit)
            ),
            Self::Busy => format!(
                "{subject} found no room in the server's memory (MCP_MAX_BUFFERED_BYTES). Try again shortly."
            ),
            Self::OverBudget(bytes) => format!(
                "{subject} needs {} of memory, which is more than the server has for it (MCP_MAX_BUFFERED_BYTES).",
                size_text(*bytes)
            ),
            Self::Source(_) if self.is_timeout() => format!("{subject} arrived too slowly."),
            Self::Source(_) => format!("{subject} could not be read to its end."),
            Self::Storage(_) => STORAGE_FAILED.to_owned(),
        }
    }

    pub fn into_tool_error(self, subject: &str) -> ToolError {
        let message = self.message(subject);
        match self {
            Self::TooLarge(_) | Self::OverBudget(_) => ToolError::new("FILE_TOO_LARGE", message),
            Self::NotAccepted { media_type, .. }
                if media_type == mime::APPLICATION_OCTET_STREAM.as_ref() =>
            {
                let hint = "If its type is only unknown, add its `file_name` or `mime_type` to the argument.";
                ToolError::new("FILE_NOT_ACCEPTED", message).with_hint(hint)
            }
            Self::NotAccepted { .. } => ToolError::new("FILE_NOT_ACCEPTED", message),
            Self::OverQuota(_) => ToolError::new("FILE_QUOTA_EXCEEDED", message),
            Self::Busy => ToolError::unavailable(message),
            Self::Source(cause) => ToolError::unavailable(message).with_source(cause),
            Self::Storage(cause) => ToolError::unavailable(message).with_source(cause),
        }
    }

    /// Logs a fault of the storage, since nothing else does for a route.
    pub fn into_refusal(self, redact: impl Fn(String) -> String) -> RpcError {
        let message = self.message("The file");
        match self {
            Self::TooLarge(_) | Self::OverQuota(_) | Self::OverBudget(_) => {
                RpcError::refused(Refusal::TooLarge, message)
            }
            Self::NotAccepted { .. } => RpcError::with_http_status(415, message),
            Self::Busy => RpcError::refused(Refusal::Busy, message),
            Self::Source(_) if self.is_timeout() => RpcError::refused(Refusal::TooSlow, message),
            Self::Source(_) => RpcError::refused(Refusal::Malformed, message),
            Self::Storage(cause) => {
                let error = redact(cause.to_string());
                tracing::error!(target: "toolrack", error, "the storage for files has failed");
                RpcError::refused(Refusal::Busy, message)
            }
        }
    }
}

impl From<object_store::Error> for FileError {
    fn from(error: object_store::Error) -> Self {
        Self::storage(error)
    }
}
