//! Where the database is.

use std::path::{Path, PathBuf};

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
        let path = if cfg!(windows) {
            // These are %LOCALAPPDATA% and %APPDATA%.
            default_file_on_windows(&directories.cache_dir(), &directories.data_dir())
        } else {
            default_file(&directories.data_dir())
        };
        // Never create the home directory itself.
        let usable = directories.home_dir().is_dir() || !path.starts_with(directories.home_dir());
        (usable && path.is_absolute()).then_some(Self::Sqlite {
            path,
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
        let path = if cfg!(windows) {
            without_slash_before_drive(path)
        } else {
            path
        };
        Ok(Self::Sqlite {
            path: path.to_owned(),
            is_default: false,
        })
    }
}

fn default_file(directory: &Path) -> PathBuf {
    directory.join("toolrack").join("workbench.db")
}

/// The roaming directory may be on a network share, where SQLite's write-ahead log does not work.
/// A file that an earlier release made there stays in use, since that release may still have it open.
fn default_file_on_windows(local: &Path, roaming: &Path) -> PathBuf {
    let (local, roaming) = (default_file(local), default_file(roaming));
    if local.exists() || matches!(roaming.try_exists(), Ok(false)) {
        local
    } else {
        roaming
    }
}

/// sqlx reads `sqlite:///C:/x.db` as `/C:/x.db`, which Windows cannot open.
fn without_slash_before_drive(path: &Path) -> &Path {
    let text = path.to_str().unwrap_or_default();
    match text.as_bytes() {
        [b'/', drive, b':', ..] if drive.is_ascii_alphabetic() => Path::new(&text[1..]),
        _ => path,
    }
}

/// Only Windows calls these functions, and here every system tests them.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::database::sqlite_file::create_private_file;

    #[test]
    fn windows_uses_the_local_directory_unless_the_file_is_in_the_roaming_one() {
        let home = tempfile::tempdir().unwrap();
        let (local, roaming) = (home.path().join("Local"), home.path().join("Roaming"));
        let chosen = || default_file_on_windows(&local, &roaming);
        let new = local.join("toolrack/workbench.db");
        let old = roaming.join("toolrack/workbench.db");
        assert_eq!(chosen(), new);
        create_private_file(&old).unwrap();
        assert_eq!(chosen(), old);
        create_private_file(&new).unwrap();
        assert_eq!(chosen(), new);
    }

    #[test]
    fn only_a_slash_before_a_drive_is_dropped() {
        for (path, expected) in [
            ("/C:/x.db", "C:/x.db"),
            (r"/d:\x.db", r"d:\x.db"),
            ("C:/x.db", "C:/x.db"),
            ("/data/x.db", "/data/x.db"),
            ("/1:/x.db", "/1:/x.db"),
            ("/", "/"),
        ] {
            let path = without_slash_before_drive(Path::new(path));
            assert_eq!(path.to_str(), Some(expected));
        }
    }
}
