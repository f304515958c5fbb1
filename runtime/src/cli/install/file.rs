//! Replaces a file atomically, so that no reader sees half of it and a full disk loses nothing.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

/// The permissions of a new file. An existing file keeps its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Permissions {
    OwnerOnly,
    Default,
}

pub(super) fn replace(path: &Path, contents: &[u8], permissions: Permissions) -> io::Result<()> {
    let old = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        found => Some(found?),
    };
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::other("it is read-only"));
    }
    // `canonicalize` would fail on a link to a file that does not exist yet. A loop of links has
    // already failed in `metadata`.
    let mut path = std::path::absolute(path)?;
    while let Ok(target) = fs::read_link(&path) {
        path = path.with_file_name(target);
    }
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder)?;

    let mut temporary = tempfile::Builder::new();
    if old.is_none() && permissions == Permissions::Default {
        #[cfg(unix)]
        temporary.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut temporary = temporary.prefix(".draft").tempfile_in(folder)?;
    temporary.write_all(contents)?;
    if let Some(old) = old {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            fchown(&temporary, Some(old.uid()), Some(old.gid()))?;
        }
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    Ok(())
}
