//! When to ask an embeddings API that has failed, and when to tell the operator.

use std::time::Duration;

use toolrack_core::platform::Instant;

const FIRST_DELAY: Duration = Duration::from_secs(1);
const MAX_DELAY: Duration = Duration::from_secs(30);
/// An API that fails on and off is reported no more often than this.
const MIN_WARNING_INTERVAL: Duration = Duration::from_secs(600);

/// The waits between the attempts during an outage.
pub(super) struct Backoff(Duration);

impl Backoff {
    pub fn new() -> Self {
        Self(FIRST_DELAY)
    }

    pub fn next_delay(&mut self) -> Duration {
        let delay = self.0;
        self.0 = MAX_DELAY.min(delay * 2);
        delay
    }
}

#[derive(Default)]
pub(super) struct Health {
    /// While queries fail, when the next may be sent.
    outage: Option<(Instant, Backoff)>,
    last_warning: Option<Instant>,
    /// Whether the last thing that the log said is that the API fails.
    is_reported: bool,
}

impl Health {
    /// Whether a search may send its queries. During an outage, one search at a time does.
    pub fn admit_query(&mut self, timeout: Duration) -> bool {
        let Some((retry_at, backoff)) = &mut self.outage else {
            return true;
        };
        let now = Instant::now();
        let is_due = now >= *retry_at;
        if is_due {
            *retry_at = now + timeout + backoff.next_delay();
        }
        is_due
    }

    pub fn query_failed(&mut self, error: &anyhow::Error) {
        self.outage.get_or_insert_with(|| {
            let mut backoff = Backoff::new();
            (Instant::now() + backoff.next_delay(), backoff)
        });
        self.warn(error);
    }

    pub fn query_succeeded(&mut self) {
        self.outage = None;
        if std::mem::take(&mut self.is_reported) {
            tracing::info!(target: "toolrack", "the embeddings API works again");
        }
    }

    /// Logs a failure, unless the log has told of this outage or of a recent one.
    pub fn warn(&mut self, error: &anyhow::Error) {
        let is_recent = (self.last_warning).is_some_and(|at| at.elapsed() < MIN_WARNING_INTERVAL);
        if self.is_reported || is_recent {
            return;
        }
        self.is_reported = true;
        self.last_warning = Some(Instant::now());
        let error = format!("{error:#}");
        tracing::warn!(target: "toolrack", error, "the embeddings API fails, so tool search ranks by words alone (MCP_EMBEDDINGS_URL)");
    }
}
