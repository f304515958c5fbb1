//! Replaces a file whole, so that neither a reader nor a full disk ever leaves half of it.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

/// Who may read a file that did not exist. One that did keeps its permissions.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Readers {
    Owner,
    Usual,
}

pub(super) fn replace(path: &Path, contents: &[u8], readers: Readers) -> io::Result<()> {
    let old = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        found => Some(found?),
    };
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::other("it is read-only"));
    }
    // Not `canonicalize`: a link may point at a file that is yet to be made. A loop failed above.
    let mut path = std::path::absolute(path)?;
    while let Ok(target) = fs::read_link(&path) {
        path = path.with_file_name(target);
    }
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder)?;

    let mut draft = tempfile::Builder::new();
    if old.is_none() && readers == Readers::Usual {
        #[cfg(unix)]
        draft.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut draft = draft.prefix(".draft").tempfile_in(folder)?;
    draft.write_all(contents)?;
    if let Some(old) = old {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            fchown(&draft, Some(old.uid()), Some(old.gid()))?;
        }
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
