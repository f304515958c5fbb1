//! Finding stocks by what someone typed. Each search is one pass over the list.

use icu_casemap::CaseMapper;

use crate::layout::Stock;

const MAX_SUGGESTIONS: usize = 5;
const MIN_SIMILARITY: f64 = 0.8;

/// The listed stocks in the index's order, each with its name and slug folded for matching.
#[derive(Default)]
pub struct Stocks(Vec<(Stock, [Box<str>; 2])>);

impl Stocks {
    pub fn new(stocks: Vec<Stock>) -> Self {
        let with_folded = stocks.into_iter().map(|stock| {
            let folded = [fold(&stock.name), fold(&stock.slug)];
            (stock, folded)
        });
        Self(with_folded.collect())
    }

    pub fn all(&self) -> impl Iterator<Item = &Stock> {
        self.0.iter().map(|(stock, _)| stock)
    }

    /// The stocks whose name or slug contains `query` in any letter case.
    pub fn search(&self, query: &str) -> impl Iterator<Item = &Stock> {
        let query = fold(query.trim());
        self.0
            .iter()
            .filter(move |(_, folded)| folded.iter().any(|text| text.contains(&*query)))
            .map(|(stock, _)| stock)
    }

    /// The slugs of the stocks most like `typed`, best first.
    pub fn closest_slugs(&self, typed: &str) -> Vec<String> {
        let typed = fold(typed.trim());
        let similarity = |text: &str| {
            let contains = if text.contains(&*typed) { 1.0 } else { 0.0 };
            contains + strsim::jaro_winkler(&typed, text)
        };
        let mut best: Vec<(f64, &Stock)> = Vec::new();
        for (stock, [name, slug]) in &self.0 {
            let score = similarity(slug).max(similarity(name));
            if score >= MIN_SIMILARITY {
                let rank = best.partition_point(|(better, _)| *better >= score);
                best.insert(rank, (score, stock));
                best.truncate(MAX_SUGGESTIONS);
            }
        }
        best.iter().map(|(_, stock)| stock.slug.clone()).collect()
    }
}

/// Unlike lower-casing, folding makes `STRASSE` equal `Straße`.
fn fold(text: &str) -> Box<str> {
    CaseMapper::new().fold_string(text).into()
}
