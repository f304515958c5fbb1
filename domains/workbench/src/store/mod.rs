//! Every query, written once for both databases. Each method of [`Store`] is one transaction.

pub(crate) mod battles;
pub(crate) mod contenders;
pub(crate) mod judging;
pub(crate) mod lens_edits;
pub(crate) mod lenses;
mod listing;
pub(crate) mod owners;
pub(crate) mod quota;
pub(crate) mod run_starts;
pub(crate) mod runs;
mod search;
mod session;
pub(crate) mod workflow_edits;
mod workflows;

use toolrack::{Caller, ToolError};

use self::{quota::Quota, session::Session};
use crate::database::{Database, DatabaseError};

pub(crate) struct Store {
    database: Database,
    quota: Quota,
}

impl Store {
    pub fn new(database: Database, quota: Quota) -> Self {
        Self { database, quota }
    }

    pub async fn check(&self) -> Result<(), DatabaseError> {
        self.database.check().await
    }

    pub async fn close(&self) {
        self.database.close().await;
    }

    async fn read(&self, caller: &Caller) -> Result<Session, ToolError> {
        Session::reader(self.database.read().await?, caller).await
    }

    async fn write(&self, caller: &Caller) -> Result<Session, ToolError> {
        let caller = caller
            .id()
            .ok_or_else(|| ToolError::forbidden("Sign in to make changes."))?;
        Session::writer(self.database.write().await?, caller, self.quota).await
    }
}
