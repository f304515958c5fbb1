//! How far a server has got with shutting down, and what it still waits for.

use tokio_util::{
    sync::CancellationToken,
    task::{TaskTracker, task_tracker::TaskTrackerToken},
};

#[derive(Clone, Copy)]
pub enum Phase {
    /// Calls in flight may finish. Questions and listeners end.
    Draining,
    /// The deadline has passed, and the requests that still run are answered with an error.
    Aborting,
}

/// It is cheap to clone.
#[derive(Clone, Default)]
pub struct Lifecycle {
    draining: CancellationToken,
    aborting: CancellationToken,
    work: TaskTracker,
}

impl Lifecycle {
    pub fn has_reached(&self, phase: Phase) -> bool {
        self.token(phase).is_cancelled()
    }

    pub fn reached(&self, phase: Phase) -> impl Future<Output = ()> {
        self.token(phase).cancelled()
    }

    /// Keeps shutdown waiting until it is dropped. Each call holds one, and each unsent message.
    pub fn busy(&self) -> TaskTrackerToken {
        self.work.token()
    }

    /// Resolves once the server is draining and nothing is [`busy`](Self::busy).
    pub(crate) async fn idle(&self) {
        self.work.wait().await;
    }

    pub(crate) fn enter(&self, phase: Phase) {
        self.token(phase).cancel();
        self.work.close();
    }

    fn token(&self, phase: Phase) -> &CancellationToken {
        match phase {
            Phase::Draining => &self.draining,
            Phase::Aborting => &self.aborting,
        }
    }
}
