//! Gathers the operations that wait at the same time into batches.
//!
//! An operation goes at once if no batch is under way, so batches grow only as the load does. Owners
//! take turns to fill a batch, so one with a long queue holds up no other. An operation that gets no
//! turn in time is shed.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until, timeout},
};
use toolrack_core::{store::StoreError, util::lock};

use super::{
    backend::SqlFuture,
    failure::{Failure, FailureKind},
    pool::STORE_TIMEOUT,
};

/// A batch takes no further operation once it is this large.
const MAX_BATCH_BYTES: usize = 1 << 20;
/// A slower batch was probably connecting, or large.
const MAX_ROUND_TRIP: Duration = Duration::from_millis(100);
/// Tokio's timers have no finer steps.
const MIN_PAUSE: Duration = Duration::from_millis(1);

/// One kind of operation, and how to run a batch of them.
pub(super) trait Operation: Send + Sync + 'static {
    type Input: Send + Sync;
    type Output: Send;
    const MAX_BATCH: usize;

    /// How many batches may be under way at once.
    fn workers(&self) -> usize;

    /// Gives an output for each input, in their order.
    fn run<'a>(&'a self, inputs: Vec<&'a Self::Input>) -> SqlFuture<'a, Vec<Self::Output>>;

    /// The error for an operation that is shed.
    fn why_waiting(&self) -> Failure;

    fn bytes(_input: &Self::Input) -> usize {
        0
    }
}

pub(super) struct Batcher<O: Operation> {
    operation: O,
    queue: Mutex<Queue<O>>,
}

struct Queue<O: Operation> {
    by_owner: HashMap<String, VecDeque<Waiting<O>>>,
    /// The keys of `by_owner`, the next to be served first.
    turns: VecDeque<String>,
    serial: u64,
    workers: usize,
    /// How long the last batch took.
    round_trip: Duration,
    next_start: Instant,
}

struct Waiting<O: Operation> {
    serial: u64,
    input: O::Input,
    reply: oneshot::Sender<Result<O::Output, StoreError>>,
}

impl<O: Operation> Batcher<O> {
    pub fn new(operation: O) -> Arc<Self> {
        let queue = Mutex::new(Queue {
            by_owner: HashMap::new(),
            turns: VecDeque::new(),
            serial: 0,
            workers: 0,
            round_trip: Duration::ZERO,
            next_start: Instant::now(),
        });
        Arc::new(Self { operation, queue })
    }

    pub async fn submit(
        self: &Arc<Self>,
        owner: &str,
        input: O::Input,
    ) -> Result<O::Output, StoreError> {
        let (reply, mut replied) = oneshot::channel();
        let serial = {
            let mut queue = lock(&self.queue);
            if queue.workers < self.operation.workers() {
                queue.workers += 1;
                tokio::spawn(self.clone().work());
            }
            queue.push(owner, input, reply)
        };
        let result = match timeout(STORE_TIMEOUT, &mut replied).await {
            Ok(result) => result,
            Err(_) if lock(&self.queue).withdraw(owner, serial) => {
                return Err(self.operation.why_waiting().into());
            }
            // Its batch has a deadline of its own.
            Err(_) => replied.await,
        };
        result.unwrap_or_else(|_| Err(StoreError::new("the store has stopped")))
    }

    async fn work(self: Arc<Self>) {
        loop {
            let start = lock(&self.queue).next_start(self.operation.workers());
            if start >= Instant::now() + MIN_PAUSE {
                sleep_until(start).await;
            }
            let Some(batch) = lock(&self.queue).next_batch() else {
                return;
            };
            let began = Instant::now();
            self.run(batch).await;
            lock(&self.queue).round_trip = began.elapsed().min(MAX_ROUND_TRIP);
        }
    }

    async fn run(&self, batch: Vec<Waiting<O>>) {
        let mut batches = vec![batch];
        while let Some(mut batch) = batches.pop() {
            let inputs = batch.iter().map(|waiting| &waiting.input).collect();
            match self.operation.run(inputs).await {
                Ok(outputs) => {
                    for (waiting, output) in batch.into_iter().zip(outputs) {
                        drop(waiting.reply.send(Ok(output)));
                    }
                }
                // Halving finds the operation that is at fault, and lets the others through.
                Err(failure) if failure.kind == FailureKind::BadValue && batch.len() > 1 => {
                    batches.push(batch.split_off(batch.len() / 2));
                    batches.push(batch);
                }
                Err(failure) => {
                    for waiting in batch {
                        drop(waiting.reply.send(Err(failure.error.clone())));
                    }
                }
            }
        }
    }
}

impl<O: Operation> Queue<O> {
    fn push(
        &mut self,
        owner: &str,
        input: O::Input,
        reply: oneshot::Sender<Result<O::Output, StoreError>>,
    ) -> u64 {
        self.serial += 1;
        let serial = self.serial;
        let own = self.by_owner.entry(owner.to_owned()).or_insert_with(|| {
            self.turns.push_back(owner.to_owned());
            VecDeque::new()
        });
        own.push_back(Waiting {
            serial,
            input,
            reply,
        });
        serial
    }

    /// Takes an operation out of the queue, and returns false if it has left already.
    fn withdraw(&mut self, owner: &str, serial: u64) -> bool {
        self.by_owner.get_mut(owner).is_some_and(|own| {
            let place = own.binary_search_by_key(&serial, |waiting| waiting.serial);
            place.is_ok_and(|place| own.remove(place).is_some())
        })
    }

    /// When a worker may take its next batch. Workers start evenly spread over a round trip. If they
    /// all left together, what comes just after them would wait for a whole one.
    fn next_start(&mut self, max_workers: usize) -> Instant {
        let now = Instant::now();
        if self.by_owner.values().all(VecDeque::is_empty) {
            return now;
        }
        let is_alone = self.workers == 1;
        let start = if is_alone {
            now
        } else {
            self.next_start.max(now)
        };
        self.next_start = start + self.round_trip / max_workers as u32;
        start
    }

    /// `None` tells the worker to stop.
    fn next_batch(&mut self) -> Option<Vec<Waiting<O>>> {
        let mut batch = Vec::new();
        let mut bytes = 0;
        while batch.len() < O::MAX_BATCH
            && bytes < MAX_BATCH_BYTES
            && let Some(owner) = self.turns.pop_front()
        {
            let Some(waiting) = self.by_owner.get_mut(&owner).and_then(VecDeque::pop_front) else {
                self.by_owner.remove(&owner);
                continue;
            };
            self.turns.push_back(owner);
            if !waiting.reply.is_closed() {
                bytes += O::bytes(&waiting.input);
                batch.push(waiting);
            }
        }
        if batch.is_empty() {
            self.workers -= 1;
            return None;
        }
        Some(batch)
    }
}
