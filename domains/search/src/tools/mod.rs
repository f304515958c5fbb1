//! The five tools, one a file.

mod deep_research;
mod get_reddit_post;
mod hits;
mod scrape_links;
mod search_reddit;
mod thread;
mod web_search;

use std::{collections::HashSet, hash::Hash};

/// Drops repeated items, which would be paid for twice and would fake a consensus.
fn distinct<T, K: Hash + Eq>(mut items: Vec<T>, identity: impl Fn(&T) -> K) -> Vec<T> {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(identity(item)));
    items
}
