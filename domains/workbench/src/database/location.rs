//! Where the database is.

use std::path::PathBuf;

use etcetera::{BaseStrategy, base_strategy::choose_native_strategy};
use sqlx::{postgres::PgConnectOptions, sqlite::SqliteConnectOptions};
use toolrack::store::postgres_options;

use super::error::DatabaseError::{self, Unsuitable};

pub(crate) enum Location {
    Sqlite { path: PathBuf, is_default: bool },
    Postgres(Box<PgConnectOptions>),
}

impl Location {
    pub fn parse(url: &str) -> Result<Self, DatabaseError> {
        let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "sqlite" => Self::sqlite(rest),
            "postgres" | "postgresql" => match postgres_options(url) {
                Ok(options) => Ok(Self::Postgres(Box::new(options))),
                Err(problem) => Err(DatabaseError::BadUrl(problem.to_string())),
            },
            _ => Err(Unsuitable("must start with sqlite:// or postgres://")),
        }
    }

    /// `None` for a user without a home, such as `nobody`.
    pub fn in_data_directory() -> Option<Self> {
        let directories = choose_native_strategy().ok()?;
        let data = directories.data_dir();
        // Never create the home directory itself.
        let usable = directories.home_dir().is_dir() || !data.starts_with(directories.home_dir());
        (usable && data.is_absolute()).then(|| Self::Sqlite {
            path: data.join("toolrack").join("workbench.db"),
            is_default: true,
        })
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Sqlite { path, .. } => path.display().to_string(),
            Self::Postgres(_) => "Postgres".to_owned(),
        }
    }

    fn sqlite(rest: &str) -> Result<Self, DatabaseError> {
        let file = rest.strip_suffix("?mode=rwc").unwrap_or(rest);
        if file.contains('?') {
            return Err(Unsuitable("a SQLite URL takes no parameters"));
        }
        let options: SqliteConnectOptions = format!("sqlite:{file}").parse()?;
        let path = options.get_filename();
        // sqlx turns `:memory:` into a `file:` name.
        if path.as_os_str().is_empty() || path.to_string_lossy().starts_with("file:") {
            return Err(Unsuitable("must name a file, as in sqlite://workbench.db"));
        }
        if path.starts_with("~") {
            return Err(Unsuitable("`~` is not expanded; write the whole path"));
        }
        Ok(Self::Sqlite {
            path: path.to_owned(),
            is_default: false,
        })
    }
}
