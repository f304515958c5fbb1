//! Each function counts its own calls, so a caller can never add a label value.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU8, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use super::semaphore::Semaphore;
use crate::api::Outcome;

/// The upper bounds of the latency buckets, in seconds.
pub const LATENCY_BOUNDS: [f64; 13] = [
    0.0001, 0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 300.0,
];

#[derive(Default)]
pub struct FunctionState {
    outcomes: [OnceLock<Box<Histogram>>; Outcome::COUNTED.len()],
    remarks: AtomicU8,
    /// The calls that are running, if it has a `concurrency`.
    pub semaphore: OnceLock<Arc<Semaphore>>,
}

#[derive(Default)]
pub struct Histogram {
    /// The last bucket has no upper bound.
    buckets: [AtomicU64; LATENCY_BOUNDS.len() + 1],
    nanos: AtomicU64,
}

/// What a function's author is told once.
pub enum Warning {
    BlocksItsThread,
    ReturnsTooMuch,
    ReturnsUnsafeInteger,
}

impl FunctionState {
    pub fn record(&self, outcome: Outcome, elapsed: Duration) {
        let Some(histogram) = self.histogram(outcome) else {
            return;
        };
        let seconds = elapsed.as_secs_f64();
        let bucket = LATENCY_BOUNDS.partition_point(|&bound| bound < seconds);
        histogram.buckets[bucket].fetch_add(1, Relaxed);
        histogram
            .nanos
            .fetch_add(elapsed.as_nanos() as u64, Relaxed);
    }

    /// Asking for an outcome's histogram makes it appear, at zero.
    pub fn histogram(&self, outcome: Outcome) -> Option<&Histogram> {
        let index = Outcome::COUNTED
            .iter()
            .position(|&counted| counted == outcome)?;
        Some(self.outcomes[index].get_or_init(Box::default))
    }

    pub fn histograms(&self) -> impl Iterator<Item = (Outcome, &Histogram)> {
        let slots = Outcome::COUNTED.into_iter().zip(&self.outcomes);
        slots.filter_map(|(outcome, slot)| Some((outcome, &**slot.get()?)))
    }

    pub fn has_had(&self, remark: Warning) -> bool {
        self.remarks.load(Relaxed) & (1 << remark as u8) != 0
    }

    pub fn is_first(&self, remark: Warning) -> bool {
        let bit = 1 << remark as u8;
        self.remarks.fetch_or(bit, Relaxed) & bit == 0
    }
}

impl Histogram {
    /// The calls at or under each bound, and then all calls.
    pub fn cumulative_counts(&self) -> [u64; LATENCY_BOUNDS.len() + 1] {
        let mut total = 0;
        self.buckets.each_ref().map(|bucket| {
            total += bucket.load(Relaxed);
            total
        })
    }

    pub fn total_time(&self) -> Duration {
        Duration::from_nanos(self.nanos.load(Relaxed))
    }
}
