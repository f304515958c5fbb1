//! The statements on records.
//!
//! Expired rows stay until `sweep` erases them, so every statement must leave them out.

use std::{collections::HashMap, sync::Arc, time::Duration};

use serde_json::json;
use sha2::{Digest as _, Sha256};
use tokio::time::{Instant, sleep};
use toolrack_core::{
    store::{Key, Leases, Limit, MAX_LAPSED, Put, Record, Renewal, StoreError, Version, Write},
    util::random,
};

use super::{
    backend::{
        Argument::{Blobs, Bytes, Text},
        RECORD_COLUMNS, SqlFuture,
    },
    batch::{Batcher, Operation},
    change::{Change, Digest, NewRecord, Outcome, RowId},
    database::{Database, MAX_READERS},
    failure::Failure,
    pool::STORE_TIMEOUT,
    sweep::Sweeper,
};

/// Attachments may be many megabytes.
const ATTACHMENTS_TIMEOUT: Duration = Duration::from_secs(10);
const LOCKED_RETRY_DELAY: Duration = Duration::from_millis(10);

pub(super) struct Records {
    pub database: Arc<Database>,
    pub sweeper: Arc<Sweeper>,
    pub server: Arc<str>,
    /// In the default SQLite file, the name that all installations of the server shared in format 1.
    pub former_server: Option<String>,
    reads: Arc<Batcher<Reads>>,
    attachment_reads: Arc<Batcher<AttachmentReads>>,
    writes: Arc<Batcher<Writes>>,
}

impl Records {
    pub fn new(database: Arc<Database>, server: &str, former_server: Option<&str>) -> Self {
        Self {
            reads: Batcher::new(Reads(database.clone())),
            attachment_reads: Batcher::new(AttachmentReads(database.clone())),
            writes: Batcher::new(Writes(database.clone())),
            sweeper: Arc::new(Sweeper::new(database.clone())),
            server: server.into(),
            former_server: former_server.map(str::to_owned),
            database,
        }
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Record>, StoreError> {
        self.adopt(key).await?;
        let row = row_digest(&self.server, key);
        self.reads.submit(&key.owner, row).await
    }

    pub async fn attachments(
        &self,
        key: &Key,
        version: Version,
    ) -> Result<Option<Vec<Vec<u8>>>, StoreError> {
        let wanted = (row_digest(&self.server, key), version);
        let bodies = self.attachment_reads.submit(&key.owner, wanted).await?;
        Ok(Some(bodies).filter(|bodies| !bodies.is_empty()))
    }

    pub async fn put(
        &self,
        key: &Key,
        expected: Option<Version>,
        write: Write,
    ) -> Result<Put, StoreError> {
        if expected.is_none() {
            self.adopt(key).await?;
        }
        let new = NewRecord {
            server: self.server.clone(),
            key: key.clone(),
            version: Version(random_id()),
            write,
        };
        self.change(key, expected, Some(new)).await
    }

    pub async fn delete(&self, key: &Key, expected: Version) -> Result<bool, StoreError> {
        let put = self.change(key, Some(expected), None).await?;
        Ok(matches!(put, Put::Stored(..)))
    }

    async fn change(
        &self,
        key: &Key,
        expected: Option<Version>,
        new: Option<NewRecord>,
    ) -> Result<Put, StoreError> {
        let row = row_id(&self.server, key);
        let change = Arc::new(Change { row, expected, new });
        let deadline = Instant::now() + STORE_TIMEOUT;
        loop {
            let sent = Instant::now();
            match self.writes.submit(&key.owner, change.clone()).await? {
                Outcome::Locked if sent < deadline => sleep(LOCKED_RETRY_DELAY).await,
                Outcome::Locked => return Err(Failure::busy("somebody has locked a record").into()),
                // Expired records count until they are erased.
                Outcome::Decided(Put::Full(
                    Limit::OwnerBytes | Limit::TotalBytes | Limit::Disk,
                )) if sent < deadline && self.sweeper.make_room(sent).await? => {}
                Outcome::Decided(put) => return Ok(put),
            }
        }
    }

    pub async fn renew(
        &self,
        leases: &[Renewal],
        duration: Duration,
    ) -> Result<Vec<Option<Version>>, StoreError> {
        let as_json = |lease: &Renewal| {
            let row = row_digest(&self.server, &lease.key);
            json!([hex::encode(row), lease.holder.0, hex::encode(&lease.note)])
        };
        let list = serde_json::Value::from_iter(leases.iter().map(as_json)).to_string();
        let sql = self.database.backend.dialect().renew;
        let arguments = [Text(&list), duration.into()];
        let mut renewed = HashMap::new();
        for row in self.database.renewer.run(sql, &arguments).await? {
            renewed.insert(Version(row.integer(0)?), Version(row.integer(1)?));
        }
        let version = |lease: &Renewal| renewed.get(&lease.holder).copied();
        Ok(leases.iter().map(version).collect())
    }

    pub async fn leases(&self, kind: &'static str) -> Result<Leases, StoreError> {
        let select = |comparison: &str, limit: usize| {
            format!(
                "SELECT * FROM (
                     SELECT {RECORD_COLUMNS}, owner, id FROM toolrack_records
                     WHERE total_account = $1 AND lease_until {comparison} {{now}} AND expires_at > {{now}}
                     ORDER BY lease_until DESC LIMIT {limit}
                 ) AS leases"
            )
        };
        let sql = format!("{} UNION ALL {}", select("<=", MAX_LAPSED), select(">", 1));
        let total = digest(&[&self.server, kind]);
        let mut leases = Leases::default();
        // As a writer, it fails while the store is locked, when holders cannot renew either.
        for row in self.database.writers.run(&sql, &[Bytes(&total)]).await? {
            if row.integer(3)? > 0 {
                leases.any_running = true;
                continue;
            }
            let text = String::from_utf8_lossy;
            let key = Key::new(kind, text(&row.bytes(6)?), text(&row.bytes(7)?));
            leases.lapsed.push((key, row.record()?));
        }
        Ok(leases)
    }

    /// Nothing says which installation made a record of format 1, so it goes to the first that asks
    /// for it by its key.
    async fn adopt(&self, key: &Key) -> Result<(), StoreError> {
        let Some(former) = &self.former_server else {
            return Ok(());
        };
        let old = row_digest(former, key);
        if self.reads.submit(&key.owner, old).await?.is_none() {
            return Ok(());
        }
        let sql = "UPDATE OR IGNORE toolrack_records
                   SET digest = $2, total_account = $3, owner_account = $4, server = $5
                   WHERE digest = $1";
        let new = row_id(&self.server, key);
        let arguments = [
            Bytes(&old),
            Bytes(&new.digest),
            Bytes(&new.total_account),
            Bytes(&new.owner_account),
            Text(&self.server),
        ];
        self.database.writers.run(sql, &arguments).await?;
        Ok(())
    }
}

struct Reads(Arc<Database>);

impl Operation for Reads {
    type Input = Digest;
    type Output = Option<Record>;
    const MAX_BATCH: usize = 256;

    fn workers(&self) -> usize {
        MAX_READERS
    }

    fn run<'a>(&'a self, digests: Vec<&'a Digest>) -> SqlFuture<'a, Vec<Option<Record>>> {
        Box::pin(async move {
            let sql = format!(
                "SELECT {RECORD_COLUMNS}, digest FROM toolrack_records
                 WHERE digest {{in blobs $1}} AND expires_at > {{now}}"
            );
            let wanted: Vec<_> = digests.iter().map(|digest| &digest[..]).collect();
            let mut found = HashMap::new();
            for row in self.0.readers.run(&sql, &[Blobs(&wanted)]).await? {
                found.insert(row.digest(6)?, row.record()?);
            }
            Ok(digests.iter().map(|it| found.get(*it).cloned()).collect())
        })
    }

    fn why_waiting(&self) -> Failure {
        self.0.readers.why_waiting()
    }
}

/// These go one at a time, since each may be large, and leave a connection to the other reads.
struct AttachmentReads(Arc<Database>);

impl Operation for AttachmentReads {
    type Input = (Digest, Version);
    type Output = Vec<Vec<u8>>;
    const MAX_BATCH: usize = 1;

    fn workers(&self) -> usize {
        MAX_READERS - 1
    }

    fn run<'a>(&'a self, wanted: Vec<&'a Self::Input>) -> SqlFuture<'a, Vec<Self::Output>> {
        Box::pin(async move {
            let sql = "SELECT body FROM toolrack_attachments WHERE digest = $1 AND EXISTS (
                           SELECT 1 FROM toolrack_records
                           WHERE digest = $1 AND version = $2 AND expires_at > {now}
                       ) ORDER BY ordinal";
            let (digest, version) = wanted[0];
            let arguments = [Bytes(digest), version.0.into()];
            let rows = (self.0.readers).run_within(ATTACHMENTS_TIMEOUT, sql, &arguments);
            let bodies = rows.await?.into_iter().map(|row| row.bytes(0));
            Ok(vec![bodies.collect::<Result<_, _>>()?])
        })
    }

    fn why_waiting(&self) -> Failure {
        self.0.readers.why_waiting()
    }
}

struct Writes(Arc<Database>);

impl Operation for Writes {
    type Input = Arc<Change>;
    type Output = Outcome;
    const MAX_BATCH: usize = 256;

    fn workers(&self) -> usize {
        self.0.backend.dialect().max_writers
    }

    fn run<'a>(&'a self, changes: Vec<&'a Arc<Change>>) -> SqlFuture<'a, Vec<Outcome>> {
        Box::pin(async move {
            let mut places: Vec<_> = (0..changes.len()).collect();
            places.sort_by_key(|&place| &changes[place].row.digest);
            let sorted: Vec<_> = places.iter().map(|&place| &**changes[place]).collect();
            let outcomes = self.0.writers.write(&sorted).await?;
            let mut outcomes: Vec<_> = places.into_iter().zip(outcomes).collect();
            outcomes.sort_by_key(|(place, _)| *place);
            Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
        })
    }

    fn why_waiting(&self) -> Failure {
        self.0.writers.why_waiting()
    }

    fn bytes(change: &Arc<Change>) -> usize {
        change.bytes()
    }
}

fn row_id(server: &str, key: &Key) -> RowId {
    RowId {
        digest: row_digest(server, key),
        total_account: digest(&[server, key.kind]),
        owner_account: digest(&[server, key.kind, &key.owner]),
    }
}

fn row_digest(server: &str, key: &Key) -> Digest {
    digest(&[server, key.kind, &key.owner, &key.id])
}

pub(super) fn digest(parts: &[&str]) -> Digest {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().into()
}

/// A positive number that no other process will pick.
pub(super) fn random_id() -> i64 {
    (random() >> 1).cast_signed()
}
