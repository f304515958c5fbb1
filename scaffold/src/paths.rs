//! Paths as a person would write them.

use std::{
    env, fs, io,
    path::{Component, Path, PathBuf},
};

/// A path as the user would type it.
pub fn shown(path: &Path) -> String {
    let relative = env::current_dir()
        .ok()
        .and_then(|here| path.strip_prefix(here).ok());
    relative.unwrap_or(path).display().to_string()
}

/// `path` as seen from `folder`. An absolute path stays as it is.
pub fn seen_from(folder: &Path, path: &Path) -> io::Result<PathBuf> {
    let (from, to) = (fs::canonicalize(folder)?, fs::canonicalize(path)?);
    let pairs = from.components().zip(to.components());
    let shared = pairs.take_while(|(a, b)| a == b).count();
    // On Windows, two drives share nothing.
    if path.is_absolute() || shared == 0 {
        return std::path::absolute(path);
    }
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    Ok(up.chain(to.components().skip(shared)).collect())
}

/// The folders on the way to `path` that are yet to be made, the deepest first.
pub fn missing_parents(path: &Path) -> Vec<&Path> {
    let parents = path.ancestors().skip(1);
    parents.take_while(|folder| !folder.exists()).collect()
}
