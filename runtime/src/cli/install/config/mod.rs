//! A client's configuration file, of which one entry is read or changed.

mod json;
mod toml;

use std::{fs, io, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::file::{self, Permissions};

const BOM: &str = "\u{feff}";

/// The place of a server's entry in a client's file. The entry need not exist yet.
pub(super) struct ConfigEntry {
    pub file: PathBuf,
    pub section: &'static str,
    pub name: String,
    pub permissions: Permissions,
}

impl ConfigEntry {
    pub fn read(&self) -> Result<Option<Value>> {
        let entry = self.text().and_then(|(_, text)| {
            if self.is_toml() {
                toml::read(&text, self.section, &self.name)
            } else {
                json::read(&text, self.section, &self.name)
            }
        });
        entry.with_context(|| self.unchanged_message())
    }

    /// Makes the entry equal to `entry`, or removes it.
    pub fn write(&self, entry: Option<&Value>) -> Result<()> {
        let write = || {
            let (bom, text) = self.text()?;
            let text = self.edit(&text, entry)?;
            let bytes = [bom, &text].concat().into_bytes();
            anyhow::Ok(file::replace(&self.file, &bytes, self.permissions)?)
        };
        write().with_context(|| self.unchanged_message())
    }

    /// Returns the text of a file that holds only this entry.
    pub fn show(&self, entry: &Value) -> Result<String> {
        self.edit("", Some(entry))
    }

    fn edit(&self, text: &str, entry: Option<&Value>) -> Result<String> {
        if self.is_toml() {
            toml::edit(text, self.section, &self.name, entry)
        } else {
            json::edit(text, self.section, &self.name, entry)
        }
    }

    /// Reads the file, and returns its byte order mark, if any, apart from the rest.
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

    fn unchanged_message(&self) -> String {
        format!("{} was left as it is", self.file.display())
    }
}
