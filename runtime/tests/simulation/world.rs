//! The replicas of one history, and what befalls them.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use fastrand::Rng;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};
use toolrack::{
    store::{MemoryStore, StoreErrorKind},
    testing::TestClient,
};

use crate::{clients, link::Link, tools};

pub const REPLICAS: usize = 3;
/// This replica lacks the tool `export`.
pub const LACKING: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Fencing {
    Whole,
    WithoutLeases,
    WithoutVersions,
}

#[derive(Debug, Default)]
pub struct Report {
    pub violations: Vec<String>,
    pub outcomes: BTreeSet<&'static str>,
    /// What happened, in order.
    pub events: Vec<String>,
}

pub struct World {
    pub calls: Mutex<tools::Calls>,
    report: Mutex<Report>,
    began: Instant,
    store: Arc<MemoryStore>,
    replicas: Mutex<Vec<Replica>>,
    fencing: Fencing,
}

#[derive(Clone)]
pub struct Replica {
    pub client: TestClient,
    /// A process cannot be killed here. It is cut off for good, and its tools and replies go silent.
    pub has_crashed: Arc<AtomicBool>,
    link: Arc<Link>,
}

pub async fn run(seed: u64, fencing: Fencing) -> Report {
    let mut rng = Rng::with_seed(seed);
    let world = Arc::new(World {
        calls: Mutex::default(),
        report: Mutex::default(),
        began: Instant::now(),
        store: Arc::default(),
        replicas: Mutex::default(),
        fencing,
    });
    for index in 0..REPLICAS {
        let replica = world.start(index, &mut rng).await;
        world.replicas.lock().unwrap().push(replica);
    }
    // Lost replies alone must interrupt nothing.
    let is_mild = rng.u8(..4) == 0;
    let clients: Vec<_> = (0..4)
        .map(|label| clients::run(&world, label, rng.fork()))
        .collect();
    let ended = timeout(Duration::from_secs(900), join_all(clients));
    let (ended, ()) = tokio::join!(ended, world.cause_faults(rng, is_mild));
    if ended.is_err() {
        world.violate("a call never ends".to_owned());
    }
    // Whatever was only paused gets its chance to act.
    sleep(Duration::from_secs(70)).await;
    world.replicas.lock().unwrap().clear();
    let mut report = std::mem::take(&mut *world.report.lock().unwrap());
    let has_interrupted = ["failed", "unknown"]
        .iter()
        .any(|it| report.outcomes.contains(it));
    if is_mild && has_interrupted {
        report
            .violations
            .push("a lost reply interrupts a call".to_owned());
    }
    report
}

impl World {
    pub fn note(&self, event: String) {
        let time = self.began.elapsed();
        self.report
            .lock()
            .unwrap()
            .events
            .push(format!("{time:?} {event}"));
    }

    pub fn violate(&self, violation: String) {
        self.note(violation.clone());
        self.report.lock().unwrap().violations.push(violation);
    }

    pub fn count(&self, outcome: &'static str) {
        self.report.lock().unwrap().outcomes.insert(outcome);
    }

    pub fn replica(&self, index: usize) -> Replica {
        self.replicas.lock().unwrap()[index].clone()
    }

    async fn start(self: &Arc<Self>, index: usize, rng: &mut Rng) -> Replica {
        let link = Link::to(&self.store);
        link.faults().round_trip = Duration::from_millis(rng.u64(1..=80));
        link.faults().pretends_to_renew = self.fencing == Fencing::WithoutLeases;
        link.faults().ignores_versions = self.fencing == Fencing::WithoutVersions;
        let has_crashed = Arc::default();
        let server = tools::server(self, &has_crashed, index != LACKING).store(link.clone());
        Replica {
            client: server.test_client().await.unwrap(),
            has_crashed,
            link,
        }
    }

    async fn cause_faults(self: &Arc<Self>, mut rng: Rng, is_mild: bool) {
        for _ in 0..rng.usize(2..6) {
            sleep(Duration::from_millis(rng.u64(..8000))).await;
            let index = rng.usize(..REPLICAS);
            let Replica {
                client,
                has_crashed,
                link,
            } = self.replica(index);
            let secs = rng.u64(1..70);
            let kind = [StoreErrorKind::InDoubt, StoreErrorKind::Unreachable][rng.usize(..2)];
            let fault = if is_mild { 0 } else { rng.u8(..6) };
            let name = [
                "lost replies",
                "partition",
                "outage",
                "stall",
                "crash",
                "shutdown",
            ];
            self.note(format!(
                "replica {index}: {} ({secs})",
                name[usize::from(fault)]
            ));
            match fault {
                0 => {
                    let delays = [0, rng.u64(..9000)].map(Duration::from_millis);
                    link.faults().unanswered_writes.extend(delays);
                }
                1 => link.cut(secs, kind),
                2 => (0..REPLICAS).for_each(|other| self.replica(other).link.cut(secs, kind)),
                3 => link.faults().stalled_until = Some(Instant::now() + Duration::from_secs(secs)),
                _ => {
                    if fault == 5 {
                        client.server().shutdown().await;
                    }
                    has_crashed.store(true, SeqCst);
                    link.cut(1_000_000, kind);
                    let restarted = self.start(index, &mut rng).await;
                    self.replicas.lock().unwrap()[index] = restarted;
                }
            }
        }
    }
}
