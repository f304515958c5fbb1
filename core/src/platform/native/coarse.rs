use std::time::Duration;

/// An instant that is right to within some milliseconds. It is much quicker to read than an exact
/// one, and runs on while a test has paused tokio's clock.
#[derive(Clone, Copy)]
pub struct CoarseInstant(coarsetime::Instant);

impl CoarseInstant {
    pub fn now() -> Self {
        // `now` would also write to a variable that all threads share.
        Self(coarsetime::Instant::now_without_cache_update())
    }

    /// As a number that fits an atomic. A later instant has a larger one.
    pub fn ticks(self) -> u64 {
        self.0.as_ticks()
    }

    pub fn ticks_after(self, delay: Duration) -> u64 {
        (self.0 + delay.into()).as_ticks()
    }

    pub fn elapsed(self) -> Duration {
        Self::now().0.duration_since(self.0).into()
    }
}
