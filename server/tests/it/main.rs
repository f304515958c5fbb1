//! The deployable server, as a real process.

mod deployment;
mod directories;
mod embeddings;
mod gateway;
mod published;
mod search;
mod workbench;
