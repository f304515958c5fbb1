//! Which file a store is in.

use std::{path::PathBuf, sync::Arc};

use etcetera::{BaseStrategy, base_strategy::choose_native_strategy};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use toolrack_core::store::{Store, StoreError};

use super::backend::Sqlite;
use crate::sql_store::store::SqlStore;

/// The store of the server called `server`, in a file that is created at its first use.
/// `location` is what follows `sqlite:` in a URL.
pub fn open_sqlite(location: &str, server: &str) -> Result<Arc<dyn Store>, StoreError> {
    // People add this for sqlx, which otherwise creates no file.
    let location = location.trim_end_matches("?mode=rwc");
    let name = location.strip_prefix("//").unwrap_or(location);
    let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
    let problem = if location.contains('?') {
        "a SQLite URL takes no parameters"
    } else if name.is_empty() || name == ":memory:" || name.starts_with("file:") {
        "must name a file, as in sqlite://store.db; for a store in memory, write memory:"
    } else if name.starts_with('~') {
        "`~` is not expanded; write the whole path"
    } else {
        // The working directory may change before the first use.
        let name = without_slash_before_drive(&name);
        let path = std::path::absolute(name).unwrap_or_else(|_| PathBuf::from(name));
        return Ok(SqlStore::open(Sqlite(path), server, None));
    };
    Err(StoreError::new(problem))
}

/// `sqlite:///C:/store.db` names `C:/store.db` on Windows.
fn without_slash_before_drive(path: &str) -> &str {
    match path.as_bytes() {
        [b'/', drive, b':', ..] if cfg!(windows) && drive.is_ascii_alphabetic() => &path[1..],
        _ => path,
    }
}

/// The store of one `installation` of the server called `server`, in the user's data directory. It
/// is `None` for a user without a home. Each server has its own file, so that one which is upgraded
/// to a newer format does not lock the others out.
pub fn open_default_sqlite(server: &str, installation: &str) -> Option<Arc<dyn Store>> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    let user = choose_native_strategy().ok()?;
    let name = format!("toolrack/store-{}.db", utf8_percent_encode(server, ESCAPED));
    let mut path = user.data_dir().join(&name);
    // That is `%APPDATA%`, which may be on a share, where SQLite's log does not work. etcetera calls
    // `%LOCALAPPDATA%` the cache.
    if cfg!(windows) && !path.exists() {
        path = user.cache_dir().join(&name);
    }
    let home_is_missing = path.starts_with(user.home_dir()) && !user.home_dir().is_dir();
    let own_name = format!("{server} {installation}");
    (path.is_absolute() && !home_is_missing)
        .then(|| SqlStore::open(Sqlite(path), &own_name, Some(server)))
}
