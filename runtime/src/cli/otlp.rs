//! The exporter: OTLP over HTTP, in batches, from a thread of its own.

use std::{collections::HashMap, time::Duration};

use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{BatchConfigBuilder, BatchSpanProcessor, Sampler, SdkTracerProvider},
};
use percent_encoding::percent_decode_str;
use toolrack_core::{
    Secret,
    internal::{Implementation, split_list},
};
use tracing_subscriber::Layer;

use crate::{logging::BoxedLayer, settings::TraceSettings};

/// Calls get 25 seconds to finish at shutdown, and hosts usually kill a process after 30.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// Dropping it sends the spans that are still queued.
pub(super) struct Exporter(SdkTracerProvider);

impl Drop for Exporter {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown_with_timeout(FLUSH_TIMEOUT) {
            tracing::warn!(target: "toolrack", %error, "the last traces were not sent");
        }
    }
}

pub(super) fn export(
    settings: &TraceSettings,
    identity: &Implementation,
) -> Result<(BoxedLayer, Exporter), String> {
    let mut batches = BatchConfigBuilder::default();
    if let Some(delay) = settings.otel_bsp_schedule_delay {
        batches = batches.with_scheduled_delay(Duration::from_millis(delay.into()));
    }
    let provider = SdkTracerProvider::builder()
        .with_sampler(sampler(settings)?)
        .with_resource(resource(settings, identity)?);
    let processor =
        BatchSpanProcessor::builder(exporter(settings)?).with_batch_config(batches.build());
    let provider = provider.with_span_processor(processor.build()).build();
    let layer = tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("toolrack"))
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false);
    Ok((layer.boxed(), Exporter(provider)))
}

fn exporter(settings: &TraceSettings) -> Result<SpanExporter, String> {
    let protocol = settings.otel_exporter_otlp_traces_protocol.as_ref();
    if let Some(protocol) = protocol.or(settings.otel_exporter_otlp_protocol.as_ref())
        && !protocol.eq_ignore_ascii_case("http/protobuf")
    {
        return Err(format!(
            "{protocol} is not supported. Set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, and the endpoint to the collector's HTTP port (usually 4318)"
        ));
    }
    let base = settings
        .otel_exporter_otlp_endpoint
        .as_deref()
        .unwrap_or("http://localhost:4318");
    let endpoint = settings.otel_exporter_otlp_traces_endpoint.clone();
    let endpoint = endpoint.unwrap_or_else(|| format!("{}/v1/traces", base.trim_end_matches('/')));
    // The exporter's own message would quote the address, which may hold a password.
    let parsed = endpoint.parse::<http::Uri>().unwrap_or_default();
    if !matches!(parsed.scheme_str(), Some("http" | "https")) {
        return Err(
            "OTEL_EXPORTER_OTLP_ENDPOINT must be an address such as http://localhost:4318"
                .to_owned(),
        );
    }
    let headers = settings.otel_exporter_otlp_traces_headers.as_ref();
    let headers = headers.or(settings.otel_exporter_otlp_headers.as_ref());
    let headers = pairs("OTEL_EXPORTER_OTLP_HEADERS", headers.map(Secret::expose))?;
    let mut builder = SpanExporter::builder()
        .with_http()
        .with_protocol(Protocol::HttpBinary)
        .with_endpoint(endpoint)
        .with_headers(headers);
    if let Some(timeout) = settings.otel_exporter_otlp_timeout {
        builder = builder.with_timeout(Duration::from_millis(timeout.into()));
    }
    builder.build().map_err(|error| error.to_string())
}

fn sampler(settings: &TraceSettings) -> Result<Sampler, String> {
    let name = settings
        .otel_traces_sampler
        .as_deref()
        .unwrap_or("parentbased_always_on");
    let name = name.to_ascii_lowercase();
    let root = name.strip_prefix("parentbased_");
    let sampler = match root.unwrap_or(&name) {
        "always_on" => Sampler::AlwaysOn,
        "always_off" => Sampler::AlwaysOff,
        "traceidratio" => Sampler::TraceIdRatioBased(settings.otel_traces_sampler_arg.unwrap_or(1.0)),
        _ => return Err("OTEL_TRACES_SAMPLER must be always_on, always_off or traceidratio, with or without parentbased_ before it".to_owned()),
    };
    Ok(match root {
        Some(_) => Sampler::ParentBased(Box::new(sampler)),
        None => sampler,
    })
}

/// Describes the service. An attribute that is set later replaces an earlier one.
fn resource(settings: &TraceSettings, identity: &Implementation) -> Result<Resource, String> {
    let given = settings.otel_resource_attributes.as_deref();
    let given = pairs("OTEL_RESOURCE_ATTRIBUTES", given)?.into_iter();
    let named = settings.otel_service_name.clone();
    let resource = Resource::builder()
        .with_service_name(identity.name.clone())
        .with_attribute(KeyValue::new("service.version", identity.version.clone()))
        .with_attributes(given.map(|(key, value)| KeyValue::new(key, value)))
        .with_attributes(named.map(|name| KeyValue::new("service.name", name)));
    Ok(resource.build())
}

fn pairs(setting: &str, list: Option<&str>) -> Result<HashMap<String, String>, String> {
    let pair = |item: &str| {
        let (key, value) = item.split_once('=')?;
        let value = percent_decode_str(value.trim()).decode_utf8().ok()?;
        Some((key.trim().to_owned(), value.into_owned()))
    };
    let pairs: Option<_> = split_list(list).map(pair).collect();
    pairs.ok_or_else(|| format!("{setting} must list name=value, separated by commas"))
}
