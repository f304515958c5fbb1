//! Installs the logger, which writes to stderr, and the exporter of traces.

use toolrack_core::StartupError;

use super::{
    log_queue,
    traces::{self, Exporter},
};
use crate::{
    logging::subscriber_with_traces,
    server::Builder,
    settings::{LogFormat, LogSettings},
};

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
        traces::start(&env, &builder.identity())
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
