//! Writes one new module and the lines that declare it: both, or neither.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::{
    cargo::Package,
    insert::{Line, insert},
    paths::{missing_parents, shown},
    source::Module,
};

pub fn add_module(
    package: &Package,
    parent: &Module,
    lines: &[Line<'_>],
    file: &Path,
    code: &str,
) -> Result<()> {
    let cannot_edit = || format!("cannot edit {}", shown(&parent.file));
    let edited = (lines.iter())
        .try_fold(parent.text.clone(), |text, line| insert(&text, *line))
        .with_context(cannot_edit)?;
    let code = rustfmt(package, code).unwrap_or_else(|error| {
        eprintln!("warning: the new file is not formatted: {error:#}");
        code.to_owned()
    });

    let new_folders = missing_parents(file);
    let mut created = false;
    let mut write = || {
        let mut create = || {
            fs::create_dir_all(file.with_file_name(""))?;
            let mut new = File::create_new(file)?;
            created = true;
            new.write_all(code.as_bytes())
        };
        create().with_context(|| format!("cannot write {}", shown(file)))?;
        replace(&parent.file, &edited).with_context(cannot_edit)
    };
    if let Err(error) = write() {
        if created {
            fs::remove_file(file).ok();
        }
        for folder in new_folders {
            fs::remove_dir(folder).ok();
        }
        return Err(error);
    }
    println!(
        "Wrote {}, and declared it in {}.",
        shown(file),
        shown(&parent.file)
    );
    Ok(())
}

/// Swaps the file whole, so that a full disk cannot cut the user's code short.
fn replace(file: &Path, text: &str) -> Result<()> {
    let file = fs::canonicalize(file)?;
    let permissions = fs::metadata(&file)?.permissions();
    ensure!(!permissions.readonly(), "it is read-only");
    let mut draft = NamedTempFile::new_in(file.with_file_name(""))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(permissions)?;
    draft.persist(file)?;
    Ok(())
}

/// Where lines break depends on the length of the name, and on the package's `rustfmt.toml`.
fn rustfmt(package: &Package, code: &str) -> Result<String> {
    let mut child = Command::new("rustfmt")
        .args(["--edition", &package.edition])
        .current_dir(&package.folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot run rustfmt")?;
    child
        .stdin
        .take()
        .expect("piped")
        .write_all(code.as_bytes())?;
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success() && !output.stdout.is_empty(),
        "rustfmt failed"
    );
    Ok(String::from_utf8(output.stdout)?)
}
