//! `GET /metrics`, in Prometheus's text format.
//!
//! An observer counts each call in series that are kept with the call's function. So a caller can
//! never add a label value, a call needs no lookup by name, and the series of a function that a refresh
//! removes go with it. The labels are added at each scrape, since a refresh may deprecate a tool.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use http::{Response, header, request::Parts};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, prometheus_text},
    metrics::{MetricType, counter::Counter, histogram::Histogram},
    registry::Registry,
};
use schemars::JsonSchema;
use serde::Deserialize;
use toolrack_core::{
    Extension, Finished, Outcome, Refusal,
    extension::{Function, Route, RouteRequest, ServerHandle},
};

/// The scope that opens `/metrics`, and shows the series of every function.
const SCOPE: &str = "metrics:read";
/// The upper bounds of the buckets for a call's duration, in seconds.
const BUCKETS: [f64; 13] = [
    0.0001, 0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 300.0,
];

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// Whether to serve /metrics.
    #[serde(default = "crate::enabled")]
    mcp_metrics: bool,
}

/// Renders metrics of the user's own for one scrape.
pub type Render = Arc<dyn Fn(&Parts) -> String + Send + Sync>;

/// Serves `/metrics`, with the text of each of `custom` after the server's own metrics.
pub fn extension(custom: Vec<Render>) -> Extension {
    Extension::unadvertised("metrics").settings(move |extension, settings: Settings, server| {
        if !settings.mcp_metrics {
            return Ok(extension);
        }
        let metrics = Arc::new(Metrics {
            server: server.clone(),
            refusals: Default::default(),
            custom: custom.clone(),
        });
        let observer = metrics.clone();
        let scrape = Route::get("/metrics", move |request| {
            let response = Response::builder()
                .header(header::CONTENT_TYPE, prometheus_text::CONTENT_TYPE)
                .header(header::CACHE_CONTROL, "no-store")
                .body(metrics.render(&request).into());
            async { Ok(response.expect("the headers are valid")) }
        });
        Ok(extension
            .observe(move |finished| observer.count(finished))
            .route(scrape.operator_only(SCOPE)))
    })
}

struct Metrics {
    server: ServerHandle,
    /// In the order of [`Refusal::ALL`].
    refusals: [Counter; Refusal::ALL.len()],
    custom: Vec<Render>,
}

/// One function's series, in the order of [`Outcome::OF_CALLS`]. Each appears when its cell is set.
#[derive(Default)]
struct SeriesByOutcome([OnceLock<Series>; Outcome::OF_CALLS.len()]);

#[derive(Clone, Debug)]
struct Series {
    calls: Counter,
    durations: Histogram,
}

/// What one caller is shown.
#[derive(Debug)]
struct Scrape {
    series: Vec<([(&'static str, String); 5], Series)>,
    in_flight: u64,
    /// By kind of record.
    stored_bytes: Vec<(&'static str, u64)>,
    max_stored_bytes: u64,
    refusals: [Counter; Refusal::ALL.len()],
}

impl Metrics {
    fn count(&self, finished: &Finished) {
        let outcome = finished.outcome();
        if let Outcome::Refused(why) = outcome {
            self.refusals[why as usize].inc();
        } else if let Some(function) = finished.function()
            // Completions and listings name a function too, but they do not call it.
            && let "tools/call" | "prompts/get" | "resources/read" = finished.method()
            && let Some(index) = Outcome::OF_CALLS.iter().position(|&it| it == outcome)
        {
            let series = function.data::<SeriesByOutcome>().0[index].get_or_init(Series::new);
            series.calls.inc();
            series.durations.observe(finished.elapsed().as_secs_f64());
        }
    }

    fn render(&self, request: &RouteRequest) -> String {
        let mut scrape = Scrape {
            series: Vec::new(),
            in_flight: self.server.calls_in_flight() as u64,
            stored_bytes: self.server.store_usage(),
            max_stored_bytes: self.server.store_limits().total_bytes,
            refusals: self.refusals.clone(),
        };
        let endpoint = &request.endpoint;
        for function in endpoint.functions.iter().chain(&endpoint.per_caller) {
            if request.caller.has_scope(SCOPE) || endpoint.is_visible_to(function, &request.caller)
            {
                scrape.add(function);
            }
        }
        let mut registry = Registry::default();
        registry.register_collector(Box::new(scrape));
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry).expect("writing to a String cannot fail");
        text += &self.server.provider_metrics();
        for render in &self.custom {
            text.extend([render(&request.head).trim_end(), "\n"]);
        }
        text
    }
}

impl Series {
    fn new() -> Self {
        Self {
            calls: Counter::default(),
            durations: Histogram::new(BUCKETS),
        }
    }
}

impl Scrape {
    fn add(&mut self, function: &Function) {
        let SeriesByOutcome(cells) = function.data();
        for (outcome, cell) in Outcome::OF_CALLS.iter().zip(cells) {
            if function.is_deprecated() && function.payload_type().is_none() {
                // PromQL's `increase()` misses the call with which a series appears, and for a
                // deprecated tool one call matters. So its series start at zero. An event has no calls.
                cell.get_or_init(Series::new);
            }
            if let Some(series) = cell.get() {
                let labels = [
                    ("domain", function.domain().to_owned()),
                    ("tool", function.name().to_owned()),
                    ("kind", function.primitive().noun().to_owned()),
                    ("outcome", outcome.label().to_owned()),
                    ("deprecated", function.is_deprecated().to_string()),
                ];
                self.series.push((labels, series.clone()));
            }
        }
    }
}

/// The encoder adds `_total` to the name of a counter.
impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let help = "Calls that have ended.";
        let mut metric = encoder.encode_descriptor("mcp_calls", help, None, MetricType::Counter)?;
        for (labels, series) in &self.series {
            series.calls.encode(metric.encode_family(labels)?)?;
        }

        let name = "mcp_call_duration_seconds";
        let help = "How long calls took.";
        let mut metric = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (labels, series) in &self.series {
            series.durations.encode(metric.encode_family(labels)?)?;
        }

        let help = "Calls that are running.";
        encoder
            .encode_descriptor("mcp_calls_in_flight", help, None, MetricType::Gauge)?
            .encode_gauge(&self.in_flight)?;

        let name = "mcp_refusals";
        let help = "Requests that were turned away.";
        let mut metric = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
        for (why, count) in Refusal::ALL.iter().zip(&self.refusals) {
            count.encode(metric.encode_family(&[("reason", why.label())])?)?;
        }

        if self.stored_bytes.is_empty() {
            return Ok(());
        }
        let name = "mcp_stored_bytes";
        let help = "The bytes in the store, as of this process's last write.";
        let mut metric = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        for (kind, bytes) in &self.stored_bytes {
            metric
                .encode_family(&[("kind", *kind)])?
                .encode_gauge(bytes)?;
        }
        let help = "The most bytes that each kind of record may take.";
        encoder
            .encode_descriptor("mcp_max_stored_bytes", help, None, MetricType::Gauge)?
            .encode_gauge(&self.max_stored_bytes)
    }
}
