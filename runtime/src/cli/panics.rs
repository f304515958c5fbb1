//! The panic hook.

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    panic::{self, PanicHookInfo},
    ptr, thread,
};

use toolrack_core::Redactor;

type Hook = Box<dyn Fn(&PanicHookInfo<'_>) + Send + Sync>;

/// The thread that repeats a panic without its secrets.
const REPEATER: &str = "toolrack-redacted-panic";

/// Puts panics in the log, in its format and without the secrets that their messages may quote. A hook
/// that the program has set, such as an error reporter's, is called after that.
pub(super) fn log_panics(redactor: Redactor) {
    let own_hook = take_own_hook();
    panic::set_hook(Box::new(move |panic| {
        let cause = panic.payload_as_str();
        let redacted = cause.map(|cause| redactor.redact(cause.to_owned()));
        if thread::current().name() != Some(REPEATER) {
            log(panic, redacted.as_deref());
        }
        match (&own_hook, redacted) {
            (None, _) => {}
            (Some(_), Some(redacted)) if Some(&*redacted) != cause => repeat(redacted),
            (Some(own_hook), _) => own_hook(panic),
        }
    }));
}

/// `None` for the standard library's, which would print each panic a second time and in its own
/// format. Taking a hook leaves that one in its place, so a second call gives it to compare with.
fn take_own_hook() -> Option<Hook> {
    let hook = panic::take_hook();
    let default = panic::take_hook();
    (!ptr::eq(&raw const *hook, &raw const *default)).then_some(hook)
}

fn log(panic: &PanicHookInfo<'_>, cause: Option<&str>) {
    let backtrace = Backtrace::capture();
    tracing::error!(
        target: "toolrack",
        location = panic.location().map(ToString::to_string),
        cause,
        backtrace = (backtrace.status() == BacktraceStatus::Captured).then(|| backtrace.to_string()),
        "panic",
    );
}

/// Only a panic can make what a hook takes, so another one brings it the message without its secrets.
fn repeat(message: String) {
    let repeater = thread::Builder::new().name(REPEATER.to_owned());
    if let Ok(repeater) = repeater.spawn(move || panic!("{message}")) {
        let _ = repeater.join();
    }
}
