//! Installs the logger, which writes to stderr, and the exporter of traces.

use toolrack_core::{
    StartupError,
    internal::{Env, Implementation, SettingsSchema, split_list},
};

use super::log_queue;
#[cfg(feature = "otel")]
use super::otlp::{Exporter, export};
use crate::{
    logging::{BoxedLayer, subscriber_with_traces},
    server::Builder,
    settings::{LogFormat, LogSettings, TraceSettings},
};

type Traces = (BoxedLayer, Exporter);

#[cfg(not(feature = "otel"))]
enum Exporter {}

/// Dropping it flushes the traces and then the log.
pub(super) struct LogGuard {
    exporter: Option<Exporter>,
}

impl Drop for LogGuard {
    fn drop(&mut self) {
        self.exporter = None;
        log_queue::finish();
    }
}

/// Returns `None` if the program's `main` has installed a logger already, which then stays.
///
/// A bad setting is only a warning here, because a server inherits these variables from a client or
/// a platform that set them for itself.
pub(super) fn install(builder: &Builder, is_serving: bool) -> Option<LogGuard> {
    let env = builder.env();
    let mut problems = StartupError::default();
    let settings = env.load::<LogSettings>(&mut problems);
    // The other commands print a result, which lines at `info` would bury.
    let rust_log = if is_serving || env.get("RUST_LOG").is_some() {
        &settings.rust_log
    } else {
        "warn"
    };
    let traces = if is_serving {
        start_traces(env, &builder.identity())
    } else {
        Ok(None)
    };
    let trace_problem = traces.as_ref().err().cloned();
    let (layer, exporter) = traces.ok().flatten().unzip();
    let is_json = matches!(settings.log_format, LogFormat::Json);
    let subscriber =
        subscriber_with_traces(rust_log, is_json, |_, line| log_queue::write(line), layer);
    tracing::dispatcher::set_global_default(subscriber).ok()?;
    if is_serving {
        log_queue::start();
    }
    for problem in problems.problems() {
        tracing::warn!(target: "toolrack", "{problem}; using the default");
    }
    if let Some(why) = trace_problem {
        tracing::warn!(target: "toolrack", "traces are off: {why}");
    }
    Some(LogGuard { exporter })
}

/// The layer and its exporter if the settings ask for traces, or why there can be none.
fn start_traces(mut env: Env, identity: &Implementation) -> Result<Option<Traces>, String> {
    let switches = [
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
        "OTEL_TRACES_EXPORTER",
    ];
    if switches.iter().all(|name| env.get(name).is_none()) {
        return Ok(None);
    }
    // The server has not started, so it has not read the `NAME_FILE` of each secret yet.
    let schema = SettingsSchema::of::<TraceSettings>();
    for secret in schema.variables.iter().filter(|variable| variable.secret) {
        env.load_secret_file(&secret.name);
    }
    let mut problems = StartupError::default();
    let settings: TraceSettings = env.load(&mut problems);
    let exporters = settings.otel_traces_exporter.as_deref().or(Some("otlp"));
    let wants = |name| split_list(exporters).any(|wanted| wanted.eq_ignore_ascii_case(name));
    if settings.otel_sdk_disabled == Some(true) || wants("none") {
        return Ok(None);
    }
    if !wants("otlp") {
        problems.add("OTEL_TRACES_EXPORTER must be otlp or none");
    }
    match problems.into_result() {
        Ok(()) => export(&settings, identity).map(Some),
        Err(problems) => Err(problems.problems().collect::<Vec<_>>().join("; ")),
    }
}

#[cfg(not(feature = "otel"))]
fn export(_: &TraceSettings, _: &Implementation) -> Result<Traces, String> {
    Err("the OTEL_* settings need the `otel` feature of toolrack, which this server was built without".to_owned())
}
