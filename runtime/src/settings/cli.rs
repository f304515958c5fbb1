//! The settings of the command line: what it serves, and its logs and traces.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolrack_core::Secret;

/// Read by the command line, when it must choose what to serve.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct CommandSettings {
    /// What to serve when no subcommand is given: http or stdio.
    pub mcp_transport: Transport,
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

/// The standard `OTEL_*` variables, which are read only when serving. The SDK would read them
/// itself, but not from `.env`.
#[derive(Default, Deserialize, JsonSchema)]
#[cfg_attr(not(feature = "otel"), expect(dead_code))]
pub(crate) struct TraceSettings {
    /// The collector's OTLP/HTTP address, such as `http://localhost:4318`. Turns traces on.
    pub otel_exporter_otlp_endpoint: Option<String>,
    /// The full address for traces, instead of OTEL_EXPORTER_OTLP_ENDPOINT and /v1/traces.
    pub otel_exporter_otlp_traces_endpoint: Option<String>,
    /// Headers for the collector: name=value, separated by commas, with values percent-encoded.
    pub otel_exporter_otlp_headers: Option<Secret>,
    /// Replaces OTEL_EXPORTER_OTLP_HEADERS.
    pub otel_exporter_otlp_traces_headers: Option<Secret>,
    /// Only http/protobuf is supported.
    pub otel_exporter_otlp_protocol: Option<String>,
    /// Replaces OTEL_EXPORTER_OTLP_PROTOCOL.
    pub otel_exporter_otlp_traces_protocol: Option<String>,
    /// How long an export may take, in milliseconds. Unset, 10000.
    pub otel_exporter_otlp_timeout: Option<u32>,
    /// The pause between exports, in milliseconds. Unset, 5000.
    pub otel_bsp_schedule_delay: Option<u32>,
    /// The service's name in traces. Unset, the server's name.
    pub otel_service_name: Option<String>,
    /// More about the service: key=value, separated by commas.
    pub otel_resource_attributes: Option<String>,
    /// always_on, always_off or traceidratio, each also with parentbased_ before it. Unset,
    /// parentbased_always_on.
    pub otel_traces_sampler: Option<String>,
    /// The share of traces that traceidratio keeps, from 0 to 1.
    #[schemars(range(min = 0, max = 1))]
    pub otel_traces_sampler_arg: Option<f64>,
    /// otlp turns traces on, to a collector on localhost unless an endpoint is set; none turns
    /// them off.
    pub otel_traces_exporter: Option<String>,
    /// true turns traces off.
    pub otel_sdk_disabled: Option<bool>,
}
