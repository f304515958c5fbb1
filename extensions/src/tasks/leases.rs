//! The records that this process holds. One task renews all their leases at once, and tells the other
//! replicas of their progress as it does.
//!
//! Two processes must never run one call at once. So a function is polled only while this process's
//! own clocks say that its lease cannot have lapsed. After that it waits for a renewal, and is dropped
//! if none comes within a grace.

use std::{
    collections::HashMap,
    future::poll_fn,
    sync::{Arc, Mutex, OnceLock},
    task::Poll,
    time::{Duration, SystemTime},
};

use futures_util::{FutureExt, future::BoxFuture, task::AtomicWaker};
use tokio::sync::SetOnce;
use toolrack_core::{
    platform::{Instant, now, sleep, spawn},
    store::{Key, Renewal, Store, StoreErrorKind, Version},
    util::lock,
};

use super::{
    channel::TaskChannel,
    entry::TaskEntry,
    task::{Progress, RunId, State},
};

/// How long a record stays with a process that has stopped renewing it.
pub(super) const LEASE_DURATION: Duration = Duration::from_secs(15);
/// This is also how another replica's cancellation is found.
pub(super) const RENEWAL_INTERVAL: Duration = Duration::from_secs(3);
pub(super) const RETRY_DELAY: Duration = Duration::from_secs(1);
/// A function stops a little early, since clocks run at slightly different rates.
const SURE_DURATION: Duration = Duration::from_secs(13);
/// How long a function waits for a renewal. It is then dropped, since it may hold locks.
const GRACE: Duration = Duration::from_secs(45);

pub(super) struct Leases {
    store: Arc<dyn Store>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    by_key: HashMap<Key, Arc<Lease>>,
    is_renewing: bool,
}

pub(super) struct Lease {
    pub run: RunId,
    /// It is set when the function starts.
    pub channel: OnceLock<Arc<TaskChannel>>,
    pub stop: SetOnce<Stop>,
    key: Key,
    holder: Version,
    state: Mutex<LeaseState>,
    paused: AtomicWaker,
}

struct LeaseState {
    entry: TaskEntry,
    /// When the write that last confirmed the lease was sent.
    confirmed: Moment,
    /// Since when it has been too old, and the store has failed to renew it.
    failing_since: Option<Instant>,
}

/// Why a holder must stop its function.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    Cancelled,
    /// The record is no longer its own, or the grace is over.
    Lost,
}

/// How a renewal went.
#[derive(Clone, Copy, PartialEq)]
enum Renewed {
    All,
    /// A store passes over a record that is being written, as that of a task with many steps often is.
    NotAll,
    Failed,
}

/// A time on both clocks, since the monotonic one stands still while a machine is suspended.
#[derive(Clone, Copy)]
pub(super) struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), now())
    }

    pub fn elapsed(self) -> Duration {
        let on_the_wall = now().duration_since(self.1).unwrap_or_default();
        self.0.elapsed().max(on_the_wall)
    }
}

impl Leases {
    pub fn new(store: Arc<dyn Store>) -> Arc<Self> {
        let held = Mutex::default();
        Arc::new(Self { store, held })
    }

    /// Renews the lease that `run` took on `entry`, no earlier than `taken`, until it is released.
    pub fn hold(self: &Arc<Self>, entry: &TaskEntry, run: RunId, taken: Moment) -> Arc<Lease> {
        let lease = Arc::new(Lease {
            run,
            channel: OnceLock::new(),
            stop: SetOnce::new(),
            key: entry.key.clone(),
            holder: entry.lease.as_ref().map_or(entry.version, |it| it.holder),
            state: Mutex::new(LeaseState {
                entry: entry.clone(),
                confirmed: taken,
                failing_since: None,
            }),
            paused: AtomicWaker::new(),
        });
        lease.check(Some(entry));
        let mut held = lock(&self.held);
        if let Some(earlier) = held.by_key.insert(entry.key.clone(), lease.clone()) {
            let _ = earlier.stop.set(Stop::Lost);
        }
        if !std::mem::replace(&mut held.is_renewing, true) {
            spawn(self.clone().renew_while_held().boxed());
        }
        lease
    }

    pub fn release(&self, lease: &Lease) {
        let by_key = &mut lock(&self.held).by_key;
        if by_key.get(&lease.key).is_some_and(|it| it.run == lease.run) {
            by_key.remove(&lease.key);
        }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Lease>> {
        lock(&self.held).by_key.get(key).cloned()
    }

    async fn renew_while_held(self: Arc<Self>) {
        let mut last = Renewed::All;
        loop {
            let pause = match last {
                Renewed::All => RENEWAL_INTERVAL,
                Renewed::NotAll | Renewed::Failed => RETRY_DELAY,
            };
            sleep(pause).await;
            let leases: Vec<_> = {
                let mut held = lock(&self.held);
                held.is_renewing = !held.by_key.is_empty();
                if !held.is_renewing {
                    return;
                }
                // Most calls are short, and end before they need a renewal.
                let is_due = |lease: &&Arc<Lease>| lease.age() >= RETRY_DELAY;
                held.by_key.values().filter(is_due).cloned().collect()
            };
            if !leases.is_empty() {
                last = self.renew(leases, last).await;
            }
        }
    }

    async fn renew(&self, leases: Vec<Arc<Lease>>, last: Renewed) -> Renewed {
        let renewals: Vec<_> = leases.iter().map(|lease| lease.renewal()).collect();
        let sent = Moment::now();
        let versions = match self.store.renew(&renewals, LEASE_DURATION).await {
            Ok(versions) => versions,
            Err(error) => {
                if last != Renewed::Failed {
                    tracing::warn!(target: "toolrack", %error, "could not renew the leases of running calls; they will pause unless the store is back soon");
                }
                // While a store is locked nobody can take a call over, so the grace does not run.
                if error.kind() != StoreErrorKind::Busy {
                    leases.iter().for_each(|lease| lease.note_failure());
                }
                return Renewed::Failed;
            }
        };
        let mut renewed = Renewed::All;
        for (lease, version) in leases.into_iter().zip(versions) {
            match version {
                Some(_) => lease.confirm(sent),
                None => lease.note_failure(),
            }
            if version.is_none() && !lease.stop.initialized() {
                renewed = Renewed::NotAll;
            }
            if version != Some(lock(&lease.state).entry.version) {
                spawn(read_again(self.store.clone(), lease).boxed());
            }
        }
        renewed
    }
}

/// Finds out who has written a held record. If this fails, the next renewal tries again.
async fn read_again(store: Arc<dyn Store>, lease: Arc<Lease>) {
    if let Ok(record) = store.get(&lease.key).await {
        let entry = record.and_then(|record| TaskEntry::read(lease.key.clone(), record).ok());
        lease.check(entry.as_ref());
    }
}

impl Lease {
    /// The record with the latest progress, unless somebody may have taken it over.
    pub fn entry(&self) -> Option<TaskEntry> {
        let is_current = self.is_sure() && self.stop.get() != Some(&Stop::Lost);
        let mut entry = is_current.then(|| lock(&self.state).entry.clone())?;
        if entry.task.is_held_by(self.run) {
            entry.progress = self.progress().or(entry.progress);
        }
        Some(entry)
    }

    /// Takes the record as this process has just written it.
    pub fn update(&self, entry: &TaskEntry) {
        lock(&self.state).entry = entry.clone();
        self.check(Some(entry));
    }

    /// Stops the function if the record says so.
    pub fn check(&self, entry: Option<&TaskEntry>) {
        let stop = match entry.map(|entry| &entry.task.state) {
            Some(State::Running(work)) if work.run == self.run => return,
            Some(State::Cancelling(work)) if work.run == self.run => Stop::Cancelled,
            _ => Stop::Lost,
        };
        let _ = self.stop.set(stop);
    }

    /// Polls `work` only while the lease is sure.
    pub async fn fence<T>(self: Arc<Self>, mut work: BoxFuture<'static, T>) -> T {
        poll_fn(|cx| {
            self.paused.register(cx.waker());
            if self.is_sure() {
                work.as_mut().poll(cx)
            } else {
                Poll::Pending
            }
        })
        .await
    }

    fn age(&self) -> Duration {
        lock(&self.state).confirmed.elapsed()
    }

    fn is_sure(&self) -> bool {
        self.age() < SURE_DURATION
    }

    fn progress(&self) -> Option<Progress> {
        self.channel.get()?.progress()
    }

    fn renewal(&self) -> Renewal {
        let note = self.progress().and_then(|it| serde_json::to_vec(&it).ok());
        Renewal {
            key: self.key.clone(),
            holder: self.holder,
            note: note.unwrap_or_default(),
        }
    }

    fn confirm(&self, sent: Moment) {
        let mut state = lock(&self.state);
        state.confirmed = sent;
        state.failing_since = None;
        self.paused.wake();
    }

    fn note_failure(&self) {
        if self.is_sure() {
            return;
        }
        let mut state = lock(&self.state);
        if state
            .failing_since
            .get_or_insert_with(Instant::now)
            .elapsed()
            > GRACE
        {
            let _ = self.stop.set(Stop::Lost);
        }
    }
}
