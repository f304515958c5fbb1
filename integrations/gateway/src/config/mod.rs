//! The gateway file: an MCP client's configuration, with one more kind of entry.

mod entry;
mod environment;
mod fields;
mod file;
mod keys;
mod secrets;
mod tools;
mod variables;

pub(crate) use entry::{
    Api, CALLER_KEY_PLACEHOLDER, CALLER_TOKEN_PLACEHOLDER, Document, Entry, McpServer, Program,
    SessionLimits, Source, token_placeholder,
};
pub(crate) use file::{FileError, read};
