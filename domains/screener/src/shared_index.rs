//! One parsed copy of the global index for all calls, which is never staler than a read of their own.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use tokio::sync::Mutex;

use crate::{
    error::{Error, Result},
    json,
    layout::{GLOBAL_INDEX_KEY, GlobalIndex},
    matching::Stocks,
    store::{Fetched, Store},
};

#[derive(Default)]
pub struct SharedIndex {
    reads_begun: AtomicU64,
    /// Held for the length of a read, so there is one at a time.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The number of the last read that finished, and what it gave.
    last_read: Option<(u64, Result<Arc<Stocks>>)>,
    /// The last index that parsed, under its ETag.
    parsed: Option<(String, Arc<Stocks>)>,
}

impl SharedIndex {
    /// Shares any read that began after this call did. One that began earlier may have missed an
    /// upload that the caller knows of.
    pub async fn current(&self, store: &Store) -> Result<Arc<Stocks>> {
        let begun_before = self.reads_begun.load(SeqCst);
        let mut state = self.state.lock().await;
        if let Some((number, outcome)) = &state.last_read
            && *number >= begun_before
        {
            return outcome.clone();
        }
        let number = self.reads_begun.fetch_add(1, SeqCst);
        let outcome = state.read(store).await;
        state.last_read = Some((number, outcome.clone()));
        outcome
    }
}

impl State {
    async fn read(&mut self, store: &Store) -> Result<Arc<Stocks>> {
        let known = self.parsed.as_ref().map(|(etag, _)| etag.as_str());
        match (store.fetch(GLOBAL_INDEX_KEY, known).await?, &self.parsed) {
            (Fetched::Unchanged, Some((_, stocks))) => Ok(stocks.clone()),
            (Fetched::Object { bytes, etag }, _) => {
                let index: GlobalIndex = json::parse(GLOBAL_INDEX_KEY, &bytes)?;
                let stocks = Arc::new(Stocks::new(index.available_stocks));
                self.parsed = etag.map(|etag| (etag, stocks.clone()));
                Ok(stocks)
            }
            _ => {
                // Some servers say "no such key" for a missing bucket.
                store.require_exists().await?;
                let store = store.name();
                Err(Error::NoIndex { store }.into())
            }
        }
    }
}
