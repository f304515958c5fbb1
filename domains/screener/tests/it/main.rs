//! The screener, called as a client calls it, over a folder and over a real S3 server.

mod app;
mod bucket;
mod demo;
mod errors;
mod files;
mod fixture;
mod paths;
mod prompts_and_resources;
mod settings;
mod shared_index;
mod tools;

toolrack::link!(toolrack_screener);
