use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use super::file;
use crate::platform::environment;

/// The variables that are set. The process's own environment is never changed.
#[derive(Clone, Default)]
pub struct Env {
    entries: HashMap<String, EnvValue>,
    file: Option<PathBuf>,
    /// For each variable whose value comes from the settings file, that file's folder.
    folders: HashMap<String, PathBuf>,
}

/// The value of one variable.
#[derive(Clone)]
pub(super) enum EnvValue {
    /// A value from the builder, the environment or the settings file.
    Plain(String),
    /// The contents of the file that `NAME_FILE` names. They are not checked for `${...}`.
    FromFile(String),
    /// Why the value cannot be used. That is an error only for a command that reads this setting.
    Invalid(String),
}

impl Env {
    pub fn of_process() -> Self {
        let mut env = Self::default();
        for (name, value) in environment() {
            match (name.into_string(), value.into_string()) {
                (Ok(name), Ok(value)) => env.set(name, &value),
                (Ok(name), Err(_)) => env.mark_invalid(&name, format!("{name} is not UTF-8 text")),
                (Err(_), _) => {}
            }
        }
        let links = env.names().filter(|name| env.is_service_link(name));
        for link in links.map(str::to_owned).collect::<Vec<_>>() {
            env.entries.remove(&link);
        }
        env
    }

    pub fn of_file(path: &Path) -> Result<Self, String> {
        let mut env = Self {
            file: fs::canonicalize(path).ok(),
            ..Self::default()
        };
        // A pipe, such as `/dev/stdin`, has no folder of its own.
        let folder = path.parent().filter(|_| path.is_file());
        for (line, name, value) in file::assignments(path)? {
            let name = name.to_uppercase();
            if let Some(folder) = folder {
                env.folders.insert(name.clone(), folder.to_owned());
            }
            if is_blank(&value) && env.get(&name).is_some() {
                // Neither line can safely win. Emptying MCP_API_KEYS opens a server, and so does
                // keeping MCP_PUBLIC_DOMAINS.
                let path = path.display();
                let why = format!(
                    "{path} sets {name}, and empties it on line {line}. Remove one of the two."
                );
                env.mark_invalid(&name, why);
            } else {
                env.set(name, &value);
            }
        }
        Ok(env)
    }

    /// Sets a variable. A blank value is ignored.
    pub fn set(&mut self, name: String, value: &str) {
        if !is_blank(value) {
            let value = value.trim().to_owned();
            self.entries.insert(name, EnvValue::Plain(value));
        }
    }

    /// A variable's value. An invalid variable counts as set, to an empty string.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.entry(name).map(|entry| match entry {
            EnvValue::Plain(value) | EnvValue::FromFile(value) => value.as_str(),
            EnvValue::Invalid(_) => "",
        })
    }

    /// A variable's value as a path. A relative path from the settings file starts at that file's
    /// folder.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        let folder = self.folders.get(name).cloned().unwrap_or_default();
        Some(folder.join(self.get(name)?))
    }

    /// The settings file, with every link resolved.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// These variables, and those of `fallback` that are unset here.
    pub fn or(self, mut fallback: Self) -> Self {
        fallback
            .folders
            .retain(|name, _| !self.entries.contains_key(name));
        fallback.folders.extend(self.folders);
        fallback.entries.extend(self.entries);
        fallback.file = self.file.or(fallback.file);
        fallback
    }

    pub(super) fn entry(&self, name: &str) -> Option<&EnvValue> {
        self.entries.get(name)
    }

    /// The names that have a value.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// Makes reading this variable fail with the message `why`.
    pub(super) fn mark_invalid(&mut self, name: &str, why: String) {
        self.entries.insert(name.to_owned(), EnvValue::Invalid(why));
    }

    /// Takes the secret `name` from the file that `NAME_FILE` names, as container platforms provide.
    pub fn load_secret_file(&mut self, name: &str) {
        let file_variable = format!("{name}_FILE");
        let secret = match self.entry(&file_variable) {
            None => return,
            Some(EnvValue::Invalid(why)) => Err(why.clone()),
            Some(_) if self.get(name).is_some() => Err(format!(
                "{name} and {file_variable} are both set. Remove one."
            )),
            // The path is not shown: it may be the secret itself, under the wrong name.
            Some(EnvValue::Plain(path) | EnvValue::FromFile(path)) => {
                match file::text(path.as_ref()) {
                    Ok(text) if text.trim().is_empty() => {
                        Err(format!("{file_variable} names an empty file"))
                    }
                    Ok(text) => Ok(text.trim().replace("\r\n", "\n")),
                    Err(why) => Err(format!(
                        "cannot read the file that {file_variable} names: {why}"
                    )),
                }
            }
        };
        let entry = secret.map_or_else(EnvValue::Invalid, EnvValue::FromFile);
        self.entries.insert(name.to_owned(), entry);
    }

    /// Whether Kubernetes has set this variable. For each service it sets
    /// `<SERVICE>_PORT=tcp://10.0.0.1:80` and also `<SERVICE>_PORT_80_TCP`. The second variable
    /// tells such a link from a setting that really holds an address.
    fn is_service_link(&self, name: &str) -> bool {
        let link = || {
            let (protocol, address) = self.get(name)?.split_once("://")?;
            let (_, port) = address.rsplit_once(':')?;
            let port_variable = format!("{name}_{port}_{}", protocol.to_uppercase());
            Some(name == "MCP_PORT" || self.get(&port_variable).is_some())
        };
        name.ends_with("_PORT") && link() == Some(true)
    }
}

/// Whether a value counts as unset. Claude Desktop passes `${user_config.key}` for a field that the
/// user left blank.
fn is_blank(value: &str) -> bool {
    let value = value.trim();
    let field = value.strip_prefix("${user_config.");
    value.is_empty()
        || field.is_some_and(|field| field.find('}').map(|end| end + 1) == Some(field.len()))
}
