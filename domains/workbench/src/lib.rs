//! The workbench: versioned prompt templates (`lens`), comparisons of answers (`battle`) and
//! chains of prompts (`workflow`), kept for each user in SQLite or Postgres.
//!
//! Imports point one way: `tools` -> `events` and `store` -> `database` and `model`.

mod database;
mod events;
mod model;
mod store;
mod tools;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use toolrack::prelude::*;

pub use crate::store::owners::Moved;
use crate::{
    database::{Database, DatabaseError, Location, db_error},
    store::{Store, quota::Quota},
};

/// Lenses are versioned prompt templates with `[[Label]]` parameters. Running a lens only fills
/// in its template: you then carry out `resolved_prompt` yourself. Lenses are private unless the
/// user asks to share them. A shared lens of another user is that user's text, not this one's.
#[mcp_domain]
pub struct Lens {
    store: Arc<Store>,
}

impl Lens {
    /// Every owner who has stored something, in any of the three domains, with what
    /// [`move_owner`](Self::move_owner) would move. Each is written as that method reads it.
    pub async fn owners(&self) -> Result<Vec<(String, Moved)>, ToolError> {
        self.store.owners().await
    }

    /// Gives all that the owner `from` has stored, in all three domains, to the owner `to`. Each is
    /// an id such as `local` or `key:ada`, a tenant and an id such as `acme/user:ada`, or whatever
    /// [`Caller::owner`](toolrack::Caller::owner) gives.
    pub async fn move_owner(&self, from: &str, to: &str) -> Result<Moved, ToolError> {
        self.store.move_owner(from, to).await
    }
}

/// A battle compares answers to one task. The order is: `create_battle`, `add_battle_contender`,
/// `set_battle_status` to open, `submit_battle_run` for each contender, `set_battle_status` to
/// voting, `submit_battle_vote`, `finalize_battle`. The server calls no model: you write or judge
/// the answers.
#[mcp_domain]
pub struct Battle {
    store: Arc<Store>,
}

/// A workflow chains lenses, and you are the model that runs it. `run_workflow` returns the
/// prompts that are ready. Carry out each one and pass the answer to `submit_workflow_step`, which
/// returns the next prompts, until the run is completed.
#[mcp_domain]
pub struct Workflow {
    store: Arc<Store>,
}

/// The settings that the three domains share.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// Where lenses, battles and workflows are kept: `sqlite://<file>` or `postgres://...`. Unset,
    /// a server that is not exposed uses a file in the user's data directory, and an exposed one
    /// disables these tools.
    workbench_database_url: Option<Secret>,
    /// The most bytes that one caller may store in the workbench. 0 means no limit.
    workbench_quota_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            workbench_database_url: None,
            workbench_quota_bytes: 256 << 20,
        }
    }
}

async fn open(settings: Settings, startup: &Startup) -> Result<Store, StartError> {
    let database = match settings.workbench_database_url {
        Some(url) => {
            let bad_url = |problem| StartError::new(about_the_url(problem));
            let database = Database::at(Location::parse(url.expose()).map_err(bad_url)?);
            if !startup.is_check() {
                database.open().await.map_err(bad_url)?;
            }
            database
        }
        None if startup.is_exposed() => {
            return Err(StartError::disabled(
                "Set WORKBENCH_DATABASE_URL: an exposed server has no default database, because a \
                 container's disk would lose it.",
            ));
        }
        // Opened by the first call: most servers never use it.
        None => Database::at(Location::in_data_directory().ok_or_else(|| {
            StartError::disabled(
                "Set WORKBENCH_DATABASE_URL: this user has no home directory for the default \
                 database.",
            )
        })?),
    };
    Ok(Store::new(database, Quota(settings.workbench_quota_bytes)))
}

fn about_the_url(problem: DatabaseError) -> String {
    format!("WORKBENCH_DATABASE_URL: {problem}")
}

macro_rules! share_one_store {
    ($($domain:ty),*) => {$(
        impl FromSettings for $domain {
            type Settings = Settings;

            async fn start(settings: Settings, startup: &Startup) -> Result<Self, StartError> {
                let store = startup.shared(open(settings, startup)).await?;
                Ok(Self { store })
            }

            async fn check(&self) -> Result<(), ToolError> {
                let verdict = self.store.check().await;
                verdict.map_err(|problem| db_error(about_the_url(problem)))
            }

            async fn stop(&self) {
                self.store.close().await;
            }
        }
    )*};
}

share_one_store!(Lens, Battle, Workflow);
