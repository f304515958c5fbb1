//! The log's filter and format, for a host that has no command line, such as a Worker.
//!
//! A program that embeds the server may install any `tracing` subscriber instead.

use std::io;

use tracing::{Dispatch, Level, Metadata, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer, Registry,
    filter::{Targets, filter_fn},
    fmt::{self, MakeWriter},
    layer::SubscriberExt,
};

/// At `debug` these log URLs, headers and query values, which hold secrets. So a bare level in
/// `RUST_LOG` stops at `info` for them, and only naming one goes further.
const VERBOSE_LIBRARIES: [&str; 8] = [
    "aws",
    "h2",
    "hyper",
    "opentelemetry",
    "reqwest",
    "rmcp",
    "rustls",
    "sqlx",
];

pub(crate) type BoxedLayer = Box<dyn Layer<Registry> + Send + Sync>;

/// A subscriber that formats events as the command line does, as text or JSON, and passes each line
/// to `write` with its line end. `rust_log` is the value of `RUST_LOG`. If it is not valid, a line
/// says so and `info` is used.
pub fn subscriber(rust_log: &str, is_json: bool, write: fn(Level, &str)) -> Dispatch {
    subscriber_with_traces(rust_log, is_json, write, None)
}

pub(crate) fn subscriber_with_traces(
    rust_log: &str,
    is_json: bool,
    write: fn(Level, &str),
    traces: Option<BoxedLayer>,
) -> Dispatch {
    let lines = fmt::layer()
        .with_writer(LineWriter {
            write,
            is_json,
            level: Level::INFO,
        })
        .with_ansi(false)
        .log_internal_errors(false);
    // The standard library's clock panics there, and a Worker's console adds the time.
    #[cfg(target_family = "wasm")]
    let lines = lines.without_time();
    let lines = if is_json {
        lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed()
    } else {
        lines.boxed()
    };
    let filter = parse_filter(rust_log);
    let is_filter_valid = filter.is_some();
    let filter = filter.unwrap_or_else(|| Targets::new().with_default(Level::INFO));
    let layers = match traces {
        // Without `otel`, this lets the compiler leave out the filters for each layer.
        Some(traces) if cfg!(feature = "otel") => {
            let traces = traces.with_filter(filter_fn(is_traced));
            lines.with_filter(filter).and_then(traces).boxed()
        }
        // A filter for all layers is asked once for each call site, and not for each line.
        _ => lines.and_then(filter).boxed(),
    };
    let subscriber = Dispatch::new(tracing_subscriber::registry().with(layers));
    if !is_filter_valid {
        tracing::dispatcher::with_default(&subscriber, || {
            tracing::warn!(target: "toolrack", "RUST_LOG must be a level, or a list such as warn,toolrack=debug; using info");
        });
    }
    subscriber
}

fn parse_filter(directives: &str) -> Option<Targets> {
    let targets: Targets = directives.replace(' ', "").parse().ok()?;
    let ceiling = targets
        .default_level()
        .unwrap_or(LevelFilter::OFF)
        .min(LevelFilter::INFO);
    let unnamed = VERBOSE_LIBRARIES
        .into_iter()
        .filter(|library| targets.iter().all(|(name, _)| name != *library));
    let capped = unnamed.map(|library| match library {
        // At `info` it logs several lines for each session, and quotes what its peer has sent.
        "rmcp" => (library, ceiling.min(LevelFilter::WARN)),
        _ => (library, ceiling),
    });
    let capped: Vec<_> = capped.collect();
    Some(targets.with_targets(capped))
}

/// Traces get the spans of calls, and those that tools open inside them. Events stay in the log,
/// because an error's text may quote an argument.
fn is_traced(site: &Metadata<'_>) -> bool {
    let is_verbose = VERBOSE_LIBRARIES
        .iter()
        .any(|name| site.target().starts_with(name));
    site.is_span()
        && (site.target() == "toolrack::call" || (*site.level() <= Level::INFO && !is_verbose))
}

/// Receives each formatted event in one piece.
#[derive(Clone, Copy)]
struct LineWriter {
    write: fn(Level, &str),
    is_json: bool,
    level: Level,
}

impl MakeWriter<'_> for LineWriter {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        *self
    }

    fn make_writer_for(&self, site: &Metadata<'_>) -> Self {
        Self {
            level: *site.level(),
            ..*self
        }
    }
}

impl io::Write for LineWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = str::from_utf8(bytes).map_err(io::Error::other)?;
        let event = line.strip_suffix('\n').unwrap_or(line);
        // The text format leaves line ends in a message, and all control characters in a field that
        // is written with `Display`. A user's text could forge a line with them, or drive a terminal.
        if !self.is_json && event.contains(char::is_control) {
            (self.write)(self.level, &(escape_controls(event) + "\n"));
        } else {
            (self.write)(self.level, line);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn escape_controls(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_debug());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
