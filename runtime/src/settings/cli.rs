//! The settings of the command line.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
#[cfg(feature = "cli")]
use toolrack_core::{StartupError, internal::Env};

/// Read by the command line, when it must choose what to serve.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct CommandSettings {
    /// What to serve when no subcommand is given: http or stdio.
    mcp_transport: Transport,
}

#[cfg(feature = "cli")]
impl Transport {
    pub fn load(env: &Env) -> Result<Self, StartupError> {
        let mut problems = StartupError::default();
        let settings: CommandSettings = env.load(&mut problems);
        problems.into_result().map(|()| settings.mcp_transport)
    }
}

/// Read by the command line, when it installs the logger.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct LogSettings {
    /// What to log: a level, or a list such as warn,toolrack=debug.
    pub rust_log: String,
    /// How to log: text or json.
    pub log_format: LogFormat,
}

impl Default for LogSettings {
    fn default() -> Self {
        Self {
            rust_log: "info".to_owned(),
            log_format: LogFormat::Text,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Transport {
    #[default]
    Http,
    Stdio,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum LogFormat {
    Text,
    Json,
}
