//! The settings of the HTTP transport.

use schemars::JsonSchema;
use serde::Deserialize;
use toolrack_core::Secret;

/// Read only when the command line listens.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct AddressSettings {
    /// The port to listen on. Unset, MCP_PORT or else 3000.
    pub port: Option<u16>,
    /// The port to listen on when PORT is unset.
    pub mcp_port: Option<u16>,
    /// The address to listen on. Anything but loopback makes the server exposed.
    pub host: String,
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

/// Read only when the server accepts connections itself, and not as a router.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ConnectionSettings {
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
pub(crate) struct HttpSettings {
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
    /// The domains that need no credentials, separated by commas.
    pub mcp_public_domains: Option<String>,
    /// The header in which your proxy puts the client's address, such as X-Forwarded-For. It tells
    /// anonymous callers apart for the rate limit.
    pub mcp_client_ip_header: Option<String>,
    /// The token with which ChatGPT's directory verifies your domain. It is served at
    /// /.well-known/openai-apps-challenge.
    pub mcp_openai_apps_challenge: Option<String>,
    /// How long a client may take to send its body, or stall in reading the reply, in seconds.
    #[schemars(range(min = 1))]
    pub mcp_body_timeout_secs: u32,
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            mcp_public_url: None,
            mcp_allowed_hosts: None,
            mcp_allowed_origins: None,
            mcp_api_keys: None,
            mcp_public_domains: None,
            mcp_client_ip_header: None,
            mcp_openai_apps_challenge: None,
            mcp_body_timeout_secs: 30,
        }
    }
}
