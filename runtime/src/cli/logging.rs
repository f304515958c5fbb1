//! The logger: stderr, as text or JSON.

use toolrack_core::StartupError;
use tracing::{Level, Metadata, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer,
    filter::{Targets, filter_fn},
    fmt::{self, writer::EitherWriter},
    layer::SubscriberExt,
};

use super::{
    log_line::TextLine,
    log_queue::LogQueue,
    traces::{self, Exporter},
};
use crate::{
    server::Builder,
    settings::{LogFormat, LogSettings},
};

/// At `debug` these log URLs, headers and query values, which hold secrets. A bare level in
/// `RUST_LOG` therefore stops at `info` for them; naming one goes further.
const TALKATIVE_LIBRARIES: [&str; 8] = [
    "aws",
    "h2",
    "hyper",
    "opentelemetry",
    "reqwest",
    "rmcp",
    "rustls",
    "sqlx",
];

/// Dropping it flushes the traces and the log.
pub(super) struct Logger {
    exporter: Option<Exporter>,
    queue: Option<&'static LogQueue>,
}

impl Drop for Logger {
    fn drop(&mut self) {
        self.exporter = None;
        if let Some(queue) = &self.queue {
            queue.close();
        }
    }
}

/// Leaves a logger that the user's own `main` installed in place.
///
/// No bad setting is fatal here: a server inherits these variables from a client or a platform that
/// set them for itself.
pub(super) fn install(builder: &Builder, serving: bool) -> Option<Logger> {
    let env = builder.env();
    let mut problems = StartupError::default();
    let settings = env.load::<LogSettings>(&mut problems);
    // A one-off command's output is its result, not a log.
    let directives = if serving || env.get("RUST_LOG").is_some() {
        &settings.rust_log
    } else {
        "warn"
    };
    let filter = parse_filter(directives);
    let queue = serving.then(LogQueue::leak);
    let writer = move || match queue.filter(|queue| queue.has_thread()) {
        Some(queue) => EitherWriter::A(queue),
        None => EitherWriter::B(std::io::stderr()),
    };
    let lines = fmt::layer().with_writer(writer).log_internal_errors(false);
    let lines = match settings.log_format {
        LogFormat::Text => lines.event_format(TextLine).boxed(),
        LogFormat::Json => lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    let logged = (filter.clone()).unwrap_or_else(|| Targets::new().with_default(LevelFilter::INFO));
    let traces = if serving {
        let identity = builder.identity();
        traces::start(&env, (identity.name, identity.version))
    } else {
        Ok(None)
    };
    let (layers, traces) = match traces {
        Ok(Some((spans, exporter))) => {
            let spans = spans.with_filter(filter_fn(is_traced));
            (
                lines.with_filter(logged).and_then(spans).boxed(),
                Ok(Some(exporter)),
            )
        }
        // One filter for everything is asked once for each call site, and not for each line.
        off => (lines.and_then(logged).boxed(), off.map(|_| None)),
    };
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layers)).ok()?;
    if filter.is_none() {
        tracing::warn!(target: "toolrack", "RUST_LOG must be a level, or a list such as warn,toolrack=debug; using info");
    }
    for problem in problems.problems() {
        tracing::warn!(target: "toolrack", "{problem}; using the default");
    }
    let exporter = traces.unwrap_or_else(|why| {
        tracing::warn!(target: "toolrack", "traces are off: {why}");
        None
    });
    Some(Logger { exporter, queue })
}

/// Calls, and the spans that tools open inside them. Events stay in the log: an error's text may
/// quote an argument.
fn is_traced(site: &Metadata<'_>) -> bool {
    let is_talkative = || {
        TALKATIVE_LIBRARIES
            .iter()
            .any(|name| site.target().starts_with(name))
    };
    site.is_span()
        && (site.target() == "toolrack::call" || (*site.level() <= Level::INFO && !is_talkative()))
}

fn parse_filter(directives: &str) -> Option<Targets> {
    let targets: Targets = directives.replace(' ', "").parse().ok()?;
    let ceiling = targets
        .default_level()
        .unwrap_or(LevelFilter::OFF)
        .min(LevelFilter::INFO);
    let unnamed = TALKATIVE_LIBRARIES
        .into_iter()
        .filter(|library| targets.iter().all(|(name, _)| name != *library));
    let capped: Vec<_> = unnamed.map(|library| (library, ceiling)).collect();
    Some(targets.with_targets(capped))
}
