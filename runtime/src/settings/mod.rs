//! The settings of the command line and of HTTP, in one struct for each part that reads them, so
//! that an entry point checks only those that it uses. Their doc comments are the text of `.env.example`.

mod cli;
mod http;

use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use toolrack_core::internal::GeneralSettings;
use toolrack_schema::SchemaFn;

#[cfg(feature = "cli")]
pub(crate) use self::cli::{LogFormat, Transport};
pub(crate) use self::{
    cli::{CommandSettings, LogSettings, TraceSettings},
    http::{AddressSettings, ConnectionSettings, HttpSettings},
};

/// Read wherever callers may be remote: over HTTP, and through `Server::connect`.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct RateSettings {
    /// Requests a second for each caller; 0 is no limit. Unset, 100 when exposed. Stdio has no limit.
    pub mcp_rate_limit: Option<u32>,
}

/// The server's own settings, under the titles that the manual gives them.
pub(crate) fn sections() -> Vec<(&'static str, Vec<SchemaFn>)> {
    vec![
        (
            "The command line",
            vec![
                SchemaGenerator::subschema_for::<CommandSettings>,
                SchemaGenerator::subschema_for::<LogSettings>,
            ],
        ),
        (
            "Every transport",
            vec![
                SchemaGenerator::subschema_for::<GeneralSettings>,
                SchemaGenerator::subschema_for::<RateSettings>,
            ],
        ),
        (
            "HTTP",
            vec![
                SchemaGenerator::subschema_for::<AddressSettings>,
                SchemaGenerator::subschema_for::<ConnectionSettings>,
                SchemaGenerator::subschema_for::<HttpSettings>,
            ],
        ),
        (
            "Traces",
            vec![SchemaGenerator::subschema_for::<TraceSettings>],
        ),
    ]
}
