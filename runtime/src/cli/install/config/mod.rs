//! A client's configuration file, of which one entry is read or changed.

mod json;
mod toml;

use std::{fs, io, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::file::{self, Readers};

const BOM: &str = "\u{feff}";

/// Where a server's entry is, or would be.
pub(super) struct Slot {
    pub file: PathBuf,
    pub section: &'static str,
    pub name: String,
    pub readers: Readers,
}

impl Slot {
    pub fn read(&self) -> Result<Option<Value>> {
        let read = if self.is_toml() {
            toml::read
        } else {
            json::read
        };
        let entry = self
            .text()
            .and_then(|(_, text)| read(&text, self.section, &self.name));
        entry.with_context(|| self.left_alone())
    }

    /// Makes the entry equal to `entry`, or removes it.
    pub fn write(&self, entry: Option<&Value>) -> Result<()> {
        let write = || {
            let (bom, text) = self.text()?;
            let text = self.edit(&text, entry)?;
            let bytes = [bom, &text].concat().into_bytes();
            anyhow::Ok(file::replace(&self.file, &bytes, self.readers)?)
        };
        write().with_context(|| self.left_alone())
    }

    /// A file that holds this entry alone.
    pub fn show(&self, entry: &Value) -> Result<String> {
        self.edit("", Some(entry))
    }

    fn edit(&self, text: &str, entry: Option<&Value>) -> Result<String> {
        let edit = if self.is_toml() {
            toml::edit
        } else {
            json::edit
        };
        edit(text, self.section, &self.name, entry)
    }

    /// The byte order mark, if there is one, and the rest.
    fn text(&self) -> Result<(&'static str, String)> {
        let bytes = match fs::read(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|&byte| byte == b'\n').count();
            anyhow!("line {line} is not UTF-8 text; save the file as UTF-8")
        })?;
        Ok(match text.strip_prefix(BOM) {
            Some(rest) => (BOM, rest.to_owned()),
            None => ("", text),
        })
    }

    fn is_toml(&self) -> bool {
        self.file.extension().is_some_and(|end| end == "toml")
    }

    fn left_alone(&self) -> String {
        format!("{} was left as it is", self.file.display())
    }
}
