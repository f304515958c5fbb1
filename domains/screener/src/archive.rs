//! Stocks and reports, as the store has them at each call.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::{
    error::{Error, Failure, Result},
    json,
    layout::{self, Period, StockIndex},
    matching::Stocks,
    segment::Segment,
    shared_index::SharedIndex,
    store::{Fetched, Store},
};

pub struct Archive {
    store: Store,
    index: SharedIndex,
}

pub struct Report {
    /// The company's name, or else its slug.
    pub company: String,
    pub id: String,
    /// Never parsed into values, so keys keep their order and numbers keep every digit.
    pub json: String,
}

/// A stock that exists.
pub struct Company<'a> {
    archive: &'a Archive,
    slug: Segment<'a>,
    index: StockIndex,
}

impl Archive {
    pub fn new(store: Store) -> Self {
        let index = SharedIndex::default();
        Self { store, index }
    }

    pub fn is_sample(&self) -> bool {
        matches!(self.store, Store::Sample)
    }

    pub async fn stocks(&self) -> Result<Arc<Stocks>> {
        self.index.current(&self.store).await
    }

    pub async fn company<'a>(&'a self, slug: &'a str) -> Result<Company<'a>> {
        let slug = Segment::new(slug).ok_or(Error::NotASegment("slug"))?;
        let index = match self.read(&layout::stock_index_key(slug)).await? {
            Some(index) => index,
            None => {
                // A stock may be listed before anything is published about it.
                self.require_listed(slug.as_str()).await?;
                StockIndex::default()
            }
        };
        Ok(Company {
            archive: self,
            slug,
            index,
        })
    }

    async fn require_listed(&self, slug: &str) -> Result<()> {
        let stocks = match self.stocks().await {
            Err(Failure::Expected(Error::NoIndex { .. })) => Arc::default(),
            stocks => stocks?,
        };
        if stocks.all().any(|stock| stock.slug == slug) {
            return Ok(());
        }
        Err(Error::UnknownStock {
            store: self.store.name(),
            slug: slug.to_owned(),
            close: stocks.closest_slugs(slug),
        }
        .into())
    }

    async fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        match self.store.fetch(key, None).await? {
            Fetched::Object { bytes, .. } => Ok(Some(json::parse(key, &bytes)?)),
            _ => Ok(None),
        }
    }
}

impl Company<'_> {
    pub fn latest_id(&self, period: Period) -> Option<String> {
        self.index.latest(period)
    }

    pub async fn report_ids(&self, period: Period) -> Result<Vec<String>> {
        let prefix = layout::reports_prefix(self.slug, period);
        let names = self.archive.store.list(&prefix).await?;
        let ids = names.iter().filter_map(|name| layout::report_id(name));
        let mut ids: Vec<_> = ids.map(|id| id.to_string()).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    pub async fn report(&self, period: Period, id: &str) -> Result<Report> {
        let id = Segment::new(id).ok_or(Error::NotASegment("id"))?;
        let report = self.read_report(period, id).await?;
        Ok(report.ok_or_else(|| Error::UnknownReport {
            store: self.archive.store.name(),
            slug: self.slug.to_string(),
            period,
            id: id.to_string(),
        })?)
    }

    pub async fn latest_report(&self, period: Period) -> Result<Report> {
        let id = self.latest_id(period).ok_or_else(|| Error::NoReportYet {
            store: self.archive.store.name(),
            slug: self.slug.to_string(),
            period,
        })?;
        let id = Segment::new(&id).ok_or_else(|| {
            let problem = format!("has a `latest.{period}` that is not one path segment");
            Error::invalid_object(&layout::stock_index_key(self.slug), problem)
        })?;
        let report = self.read_report(period, id).await?;
        Ok(report.ok_or_else(|| Error::MissingReport {
            key: layout::report_key(self.slug, period, id),
        })?)
    }

    async fn read_report(&self, period: Period, id: Segment<'_>) -> Result<Option<Report>> {
        let key = layout::report_key(self.slug, period, id);
        let json: Option<Box<RawValue>> = self.archive.read(&key).await?;
        let name = self.index.company_name();
        Ok(json.map(|json| Report {
            company: name.unwrap_or_else(|| self.slug.to_string()),
            id: id.to_string(),
            // In valid JSON a carriage return can only be white space.
            json: json.get().replace("\r\n", "\n").replace('\r', "\n"),
        }))
    }
}
