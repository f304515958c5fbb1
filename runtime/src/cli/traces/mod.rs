//! Whether to export traces.

#[cfg(feature = "otel")]
mod otlp;

#[cfg(feature = "otel")]
pub(super) use otlp::Exporter;
#[cfg(feature = "otel")]
use otlp::export;
use toolrack_core::{
    StartupError,
    internal::{Env, Implementation, split_list},
};

use crate::{logging::BoxedLayer, settings::TraceSettings};

type Traces = (BoxedLayer, Exporter);

#[cfg(not(feature = "otel"))]
pub(super) enum Exporter {}

/// The layer and its exporter if the settings ask for traces, or why there can be none.
pub(super) fn start(env: &Env, identity: &Implementation) -> Result<Option<Traces>, String> {
    let switches = [
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
        "OTEL_TRACES_EXPORTER",
    ];
    if switches.iter().all(|name| env.get(name).is_none()) {
        return Ok(None);
    }
    let mut problems = StartupError::default();
    let settings = TraceSettings::load(env, &mut problems);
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
