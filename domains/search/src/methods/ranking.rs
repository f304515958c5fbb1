//! Merges the hits of many queries: each counts by how often people click on its position.

use std::{cmp::Reverse, collections::HashMap};

use url::Url;

use crate::services::serper::Hit;

/// Click-through weights of positions 1 to 10, in hundredths so that ties are exact.
const WEIGHTS: [u64; 10] = [
    10_000, 6_000, 4_889, 3_333, 2_889, 2_644, 2_444, 1_778, 1_333, 1_256,
];

#[derive(Clone, Copy)]
pub struct Consensus {
    /// How many queries must find a page for them to agree on it.
    pub queries: usize,
    /// The threshold is lowered until this many pages pass it.
    pub pages: usize,
}

pub struct Ranking<'a> {
    /// The pages that reach the threshold, best first.
    pub pages: Vec<Ranked<'a>>,
    pub unique: usize,
    pub threshold: usize,
}

pub struct Ranked<'a> {
    /// As first seen.
    pub url: &'a Url,
    /// The best-placed hit.
    pub best: &'a Hit,
    pub queries: Vec<&'a str>,
    weight: u64,
}

impl Ranking<'_> {
    /// Out of 100, which the first page gets.
    pub fn score(&self, page: &Ranked<'_>) -> f64 {
        100.0 * page.weight as f64 / self.pages[0].weight.max(1) as f64
    }
}

/// Ranks the hits of distinct queries.
pub fn rank<'a>(searches: &[(&'a str, &'a [Hit])], consensus: Consensus) -> Ranking<'a> {
    let mut pages: Vec<Ranked<'a>> = Vec::new();
    let mut places = HashMap::new();
    for &(query, hits) in searches {
        for hit in hits {
            let place = *places.entry(identity(&hit.url)).or_insert_with(|| {
                pages.push(Ranked {
                    url: &hit.url,
                    best: hit,
                    queries: Vec::new(),
                    weight: 0,
                });
                pages.len() - 1
            });
            let page = &mut pages[place];
            // A query that lists a page twice does not agree with itself.
            if page.queries.last() == Some(&query) {
                continue;
            }
            page.queries.push(query);
            page.weight += weight(hit.position);
            if hit.position < page.best.position {
                page.best = hit;
            }
        }
    }

    let unique = pages.len();
    let passing = |threshold| {
        pages
            .iter()
            .filter(|page| page.queries.len() >= threshold)
            .count()
    };
    let threshold = (2..=consensus.queries)
        .rev()
        .find(|&threshold| passing(threshold) >= consensus.pages);
    let threshold = threshold.unwrap_or(1);
    pages.retain(|page| page.queries.len() >= threshold);
    pages.sort_by_key(|page| Reverse(page.weight));
    Ranking {
        pages,
        unique,
        threshold,
    }
}

fn weight(position: u64) -> u64 {
    match position {
        1..=10 => WEIGHTS[position as usize - 1],
        _ => 1_000_u64.saturating_sub(position.saturating_sub(10).saturating_mul(50)),
    }
}

/// What two addresses of one page share. The path keeps its case, which tells pages apart.
fn identity(url: &Url) -> (&str, Option<u16>, &str, &str) {
    let host = url.host_str().unwrap_or_default();
    (
        host.strip_prefix("www.").unwrap_or(host),
        // `None` for the scheme's usual port.
        url.port(),
        url.path().trim_end_matches('/'),
        url.query().unwrap_or_default(),
    )
}
