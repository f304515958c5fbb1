//! Fills in `${NAME}`, and records which values it has used.

use std::{
    mem::take,
    path::{MAIN_SEPARATOR_STR, Path, is_separator},
};

use serde_json::Value;
use toolrack::Listing;

use super::entry::{CALLER_KEY_PLACEHOLDER, token_placeholder};
use crate::watched::WatchedFiles;

/// How the problem starts that a setting is not set.
pub(super) const NEEDS_SETTING: &str = "needs the setting";

pub(super) struct Variables<'a> {
    pub listing: &'a Listing,
    pub files: &'a WatchedFiles,
    /// Where relative paths start: the file's folder, or the workspace of an editor's file.
    pub folder: &'a Path,
    pub is_editor_config: bool,
    /// VS Code's `inputs`.
    inputs: &'a [Value],
    /// Each setting that was used, with its value.
    pub used: Vec<(String, String)>,
    /// The services that `${caller.token:NAME}` has named.
    pub token_services: Vec<String>,
}

impl<'a> Variables<'a> {
    pub fn new(
        listing: &'a Listing,
        files: &'a WatchedFiles,
        folder: &'a Path,
        inputs: &'a Value,
    ) -> Self {
        let is_editor_config = folder.ends_with(".vscode") || folder.ends_with(".cursor");
        Self {
            listing,
            files,
            folder: folder
                .parent()
                .filter(|_| is_editor_config)
                .unwrap_or(folder),
            is_editor_config,
            inputs: inputs.as_array().map_or(&[], Vec::as_slice),
            used: Vec::new(),
            token_services: Vec::new(),
        }
    }

    pub fn fill_in(&mut self, mut text: &str) -> Result<String, String> {
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            filled.push_str(before);
            text = rest;
            if before.ends_with('$') {
                filled.push('{');
                continue;
            }
            let reference;
            (reference, text) = rest.split_once('}').ok_or("has a `${` without its `}`")?;
            filled.push_str(&self.value_of(reference.trim())?);
        }
        Ok(filled + text)
    }

    fn value_of(&mut self, reference: &str) -> Result<String, String> {
        if reference == "caller.key" {
            return Ok(CALLER_KEY_PLACEHOLDER.to_owned());
        }
        if let Some(service) = reference.strip_prefix("caller.token:") {
            return self.token_of(service);
        }
        let (name, default) = match reference.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (reference, None),
        };
        let input = (name.strip_prefix("input:"))
            .and_then(|id| self.inputs.iter().find(|it| it["id"] == id));
        let name = match name.split_once(':') {
            Some(("env", name)) => name.to_owned(),
            // VS Code would ask the user for it.
            Some(("input", id)) => id.to_uppercase().replace(['-', '.'], "_"),
            _ if name == "workspaceFolder" => return Ok(self.folder.display().to_string()),
            _ if name == "workspaceFolderBasename" => {
                return Ok(self
                    .folder
                    .file_name()
                    .unwrap_or_default()
                    .display()
                    .to_string());
            }
            _ if name == "/" || name == "pathSeparator" => return Ok(MAIN_SEPARATOR_STR.to_owned()),
            _ if name == "userHome" => {
                let home = std::env::home_dir().ok_or("needs a home folder, and there is none")?;
                return Ok(home.display().to_string());
            }
            _ => name.to_owned(),
        };
        // The names in `.env` are read in capitals.
        let value = (self.listing.setting(&name))
            .or_else(|| self.listing.setting(&name.to_uppercase()))
            .filter(|value| !value.is_empty());
        let Some(value) = value else {
            return match (default, input.filter(|it| !it["default"].is_null())) {
                (Some(default), _) => Ok(default.to_owned()),
                (None, Some(input)) => self.default_of(input, name),
                (None, None) => Err(format!(
                    "{NEEDS_SETTING} {}, which is not set",
                    name.escape_debug()
                )),
            };
        };
        self.used.push((name, value.to_owned()));
        Ok(value.to_owned())
    }

    fn token_of(&mut self, service: &str) -> Result<String, String> {
        if !cfg!(feature = "sign-in") {
            let why = "uses `${caller.token}`, which needs toolrack-gateway's feature `sign-in`";
            return Err(why.to_owned());
        }
        if service.is_empty() || service.contains(":-") {
            return Err(
                "needs a service and no default, as in `${caller.token:github}`".to_owned(),
            );
        }
        if self.token_services.iter().all(|other| other != service) {
            self.token_services.push(service.to_owned());
        }
        Ok(token_placeholder(service))
    }

    fn default_of(&mut self, input: &Value, name: String) -> Result<String, String> {
        // A default may use variables, but not another default, which could lead back to it.
        let inputs = take(&mut self.inputs);
        let value = match &input["default"] {
            Value::String(text) => self.fill_in(text),
            other => Ok(other.to_string()),
        };
        self.inputs = inputs;
        let value = value?;
        if input["password"] == true {
            self.used.push((name, value.clone()));
        }
        Ok(value)
    }
}

/// Expands the `~` of `~` and `~/notes` to the home folder.
pub(super) fn with_home(path: String) -> String {
    let rest = path
        .strip_prefix('~')
        .filter(|rest| rest.is_empty() || rest.starts_with(is_separator));
    match (rest, std::env::home_dir()) {
        (Some(rest), Some(home)) => format!("{}{rest}", home.display()),
        _ => path,
    }
}
