//! The deployable server, as a real process.

mod deployment;
mod embeddings;
mod gateway;
mod published;
mod search;
mod workbench;
