//! Running statements on either database, and reading rows into structs.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use sqlx::{
    AssertSqlSafe, Column, ColumnIndex, Decode, Executor, Postgres, Row, Sqlite, TypeInfo, ValueRef,
};
use toolrack::ToolError;

use super::{
    error::DatabaseError,
    pulse::Pulse,
    sql::{Argument, Sql, sql},
};

pub(crate) enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>, Arc<Pulse>),
}

/// Awaits the same code for each driver's own types.
macro_rules! on_either {
    ($transaction:expr, |$inner:ident| $body:expr) => {
        match $transaction {
            Transaction::Sqlite($inner) => $body.await.map_err(DatabaseError::Driver),
            Transaction::Postgres($inner, pulse) => pulse.running($body).await,
        }
    };
}

impl Transaction {
    pub fn is_sqlite(&self) -> bool {
        matches!(self, Self::Sqlite(_))
    }

    /// Each row as a struct with a field for each column. The column `x_json` fills the field `x`.
    pub async fn all<T: DeserializeOwned>(&mut self, sql: Sql) -> Result<Vec<T>, ToolError> {
        let rows = self.rows(sql).await?;
        rows.into_iter().map(|row| typed(row.into())).collect()
    }

    pub async fn first<T: DeserializeOwned>(&mut self, sql: Sql) -> Result<Option<T>, ToolError> {
        Ok(self.all(sql).await?.into_iter().next())
    }

    /// The first column of the first row.
    pub async fn value<T: DeserializeOwned>(&mut self, sql: Sql) -> Result<Option<T>, ToolError> {
        let rows = self.rows(sql).await?;
        rows.into_iter()
            .flat_map(Map::into_values)
            .next()
            .map(typed)
            .transpose()
    }

    /// Like [`value`](Self::value), and other writers of the row wait until this transaction ends.
    pub async fn lock<T: DeserializeOwned>(&mut self, select: Sql) -> Result<Option<T>, ToolError> {
        let select = match self {
            Self::Sqlite(_) => select,
            // Unlike `FOR UPDATE`, this lets others insert rows that refer to this one.
            Self::Postgres(..) => sql!("? FOR NO KEY UPDATE", select),
        };
        self.value(select).await
    }

    pub async fn execute(&mut self, sql: Sql) -> Result<(), ToolError> {
        self.rows(sql).await.map(drop)
    }

    pub async fn commit(self) -> Result<(), ToolError> {
        self.end().await.map_err(DatabaseError::for_caller)
    }

    async fn rows(&mut self, sql: Sql) -> Result<Vec<Map<String, Value>>, ToolError> {
        // Postgres refuses it, and SQLite's LIKE stops at it.
        if sql.has_nul() {
            return Err(ToolError::bad_input(
                "Text cannot contain the NUL character (U+0000).",
            ));
        }
        self.fetch(sql).await.map_err(DatabaseError::for_caller)
    }

    pub(super) async fn fetch(
        &mut self,
        sql: Sql,
    ) -> Result<Vec<Map<String, Value>>, DatabaseError> {
        let (text, arguments) = sql.finish();
        tracing::trace!(statement = %text);
        on_either!(self, |transaction| async {
            let mut query = sqlx::query(AssertSqlSafe(text));
            for argument in arguments {
                query = match argument {
                    Argument::Text(text) => query.bind(text),
                    Argument::Integer(integer) => query.bind(integer),
                    Argument::Real(real) => query.bind(real),
                };
            }
            query
                .fetch_all(&mut **transaction)
                .await?
                .iter()
                .map(fields)
                .collect::<sqlx::Result<_>>()
        })
    }

    /// Runs several statements.
    pub(super) async fn script(&mut self, statements: &'static str) -> Result<(), DatabaseError> {
        on_either!(self, |transaction| async {
            transaction.execute(statements).await.map(drop)
        })
    }

    pub(super) async fn end(self) -> Result<(), DatabaseError> {
        on_either!(self, |transaction| transaction.commit())
    }
}

fn fields<R: Row>(row: &R) -> sqlx::Result<Map<String, Value>>
where
    usize: ColumnIndex<R>,
    for<'r> i64: Decode<'r, R::Database>,
    for<'r> f64: Decode<'r, R::Database>,
    for<'r> String: Decode<'r, R::Database>,
{
    let mut fields = Map::new();
    for (index, column) in row.columns().iter().enumerate() {
        let raw = row.try_get_raw(index)?;
        let value = match raw.type_info().name() {
            _ if raw.is_null() => Value::Null,
            "INTEGER" | "INT8" => row.try_get_unchecked::<i64, _>(index)?.into(),
            "REAL" | "FLOAT8" => row.try_get_unchecked::<f64, _>(index)?.into(),
            "TEXT" => row.try_get_unchecked::<String, _>(index)?.into(),
            other => {
                return Err(sqlx::Error::Decode(
                    format!("a column of type {other}").into(),
                ));
            }
        };
        match (column.name().strip_suffix("_json"), value) {
            (Some(name), Value::String(json)) => fields.insert(
                name.to_owned(),
                serde_json::from_str(&json).map_err(undecodable)?,
            ),
            (_, value) => fields.insert(column.name().to_owned(), value),
        };
    }
    Ok(fields)
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ToolError> {
    serde_json::from_value(value)
        .map_err(|error| DatabaseError::Driver(undecodable(error)).for_caller())
}

fn undecodable(error: serde_json::Error) -> sqlx::Error {
    sqlx::Error::Decode(error.into())
}
