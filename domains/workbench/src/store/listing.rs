//! Pages of lists.

use serde::de::DeserializeOwned;
use toolrack::{Page, Paging, ToolError};

use super::Session;
use crate::database::{Sql, sql};

/// A table with `id`, `lenser_id`, `visibility` and `created_at`, and what a list shows of it.
pub(super) struct Table {
    pub name: &'static str,
    pub summary: &'static str,
}

impl Table {
    pub fn select(&self, condition: Sql) -> Sql {
        sql!(
            "SELECT ? FROM ? WHERE ?",
            sql!(self.summary),
            sql!(self.name),
            condition
        )
    }

    pub fn count(&self, condition: Sql) -> Sql {
        sql!("SELECT COUNT(*) FROM ? WHERE ?", sql!(self.name), condition)
    }
}

/// The part of a list to fetch, counted from its start or, backward, from its end.
pub(super) struct Slice {
    backward: bool,
    limit: u64,
    offset: u64,
}

impl Slice {
    /// `ORDER BY` for a list that starts at the greatest `keys`.
    fn order(&self, keys: impl IntoIterator<Item = Sql>) -> Sql {
        let direction = if self.backward { "? ASC" } else { "? DESC" };
        let keys = keys.into_iter().map(|key| sql!(direction, key));
        sql!("ORDER BY ?", Sql::join(keys, ", "))
    }

    /// The clauses that take this slice from a list that starts at the greatest `keys`.
    pub fn ordered_by(&self, keys: impl IntoIterator<Item = Sql>) -> Sql {
        sql!(
            "? LIMIT ? OFFSET ?",
            self.order(keys),
            self.limit,
            self.offset
        )
    }
}

/// The keys of a list that has the newest first.
pub(super) fn newest() -> [Sql; 2] {
    [sql!("created_at"), sql!("id")]
}

impl Session {
    /// The rows that the caller may list and that pass `filter`, newest first.
    ///
    /// Each of the caller's index ranges gives its newest ids, those are merged, and only the page's
    /// rows are read. With one `OR`, the database would sort all that the caller can see, or walk
    /// past all they cannot.
    pub async fn list<T: DeserializeOwned>(
        &mut self,
        table: &Table,
        filter: Sql,
        paging: Paging,
    ) -> Result<Page<T>, ToolError> {
        let ranges = self.listed().into_iter();
        let ranges: Vec<_> = ranges.map(|range| sql!("? AND ?", range, filter)).collect();
        let counts = ranges
            .iter()
            .map(|range| sql!("(?)", table.count(range.clone())));
        let count = sql!("SELECT ?", Sql::join(counts, " + "));
        self.page(count, paging, |slice| {
            let parts = ranges.into_iter().map(|range| {
                sql!(
                    "SELECT * FROM (SELECT created_at, id FROM ? WHERE ? ? LIMIT ?) AS part",
                    sql!(table.name),
                    range,
                    slice.order(newest()),
                    slice.offset + slice.limit
                )
            });
            let on_the_page = sql!(
                "id IN (SELECT id FROM (? ?) AS page)",
                Sql::join(parts, " UNION ALL "),
                slice.ordered_by(newest())
            );
            sql!("? ?", table.select(on_the_page), slice.order(newest()))
        })
        .await
    }

    /// One page of the list whose rows `count` counts. It is read from the nearer end, so the last
    /// page costs no more than the first.
    pub async fn page<T: DeserializeOwned>(
        &mut self,
        count: Sql,
        paging: Paging,
        select: impl FnOnce(&Slice) -> Sql,
    ) -> Result<Page<T>, ToolError> {
        let (limit, offset) = (u64::from(paging.limit), u64::from(paging.offset));
        let mut slice = Slice {
            backward: false,
            limit,
            offset,
        };
        let mut total = None;
        if offset > 0 {
            let all: u64 = self.db.value(count.clone()).await?.unwrap_or_default();
            let after = all.saturating_sub(offset + limit);
            if after < offset {
                let limit = all.saturating_sub(offset + after);
                slice = Slice {
                    backward: true,
                    limit,
                    offset: after,
                };
            }
            total = Some(all);
        }
        let mut items: Vec<T> = self.db.all(select(&slice)).await?;
        if slice.backward {
            items.reverse();
        }
        let total = match total {
            Some(total) => total,
            None if (items.len() as u64) < limit => items.len() as u64,
            None => self.db.value(count).await?.unwrap_or_default(),
        };
        Ok(paging.page(items, total))
    }
}
