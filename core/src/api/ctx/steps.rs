//! Slow work in several parts: side by side, with progress, and a result even if time runs out.

use std::{
    pin::pin,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use futures_util::future::{Either, join_all, select};

use super::Ctx;
use crate::platform::{Instant, sleep_until};

/// Counts a call's finished steps, and reports each as progress.
#[derive(Debug)]
pub struct Steps<'a> {
    ctx: &'a Ctx,
    total: usize,
    done: AtomicUsize,
}

impl Steps<'_> {
    /// Runs the jobs side by side, each as one step, and keeps their order. Nothing is spawned, so
    /// a cancelled call stops them all.
    pub fn all<F: Future>(
        &self,
        message: &'static str,
        jobs: Vec<F>,
    ) -> impl Future<Output = Vec<F::Output>> {
        join_all(jobs.into_iter().map(move |job| async move {
            let outcome = job.await;
            self.ctx
                .progress(self.done.fetch_add(1, Relaxed) + 1, self.total, message);
            outcome
        }))
    }
}

impl Ctx {
    /// Starts to count `total` steps of progress.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # let ctx = toolrack::testing::TestCtx::new().build();
    /// async fn count_letters(word: &str) -> usize {
    ///     word.len()
    /// }
    ///
    /// let jobs = vec![count_letters("tea"), count_letters("coffee")];
    /// assert_eq!(ctx.steps(jobs.len()).all("Counting", jobs).await, [3, 6]);
    /// # }
    /// ```
    pub fn steps(&self, total: usize) -> Steps<'_> {
        Steps {
            ctx: self,
            total,
            done: AtomicUsize::new(0),
        }
    }

    /// Gives up on `work` when only `reserve` is left before the [deadline](Self::deadline), so
    /// that the tool can still return what it has.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # use std::{future::pending, time::Duration};
    /// let ctx = toolrack::testing::TestCtx::new().with_timeout(Duration::from_secs(60)).build();
    /// assert_eq!(ctx.in_time(Duration::from_secs(1), async { 7 }).await, Some(7));
    /// assert_eq!(ctx.in_time(Duration::from_secs(60), pending::<u32>()).await, None);
    /// # }
    /// ```
    pub async fn in_time<T>(&self, reserve: Duration, work: impl Future<Output = T>) -> Option<T> {
        let cutoff = self
            .deadline()
            .checked_sub(reserve)
            .filter(|&cutoff| Instant::now() < cutoff)?;
        // The timer is polled first. Otherwise queued work would start in the slots that timed-out
        // work has freed.
        match select(pin!(sleep_until(cutoff)), pin!(work)).await {
            Either::Left(_) => None,
            Either::Right((value, _)) => Some(value),
        }
    }

    /// How long the call has been running.
    pub fn elapsed(&self) -> Duration {
        self.call.started().elapsed()
    }
}
