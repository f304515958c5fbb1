use std::{
    error::Error,
    fmt,
    pin::{Pin, pin},
    task::{Context, Poll},
    time::{Duration, SystemTime},
};

use futures_util::future::{Either, select};
use web_time::Instant;

use super::scope::Timer;

/// Longer durations are cut to this, so that adding them to an instant cannot overflow.
const MAX_DURATION: Duration = Duration::from_secs(30 * 365 * 86_400);

/// The date and time.
pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(js_sys::Date::now() as u64)
}

/// Waits for `duration`.
pub fn sleep(duration: Duration) -> Sleep {
    sleep_until(after(duration))
}

/// Waits until `deadline`.
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep {
        deadline,
        timer: None,
    }
}

/// The output of `future`, unless it takes longer than `duration`.
pub fn timeout<F: IntoFuture>(
    duration: Duration,
    future: F,
) -> impl Future<Output = Result<F::Output, Elapsed>> {
    timeout_at(after(duration), future)
}

/// The output of `future`, unless `deadline` comes first.
pub fn timeout_at<F: IntoFuture>(
    deadline: Instant,
    future: F,
) -> impl Future<Output = Result<F::Output, Elapsed>> {
    let future = future.into_future();
    async move {
        match select(pin!(future), sleep_until(deadline)).await {
            Either::Left((output, _)) => Ok(output),
            Either::Right(_) => Err(Elapsed(())),
        }
    }
}

fn after(duration: Duration) -> Instant {
    Instant::now() + duration.min(MAX_DURATION)
}

/// The future of [`sleep`] and [`sleep_until`].
#[must_use]
pub struct Sleep {
    deadline: Instant,
    timer: Option<Timer>,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        // The timer is set again on each poll, since another request may be polling this future by
        // now.
        self.timer =
            (Instant::now() < self.deadline).then(|| Timer::set(self.deadline, cx.waker().clone()));
        match self.timer {
            Some(_) => Poll::Pending,
            None => Poll::Ready(()),
        }
    }
}

/// The time ran out.
#[derive(Debug, PartialEq, Eq)]
pub struct Elapsed(());

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("deadline has elapsed")
    }
}

impl Error for Elapsed {}
