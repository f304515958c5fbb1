//! The server's own settings, in one struct for each part that reads them, so that an entry point
//! checks only those that it uses. Their doc comments are the text of `.env.example`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Env, OAuthSettings, SettingsSchema, StartupError, own::Own, traces::TRACES};
use crate::api::Secret;

const MIB: usize = 1024 * 1024;

static COMMAND: Own = Own::of::<CommandSettings>();
static LOG: Own = Own::of::<LogSettings>().without_secrets();
static GENERAL: Own = Own::of::<GeneralSettings>();
static HTTP: Own = Own::of::<HttpSettings>();
static ADDRESS: Own = Own::of::<AddressSettings>();
static CONNECTIONS: Own = Own::of::<ConnectionSettings>();
static OAUTH: Own = Own::of::<OAuthSettings>();

/// Under the titles that the manual gives them.
pub(super) fn own_forms() -> Vec<(&'static str, Vec<&'static Own>)> {
    vec![
        ("The command line", vec![&COMMAND, &LOG]),
        ("Every transport", vec![&GENERAL]),
        ("HTTP", vec![&ADDRESS, &CONNECTIONS, &HTTP]),
        ("OAuth", vec![&OAUTH]),
        ("Traces", vec![&TRACES]),
    ]
}

/// Those of them that this build can use.
pub fn documented_forms() -> Vec<(&'static str, Vec<&'static SettingsSchema>)> {
    let mut forms = own_forms();
    forms.retain(|(title, _)| cfg!(feature = "otel") || *title != "Traces");
    let built = |own: Vec<&'static Own>| own.into_iter().map(|own| &*own.form).collect();
    (forms.into_iter().map(|(title, own)| (title, built(own)))).collect()
}

/// Read by the command line, when it must choose what to serve.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct CommandSettings {
    /// What to serve when no subcommand is given: http or stdio.
    mcp_transport: Transport,
}

impl Transport {
    pub fn load(env: &Env) -> Result<Self, StartupError> {
        let mut problems = StartupError::default();
        let settings: CommandSettings = COMMAND.load(env, &mut problems);
        problems.into_result().map(|()| settings.mcp_transport)
    }
}

/// Read by the command line, when it installs the logger.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogSettings {
    /// What to log: a level, or a list such as warn,toolrack=debug.
    pub rust_log: String,
    /// How to log: text or json.
    pub log_format: LogFormat,
}

impl LogSettings {
    pub fn load(env: &Env, problems: &mut StartupError) -> Self {
        match (env.get("RUST_LOG"), env.get("LOG_FORMAT")) {
            // As a client's configuration often has it, which needs no form to be checked.
            (Some(level @ ("error" | "warn" | "info" | "debug")), None) => Self {
                rust_log: level.to_owned(),
                ..Self::default()
            },
            _ => LOG.load(env, problems),
        }
    }
}

impl Default for LogSettings {
    fn default() -> Self {
        Self {
            rust_log: "info".to_owned(),
            log_format: LogFormat::Text,
        }
    }
}

/// Read on every transport.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct GeneralSettings {
    /// The domains to serve, separated by commas. Unset serves all of them.
    pub mcp_domains: Option<String>,
    /// Lists and serves only the tools that are marked read_only.
    pub mcp_read_only: bool,
    /// Lists search_tools, call_read_tool and call_write_tool in place of the tools. Needs the
    /// feature tool-search.
    pub mcp_tool_search: bool,
    /// The most characters of any tool's reply. A longer text or page is cut, and says how to go on.
    #[schemars(range(min = 500))]
    pub mcp_max_result_chars: Option<usize>,
    /// Further keys that clients add to a call, separated by commas. They are dropped unless the
    /// tool declares them.
    pub mcp_ignored_arguments: Option<String>,
    /// Encrypts the state of calls that ask questions; replicas share it. At least 32 characters.
    /// Unset, each process makes up its own.
    #[schemars(length(min = 32))]
    pub mcp_state_key: Option<Secret>,
    /// A second key that opens that state, while you replace MCP_STATE_KEY.
    #[schemars(length(min = 32))]
    pub mcp_second_state_key: Option<Secret>,
    /// Where tasks, idempotency keys and messages between replicas are kept: memory:, sqlite://FILE
    /// or postgres://HOST/DATABASE. Unset, a file in your data directory, or nowhere when exposed.
    pub mcp_store_url: Option<Secret>,
    /// How long a client without the tasks extension waits for a task before it gets a task_id to
    /// come back with, in seconds. Keep it below the client's own timeout.
    #[schemars(range(max = 86_400))]
    pub mcp_task_wait_secs: u32,
    /// How long a task's result is kept, in seconds.
    #[schemars(range(min = 1, max = 31_536_000))]
    pub mcp_task_ttl_secs: u32,
    /// The most tasks that run at once, on all replicas together.
    #[schemars(range(min = 1))]
    pub mcp_max_tasks: u32,
    /// The most of those that one caller may have.
    #[schemars(range(min = 1))]
    pub mcp_max_tasks_per_caller: u32,
    /// The room in the store for tasks and idempotency keys with their results, in bytes. The rest
    /// of results that were cut has as much again.
    #[schemars(range(min = 4096))]
    pub mcp_max_stored_bytes: usize,
    /// The most of that room that one caller may use, in bytes.
    #[schemars(range(min = 4096))]
    pub mcp_max_stored_bytes_per_caller: usize,
    /// How long the user may take over a question, in seconds.
    #[schemars(range(min = 1, max = 86_400))]
    pub mcp_state_ttl_secs: u32,
    /// The largest request, in bytes.
    #[schemars(range(min = 1024))]
    pub mcp_max_body_bytes: usize,
    /// The deepest nesting of JSON in a request.
    #[schemars(range(min = 8, max = 256))]
    pub mcp_max_depth: usize,
    /// The most calls that run at once.
    #[schemars(range(min = 1))]
    pub mcp_max_in_flight: usize,
    /// The most open questions and listeners. Over HTTP, each holds a connection.
    #[schemars(range(min = 1))]
    pub mcp_max_waiting: usize,
    /// How often a silent call sends something, so that proxies and clients keep waiting, in seconds.
    #[schemars(range(min = 1))]
    pub mcp_keep_alive_secs: u32,
    /// The memory that large requests and large replies may take together, in bytes.
    #[schemars(range(min = 1_048_576))]
    pub mcp_max_buffered_bytes: usize,
    /// How long calls in flight get to finish at shutdown, in seconds. Unset, 25 on HTTP and 5 on
    /// stdio.
    pub mcp_shutdown_timeout_secs: Option<u32>,
}

impl GeneralSettings {
    pub fn load(env: &Env, problems: &mut StartupError) -> Self {
        GENERAL.load(env, problems)
    }
}

impl Default for GeneralSettings {
    fn default() -> Self {
        Self {
            mcp_domains: None,
            mcp_read_only: false,
            mcp_tool_search: false,
            mcp_max_result_chars: None,
            mcp_ignored_arguments: None,
            mcp_state_key: None,
            mcp_second_state_key: None,
            mcp_store_url: None,
            mcp_task_wait_secs: 45,
            mcp_task_ttl_secs: 86_400,
            mcp_max_tasks: 500,
            mcp_max_tasks_per_caller: 50,
            mcp_max_stored_bytes: 512 * MIB,
            mcp_max_stored_bytes_per_caller: 128 * MIB,
            mcp_state_ttl_secs: 600,
            mcp_max_body_bytes: 4 * MIB,
            mcp_max_depth: 128,
            mcp_max_in_flight: 1024,
            mcp_max_waiting: 1536,
            mcp_keep_alive_secs: 15,
            mcp_max_buffered_bytes: 128 * MIB,
            mcp_shutdown_timeout_secs: None,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Transport {
    #[default]
    Http,
    Stdio,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum LogFormat {
    Text,
    Json,
}

/// Read only when the command line listens.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct AddressSettings {
    /// The port to listen on. Unset, MCP_PORT or else 3000.
    pub port: Option<u16>,
    /// The port to listen on when PORT is unset.
    pub mcp_port: Option<u16>,
    /// The address to listen on. Anything but loopback makes the server exposed.
    pub host: String,
}

impl AddressSettings {
    pub fn load(env: &Env, problems: &mut StartupError) -> Self {
        ADDRESS.load(env, problems)
    }
}

impl Default for AddressSettings {
    fn default() -> Self {
        Self {
            port: None,
            mcp_port: None,
            host: "127.0.0.1".to_owned(),
        }
    }
}

/// Read only when the connections are our own.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConnectionSettings {
    /// The most open connections.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub mcp_max_connections: usize,
    /// How long a client may take to send its headers, in seconds.
    #[schemars(range(min = 1))]
    pub mcp_header_timeout_secs: u32,
    /// How long a connection stays open between requests, in seconds. Keep it above your load
    /// balancer's, or a request may be sent on a connection that is closing.
    #[schemars(range(min = 1))]
    pub mcp_idle_timeout_secs: u32,
}

impl ConnectionSettings {
    pub fn load(env: &Env, problems: &mut StartupError) -> Self {
        CONNECTIONS.load(env, problems)
    }
}

impl Default for ConnectionSettings {
    fn default() -> Self {
        Self {
            mcp_max_connections: 2048,
            mcp_header_timeout_secs: 10,
            mcp_idle_timeout_secs: 125,
        }
    }
}

/// Read only when serving HTTP.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct HttpSettings {
    /// The address that clients use, such as `https://mcp.example.com`. It feeds the Host check,
    /// the Origin check and OAuth metadata, and makes the server exposed.
    pub mcp_public_url: Option<String>,
    /// Further Host names to accept, separated by commas. Makes the server exposed.
    pub mcp_allowed_hosts: Option<String>,
    /// Further web origins that may call, and so get CORS headers, separated by commas.
    pub mcp_allowed_origins: Option<String>,
    /// API keys, separated by commas: name:secret, or name:secret:scope scope to narrow one. A
    /// secret has at least 16 characters.
    pub mcp_api_keys: Option<Secret>,
    #[serde(skip)]
    pub oauth: OAuthSettings,
    /// The domains that need no credentials, separated by commas.
    pub mcp_public_domains: Option<String>,
    /// Requests a second for each caller; 0 is no limit. Unset, 100 when exposed.
    pub mcp_rate_limit: Option<u32>,
    /// The header in which your proxy puts the client's address, such as X-Forwarded-For. It tells
    /// anonymous callers apart for the rate limit.
    pub mcp_client_ip_header: Option<String>,
    /// Whether to serve /console.
    pub mcp_console: bool,
    /// Whether to serve /metrics.
    pub mcp_metrics: bool,
    /// How long a client may take to send its body, or stall in reading the reply, in seconds.
    #[schemars(range(min = 1))]
    pub mcp_body_timeout_secs: u32,
}

impl HttpSettings {
    pub fn load(env: &Env, problems: &mut StartupError) -> Self {
        Self {
            oauth: OAUTH.load(env, problems),
            ..HTTP.load(env, problems)
        }
    }
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            mcp_public_url: None,
            mcp_allowed_hosts: None,
            mcp_allowed_origins: None,
            mcp_api_keys: None,
            oauth: OAuthSettings::default(),
            mcp_public_domains: None,
            mcp_rate_limit: None,
            mcp_client_ip_header: None,
            mcp_console: true,
            mcp_metrics: true,
            mcp_body_timeout_secs: 30,
        }
    }
}

/// The items of a comma-separated setting.
pub fn split_list(list: Option<&str>) -> impl Iterator<Item = &str> {
    let items = list.unwrap_or_default().split(',');
    items.map(str::trim).filter(|item| !item.is_empty())
}
