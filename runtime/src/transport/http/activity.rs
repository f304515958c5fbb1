//! What each connection is doing, so that a full server can close one to make room for a new one.
//!
//! | A connection is | While | It is evicted |
//! |---|---|---|
//! | Idle | Its last reply has been sent, and the head of its next request is not complete | First, the oldest first |
//! | Stalled | The server waits for its client to send a request's body, or to read a reply | If none is idle |
//! | Busy | Anything else | Never |
//!
//! The connection's task reports each change to its [`Activity`], and the accept loop evicts through
//! [`Connections`]. Both take the activity's lock, so no handler starts on an evicted connection.

use std::{
    mem::take,
    pin::Pin,
    sync::{Arc, Mutex, Weak},
    task::{Context, Poll},
    time::Duration,
};

use http_body::{Body, Frame, SizeHint};
use tokio::{sync::OwnedSemaphorePermit, task::JoinHandle, time::Instant};
use toolrack_core::util::lock;

/// A new connection has this long to send its request before it can be evicted.
const FIRST_REQUEST_GRACE: Duration = Duration::from_millis(500);
/// A stall must have lasted this long before its connection can be evicted.
const STALL_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Activity(Mutex<State>);

struct State {
    stage: Stage,
    /// Since when the client has been behind with reading. A flush clears it.
    write_blocked_since: Option<Instant>,
    has_new_request: bool,
    /// An upgraded connection keeps its permit here until it closes.
    upgrade_permit: Option<OwnedSemaphorePermit>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Waiting for a request. The connection can be evicted from this instant on.
    Idle(Instant),
    /// A handler is running, or the body of its response is being produced.
    Handling,
    /// The handler has been waiting for the request's body since this instant.
    WaitingForBody(Instant),
    /// hyper has the whole response, and has not flushed it yet.
    Flushing,
    Evicted,
}

impl Activity {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            stage: Stage::Idle(Instant::now() + FIRST_REQUEST_GRACE),
            write_blocked_since: None,
            has_new_request: false,
            upgrade_permit: None,
        })))
    }

    /// Returns `None` if the connection has been evicted.
    pub fn begin_request(self: &Arc<Self>) -> Option<RequestGuard> {
        let mut state = lock(&self.0);
        if state.stage == Stage::Evicted {
            return None;
        }
        state.stage = Stage::Handling;
        state.has_new_request = true;
        Some(RequestGuard(self.clone()))
    }

    /// Whether a request has begun since the last call.
    pub fn take_new_request(&self) -> bool {
        take(&mut lock(&self.0).has_new_request)
    }

    pub fn hold_upgrade_permit(&self, permit: OwnedSemaphorePermit) {
        lock(&self.0).upgrade_permit = Some(permit);
    }

    pub fn note_write_blocked(&self) {
        let mut state = lock(&self.0);
        state.write_blocked_since.get_or_insert_with(Instant::now);
    }

    pub fn note_flushed(&self) {
        let mut state = lock(&self.0);
        state.write_blocked_since = None;
        if state.stage == Stage::Flushing {
            state.stage = Stage::Idle(Instant::now());
        }
    }

    pub fn is_write_blocked(&self) -> bool {
        lock(&self.0).write_blocked_since.is_some()
    }

    pub fn is_idle(&self) -> bool {
        matches!(lock(&self.0).stage, Stage::Idle(_))
    }

    /// Changes the stage, if a request is being handled. Returns false if the connection has been
    /// evicted.
    fn advance(&self, next: Stage) -> bool {
        let mut state = lock(&self.0);
        if let Stage::Handling | Stage::WaitingForBody(_) = state.stage {
            state.stage = next;
        }
        state.stage != Stage::Evicted
    }

    /// Returns false if the connection has become busy in the meantime.
    fn evict(&self, now: Instant) -> bool {
        let mut state = lock(&self.0);
        let can_evict = state.eviction_order(now).is_some();
        if can_evict {
            state.stage = Stage::Evicted;
        }
        can_evict
    }
}

impl State {
    /// The lowest is evicted first. `None` if the connection cannot be evicted now.
    fn eviction_order(&self, now: Instant) -> Option<(bool, Instant)> {
        let (is_stalled, from) = match (self.stage, self.write_blocked_since) {
            (Stage::WaitingForBody(since), _) | (_, Some(since)) => (true, since + STALL_GRACE),
            (Stage::Idle(from), None) => (false, from),
            _ => return None,
        };
        (from <= now).then_some((is_stalled, from))
    }
}

/// Keeps a connection busy. It is dropped with the body of the response.
pub(super) struct RequestGuard(Arc<Activity>);

impl Drop for RequestGuard {
    fn drop(&mut self) {
        self.0.advance(Stage::Flushing);
    }
}

/// A request's body that marks its connection as stalled while the handler waits for it.
pub(super) struct TrackedBody<B> {
    body: B,
    activity: Arc<Activity>,
    /// A stall counts from the first wait, so that a body which trickles in is a stall too.
    first_wait: Option<Instant>,
}

impl<B> TrackedBody<B> {
    pub fn new(body: B, activity: Arc<Activity>) -> Self {
        Self {
            body,
            activity,
            first_wait: None,
        }
    }
}

impl<B: Body + Unpin> Body for TrackedBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        if frame.is_pending() {
            let since = *self.first_wait.get_or_insert_with(Instant::now);
            self.activity.advance(Stage::WaitingForBody(since));
        } else if self.first_wait.is_some() && !self.activity.advance(Stage::Handling) {
            // The connection's task is about to be aborted, so the call must not start.
            return Poll::Pending;
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl<B> Drop for TrackedBody<B> {
    fn drop(&mut self) {
        if self.first_wait.is_some() {
            self.activity.advance(Stage::Handling);
        }
    }
}

/// The tasks of a listener's connections, including some that have ended.
#[derive(Default)]
pub(super) struct Connections(Vec<(Weak<Activity>, JoinHandle<()>)>);

impl Connections {
    pub fn add(&mut self, activity: &Arc<Activity>, task: JoinHandle<()>) {
        if self.0.len() == self.0.capacity() {
            self.remove_finished();
            // Leaving as much room as there are entries makes a sweep's cost constant for each addition.
            self.0.reserve(self.0.len());
        }
        self.0.push((Arc::downgrade(activity), task));
    }

    /// Closes the first connection that can be evicted, if there is one, and waits until it is gone.
    pub async fn evict_one(&mut self) {
        self.remove_finished();
        let now = Instant::now();
        while let Some((index, activity)) = self.first_to_evict(now) {
            if activity.evict(now) {
                let (_, task) = self.0.swap_remove(index);
                task.abort();
                let _ = task.await;
                return;
            }
        }
    }

    fn first_to_evict(&self, now: Instant) -> Option<(usize, Arc<Activity>)> {
        let entries = self.0.iter().enumerate();
        let candidates = entries.filter_map(|(index, (activity, _))| {
            let activity = activity.upgrade()?;
            let order = lock(&activity.0).eviction_order(now)?;
            Some((order, index, activity))
        });
        let (_, index, activity) = candidates.min_by_key(|(order, ..)| *order)?;
        Some((index, activity))
    }

    fn remove_finished(&mut self) {
        self.0.retain(|(_, task)| !task.is_finished());
    }
}
