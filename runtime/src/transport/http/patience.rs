//! How long a connection waits for a request: for its first byte, and then for the rest of its headers.

use std::{
    pin::{Pin, pin},
    task::{Context, Poll},
    time::Duration,
};

use toolrack_core::platform::{CoarseInstant, Sleep, sleep, unconstrained};

pub(super) struct Patience {
    for_headers: Duration,
    between_requests: Duration,
    has_headers_begun: bool,
    limit: Duration,
    /// The clock is read only once there is a wait.
    since: Option<CoarseInstant>,
    /// With the limit that it was set for.
    timer: Option<(Pin<Box<Sleep>>, Duration)>,
}

impl Patience {
    /// A new connection must speak as soon as headers must.
    pub fn new(for_headers: Duration, between_requests: Duration) -> Self {
        Self {
            for_headers,
            between_requests,
            has_headers_begun: false,
            limit: for_headers,
            since: None,
            timer: None,
        }
    }

    pub fn has_headers_begun(&self) -> bool {
        self.has_headers_begun
    }

    pub fn note_headers(&mut self) {
        if !self.has_headers_begun {
            (self.has_headers_begun, self.limit, self.since) = (true, self.for_headers, None);
        }
    }

    pub fn note_request(&mut self) {
        (self.has_headers_begun, self.limit, self.since) = (false, self.between_requests, None);
    }

    /// Always from the same task, whose waker the timer keeps.
    pub fn poll_run_out(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let since = *self.since.get_or_insert_with(CoarseInstant::now);
        // An earlier wait's timer fires too soon and is set again, so a busy connection seldom touches it.
        if let Some((timer, set_for)) = &self.timer
            && !timer.is_elapsed()
            && *set_for <= self.limit
        {
            return Poll::Pending;
        }
        let Some(left) = self.limit.checked_sub(since.elapsed()) else {
            return Poll::Ready(());
        };
        let (timer, _) = self.timer.insert((Box::pin(sleep(left)), self.limit));
        pin!(unconstrained(timer)).poll(cx)
    }
}
