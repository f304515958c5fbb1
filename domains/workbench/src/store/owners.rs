//! Giving one owner's data to another.

use std::fmt;

use serde::Deserialize;
use toolrack::ToolError;

use super::{Store, session::lenser_of};
use crate::{
    database::{Transaction, sql},
    model::Id,
};

/// What changed its owner.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Moved {
    /// Lenses, with all their versions.
    pub lenses: u64,
    /// Battles that the owner created. Their answers and votes in any battle move too.
    pub battles: u64,
    /// Workflows.
    pub workflows: u64,
    /// Runs of any workflow.
    pub runs: u64,
}

impl fmt::Display for Moved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            lenses,
            battles,
            workflows,
            runs,
        } = self;
        write!(
            f,
            "lenses: {lenses}, battles: {battles}, workflows: {workflows}, runs: {runs}"
        )
    }
}

impl Store {
    pub async fn move_owner(&self, from: &str, to: &str) -> Result<Moved, ToolError> {
        let is_named = |source| to.strip_prefix(source).is_some_and(|name| !name.is_empty());
        if to != "local" && !["key:", "oauth:", "user:"].into_iter().any(is_named) {
            return Err(ToolError::bad_input(format!(
                "No caller can be {to:?}. Write local, key:<name>, oauth:<subject> or user:<id>."
            )));
        }
        if from == to {
            return Err(ToolError::bad_input("The two owners are the same."));
        }
        let mut db = self.database.write().await?;
        let Some(old) = db.lock::<Id>(lenser_of(from)).await? else {
            return Err(no_such_owner(&mut db, from).await?);
        };
        let count = sql!(
            "SELECT
                (SELECT COUNT(*) FROM lenses WHERE lenser_id = ? AND status <> 'deleted') AS lenses,
                (SELECT COUNT(*) FROM battles WHERE lenser_id = ?) AS battles,
                (SELECT COUNT(*) FROM workflows WHERE lenser_id = ? AND visibility <> 'deleted') AS workflows,
                (SELECT COUNT(*) FROM workflow_runs WHERE lenser_id = ?) AS runs",
            old, old, old, old,
        );
        let moved = db.first(count).await?.expect("counts make one row");
        match db.lock(lenser_of(to)).await? {
            Some(new) => merge(&mut db, old, new).await?,
            // The `lenser_id` that others know stays.
            None => {
                let rename = sql!("UPDATE lensers SET caller = ? WHERE id = ?", to, old);
                db.execute(rename).await?;
            }
        }
        db.commit().await?;
        Ok(moved)
    }
}

async fn merge(db: &mut Transaction, old: Id, new: Id) -> Result<(), ToolError> {
    let hand_over = |table| {
        sql!(
            "UPDATE ? SET lenser_id = ? WHERE lenser_id = ?",
            sql!(table),
            new,
            old
        )
    };
    let tables = [
        "lenses",
        "battles",
        "battle_contenders",
        "workflows",
        "workflow_runs",
    ];
    let rest = [
        sql!(
            "UPDATE battle_contenders SET contender_ref_id = ?
             WHERE lenser_id = ? AND contender_ref_id = ?",
            new,
            new,
            old
        ),
        // Where both have voted, both votes stay, so that no result changes.
        sql!(
            "? AND battle_id NOT IN (SELECT battle_id FROM battle_votes WHERE lenser_id = ?)",
            hand_over("battle_votes"),
            new
        ),
        sql!(
            "UPDATE lensers SET stored_bytes = NULL WHERE id IN (?, ?)",
            old,
            new
        ),
    ];
    for statement in tables.map(hand_over).into_iter().chain(rest) {
        db.execute(statement).await?;
    }
    Ok(())
}

async fn no_such_owner(db: &mut Transaction, name: &str) -> Result<ToolError, ToolError> {
    #[derive(Deserialize)]
    struct Owner {
        caller: String,
    }
    let owners: Vec<Owner> = db
        .all(sql!("SELECT caller FROM lensers ORDER BY caller LIMIT 20"))
        .await?;
    let owners: Vec<_> = owners.into_iter().map(|owner| owner.caller).collect();
    Ok(ToolError::not_found(format!(
        "{name:?} has stored nothing. The first owners are {owners:?}."
    )))
}
