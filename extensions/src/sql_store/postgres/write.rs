//! Sends a batch of changes to the function `toolrack_write`, which `0002.sql` defines.

use serde::Serialize;
use toolrack_core::store::{LeaseChange, Limit, Put, Usage, Write};

use crate::sql_store::{
    backend::{
        Argument::{Blobs, Text},
        Connection, Row, millis,
    },
    change::{Change, NewRecord, Outcome},
    failure::Failure,
};

/// The fields are those that the function reads.
#[derive(Serialize)]
struct ChangeJson<'a> {
    digest: String,
    total_account: usize,
    owner_account: usize,
    expected: Option<i64>,
    #[serde(flatten)]
    new: Option<NewRecordJson<'a>>,
}

#[derive(Serialize)]
struct NewRecordJson<'a> {
    server: &'a str,
    kind: &'a str,
    owner: String,
    id: String,
    version: i64,
    /// The attachments follow it.
    value: usize,
    size: u64,
    attachments: usize,
    added_bytes: u64,
    keeps_attachments: bool,
    ttl: i64,
    takes_lease: Option<i64>,
    keeps_lease: bool,
    is_counted: u8,
    yields_to_lease: bool,
    max_owner_leases: Option<u64>,
    max_total_leases: Option<u64>,
    max_owner_bytes: u64,
    max_total_bytes: u64,
}

pub(super) async fn write(
    connection: &mut dyn Connection,
    changes: &[&Change],
) -> Result<Vec<Outcome>, Failure> {
    let mut accounts = Vec::new();
    let mut blobs = Vec::new();
    let mut list = Vec::new();
    for Change { row, expected, new } in changes {
        list.push(ChangeJson {
            digest: bytea(&row.digest),
            total_account: position_in(&mut accounts, &row.total_account),
            owner_account: position_in(&mut accounts, &row.owner_account),
            expected: expected.map(|version| version.0),
            new: new.as_ref().map(|new| NewRecordJson::new(new, &mut blobs)),
        });
    }
    let list = serde_json::to_string(&list).expect("numbers and strings");
    let sql = "SELECT * FROM toolrack_write(CAST($1 AS JSON), $2, $3)";
    let arguments = [Text(&list), Blobs(&accounts), Blobs(&blobs)];
    let rows = connection.rows(sql.to_owned(), &arguments).await?;
    let outcomes = rows.iter().zip(changes);
    outcomes.map(|(row, it)| outcome(&**row, it)).collect()
}

impl<'a> NewRecordJson<'a> {
    fn new(new: &'a NewRecord, blobs: &mut Vec<&'a [u8]>) -> Self {
        let NewRecord { key, write, .. } = new;
        let Write { limits, lease, .. } = write;
        blobs.push(&write.value);
        let value = blobs.len();
        blobs.extend(write.attachments.iter().map(|it| &**it));
        Self {
            server: &new.server,
            kind: key.kind,
            owner: bytea(key.owner.as_bytes()),
            id: bytea(key.id.as_bytes()),
            version: new.version.0,
            value,
            size: key.record_size(&write.value),
            attachments: write.attachments.len(),
            added_bytes: write.attached_bytes(None),
            keeps_attachments: write.keeps_attachments,
            ttl: millis(write.ttl),
            takes_lease: match lease {
                LeaseChange::Take(duration) => Some(millis(*duration)),
                LeaseChange::Keep | LeaseChange::End => None,
            },
            keeps_lease: *lease == LeaseChange::Keep,
            is_counted: write.is_counted.into(),
            yields_to_lease: write.yields_to_lease,
            max_owner_leases: write.needs_lease_count().then_some(limits.owner_leases),
            max_total_leases: write.needs_lease_count().then_some(limits.total_leases),
            max_owner_bytes: limits.owner_bytes,
            max_total_bytes: limits.total_bytes,
        }
    }
}

fn outcome(row: &dyn Row, change: &Change) -> Result<Outcome, Failure> {
    let put = match &row.bytes(6)?[..] {
        b"made" | b"repeated" => {
            let usage = Usage {
                owner: row.amount(7)?,
                total: row.amount(8)?,
            };
            Put::Stored(change.version(), usage)
        }
        b"conflict" if row.optional(1)?.is_none() => Put::Conflict(None),
        b"conflict" => Put::Conflict(Some(row.record()?)),
        b"owner leases" => Put::Full(Limit::OwnerLeases),
        b"total leases" => Put::Full(Limit::TotalLeases),
        b"owner bytes" => Put::Full(Limit::OwnerBytes),
        b"total bytes" => Put::Full(Limit::TotalBytes),
        _ => return Ok(Outcome::Locked),
    };
    Ok(Outcome::Decided(put))
}

/// Adds `item` unless it is there, and gives its position. Postgres counts from one.
fn position_in<'a>(list: &mut Vec<&'a [u8]>, item: &'a [u8]) -> usize {
    let found = list.iter().position(|other| *other == item);
    1 + found.unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

fn bytea(bytes: &[u8]) -> String {
    format!("\\x{}", hex::encode(bytes))
}
