//! The gateway's part of `/metrics`. A domain's name has no character that a label would escape.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use crate::running::RunningEntry;

type Read = fn(&RunningEntry) -> Option<u64>;

/// The name, type, help and value of each metric that an entry has.
const METRICS: [(&str, &str, &str, Read); 5] = [
    (
        "mcp_gateway_up",
        "gauge",
        "Whether the upstream answers.",
        |it| {
            // Nothing is connected to such an upstream, apart from its callers' sessions.
            let is_known = !it.entry.lists_from_contract;
            is_known.then(|| it.entry.status.is_up.load(SeqCst).into())
        },
    ),
    (
        "mcp_gateway_restarts_total",
        "counter",
        "Attempts to reach the upstream again.",
        |it| Some(it.entry.status.restarts.load(SeqCst)),
    ),
    (
        "mcp_gateway_sessions",
        "gauge",
        "Callers' open sessions.",
        |it| Some(it.entry.status.sessions.get()),
    ),
    (
        "mcp_gateway_list_changes_total",
        "counter",
        "Changes to the upstream's lists.",
        |it| Some(it.entry.status.changes.load(SeqCst)),
    ),
    (
        "mcp_gateway_held_back",
        "gauge",
        "Tools, prompts and resources that are held back.",
        |it| Some(it.held_back.borrow().len() as u64),
    ),
];

pub(crate) fn render(entries: &[Arc<RunningEntry>], is_file_loaded: bool) -> String {
    let help = "Whether the last reading of the gateway file succeeded.";
    let mut text = header("mcp_gateway_file_loaded", "gauge", help);
    text += &format!("mcp_gateway_file_loaded {}\n", u8::from(is_file_loaded));
    for (name, kind, help, read) in METRICS {
        text += &header(name, kind, help);
        for running in entries {
            if let Some(value) = read(running) {
                text += &format!("{name}{{domain=\"{}\"}} {value}\n", running.entry.domain);
            }
        }
    }
    text
}

fn header(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")
}
