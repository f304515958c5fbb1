//! A local folder. `cap-std` keeps every path inside it, symbolic links included.

use std::{
    io::{self, ErrorKind, Read},
    path::PathBuf,
};

use cap_std::{ambient_authority, fs::Dir};

use crate::{
    error::{Failure, Result},
    store::object::{MAX_OBJECT_BYTES, check_size},
};

pub struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn new(root: &str) -> io::Result<Self> {
        Dir::open_ambient_dir(root, ambient_authority())?;
        Ok(Self { root: root.into() })
    }

    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let bytes = self.visit(key, read_file).await?;
        check_size(key, bytes.as_ref().map_or(0, Vec::len) as u64)?;
        Ok(bytes)
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let names = self.visit(prefix, file_names).await?;
        Ok(names.unwrap_or_default())
    }

    /// Runs `read` on a thread that may block. `None` means that nothing is at `path`.
    async fn visit<T: Send + 'static>(
        &self,
        path: &str,
        read: fn(&Dir, &str) -> io::Result<T>,
    ) -> Result<Option<T>> {
        let (root, path) = (self.root.clone(), path.to_owned());
        let task = toolrack::platform::spawn_blocking(move || {
            // Opened each time, so that a folder swapped for a newer one is followed.
            let root = Dir::open_ambient_dir(root, ambient_authority())
                .map_err(|error| Failure::storage(format!("cannot open SCREENER_DIR: {error}")))?;
            match read(&root, &path) {
                Ok(found) => Ok(Some(found)),
                Err(error) if is_absent(&error) => Ok(None),
                Err(error) => Err(Failure::storage(format!("cannot read {path}: {error}"))),
            }
        });
        task.await.expect("reading files does not panic")
    }
}

/// Stops one byte past the limit, which is enough to know that the file is too large.
fn read_file(root: &Dir, path: &str) -> io::Result<Vec<u8>> {
    // Opening a named pipe would block for ever.
    if !root.metadata(path)?.is_file() {
        return Err(ErrorKind::NotFound.into());
    }
    let mut bytes = Vec::new();
    let file = root.open(path)?;
    file.take(MAX_OBJECT_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn file_names(root: &Dir, prefix: &str) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in root.read_dir(prefix)? {
        if let Ok(name) = entry?.file_name().into_string()
            && root.is_file(format!("{prefix}{name}"))
        {
            names.push(name);
        }
    }
    Ok(names)
}

fn is_absent(error: &io::Error) -> bool {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | InvalidFilename)
}
