//! The server's arguments, and those of its settings that `dev` itself must know.

use std::{
    collections::HashMap,
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use super::process::Transport;

const DEFAULT_PORT: u16 = 3000;

pub struct Settings {
    pub transport: Transport,
    pub arguments: Vec<String>,
    /// The file that the server reads its settings from, which need not exist.
    pub env_file: Option<PathBuf>,
    /// `MCP_ALLOWED_ORIGINS`, as it was at the start.
    pub allowed_origins: String,
}

/// The environment and the settings file, as they were when they were read.
pub struct Variables(HashMap<String, String>);

impl Settings {
    pub fn new(transport: Transport, arguments: Vec<String>) -> Result<Self> {
        let joined = arguments
            .iter()
            .find_map(|it| it.strip_prefix("--env-file="));
        let apart = arguments.windows(2).find(|pair| pair[0] == "--env-file");
        let default = (transport == Transport::Http).then_some(".env");
        let file = joined.or(apart.map(|pair| &*pair[1])).or(default);
        let env_file = file.map(std::path::absolute).transpose()?;
        let allowed_origins = Variables::read(env_file.as_deref()).get("MCP_ALLOWED_ORIGINS");
        Ok(Self {
            env_file,
            allowed_origins: allowed_origins.unwrap_or_default(),
            transport,
            arguments,
        })
    }

    /// Fails if the settings are those of a server that others can reach. A compiler's errors quote
    /// source code, and are for the local user alone.
    pub fn read_local(&self) -> Result<Variables> {
        let variables = Variables::read(self.env_file.as_deref());
        if self.transport == Transport::Stdio {
            return Ok(variables);
        }
        let exposing = if toolrack::is_loopback_host(&variables.host()) {
            let names = ["MCP_PUBLIC_URL", "MCP_ALLOWED_HOSTS"];
            names.into_iter().find(|name| variables.get(name).is_some())
        } else {
            Some("HOST")
        };
        if let Some(name) = exposing {
            bail!(
                "{name} makes this an exposed server, and `cargo toolrack dev` serves only the local user. Unset it, or name another file of settings with `-- --env-file FILE`."
            );
        }
        Ok(variables)
    }
}

impl Variables {
    /// A file or a line that cannot be read is left out here, since the server reports it.
    fn read(file: Option<&Path>) -> Self {
        let text = file.and_then(|file| fs::read_to_string(file).ok());
        let text = text.unwrap_or_default();
        let lines = dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes());
        let lines = lines.flatten();
        Self((lines.map(|(name, value)| (name.to_uppercase(), value))).collect())
    }

    fn get(&self, name: &str) -> Option<String> {
        let values = [env::var(name).ok(), self.0.get(name).cloned()];
        let mut values = values.iter().flatten().map(|value| value.trim());
        values.find(|value| !value.is_empty()).map(str::to_owned)
    }

    pub fn host(&self) -> String {
        let host = self.get("HOST").unwrap_or("127.0.0.1".to_owned());
        host.trim_matches(['[', ']']).to_owned()
    }

    pub fn port(&self) -> Result<u16> {
        let port = self.get("PORT").or(self.get("MCP_PORT"));
        port.map_or(Ok(DEFAULT_PORT), |port| port.parse())
            .context("PORT must be a number from 0 to 65535")
    }
}
