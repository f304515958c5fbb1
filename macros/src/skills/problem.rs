use std::path::Path;

/// Why a file or a folder cannot be served, with its path.
pub type Checked<T> = std::result::Result<T, String>;

pub fn about(path: &Path, why: impl std::fmt::Display) -> String {
    format!("{}: {why}", path.display())
}
