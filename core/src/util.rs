//! Small helpers that the crates of the framework share. `toolrack` re-exports only
//! [`is_loopback_host`].

use std::{
    any::Any,
    fmt,
    future::poll_fn,
    net::IpAddr,
    panic::AssertUnwindSafe,
    pin::{Pin, pin},
    sync::{Mutex, MutexGuard, PoisonError},
    task::{Poll, ready},
};

use futures_util::{FutureExt, TryFutureExt};
use serde::{Deserialize, de::Error};

use crate::platform::{Instant, sleep_until, unconstrained};

/// Locks a mutex even if it is poisoned. The panic was reported where it happened, and must not
/// fail every later call too.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a host is `localhost` or a loopback address. An IPv6 address may be in brackets, as in a
/// URL. No name is resolved.
pub fn is_loopback_host(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

/// A number that cannot be guessed.
pub fn random() -> u64 {
    getrandom::u64().expect("the operating system gives random numbers")
}

/// The message of a panic that [`catch_panic`] has caught.
#[derive(Debug)]
pub struct Panicked(String);

/// Turns a panic in `work` into an error. It goes around all of the user's code.
pub fn catch_panic<F: Future>(work: F) -> impl Future<Output = Result<F::Output, Panicked>> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .map_err(Panicked::from)
}

impl From<Box<dyn Any + Send>> for Panicked {
    fn from(payload: Box<dyn Any + Send>) -> Self {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or_else(|| payload.downcast_ref::<&str>().copied());
        Self(message.unwrap_or("(no message)").to_owned())
    }
}

impl fmt::Display for Panicked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "panicked: {}", self.0)
    }
}

impl std::error::Error for Panicked {}

/// The output of `work`, or `None` at the deadline. Most work is ready at once, so the clock is read
/// and a timer made only when it has to wait.
pub fn with_deadline<T>(
    deadline: impl Fn() -> Instant,
    mut work: Pin<&mut impl Future<Output = T>>,
) -> impl Future<Output = Option<T>> {
    let mut timer = None;
    poll_fn(move |cx| {
        if let Poll::Ready(output) = work.as_mut().poll(cx) {
            return Poll::Ready(Some(output));
        }
        let timer = timer.get_or_insert_with(|| Box::pin(sleep_until(deadline())));
        // If the work uses up tokio's cooperative budget on every poll, the timer fires only when
        // it is unconstrained.
        ready!(pin!(unconstrained(timer.as_mut())).poll(cx));
        Poll::Ready(None)
    })
}

/// The first 200 bytes of a caller's text, for an error message or a log line.
pub fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}

/// The first sentence of a description, on one line.
pub fn first_sentence(text: &str) -> String {
    let paragraph = text.split("\n\n").next().unwrap_or_default();
    let paragraph = paragraph.replace('\n', " ");
    let mut ends = paragraph.match_indices(". ").map(|(at, _)| at + 1);
    let end = ends.find(|&end| {
        let (before, after) = paragraph.split_at(end);
        let is_abbreviation = ["e.g.", "i.e.", " vs."]
            .iter()
            .any(|it| before.ends_with(it));
        !is_abbreviation && !after.trim_start().starts_with(char::is_lowercase)
    });
    paragraph[..end.unwrap_or(paragraph.len())]
        .trim()
        .to_owned()
}

/// Parses JSON from bytes. Use it instead of `serde_json::from_slice`, which would compile each
/// type's deserialiser a second time.
pub fn decode<'a, T: Deserialize<'a>>(json: &'a [u8]) -> serde_json::Result<T> {
    serde_json::from_str(std::str::from_utf8(json).map_err(Error::custom)?)
}

/// The path of one domain's endpoint, or with `None` of the one for all domains.
pub fn endpoint_path(base_path: &str, domain: Option<&str>) -> String {
    match domain {
        Some(domain) => format!("{base_path}/{domain}/mcp"),
        None => format!("{base_path}/mcp"),
    }
}
