//! How long a connection waits for a request: for its first byte, and then for the rest of its headers.

use std::{
    pin::{Pin, pin},
    task::{Context, Poll},
    time::Duration,
};

use crate::platform::{Instant, Sleep, sleep_until, unconstrained};

pub(super) struct Patience {
    for_headers: Duration,
    between_requests: Duration,
    has_headers_begun: bool,
    /// It is worked out only once there is a wait.
    deadline: Option<Instant>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Patience {
    /// A new connection must speak as soon as headers must.
    pub fn new(for_headers: Duration, between_requests: Duration) -> Self {
        Self {
            for_headers,
            between_requests,
            has_headers_begun: false,
            deadline: Some(Instant::now() + for_headers),
            timer: None,
        }
    }

    pub fn has_headers_begun(&self) -> bool {
        self.has_headers_begun
    }

    pub fn note_headers(&mut self) {
        if !self.has_headers_begun {
            (self.has_headers_begun, self.deadline) = (true, None);
        }
    }

    pub fn note_request(&mut self) {
        (self.has_headers_begun, self.deadline) = (false, None);
    }

    /// Always from the same task, whose waker the timer keeps.
    pub fn poll_run_out(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let limit = match self.has_headers_begun {
            true => self.for_headers,
            false => self.between_requests,
        };
        let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + limit);
        // A timer that fires too soon is set again, so a busy connection seldom touches it.
        if (self.timer.as_ref()).is_some_and(|set| !set.is_elapsed() && set.deadline() <= deadline)
        {
            return Poll::Pending;
        }
        let timer = self.timer.insert(Box::pin(sleep_until(deadline)));
        pin!(unconstrained(timer)).poll(cx)
    }
}
