//! The keys in the store, and the shape of its indexes. Unknown fields are ignored.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::segment::Segment;

pub const GLOBAL_INDEX_KEY: &str = "stocks/index.json";

pub fn stock_index_key(slug: Segment) -> String {
    format!("stocks/{slug}/index.json")
}

pub fn reports_prefix(slug: Segment, period: Period) -> String {
    format!("stocks/{slug}/insights/{period}/")
}

pub fn report_key(slug: Segment, period: Period, id: Segment) -> String {
    format!("{}{id}.json", reports_prefix(slug, period))
}

/// The id of the report with this file name, if it is one.
pub fn report_id(file_name: &str) -> Option<Segment<'_>> {
    Segment::new(file_name.strip_suffix(".json")?)
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    Quarterly,
    Yearly,
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// `stocks/index.json`. Its `count` may be stale, so it is not read.
#[derive(Deserialize)]
#[serde(expecting = "an object with `available_stocks`")]
pub struct GlobalIndex {
    pub available_stocks: Vec<Stock>,
}

/// A listed company.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(from = "ListedStock")]
pub struct Stock {
    /// The company's name.
    pub name: String,
    /// What the other tools take as `slug`.
    pub slug: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "an object with `name` and `slug`")]
struct ListedStock {
    name: Option<Text>,
    slug: Text,
}

impl From<ListedStock> for Stock {
    fn from(ListedStock { name, slug }: ListedStock) -> Self {
        let slug = slug.to_string();
        let name = Text::filled(name.as_ref()).unwrap_or_else(|| slug.clone());
        Self { name, slug }
    }
}

/// `stocks/<slug>/index.json`.
#[derive(Default, Deserialize)]
#[serde(expecting = "an object")]
pub struct StockIndex {
    company: Option<Company>,
    latest: Option<Latest>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `name`")]
struct Company {
    name: Option<Text>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `quarterly` and `yearly`")]
struct Latest {
    quarterly: Option<Text>,
    yearly: Option<Text>,
}

impl StockIndex {
    pub fn company_name(&self) -> Option<String> {
        Text::filled(self.company.as_ref()?.name.as_ref())
    }

    pub fn latest(&self, period: Period) -> Option<String> {
        let latest = self.latest.as_ref()?;
        Text::filled(match period {
            Period::Quarterly => latest.quarterly.as_ref(),
            Period::Yearly => latest.yearly.as_ref(),
        })
    }
}

/// People write years and exchange codes without quotes.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string or a whole number")]
enum Text {
    Quoted(String),
    Number(u64),
}

impl Text {
    /// Blank means absent.
    fn filled(text: Option<&Self>) -> Option<String> {
        Some(text?.to_string()).filter(|text| !text.trim().is_empty())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Quoted(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}
