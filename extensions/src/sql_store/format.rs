//! The format version, and migrations to the current one.

use super::{
    backend::{Connection, Dialect},
    failure::Failure,
};

/// Brings the database to the current format, all at once or not at all.
pub(super) async fn migrate(
    mut connection: Box<dyn Connection>,
    dialect: &'static Dialect,
) -> Result<Box<dyn Connection>, Failure> {
    if missing_migrations(&mut *connection, dialect)
        .await?
        .is_empty()
    {
        return Ok(connection);
    }
    // A large store may take longer than anybody waits, so this goes on by itself.
    let migration = tokio::spawn(async move {
        // Processes that start together wait for a lock, and the later ones find nothing to do.
        let begin = format!("{}; {}", dialect.begin_write, dialect.before_migrations);
        connection.script(begin).await?;
        let migrations = missing_migrations(&mut *connection, dialect).await?;
        let script = dialect.render(&migrations.concat()) + "COMMIT";
        connection.script(script).await?;
        Ok(connection)
    });
    let stopped = |_| Failure::other("the store's migration was stopped");
    migration.await.map_err(stopped)?
}

/// The migrations that the database has not had.
async fn missing_migrations(
    connection: &mut dyn Connection,
    dialect: &'static Dialect,
) -> Result<&'static [&'static str], Failure> {
    let migrations = &dialect.migrations;
    let tables = connection.script(dialect.find_format.to_owned()).await?;
    if tables.is_empty() {
        return Ok(migrations);
    }
    let select = "SELECT version FROM toolrack_format".to_owned();
    let rows = connection.script(select).await?;
    let found = rows.first().map_or(Ok(0), |row| row.integer(0))?;
    let Ok(found @ 1..) = usize::try_from(found) else {
        return Err(Failure::other(
            "the store's format version cannot be read: its table is damaged, or another role owns it",
        ));
    };
    migrations.get(found..).ok_or_else(|| {
        Failure::other(format!(
            "the store has format {found}, and this server knows formats up to {}; \
             upgrade the server, or name another store in MCP_STORE_URL",
            migrations.len()
        ))
    })
}
