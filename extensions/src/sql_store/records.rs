//! The statements on records.
//!
//! A write is one transaction. It locks the row and compares its version, writes it, adds the
//! growth to the sums in `usage`, and only then checks the limits. If one is exceeded, it rolls
//! back. Expired rows stay until `sweep` erases them, so every statement must leave them out.

use std::{sync::Arc, time::Duration};

use sha2::{Digest, Sha256};
use toolrack_core::{
    store::{
        Key, Lease, LeaseChange, Limit, Limits, Put, Record, StoreError, Usage, Version, Write,
    },
    util::random,
};

use super::{
    backend::{
        Argument::{Bytes, Integer, Text},
        Row,
    },
    database::{Database, Transaction},
    sweep, usage,
};

pub(super) struct Records {
    pub database: Arc<Database>,
    pub server: String,
}

/// A row that a write is about to replace. It may have expired.
struct LockedRow {
    record: Record,
    expired: bool,
    size: i64,
    lease_until: Option<i64>,
}

impl Records {
    pub async fn get(&self, key: &Key) -> Result<Option<Record>, StoreError> {
        let sql = "SELECT value, version, holder, lease_until - {now} FROM toolrack_records
                   WHERE digest = $1 AND expires_at > {now}";
        let rows = self.database.read(sql, &[Bytes(&self.digest(key))]).await?;
        rows.first().map(|row| record(&**row)).transpose()
    }

    pub async fn put(
        &self,
        key: &Key,
        expected: Option<Version>,
        write: Write,
    ) -> Result<Put, StoreError> {
        loop {
            let mut transaction = self.database.write().await?;
            let put = self
                .try_put(&mut transaction, key, expected, &write)
                .await?;
            match put {
                Some(Put::Stored(_)) => transaction.commit().await?,
                _ => transaction.roll_back().await?,
            }
            let Some(put) = put else { continue };
            // Expired records count until they are erased.
            let exceeds_bytes = matches!(put, Put::Full(Limit::OwnerBytes | Limit::TotalBytes));
            if !(exceeds_bytes && sweep::erase_batch(&self.database).await?) {
                return Ok(put);
            }
        }
    }

    pub async fn delete(&self, key: &Key, expected: Version) -> Result<bool, StoreError> {
        let condition = "digest = $1 AND version = $2 AND expires_at > {now}";
        let arguments = [Bytes(&self.digest(key)), expected.0.into()];
        usage::erase(&self.database, condition, &arguments).await
    }

    pub async fn renew(
        &self,
        key: &Key,
        holder: Version,
        lease: Duration,
    ) -> Result<Option<Version>, StoreError> {
        let sql = "UPDATE toolrack_records SET lease_until = {now} + $3
                   WHERE digest = $1 AND holder = $2 AND expires_at > {now} RETURNING version";
        let arguments = [Bytes(&self.digest(key)), holder.0.into(), lease.into()];
        let transaction = self.database.write().await?;
        let rows = transaction.finish_with(sql, &arguments).await?;
        let version = rows.first().map(|row| row.integer(0)).transpose()?;
        Ok(version.map(Version))
    }

    pub async fn claim(
        &self,
        kind: &'static str,
        lease: Duration,
    ) -> Result<Option<(Key, Record)>, StoreError> {
        let sql = "UPDATE toolrack_records SET version = $2, holder = $2, lease_until = {now} + $3
                   WHERE digest = (
                       SELECT digest FROM toolrack_records
                       WHERE total_account = $1 AND lease_until <= {now} AND expires_at > {now}
                       ORDER BY lease_until LIMIT 1 {lock or skip})
                   RETURNING value, version, holder, lease_until - {now}, owner, id";
        let total = digest(&[&self.server, kind]);
        let arguments = [Bytes(&total), random_id().into(), lease.into()];
        let transaction = self.database.write().await?;
        let rows = transaction.finish_with(sql, &arguments).await?;
        let Some(row) = rows.first() else {
            return Ok(None);
        };
        let text = String::from_utf8_lossy;
        let key = Key::new(kind, text(&row.bytes(4)?), text(&row.bytes(5)?));
        Ok(Some((key, record(&**row)?)))
    }

    /// `None` means that someone else has just made the record, so that it must be read again.
    async fn try_put(
        &self,
        transaction: &mut Transaction<'_>,
        key: &Key,
        expected: Option<Version>,
        write: &Write,
    ) -> Result<Option<Put>, StoreError> {
        let row = self.digest(key);
        let old = lock_row(transaction, &row, expected).await?;
        let current = old.as_ref().filter(|old| !old.expired);
        if current.map(|old| old.record.version) != expected {
            let current = old.filter(|old| !old.expired);
            return Ok(Some(Put::Conflict(current.map(|old| old.record))));
        }

        let version = random_id();
        let old_lease = current.and_then(|old| old.record.lease);
        let (holder, lease_for, lease_until) = match write.lease {
            LeaseChange::End => (None, Integer(None), None),
            LeaseChange::Keep => (
                old_lease.map(|lease| lease.holder.0),
                Integer(None),
                current.and_then(|old| old.lease_until),
            ),
            LeaseChange::Take(lease) => (Some(version), lease.into(), None),
        };
        let size = key.record_size(&write.value).cast_signed();
        let total = digest(&[&self.server, key.kind]);
        let owner = digest(&[&self.server, key.kind, &key.owner]);
        let sql =
            "INSERT INTO toolrack_records (digest, total_account, owner_account, server, kind,
                       owner, id, value, size, version, expires_at, holder, lease_until)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, {now} + $11, $12,
                       COALESCE({now} + $13, $14))
                   ON CONFLICT (digest) DO UPDATE SET value = excluded.value, size = excluded.size,
                       version = excluded.version, expires_at = excluded.expires_at,
                       holder = excluded.holder, lease_until = excluded.lease_until
                   WHERE toolrack_records.version = $15
                   RETURNING version";
        let arguments = [
            Bytes(&row),
            Bytes(&total),
            Bytes(&owner),
            Text(&self.server),
            Text(key.kind),
            Bytes(key.owner.as_bytes()),
            Bytes(key.id.as_bytes()),
            Bytes(&write.value),
            size.into(),
            version.into(),
            write.ttl.into(),
            Integer(holder),
            lease_for,
            Integer(lease_until),
            Integer(old.as_ref().map(|old| old.record.version.0)),
        ];
        if transaction.run(sql, &arguments).await?.is_empty() {
            return Ok(None);
        }

        let current_size = current.map_or(0, |old| old.size.cast_unsigned());
        let limits = write.applicable_limits(key, current_size, old_lease);
        let growth = size - old.map_or(0, |old| old.size);
        let exceeded = add_usage(transaction, &total, &owner, growth, limits).await?;
        Ok(Some(
            exceeded.map_or(Put::Stored(Version(version)), Put::Full),
        ))
    }

    fn digest(&self, key: &Key) -> Vec<u8> {
        digest(&[&self.server, key.kind, &key.owner, &key.id])
    }
}

/// Locks a row and reads it. The value is left out if the version is the expected one.
async fn lock_row(
    transaction: &mut Transaction<'_>,
    digest: &[u8],
    expected: Option<Version>,
) -> Result<Option<LockedRow>, StoreError> {
    let sql = "SELECT CASE WHEN version = $2 THEN NULL ELSE value END, version, holder,
                   lease_until - {now}, expires_at - {now}, size, lease_until
               FROM toolrack_records WHERE digest = $1 {lock}";
    let arguments = [Bytes(digest), Integer(expected.map(|version| version.0))];
    let rows = transaction.run(sql, &arguments).await?;
    let Some(row) = rows.first() else {
        return Ok(None);
    };
    Ok(Some(LockedRow {
        record: record(&**row)?,
        expired: row.integer(4)? <= 0,
        size: row.integer(5)?,
        lease_until: row.optional(6)?,
    }))
}

/// Adds a record that was just written to the sums, and returns the limit that it exceeds.
///
/// This locks the kind's total until the commit, which blocks other writers, so it comes last.
async fn add_usage(
    transaction: &mut Transaction<'_>,
    total: &[u8],
    owner: &[u8],
    growth: i64,
    limits: Limits,
) -> Result<Option<Limit>, StoreError> {
    if growth == 0 && limits == Limits::NONE {
        return Ok(None);
    }
    let balances = usage::add_bytes(transaction, &[(total, growth), (owner, growth)]).await?;
    let bytes = Usage {
        owner: balances[owner].max(0).cast_unsigned(),
        total: balances[total].max(0).cast_unsigned(),
    };
    let mut leases = Usage::default();
    if limits.has_lease_limit() {
        let sql = "SELECT COUNT(CASE WHEN owner_account = $2 THEN 1 END), COUNT(*)
                   FROM toolrack_records
                   WHERE total_account = $1 AND lease_until > {now} AND expires_at > {now}";
        for row in transaction.run(sql, &[Bytes(total), Bytes(owner)]).await? {
            leases.owner = row.integer(0)?.cast_unsigned();
            leases.total = row.integer(1)?.cast_unsigned();
        }
    }
    Ok(limits.exceeded_by(leases, bytes))
}

/// Reads a row that starts with the value, the version, the holder and what is left of the lease.
fn record(row: &dyn Row) -> Result<Record, StoreError> {
    let lapsed = row.integer(3)? <= 0;
    Ok(Record {
        value: row.bytes(0)?,
        version: Version(row.integer(1)?),
        lease: row.optional(2)?.map(|holder| Lease {
            holder: Version(holder),
            lapsed,
        }),
    })
}

/// The key of a row. An index could not hold the texts themselves if they were long or had a NUL.
pub(super) fn digest(parts: &[&str]) -> Vec<u8> {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().to_vec()
}

/// A positive number that no other process will pick.
pub(super) fn random_id() -> i64 {
    (random() >> 1).cast_signed()
}
