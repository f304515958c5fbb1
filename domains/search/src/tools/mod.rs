//! The five tools, one a file.

mod deep_research;
mod get_reddit_post;
mod hits;
mod scrape_links;
mod search_reddit;
mod thread;
mod web_search;

use std::{collections::HashSet, hash::Hash};

use toolrack::ToolError;

/// The client of a tool that is disabled without its keys, and so never runs without one.
fn required<T>(client: &Option<T>) -> Result<&T, ToolError> {
    client
        .as_ref()
        .ok_or_else(|| ToolError::internal("a tool ran without its keys"))
}

/// Drops repeated items, which would be paid for twice and would fake a consensus.
fn distinct<T, K: Hash + Eq>(mut items: Vec<T>, identity: impl Fn(&T) -> K) -> Vec<T> {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(identity(item)));
    items
}
