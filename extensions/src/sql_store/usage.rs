//! Running sums of stored bytes, so that no write has to add up the records.
//!
//! Each kind has an account for its total, and one for each owner. To rule out deadlocks, a
//! transaction locks its records first, then totals in order, and then owners.

use std::collections::BTreeMap;

use toolrack_core::store::StoreError;

use super::{
    backend::Argument::{self, Bytes},
    database::{Database, Transaction},
};

/// Adds to each account in turn, and returns what they hold now. They stay locked.
pub(super) async fn add_bytes(
    transaction: &mut Transaction<'_>,
    changes: &[(&[u8], i64)],
) -> Result<BTreeMap<Vec<u8>, i64>, StoreError> {
    let mut values = Vec::new();
    let mut arguments = Vec::new();
    for &(account, bytes) in changes {
        arguments.extend([Bytes(account), bytes.into()]);
        values.push(format!("(${}, ${})", arguments.len() - 1, arguments.len()));
    }
    let sql = format!(
        "INSERT INTO toolrack_usage (account, bytes) VALUES {}
         ON CONFLICT (account) DO UPDATE SET bytes = toolrack_usage.bytes + excluded.bytes
         RETURNING account, bytes",
        values.join(", ")
    );
    let mut balances = BTreeMap::new();
    for row in transaction.run(&sql, &arguments).await? {
        balances.insert(row.bytes(0)?, row.integer(1)?);
    }
    Ok(balances)
}

/// Deletes the records that meet `condition`, subtracts their bytes, and says if there were any.
pub(super) async fn erase(
    database: &Database,
    condition: &str,
    arguments: &[Argument<'_>],
) -> Result<bool, StoreError> {
    let sql = format!(
        "DELETE FROM toolrack_records WHERE {condition}
         RETURNING total_account, owner_account, size"
    );
    let mut transaction = database.write().await?;
    let erased = transaction.run(&sql, arguments).await?;
    if erased.is_empty() {
        return transaction.commit().await.map(|()| false);
    }
    let mut freed = BTreeMap::<_, i64>::new();
    for row in &erased {
        for column in [0, 1] {
            *freed.entry((column, row.bytes(column)?)).or_default() -= row.integer(2)?;
        }
    }
    let mut changes = Vec::new();
    for ((_, account), bytes) in &freed {
        changes.push((&account[..], *bytes));
    }
    let balances = add_bytes(&mut transaction, &changes).await?;

    let mut parameters = Vec::new();
    let mut emptied = Vec::new();
    for (account, bytes) in &balances {
        if *bytes == 0 {
            emptied.push(Bytes(account));
            parameters.push(format!("${}", emptied.len()));
        }
    }
    if !emptied.is_empty() {
        let parameters = parameters.join(", ");
        let sql = format!("DELETE FROM toolrack_usage WHERE account IN ({parameters})");
        transaction.run(&sql, &emptied).await?;
    }
    transaction.commit().await.map(|()| true)
}
