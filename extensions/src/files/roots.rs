//! Opens the file that a `file:` URL names, if it is inside a root and not hidden.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use url::Url;

/// `None` for a URL with a host, since Windows would connect to that.
pub(super) fn path_of(url: &Url) -> Option<PathBuf> {
    if url.scheme() != "file" || url.host().is_some() {
        return None;
    }
    let path = url.to_file_path().ok()?;
    (!path.to_string_lossy().starts_with(r"\\")).then_some(path)
}

/// Whether `path` is in `root`, with no part below that which starts with a dot.
fn is_visible_in(path: &Path, root: &Path) -> bool {
    let is_hidden = |part: &std::ffi::OsStr| part.as_encoded_bytes().starts_with(b".");
    path.strip_prefix(root)
        .is_ok_and(|rest| !rest.iter().any(is_hidden))
}

/// Both the path as it is given and the place that it leads to must be visible in a root. Every refusal
/// is the same, so that nobody learns which files exist elsewhere.
pub(super) fn open(path: &Path, roots: &[PathBuf]) -> Option<(File, u64)> {
    let real_roots: Vec<_> = roots
        .iter()
        .filter_map(|it| it.canonicalize().ok())
        .collect();
    if !roots
        .iter()
        .chain(&real_roots)
        .any(|root| is_visible_in(path, root))
    {
        return None;
    }
    let real = path.canonicalize().ok()?;
    // Opening a pipe would block until somebody writes to it.
    if !real_roots.iter().any(|root| is_visible_in(&real, root)) || !real.is_file() {
        return None;
    }
    let file = File::open(&real).ok()?;
    let opened = file.metadata().ok()?;
    // A part of the path may have become a link between the check and the opening.
    if real.canonicalize().ok()? != real {
        return None;
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;

        let now = real.symlink_metadata().ok()?;
        if (now.dev(), now.ino()) != (opened.dev(), opened.ino()) {
            return None;
        }
    }
    Some((file, opened.len()))
}
