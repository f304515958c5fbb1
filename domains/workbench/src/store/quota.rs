//! How much each caller stores, and the limit on it.

use serde_json::json;
use toolrack::ToolError;

use crate::{
    database::{Sql, Transaction, sql},
    model::Id,
};

/// One kind of stored thing. An item counts as its text, and 256 bytes for its ids and times.
pub(super) struct Kind {
    table: &'static str,
    bytes: &'static str,
    /// The rows that count for the lenser `?`.
    owned: &'static str,
}

// A lens that was deleted in format 1 still has its text, which its owner can no longer erase.
pub(super) const LENS: Kind = Kind {
    table: "lenses",
    bytes: "256 + octet_length(title) + COALESCE(octet_length(description), 0)",
    owned: "lenser_id = ? AND (status <> 'deleted' OR title = '')",
};
pub(super) const VERSION: Kind = Kind {
    table: "lens_versions",
    bytes: "256 + octet_length(template_body) + octet_length(params_json)",
    owned: "lens_id IN
        (SELECT id FROM lenses WHERE lenser_id = ? AND (status <> 'deleted' OR title = ''))",
};
/// It includes its slots, so that joining a battle never uses up its creator's quota.
pub(super) const BATTLE: Kind = Kind {
    table: "battles",
    bytes: "256 * (1 + max_contenders) + octet_length(title) + octet_length(task_prompt)
        + COALESCE(octet_length(ai_judge_model_key), 0)",
    owned: "lenser_id = ?",
};
pub(super) const ANSWER: Kind = Kind {
    table: "battle_contenders",
    bytes: "octet_length(content_text)",
    owned: "lenser_id = ?",
};
pub(super) const REASONS: Kind = Kind {
    table: "battle_contenders",
    bytes: "octet_length(reasons)",
    owned: "battle_id IN (SELECT id FROM battles WHERE lenser_id = ?)",
};
pub(super) const WORKFLOW: Kind = Kind {
    table: "workflows",
    bytes: "256 + octet_length(title) + COALESCE(octet_length(description), 0)
        + octet_length(steps_json)",
    owned: "lenser_id = ?",
};
pub(super) const RUN: Kind = Kind {
    table: "workflow_runs",
    bytes: "256 + octet_length(inputs_json) + COALESCE(octet_length(idempotency_key), 0)
        + COALESCE(octet_length(global_model_id), 0)",
    owned: "lenser_id = ?",
};
pub(super) const RUN_STEP: Kind = Kind {
    table: "workflow_run_steps",
    bytes: "256 + octet_length(name) + octet_length(params_json)
        + COALESCE(octet_length(output), 0) + COALESCE(octet_length(error), 0)",
    owned: "run_id IN (SELECT id FROM workflow_runs WHERE lenser_id = ?)",
};
const KINDS: [Kind; 8] = [
    LENS, VERSION, BATTLE, ANSWER, REASONS, WORKFLOW, RUN, RUN_STEP,
];

impl Kind {
    pub async fn size(&self, db: &mut Transaction, rows: &Sql) -> Result<i64, ToolError> {
        let select = sql!(
            "SELECT CAST(COALESCE(SUM(?), 0) AS BIGINT) FROM ? WHERE ?",
            sql!(self.bytes),
            sql!(self.table),
            *rows
        );
        Ok(db.value(select).await?.unwrap_or_default())
    }
}

/// The most bytes for one caller, or 0 for no limit.
#[derive(Clone, Copy)]
pub(crate) struct Quota(pub u64);

impl Quota {
    /// Records that this transaction made `lenser`'s data grow or shrink. Only growth is refused.
    pub(super) async fn settle(
        self,
        db: &mut Transaction,
        lenser: Id,
        grown: i64,
    ) -> Result<(), ToolError> {
        let add = sql!(
            "UPDATE lensers SET stored_bytes = stored_bytes + ?
             WHERE id = ? AND stored_bytes IS NOT NULL RETURNING stored_bytes",
            grown,
            lenser
        );
        let total = match db.value(add).await? {
            Some(total) => total,
            None => count_anew(db, lenser).await?,
        };
        let quota = self.0;
        if grown <= 0 || quota == 0 || u64::try_from(total).unwrap_or(0) <= quota {
            return Ok(());
        }
        let stored = total - grown;
        Err(ToolError::new(
            "QUOTA_EXCEEDED",
            format!(
                "This needs {grown} more bytes, and you store {stored} of your {quota}. Nothing was changed."
            ),
        )
        .with_hint(
            "The user can make room with delete_lens, delete_workflow or delete_workflow_runs, or \
             have the server's WORKBENCH_QUOTA_BYTES raised.",
        )
        .with_details(json!({"needed_bytes": grown, "stored_bytes": stored, "quota_bytes": quota})))
    }
}

async fn count_anew(db: &mut Transaction, lenser: Id) -> Result<i64, ToolError> {
    let mut total = 0;
    for kind in &KINDS {
        total += kind.size(db, &sql!(kind.owned, lenser)).await?;
    }
    let record = sql!(
        "UPDATE lensers SET stored_bytes = ? WHERE id = ?",
        total,
        lenser
    );
    db.execute(record).await?;
    Ok(total)
}
