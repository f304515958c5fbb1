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
    entries: HashMap<String, Entry>,
    file: Option<PathBuf>,
    /// For each variable whose value comes from the settings file, that file's folder.
    folders: HashMap<String, PathBuf>,
}

#[derive(Clone)]
pub(super) enum Entry {
    Typed(String),
    /// What `NAME_FILE` holds, which is meant exactly as it is.
    Mounted(String),
    /// Why the value cannot be known. It stops only an entry point that reads this setting.
    Faulty(String),
}

impl Env {
    pub fn of_process() -> Self {
        let mut env = Self::default();
        for (name, value) in environment() {
            match (name.into_string(), value.into_string()) {
                (Ok(name), Ok(value)) => env.set(name, &value),
                (Ok(name), Err(_)) => env.spoil(&name, format!("{name} is not UTF-8 text")),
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
                // Either reading can open a server: MCP_API_KEYS emptied, or MCP_PUBLIC_DOMAINS kept.
                let path = path.display();
                let why = format!(
                    "{path} sets {name}, and empties it on line {line}. Remove one of the two."
                );
                env.spoil(&name, why);
            } else {
                env.set(name, &value);
            }
        }
        Ok(env)
    }

    /// An empty value is unset.
    pub fn set(&mut self, name: String, value: &str) {
        if !is_blank(value) {
            let value = value.trim().to_owned();
            self.entries.insert(name, Entry::Typed(value));
        }
    }

    /// A faulty variable counts as set, to nothing.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.entry(name).map(|entry| match entry {
            Entry::Typed(value) | Entry::Mounted(value) => value.as_str(),
            Entry::Faulty(_) => "",
        })
    }

    /// A relative path from the settings file starts at that file's folder.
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
        (fallback.folders).retain(|name, _| !self.entries.contains_key(name));
        fallback.folders.extend(self.folders);
        fallback.entries.extend(self.entries);
        fallback.file = self.file.or(fallback.file);
        fallback
    }

    pub(super) fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.get(name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub(super) fn spoil(&mut self, name: &str, why: String) {
        self.entries.insert(name.to_owned(), Entry::Faulty(why));
    }

    /// Takes the secret `name` from the file that `NAME_FILE` names, as container platforms provide.
    pub fn load_secret_file(&mut self, name: &str) {
        let pointer = format!("{name}_FILE");
        let secret = match self.entry(&pointer) {
            None => return,
            Some(Entry::Faulty(why)) => Err(why.clone()),
            Some(_) if self.get(name).is_some() => {
                Err(format!("{name} and {pointer} are both set. Remove one."))
            }
            // The path is not shown: it may be the secret itself, under the wrong name.
            Some(Entry::Typed(path) | Entry::Mounted(path)) => match file::text(path.as_ref()) {
                Ok(text) if text.trim().is_empty() => Err(format!("{pointer} names an empty file")),
                Ok(text) => Ok(text.trim().replace("\r\n", "\n")),
                Err(why) => Err(format!("cannot read the file that {pointer} names: {why}")),
            },
        };
        let entry = secret.map_or_else(Entry::Faulty, Entry::Mounted);
        self.entries.insert(name.to_owned(), entry);
    }

    /// For each service, Kubernetes sets `<SERVICE>_PORT=tcp://10.0.0.1:80` and
    /// `<SERVICE>_PORT_80_TCP`. The second tells it from a setting that really holds such an address.
    fn is_service_link(&self, name: &str) -> bool {
        let link = || {
            let (protocol, address) = self.get(name)?.split_once("://")?;
            let (_, port) = address.rsplit_once(':')?;
            let twin = format!("{name}_{port}_{}", protocol.to_uppercase());
            Some(name == "MCP_PORT" || self.get(&twin).is_some())
        };
        name.ends_with("_PORT") && link() == Some(true)
    }
}

/// Claude Desktop passes `${user_config.key}` for a field that the user left blank.
fn is_blank(value: &str) -> bool {
    let value = value.trim();
    let field = value.strip_prefix("${user_config.");
    value.is_empty()
        || field.is_some_and(|field| field.find('}').map(|end| end + 1) == Some(field.len()))
}
