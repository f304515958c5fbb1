//! Company reports from an S3 bucket, a folder, an R2 binding or a bundled sample: a domain with state.
//!
//! `tools/`, `prompts/` and `resources/` are what clients see, one function a file. They ask the
//! `Archive`, which knows the `layout` of the data and reads its bytes from a `Store`.

use toolrack::prelude::*;

mod archive;
mod completions;
mod error;
mod html;
mod json;
mod layout;
mod markdown;
mod matching;
mod notice;
mod prompts;
mod resources;
mod segment;
mod shared_index;
mod store;
mod tools;

use archive::Archive;
pub use store::Settings;

/// Quarterly and yearly reports on listed companies. Find a company's slug with `search_stocks`,
/// then read a report with `get_stock_report`.
#[mcp_domain]
pub struct Screener {
    archive: Archive,
}

impl FromSettings for Screener {
    type Settings = Settings;

    async fn start(settings: Settings, startup: &Startup) -> Result<Self, StartError> {
        let store = if startup.is_demo() {
            store::Store::Sample
        } else {
            store::Store::Source(settings.into_source()?)
        };
        let archive = Archive::new(store);
        Ok(Self { archive })
    }

    async fn check(&self) -> Result<(), ToolError> {
        self.archive.stocks().await?;
        Ok(())
    }
}
