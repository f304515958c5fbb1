//! The panic hook.

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    panic::{self, PanicHookInfo},
    ptr, thread,
};

use toolrack_core::Redactor;

type Hook = Box<dyn Fn(&PanicHookInfo<'_>) + Send + Sync>;

/// The name of the thread that raises a panic again, with its secrets redacted.
const REDACTED_PANIC_THREAD: &str = "toolrack-redacted-panic";

/// Puts panics in the log, in its format and without the secrets that their messages may quote. A hook
/// that the program has set, such as an error reporter's, is called after that.
pub(super) fn log_panics(redactor: Redactor) {
    let user_hook = take_user_hook();
    panic::set_hook(Box::new(move |panic| {
        let cause = panic.payload_as_str();
        let redacted = cause.map(|cause| redactor.redact_panic(cause.to_owned()));
        if thread::current().name() != Some(REDACTED_PANIC_THREAD) {
            log(panic, redacted.as_deref());
        }
        match (&user_hook, redacted) {
            (None, _) => {}
            (Some(_), Some(redacted)) if Some(&*redacted) != cause => panic_again(redacted),
            (Some(user_hook), _) => user_hook(panic),
        }
    }));
}

/// Returns the hook that the program has set, or `None` for the standard library's, which would
/// print each panic a second time. Taking a hook installs the standard one, so a second call
/// returns that one for comparison.
fn take_user_hook() -> Option<Hook> {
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

/// Calls the program's hook with a redacted message. A `PanicHookInfo` cannot be constructed, so
/// this panics with that message on another thread.
fn panic_again(message: String) {
    let thread = thread::Builder::new().name(REDACTED_PANIC_THREAD.to_owned());
    if let Ok(thread) = thread.spawn(move || panic!("{message}")) {
        let _ = thread.join();
    }
}
