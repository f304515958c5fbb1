//! Makes a batch of changes, in a transaction that has the file to itself. It reads all that the
//! batch needs, decides each change in Rust, and leaves the sums to the triggers of `0002.sql`.

use std::collections::{HashMap, HashSet};

use toolrack_core::store::{LeaseChange, Limit, Put, Record, Usage};

use super::disk::Disk;
use crate::sql_store::{
    backend::{
        Argument::{self, Blobs, Bytes, Integer, Text},
        Connection, Dialect, RECORD_COLUMNS, Rows, millis,
    },
    change::{Change, Digest, NewRecord, Outcome},
    failure::Failure,
};

/// Each statement is a trip to the connection's thread, so one writes several records.
const RECORDS_PER_STATEMENT: usize = 16;

struct Batch<'a> {
    connection: &'a mut dyn Connection,
    dialect: &'a Dialect,
    rows: &'a HashMap<Digest, StoredRow>,
    /// By account.
    bytes: HashMap<Digest, u64>,
    leases: HashMap<Digest, u64>,
    /// How much the records may grow before the disk is full.
    room: u64,
    /// The arguments for each record that is to be written.
    decided: Vec<[Argument<'a>; 17]>,
}

struct StoredRow {
    record: Record,
    is_expired: bool,
    size: u64,
    lease_until: Option<i64>,
}

pub(super) async fn write(
    connection: &mut dyn Connection,
    dialect: &Dialect,
    disk: Disk,
    changes: &[&Change],
) -> Result<Vec<Outcome>, Failure> {
    let rows = read_rows(connection, dialect, changes).await?;
    let mut batch = Batch {
        connection,
        dialect,
        rows: &rows,
        decided: Vec::new(),
        bytes: HashMap::new(),
        leases: HashMap::new(),
        room: disk.limit().saturating_sub(disk.used),
    };
    batch.read_usage(&disk, changes).await?;
    let mut outcomes = Vec::new();
    let mut written = HashSet::new();
    for change in changes {
        if written.contains(&change.row.digest) {
            outcomes.push(Outcome::Locked);
            continue;
        }
        let put = match &change.new {
            Some(new) => batch.put(change, new).await?,
            None => batch.delete(change).await?,
        };
        if matches!(put, Put::Stored(..)) {
            written.insert(change.row.digest);
        }
        outcomes.push(Outcome::Decided(put));
    }
    batch.write_records().await?;
    Ok(outcomes)
}

async fn read_rows(
    connection: &mut dyn Connection,
    dialect: &Dialect,
    changes: &[&Change],
) -> Result<HashMap<Digest, StoredRow>, Failure> {
    let sql = dialect.render(&format!(
        "SELECT {RECORD_COLUMNS}, digest, expires_at - {{now}}, size, lease_until
         FROM toolrack_records WHERE digest {{in blobs $1}}"
    ));
    let digests: Vec<_> = changes.iter().map(|it| &it.row.digest[..]).collect();
    let mut rows = HashMap::new();
    for row in connection.rows(sql, &[Blobs(&digests)]).await? {
        let stored = StoredRow {
            record: row.record()?,
            is_expired: row.integer(7)? <= 0,
            size: row.amount(8)?,
            lease_until: row.optional(9)?,
        };
        rows.insert(row.digest(6)?, stored);
    }
    Ok(rows)
}

impl<'a> Batch<'a> {
    async fn run(&mut self, sql: &str, arguments: &[Argument<'_>]) -> Result<Rows, Failure> {
        let sql = self.dialect.render(sql);
        self.connection.rows(sql, arguments).await
    }

    async fn read_usage(&mut self, disk: &Disk, changes: &[&Change]) -> Result<(), Failure> {
        let sql = "SELECT account, bytes FROM toolrack_stored_bytes WHERE account {in blobs $1}";
        let accounts = changes.iter().map(|it| &it.row);
        let accounts = accounts.flat_map(|row| [&row.total_account[..], &row.owner_account[..]]);
        let accounts = Vec::from_iter(HashSet::<_>::from_iter(accounts));
        for row in self.run(sql, &[Blobs(&accounts)]).await? {
            self.bytes.insert(row.digest(0)?, row.amount(1)?);
        }

        let mut writes = changes.iter().filter_map(|it| it.new.as_ref());
        if writes.any(|new| new.write.needs_lease_count()) {
            let sql = "SELECT total_account, owner_account, COUNT(*) FROM toolrack_records
                       WHERE total_account {in blobs $1} AND is_counted = 1
                           AND lease_until > {now} AND expires_at > {now}
                       GROUP BY 1, 2";
            for row in self.run(sql, &[Blobs(&accounts)]).await? {
                *self.leases.entry(row.digest(0)?).or_default() += row.amount(2)?;
                self.leases.insert(row.digest(1)?, row.amount(2)?);
            }
        }

        // A file does not shrink, so near the limit it matters how much of it is free for reuse.
        let needed = changes
            .iter()
            .map(|it| it.bytes() as u64 + 4096)
            .sum::<u64>();
        if self.room < needed {
            let sql = "SELECT (page_count - freelist_count) * page_size
                       FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
            for row in self.run(sql, &[]).await? {
                self.room = disk.limit().saturating_sub(row.amount(0)?);
            }
        }
        Ok(())
    }

    async fn delete(&mut self, change: &Change) -> Result<Put, Failure> {
        let digest = &change.row.digest;
        if let Some(StoredRow {
            record,
            is_expired: false,
            ..
        }) = self.rows.get(digest)
            && Some(record.version) != change.expected
        {
            return Ok(Put::Conflict(Some(record.clone())));
        }
        let sql = "DELETE FROM toolrack_records WHERE digest = $1";
        self.run(sql, &[Bytes(digest)]).await?;
        Ok(Put::Stored(change.version(), Usage::default()))
    }

    async fn put(&mut self, change: &'a Change, new: &'a NewRecord) -> Result<Put, Failure> {
        let Change { row, expected, .. } = change;
        let NewRecord { key, write, .. } = new;
        let stored = self.rows.get(&row.digest);
        let old = stored.filter(|it| !it.is_expired).map(|it| &it.record);
        let expired_size = stored.filter(|it| it.is_expired).map_or(0, |it| it.size);
        let usage = |sums: &HashMap<Digest, u64>, less: u64| {
            let sum = |account| sums.get(account).map_or(0, |sum| sum.saturating_sub(less));
            Usage {
                owner: sum(&row.owner_account),
                total: sum(&row.total_account),
            }
        };
        let before = usage(&self.bytes, expired_size);
        if old.is_some_and(|old| old.version == new.version) {
            return Ok(Put::Stored(new.version, before));
        }
        let after = match write.check(key, *expected, old, usage(&self.leases, 0), before) {
            Ok(after) => after,
            Err(refusal) => return Ok(refusal),
        };
        let growth = after.total.saturating_sub(before.total);
        if growth > self.room && write.limits.total_bytes < u64::MAX {
            return Ok(Put::Full(Limit::Disk));
        }

        let attached_bytes = write.attached_bytes(old);
        let kept = attached_bytes - write.attached_bytes(None);
        let detaches = stored.is_some_and(|it| it.record.attached_bytes > kept);
        let kept_lease = old.and_then(|old| old.lease.as_ref());
        let kept_lease = kept_lease.filter(|_| write.lease == LeaseChange::Keep);
        let lease = match write.lease {
            LeaseChange::Take(duration) => Some(millis(duration)),
            LeaseChange::Keep | LeaseChange::End => None,
        };
        self.room = self.room.saturating_sub(growth);
        self.bytes.insert(row.owner_account, after.owner);
        self.bytes.insert(row.total_account, after.total);
        if write.is_counted && lease > Some(0) {
            for account in [row.owner_account, row.total_account] {
                *self.leases.entry(account).or_default() += 1;
            }
        }

        let size = key.record_size(&write.value) + attached_bytes;
        let holder = lease
            .map(|_| new.version)
            .or(kept_lease.map(|it| it.holder));
        self.decided.push([
            Bytes(&row.digest),
            Bytes(&row.total_account),
            Bytes(&row.owner_account),
            Text(&new.server),
            Text(key.kind),
            Bytes(key.owner.as_bytes()),
            Bytes(key.id.as_bytes()),
            Bytes(&write.value),
            new.version.0.into(),
            size.cast_signed().into(),
            attached_bytes.cast_signed().into(),
            i64::from(write.is_counted).into(),
            write.ttl.into(),
            Integer(holder.map(|it| it.0)),
            Integer(lease),
            Integer(kept_lease.and(stored).and_then(|it| it.lease_until)),
            Bytes(kept_lease.map_or(&[], |it| &it.note)),
        ]);
        if detaches {
            let sql = "DELETE FROM toolrack_attachments WHERE digest = $1";
            self.run(sql, &[Bytes(&row.digest)]).await?;
        }
        for (ordinal, body) in (kept.cast_signed() + 1..).zip(&write.attachments) {
            let sql = "INSERT INTO toolrack_attachments VALUES ($1, $2, $3)";
            let arguments = [Bytes(&row.digest), ordinal.into(), Bytes(body)];
            self.run(sql, &arguments).await?;
        }
        Ok(Put::Stored(new.version, after))
    }

    async fn write_records(&mut self) -> Result<(), Failure> {
        const VALUES: &str =
            "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {now} + ?, ?, COALESCE({now} + ?, ?), ?)";
        for records in std::mem::take(&mut self.decided).chunks(RECORDS_PER_STATEMENT) {
            let sql = format!(
                "INSERT INTO toolrack_records (digest, total_account, owner_account, server, kind,
                     owner, id, value, version, size, attached_bytes, is_counted, expires_at, holder,
                     lease_until, note)
                 VALUES {}
                 ON CONFLICT (digest) DO UPDATE SET (value, version, size, attached_bytes, is_counted,
                     expires_at, holder, lease_until, note) = (excluded.value, excluded.version,
                     excluded.size, excluded.attached_bytes, excluded.is_counted, excluded.expires_at,
                     excluded.holder, excluded.lease_until, excluded.note)",
                vec![VALUES; records.len()].join(", ")
            );
            self.run(&sql, records.as_flattened()).await?;
        }
        Ok(())
    }
}
