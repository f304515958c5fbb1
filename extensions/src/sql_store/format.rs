//! The format version, and migrations to the current one.

use toolrack_core::store::StoreError;

use super::backend::{Connection, Dialect};

/// Entry `n` turns format `n` into format `n + 1`, and records that in `toolrack_format`.
const MIGRATIONS: &[&str] = &[include_str!("0001.sql")];

/// Brings the database to the current format, all at once or not at all.
pub(super) async fn migrate(
    connection: &mut dyn Connection,
    dialect: &Dialect,
) -> Result<(), StoreError> {
    connection.script(dialect.begin_read.to_owned()).await?;
    if !missing_migrations(connection, dialect).await?.is_empty() {
        // Processes that start together wait for a lock, and the later ones find nothing to do.
        let [before, after] = dialect.around_migrations;
        let restart = format!("COMMIT; {}; {before}", dialect.begin_write);
        connection.script(restart).await?;
        let migrations = missing_migrations(connection, dialect).await?;
        if !migrations.is_empty() {
            let script = dialect.render(&migrations.concat()) + after;
            connection.script(script).await?;
        }
    }
    connection.script("COMMIT".to_owned()).await
}

/// The migrations that the database has not had.
async fn missing_migrations(
    connection: &mut dyn Connection,
    dialect: &Dialect,
) -> Result<&'static [&'static str], StoreError> {
    let tables = connection.rows(dialect.find_format.to_owned(), &[]).await?;
    if tables.is_empty() {
        return Ok(MIGRATIONS);
    }
    let select = "SELECT version FROM toolrack_format".to_owned();
    let rows = connection.rows(select, &[]).await?;
    let found = rows.first().map_or(Ok(0), |row| row.integer(0))?;
    let Ok(found @ 1..) = usize::try_from(found) else {
        return Err(StoreError::new(
            "the store's format version cannot be read: its table is damaged, or another role owns it",
        ));
    };
    MIGRATIONS.get(found..).ok_or_else(|| {
        StoreError::new(format!(
            "the store has format {found}, and this server knows formats up to {}; \
             upgrade the server, or name another store in MCP_STORE_URL",
            MIGRATIONS.len()
        ))
    })
}
