//! The statements on the ordered log.
//!
//! A read first asks for the last position of its topics. That question is shared with other readers,
//! and is all that it costs to find nothing new. Triggers keep the sums when entries are deleted.

use std::{collections::HashMap, sync::Arc, time::Duration};

use toolrack_core::store::{LogEntry, LogLimits, LogPage, LogQuery, StoreError, Topic};

use super::{
    backend::{
        Argument::{self, Blobs, Bytes},
        SqlFuture,
    },
    batch::{Batcher, Operation},
    change::Digest,
    database::{Database, MAX_READERS},
    failure::Failure,
    pool::STORE_TIMEOUT,
    records::digest,
};

/// Appends take turns in the database. A second one only saves the wait for a round trip.
const MAX_APPENDERS: usize = 2;
/// The most entries that one statement drops.
const MAX_DROPPED: usize = 1000;

pub(super) struct SqlLog {
    appends: Arc<Batcher<Appends>>,
    ends: Arc<Batcher<EndReads>>,
    entries: Arc<Batcher<EntryReads>>,
}

/// The log of one server in one database.
#[derive(Clone)]
struct Location {
    database: Arc<Database>,
    server: Digest,
}

impl SqlLog {
    pub fn new(database: &Arc<Database>, server: &str) -> Self {
        let location = Location {
            database: database.clone(),
            server: digest(&[server]),
        };
        Self {
            appends: Batcher::new(Appends(location.clone())),
            ends: Batcher::new(EndReads(location.clone())),
            entries: Batcher::new(EntryReads(location)),
        }
    }

    pub async fn append(
        &self,
        topic: Topic,
        body: &[u8],
        limits: LogLimits,
    ) -> Result<u64, StoreError> {
        let entry = [&topic, body].concat();
        let owner = hex::encode(topic);
        self.appends.submit(&owner, (entry, limits)).await
    }

    pub async fn read(&self, query: &LogQuery) -> Result<LogPage, StoreError> {
        let reader = hex::encode(query.topics.concat());
        let mut page = self.ends.submit(&reader, query.topics.clone()).await?;
        if page.last > query.after && query.max_entries > 0 {
            let wanted = (query.clone(), page.last);
            let (entries, dropped) = self.entries.submit(&reader, wanted).await?;
            page.entries = entries;
            page.dropped = dropped.min(page.last);
        }
        Ok(page)
    }
}

struct Appends(Location);

impl Operation for Appends {
    /// The topic and then the body, and the limits.
    type Input = (Vec<u8>, LogLimits);
    type Output = u64;
    const MAX_BATCH: usize = 512;

    fn workers(&self) -> usize {
        MAX_APPENDERS.min(self.0.database.backend.dialect().max_writers)
    }

    fn run<'a>(&'a self, inputs: Vec<&'a Self::Input>) -> SqlFuture<'a, Vec<u64>> {
        Box::pin(async move {
            let Location { database, server } = &self.0;
            let mut limits = inputs[0].1;
            limits.max_bytes = limits.max_bytes.min(database.backend.max_log_bytes());
            for (_, own) in &inputs {
                limits.ttl = limits.ttl.max(own.ttl);
                limits.max_bytes = limits.max_bytes.min(own.max_bytes);
            }
            let entries: Vec<_> = inputs.iter().map(|(entry, _)| &entry[..]).collect();
            let count = entries.len() as u64;
            let overhead = LogLimits::entry_size(&[]) - size_of::<Topic>() as u64;
            let size: u64 = entries.iter().map(|it| it.len() as u64 + overhead).sum();
            let arguments = [
                Bytes(server),
                Blobs(&entries),
                integer(count),
                integer(size),
                integer(overhead),
                limits.ttl.into(),
            ];
            // The link may be slow, so each megabyte gets a second more.
            let timeout = STORE_TIMEOUT + Duration::from_micros(size);
            let statements = database.backend.dialect().append;
            let appended = database.writers.run_all(timeout, statements, &arguments);
            let rows = appended.await?;
            let last = rows[0].amount(0)?;
            // The next batch waits for this, so appends cannot outrun it.
            if rows[0].amount(1)? > limits.max_bytes
                && let Err(failure) = self.0.trim(limits).await
            {
                tracing::warn!(error = %failure.error, "could not drop the oldest entries of the store's log");
            }
            Ok((last + 1 - count..=last).collect())
        })
    }

    fn why_waiting(&self) -> Failure {
        self.0.database.writers.why_waiting()
    }

    fn bytes((entry, _): &Self::Input) -> usize {
        entry.len()
    }
}

impl Location {
    /// Drops entries until the log is within its limit, as [`LogLimits::max_bytes`] describes.
    async fn trim(&self, limits: LogLimits) -> Result<(), Failure> {
        let writers = &self.database.writers;
        let largest =
            "SELECT topic, bytes, (SELECT bytes FROM toolrack_logs WHERE server = $1) AS total
                       FROM toolrack_log_topics WHERE server = $1 ORDER BY bytes DESC LIMIT 1";
        while let Some(row) = writers.run(largest, &[Bytes(&self.server)]).await?.pop() {
            let mut excess = limits.bytes_to_drop(row.amount(2)?);
            if excess == 0 {
                break;
            }
            let topic = row.digest(0)?;
            let mut arguments = vec![Bytes(&self.server)];
            let mut rows = "toolrack_log_entries WHERE server = $1".to_owned();
            if limits.is_large(row.amount(1)?) {
                arguments.push(Bytes(&topic));
                rows += " AND topic = $2";
            }
            let oldest =
                format!("SELECT position, size FROM {rows} ORDER BY position LIMIT {MAX_DROPPED}");
            let mut last = None;
            for row in writers.run(&oldest, &arguments).await? {
                last = Some(row.integer(0)?);
                excess = excess.saturating_sub(row.amount(1)?);
                if excess == 0 {
                    break;
                }
            }
            let Some(last) = last else {
                break;
            };
            arguments.push(last.into());
            let delete = format!("DELETE FROM {rows} AND position <= ${}", arguments.len());
            writers.run(&delete, &arguments).await?;
        }
        Ok(())
    }
}

/// Reads all of a page but its entries.
struct EndReads(Location);

impl Operation for EndReads {
    type Input = Vec<Topic>;
    type Output = LogPage;
    const MAX_BATCH: usize = 256;

    fn workers(&self) -> usize {
        MAX_READERS - 1
    }

    fn run<'a>(&'a self, queries: Vec<&'a Vec<Topic>>) -> SqlFuture<'a, Vec<LogPage>> {
        Box::pin(async move {
            // The row without a topic is for the whole log, and is there even if that is not.
            let sql = "SELECT topic, last_position, dropped_position, 0 FROM toolrack_log_topics
                       WHERE server = $2 AND topic {in blobs $1}
                       UNION ALL SELECT NULL, MAX(last_position), MAX(dropped_position), {now in microseconds}
                       FROM toolrack_logs WHERE server = $2";
            let topics = queries.iter().flat_map(|topics| topics.iter());
            let topics: Vec<_> = topics.map(|topic| &topic[..]).collect();
            let arguments = [Blobs(&topics), Bytes(&self.0.server)];
            let mut ends = HashMap::new();
            let mut now = 0;
            for row in self.0.database.readers.run(sql, &arguments).await? {
                ends.insert(row.bytes(0)?, (row.amount(1)?, row.amount(2)?));
                now = now.max(row.amount(3)?);
            }
            let end_of = |topic: &[u8]| ends.get(topic).copied().unwrap_or_default();
            let whole = end_of(&[]);
            let page = |topics: &Vec<Topic>| {
                let own = topics.iter().map(|topic| end_of(topic));
                let own = own.reduce(|a, b| (a.0.max(b.0), a.1.max(b.1)));
                let (last, dropped) = own.unwrap_or(whole);
                LogPage {
                    last,
                    dropped,
                    head: whole.0,
                    now,
                    ..LogPage::default()
                }
            };
            Ok(queries.into_iter().map(page).collect())
        })
    }

    fn why_waiting(&self) -> Failure {
        self.0.database.readers.why_waiting()
    }
}

/// These go one at a time, since each may be large, and leave a connection to the other reads.
struct EntryReads(Location);

impl Operation for EntryReads {
    /// The query, and the last position to read.
    type Input = (LogQuery, u64);
    /// The entries, and the last position that had been dropped when they were read.
    type Output = (Vec<LogEntry>, u64);
    const MAX_BATCH: usize = 1;

    fn workers(&self) -> usize {
        MAX_READERS - 1
    }

    fn run<'a>(&'a self, wanted: Vec<&'a Self::Input>) -> SqlFuture<'a, Vec<Self::Output>> {
        Box::pin(async move {
            let (query, last) = wanted[0];
            let mut arguments = vec![
                Bytes(&self.0.server),
                integer(query.after),
                integer(*last),
                integer(query.max_entries as u64),
                integer(query.max_bytes),
            ];
            arguments.extend(query.topics.iter().map(|topic| Bytes(topic)));
            let sql = select_entries(query.topics.len());
            let mut entries = Vec::new();
            // If there is no entry after all, they have been dropped meanwhile.
            let mut dropped = *last;
            for row in self.0.database.readers.run(&sql, &arguments).await? {
                dropped = row.amount(3)?;
                entries.push(LogEntry {
                    position: row.amount(0)?,
                    topic: row.digest(1)?,
                    body: row.bytes(2)?.into(),
                });
            }
            Ok(vec![(entries, dropped)])
        })
    }

    fn why_waiting(&self) -> Failure {
        self.0.database.readers.why_waiting()
    }
}

/// Each topic is read by itself, so that the database sorts no more than a page of each. Only the
/// bodies that fit the page are fetched.
fn select_entries(topic_count: usize) -> String {
    let oldest = |condition: &str| {
        format!(
            "SELECT * FROM (
                 SELECT position, size FROM toolrack_log_entries
                 WHERE server = $1 {condition} AND position > $2 AND position <= $3 ORDER BY position LIMIT $4
             ) AS oldest"
        )
    };
    let topics: Vec<_> = (0..topic_count).map(|n| format!("${}", 6 + n)).collect();
    let (candidates, dropped_from) = if topics.is_empty() {
        (oldest(""), "toolrack_logs WHERE".to_owned())
    } else {
        let each = topics.iter().map(|it| oldest(&format!("AND topic = {it}")));
        let list = topics.join(", ");
        (
            each.collect::<Vec<_>>().join(" UNION ALL "),
            format!("toolrack_log_topics WHERE topic IN ({list}) AND"),
        )
    };
    let column = |name| {
        format!(
            "(SELECT {name} FROM toolrack_log_entries WHERE server = $1 AND position = page.position)"
        )
    };
    format!(
        "SELECT position, {}, {}, (SELECT MAX(dropped_position) FROM {dropped_from} server = $1)
         FROM (
             SELECT position, SUM(size) OVER (ORDER BY position) - size AS bytes_before
             FROM ({candidates}) AS candidates ORDER BY position LIMIT $4
         ) AS page WHERE bytes_before < $5 ORDER BY position",
        column("topic"),
        column("body"),
    )
}

fn integer(number: u64) -> Argument<'static> {
    i64::try_from(number).unwrap_or(i64::MAX).into()
}
