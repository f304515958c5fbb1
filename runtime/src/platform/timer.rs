use std::{
    future::poll_fn,
    pin::{Pin, pin},
    task::{Poll, ready},
    time::Duration,
};

use super::target::{Instant, sleep, sleep_until, unconstrained};

/// The output of `work`, or `None` at the deadline. Most work is ready at once, so the clock is read
/// and a timer made only when it has to wait.
pub(crate) fn before<T>(
    deadline: impl Fn() -> Instant,
    mut work: Pin<&mut impl Future<Output = T>>,
) -> impl Future<Output = Option<T>> {
    let mut timer = None;
    poll_fn(move |cx| {
        if let Poll::Ready(output) = work.as_mut().poll(cx) {
            return Poll::Ready(Some(output));
        }
        let timer = timer.get_or_insert_with(|| Box::pin(sleep_until(deadline())));
        // A timer alone never fires while the work uses up the task's budget on every poll.
        ready!(pin!(unconstrained(timer.as_mut())).poll(cx));
        Poll::Ready(None)
    })
}

/// Waits for something that nobody signals, at shutdown. Returns whether it came about in time.
pub(crate) async fn until(deadline: Instant, is_done: impl Fn() -> bool) -> bool {
    while !is_done() {
        if Instant::now() >= deadline {
            return false;
        }
        sleep(Duration::from_millis(2)).await;
    }
    true
}
