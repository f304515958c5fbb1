//! The files of one skill.

use std::{
    fs,
    path::{Path, PathBuf},
};

pub const MAIN: &str = "SKILL.md";

/// The limits that the skills extension advises.
const MAX_FILES: usize = 512;
const MAX_BYTES: u64 = 16 << 20;

pub struct File {
    /// The path within the skill's folder, with `/` between its parts.
    pub path: String,
    pub on_disk: PathBuf,
    /// The text of a Markdown file, without a byte order mark or CRLF, so that its digest is the
    /// same on every system.
    pub markdown: Option<String>,
}

pub fn read_skill(folder: &Path) -> SkillResult<Vec<File>> {
    let mut files = Vec::new();
    let mut bytes = 0;
    let mut folders = vec![(folder.to_owned(), String::new())];
    while let Some((inner, prefix)) = folders.pop() {
        for on_disk in entries_of(&inner)? {
            let name = on_disk.file_name().and_then(|name| name.to_str());
            let path = prefix.clone()
                + name.ok_or_else(|| error_at(&on_disk, "its name is not Unicode"))?;
            let metadata = on_disk
                .metadata()
                .map_err(|error| error_at(&on_disk, error))?;
            if metadata.is_dir() {
                folders.push((on_disk, path + "/"));
                continue;
            }
            bytes += metadata.len();
            if files.len() == MAX_FILES || bytes > MAX_BYTES {
                return Err(error_at(
                    folder,
                    "a skill holds at most 512 files and 16 MiB",
                ));
            }
            let is_markdown = path.to_ascii_lowercase().ends_with(".md");
            files.push(File {
                markdown: is_markdown.then(|| read_markdown(&on_disk)).transpose()?,
                // Windows and macOS ignore letter case in names, so `skill.md` counts as `SKILL.md`
                // on every system.
                path: if path.eq_ignore_ascii_case(MAIN) {
                    MAIN.to_owned()
                } else {
                    path
                },
                on_disk,
            });
        }
    }
    Ok(files)
}

/// In name order, without hidden files and what editors and file managers leave behind.
pub fn entries_of(folder: &Path) -> SkillResult<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let mut entries = entries
        .map_err(|error| error_at(folder, format!("cannot read this folder: {}", error.kind())))?;
    entries.retain(|entry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        !name.starts_with('.')
            && !name.ends_with('~')
            && !["thumbs.db", "desktop.ini", "__pycache__"].contains(&name.as_str())
    });
    entries.sort_by_key(fs::DirEntry::file_name);
    Ok(entries.iter().map(fs::DirEntry::path).collect())
}

fn read_markdown(path: &Path) -> SkillResult<String> {
    let bytes = fs::read(path).map_err(|error| error_at(path, error))?;
    // A byte order mark is removed, and may switch this to UTF-16.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err(error_at(path, "this is not UTF-8 text; save it as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// A value, or a message that says which file or folder cannot be served and why.
pub type SkillResult<T> = std::result::Result<T, String>;

pub fn error_at(path: &Path, why: impl std::fmt::Display) -> String {
    format!("{}: {why}", path.display())
}
