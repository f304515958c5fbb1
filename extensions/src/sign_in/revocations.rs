//! The grants that have ended while their access tokens may still be in date.
//!
//! They are one record, and each process keeps a copy. A call that finds the copy [`REFRESH_AGE`] old has it
//! read again in the background, and one that finds it [`MAX_AGE`] old waits for that. So a busy server
//! never waits, and an idle one leaves the store alone.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use toolrack_core::{Caller, platform::Instant, util::lock};

use super::{
    failure::{Failure, log_unavailable},
    records::{Records, Stored},
    single_flight::SingleFlight,
};
use crate::cipher::{from_now, now};

pub(super) const ACCESS_TOKEN_LIFETIME: Duration = Duration::from_secs(60 * 60);
/// The margin is for a refresh that was under way, and for clocks that differ.
const RETENTION: Duration = Duration::from_secs(ACCESS_TOKEN_LIFETIME.as_secs() + 10 * 60);
pub(super) const MAX_AGE: Duration = Duration::from_secs(30);
const REFRESH_AGE: Duration = Duration::from_secs(20);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// By the grant's id, when it can be forgotten.
#[derive(Default, Serialize, Deserialize)]
struct Revoked(BTreeMap<String, u64>);

impl Stored for Revoked {
    const KIND: &'static str = "sign_in_revoked";
    const IS_SEALED: bool = false;
    const IS_LIMITED: bool = false;

    fn ttl(&self) -> Duration {
        RETENTION
    }
}

pub(super) struct Revocations {
    records: Arc<Records>,
    copy: Mutex<LocalCopy>,
    reading: SingleFlight<()>,
}

#[derive(Default)]
struct LocalCopy {
    grants: HashSet<String>,
    /// By the id of a grant that is in use here, a caller whose revocation reaches all of that grant's
    /// callers, and when the last of their tokens expires.
    watched: HashMap<String, (Caller, u64)>,
    /// When the read or the write that gave them began.
    as_of: Option<Instant>,
    updated_at: Option<Instant>,
    failed_at: Option<Instant>,
}

impl Revocations {
    pub fn new(records: Arc<Records>) -> Arc<Self> {
        Arc::new(Self {
            records,
            copy: Mutex::default(),
            reading: SingleFlight::default(),
        })
    }

    /// Makes the subscriptions of `caller` end when this process learns that `grant` is revoked.
    pub fn watch(&self, grant: &str, caller: Caller, expires_at: u64) -> Caller {
        let mut copy = lock(&self.copy);
        let watched = copy.watched.entry(grant.to_owned());
        let (first, until) = watched.or_insert_with(|| (caller.clone().revocable(), expires_at));
        *until = expires_at.max(*until);
        caller.revocable_with(first)
    }

    /// `None` if the copy is too old to tell.
    pub fn contains_now(self: &Arc<Self>, grant: &str) -> Option<bool> {
        let copy = lock(&self.copy);
        let age = copy.as_of?.elapsed();
        let is_revoked = copy.grants.contains(grant);
        drop(copy);
        if age >= REFRESH_AGE {
            drop(self.start_read());
        }
        (age < MAX_AGE).then_some(is_revoked)
    }

    pub async fn contains(self: &Arc<Self>, grant: &str) -> Result<bool, Failure> {
        let unreadable = || Failure::Unavailable("revocations cannot be read".into());
        // The first read may have begun long ago, in a process that is frozen between requests.
        for _ in 0..2 {
            if let Some(is_revoked) = self.contains_now(grant) {
                return Ok(is_revoked);
            }
            self.start_read().ok_or_else(unreadable)?.await?;
        }
        self.contains_now(grant).ok_or_else(unreadable)
    }

    /// `None` just after a failure, so that a store which is down is not asked by every call.
    fn start_read(self: &Arc<Self>) -> Option<impl Future<Output = Result<(), Failure>> + use<>> {
        let failed_at = lock(&self.copy).failed_at;
        if failed_at.is_some_and(|at| at.elapsed() < PAUSE_AFTER_FAILURE) {
            return None;
        }
        Some(self.reading.run(String::new(), self.clone().read().boxed()))
    }

    async fn read(self: Arc<Self>) -> Result<(), Failure> {
        let started = Instant::now();
        match self.records.get(&Revoked::key("", "")).await {
            Ok(found) => {
                self.keep(found.value.unwrap_or_default(), started);
                Ok(())
            }
            Err(failure) => {
                lock(&self.copy).failed_at = Some(Instant::now());
                log_unavailable(&failure.clone().into_text());
                Err(failure)
            }
        }
    }

    pub async fn add(&self, grants: &[String]) -> Result<(), Failure> {
        let started = Instant::now();
        let add = |revoked: Option<Revoked>| {
            let mut revoked = revoked.unwrap_or_default();
            revoked.0.retain(|_, until| now() < *until);
            let added = grants.iter().map(|id| (id.clone(), from_now(RETENTION)));
            revoked.0.extend(added);
            Ok(Some(revoked))
        };
        let revoked = self.records.update(&Revoked::key("", ""), add).await?;
        self.keep(revoked.unwrap_or_default(), started);
        Ok(())
    }

    fn keep(&self, revoked: Revoked, started: Instant) {
        let mut copy = lock(&self.copy);
        // Of two operations that overlap, either may have seen the newer list. So the copy is replaced
        // only by one that began after the other had ended.
        if copy.updated_at.is_none_or(|updated| updated < started) {
            copy.grants.clear();
        }
        let now = now();
        copy.watched.retain(|grant, (caller, until)| {
            if revoked.0.contains_key(grant) {
                caller.revoke();
            }
            now < *until
        });
        copy.grants.extend(revoked.0.into_keys());
        copy.as_of = copy.as_of.max(Some(started));
        copy.updated_at = Some(Instant::now());
    }
}
