//! The log, on the Worker's console.

use std::cell::Cell;

use toolrack::Redactor;
use tracing::{Level, dispatcher::DefaultGuard};
use worker::web_sys::console;

use super::instance;

thread_local! {
    static INSTALLED: Cell<Option<DefaultGuard>> = const { Cell::new(None) };
}

/// Reads `RUST_LOG` and `LOG_FORMAT`. As on the command line, a bad value is not fatal.
pub(super) fn install(variables: &[(String, String)]) {
    let setting = |wanted| {
        let (_, value) = variables.iter().find(|(name, _)| name == wanted)?;
        Some(value.trim()).filter(|value| !value.is_empty())
    };
    let rust_log = setting("RUST_LOG").unwrap_or("info");
    let is_json = setting("LOG_FORMAT").is_some_and(|format| format.eq_ignore_ascii_case("json"));
    let subscriber = toolrack::logging::subscriber(rust_log, is_json, print);
    // Dropping a guard restores the subscriber before it, so the old one must go first.
    INSTALLED.take();
    INSTALLED.set(Some(tracing::dispatcher::set_default(&subscriber)));
    on_panic(None);
}

/// A panic cannot unwind here, so it ends every request of this instance. Until the server has
/// started, nothing knows the secrets that its message may quote, and only its place is logged.
pub(super) fn on_panic(redactor: Option<Redactor>) {
    std::panic::set_hook(Box::new(move |panic| {
        instance::abandon();
        let cause = redactor.as_ref().zip(panic.payload_as_str());
        tracing::error!(
            target: "toolrack",
            location = panic.location().map(ToString::to_string),
            cause = cause.map(|(redactor, cause)| redactor.redact(cause.to_owned())),
            "panic",
        );
    }));
}

fn print(level: Level, line: &str) {
    let print = match level {
        Level::ERROR => console::error_1,
        Level::WARN => console::warn_1,
        _ => console::log_1,
    };
    print(&line.trim_end().into());
}
