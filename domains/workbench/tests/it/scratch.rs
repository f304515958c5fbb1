//! An empty database for one test. The server's tests use this file too.

use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection};
use tempfile::TempDir;
use toolrack::store::postgres_options;

pub struct Scratch {
    pub url: String,
    _folder: TempDir,
}

impl Scratch {
    /// A SQLite file that does not exist yet, or a new database on the Postgres server that
    /// `WORKBENCH_TEST_POSTGRES_URL` names (without a path). That server is meant to be thrown away.
    pub async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let url = match std::env::var("WORKBENCH_TEST_POSTGRES_URL") {
            Err(_) => format!("sqlite://{}", folder.path().join("workbench.db").display()),
            Ok(server) => {
                let name = format!("test_{}", fastrand::u64(..));
                let mut admin = connect(&format!("{server}/postgres")).await;
                let create = AssertSqlSafe(format!("CREATE DATABASE {name}"));
                sqlx::raw_sql(create).execute(&mut admin).await.unwrap();
                format!("{server}/{name}")
            }
        };
        Self {
            url,
            _folder: folder,
        }
    }

    pub fn file(&self) -> Option<&str> {
        self.url.strip_prefix("sqlite://")
    }

    /// Runs SQL behind the server's back, and returns the last column of the rows where it is text.
    pub async fn sql(&self, sql: &str) -> Vec<String> {
        macro_rules! through {
            ($connection:expr) => {{
                let mut connection = $connection;
                let rows = sqlx::raw_sql(AssertSqlSafe(sql))
                    .fetch_all(&mut connection)
                    .await;
                connection.close().await.unwrap();
                let rows = rows.unwrap_or_else(|error| panic!("{sql}: {error}"));
                rows.iter()
                    .flat_map(|row| row.try_get(row.len() - 1))
                    .collect()
            }};
        }
        let file = format!("{}?mode=rwc", self.url);
        match self.file() {
            Some(_) => through!(SqliteConnection::connect(&file).await.unwrap()),
            None => through!(connect(&self.url).await),
        }
    }
}

pub async fn connect(url: &str) -> PgConnection {
    let options = postgres_options(url).unwrap();
    PgConnection::connect_with(&options).await.unwrap()
}
