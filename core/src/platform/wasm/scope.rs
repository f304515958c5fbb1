//! Runs the tasks and timers of one request.
//!
//! A Worker's timers, sockets and streams belong to the request that made them, and work only while
//! the host is running that request. But one request wakes another's task whenever they share a
//! lock. So a waker polls nothing: it resolves a promise that the sleeping request made, and the
//! host resumes that request in its own context.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    rc::Rc,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use futures_util::{StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use js_sys::{Function, Promise};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasm_bindgen::prelude::*;
use web_time::Instant;

/// The host cancels a request that waits with no timer or I/O of its own, so it always has a timer.
/// It is short, so that [`PollHooks`] can tell a request that waits from one that was stopped.
const MAX_REST: Duration = Duration::from_secs(3);
/// After this many turns without a rest, the host gets one for its timers and I/O.
const MAX_TURNS: u32 = 64;
/// Cloudflare's limit on the fetches of one request that wait for their headers.
const MAX_WAITING_FETCHES: usize = 6;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &Function, milliseconds: f64) -> JsValue;

    #[wasm_bindgen(js_name = clearTimeout)]
    fn clear_timeout(timer: &JsValue);

    type Rest;

    #[wasm_bindgen(method)]
    fn then(this: &Rest, callback: &JsValue);
}

thread_local! {
    static OPEN: RefCell<HashMap<u64, Rc<Inner>>> = RefCell::default();
    static CURRENT: RefCell<Option<Rc<Inner>>> = const { RefCell::new(None) };
    static SERIAL: Cell<u64> = const { Cell::new(0) };
}

/// What a host runs around each poll of a [`Scope`], to notice that a request was stopped: a poll
/// never returns, or none follows. An open scope is polled at least every three seconds.
pub trait PollHooks {
    /// Returns whether to poll. If not, the scope's tasks are neither run nor dropped, ever.
    fn before(&self) -> bool {
        true
    }

    /// Runs when the poll has returned.
    fn after(&self) {}
}

impl PollHooks for () {}

/// The tasks of one request. [`spawn`](super::spawn) and the timers work only inside one.
///
/// `toolrack-workers` opens one for each request; only another host would need to.
pub struct Scope(u64);

struct Inner {
    id: u64,
    spawned: RefCell<Vec<LocalBoxFuture<'static, ()>>>,
    timers: RefCell<BTreeMap<(Instant, u64), Waker>>,
    is_woken: Cell<bool>,
    /// Ends the rest that it is taking.
    resume: Cell<Option<Function>>,
    cut_off: Cell<Option<Instant>>,
    fetches: Arc<Semaphore>,
}

impl Scope {
    /// Starts `first`. The promise resolves when it has ended, with every task that it has spawned.
    pub fn open(first: impl FnOnce(Scope) -> LocalBoxFuture<'static, ()>) -> Promise {
        Self::open_with_hooks((), first)
    }

    /// As [`open`](Self::open), with `hooks` around each poll.
    pub fn open_with_hooks(
        hooks: impl PollHooks + 'static,
        first: impl FnOnce(Scope) -> LocalBoxFuture<'static, ()>,
    ) -> Promise {
        let inner = Rc::new(Inner {
            id: serial(),
            spawned: RefCell::default(),
            timers: RefCell::default(),
            is_woken: Cell::new(false),
            resume: Cell::new(None),
            cut_off: Cell::new(None),
            fetches: Arc::new(Semaphore::new(MAX_WAITING_FETCHES)),
        });
        inner.spawned.borrow_mut().push(first(Self(inner.id)));
        OPEN.with_borrow_mut(|open| open.insert(inner.id, inner.clone()));
        let (ended, end) = promise();
        let executor = Executor {
            waker: Arc::new(Self(inner.id)).into(),
            inner,
            tasks: FuturesUnordered::new(),
            end,
            hooks: Rc::new(hooks),
        };
        executor.run();
        ended
    }

    /// Drops the tasks that are still running after `grace`, so that they give back what they hold.
    /// A host that stops the request would strand that for good.
    pub fn cut_off_after(&self, grace: Duration) {
        if let Some(inner) = find(self.0) {
            inner.cut_off.set(Some(Instant::now() + grace));
            inner.wake();
        }
    }
}

impl Wake for Scope {
    fn wake(self: Arc<Self>) {
        if let Some(inner) = find(self.0) {
            inner.wake();
        }
    }
}

impl Inner {
    fn wake(&self) {
        self.is_woken.set(true);
        if let Some(resume) = self.resume.take() {
            let _ = resume.call0(&JsValue::UNDEFINED);
        }
    }

    fn take_due(&self, now: Instant) -> Option<Waker> {
        let mut timers = self.timers.borrow_mut();
        let first = timers.first_entry().filter(|first| first.key().0 <= now)?;
        Some(first.remove())
    }

    fn time_to_rest(&self) -> Duration {
        let timer = self.timers.borrow().first_key_value().map(|(key, _)| key.0);
        let until = timer.into_iter().chain(self.cut_off.get()).min();
        let rest = until.map(|until| until.saturating_duration_since(Instant::now()));
        rest.unwrap_or(MAX_REST).min(MAX_REST)
    }
}

struct Executor {
    inner: Rc<Inner>,
    tasks: FuturesUnordered<LocalBoxFuture<'static, ()>>,
    waker: Waker,
    end: Function,
    hooks: Rc<dyn PollHooks>,
}

impl Executor {
    fn run(self) {
        let hooks = self.hooks.clone();
        if !hooks.before() {
            // A destructor could meet a lock or a heap that was left half changed.
            return std::mem::forget(self);
        }
        self.poll_then_rest();
        hooks.after();
    }

    fn poll_then_rest(mut self) {
        let outer = CURRENT.replace(Some(self.inner.clone()));
        let has_ended = self.poll().is_ready();
        CURRENT.set(outer);
        if !has_ended {
            return self.rest();
        }
        OPEN.with_borrow_mut(|open| open.remove(&self.inner.id));
        // Whoever still waits on one of these sets it again, in their own request.
        let timers = self.inner.timers.take();
        timers.into_values().for_each(Waker::wake);
        let _ = self.end.call0(&JsValue::UNDEFINED);
    }

    fn poll(&mut self) -> Poll<()> {
        let now = Instant::now();
        while let Some(timer) = self.inner.take_due(now) {
            timer.wake();
        }
        if self.inner.cut_off.get().is_some_and(|at| at <= now) {
            self.inner.cut_off.set(None);
            tracing::warn!(target: "toolrack", tasks = self.tasks.len(), "stopped work that went on too long after its request");
            self.tasks.clear();
        }
        let mut cx = Context::from_waker(&self.waker);
        for _ in 0..MAX_TURNS {
            self.inner.is_woken.set(false);
            self.tasks.extend(self.inner.spawned.take());
            while let Poll::Ready(Some(())) = self.tasks.poll_next_unpin(&mut cx) {}
            if self.tasks.is_empty() && self.inner.spawned.borrow().is_empty() {
                return Poll::Ready(());
            }
            if !self.inner.is_woken.get() {
                break;
            }
        }
        Poll::Pending
    }

    fn rest(self) {
        let (rested, resume) = promise();
        let rest = match self.inner.is_woken.get() {
            true => Duration::ZERO,
            false => self.inner.time_to_rest(),
        };
        let timer = set_timeout(&resume, (rest.as_secs_f64() * 1000.0).ceil());
        self.inner.resume.set(Some(resume));
        let go_on = Closure::once_into_js(move || {
            clear_timeout(&timer);
            self.inner.resume.take();
            self.run();
        });
        rested.unchecked_into::<Rest>().then(&go_on);
    }
}

/// A wake-up call in the current request. Dropping it cancels it.
pub(super) struct Timer {
    scope: u64,
    key: (Instant, u64),
}

impl Timer {
    pub fn set(at: Instant, waker: Waker) -> Self {
        let (inner, key) = (current(), (at, serial()));
        inner.timers.borrow_mut().insert(key, waker);
        Self {
            scope: inner.id,
            key,
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let waker = find(self.scope).map(|inner| inner.timers.borrow_mut().remove(&self.key));
        drop(waker);
    }
}

/// Waits until the current request may start another fetch. Hold the permit until the response's
/// headers have come.
///
/// Cloudflare lets six fetches of a request wait for their headers, and queues the others. The
/// timeout of a fetch runs in that queue, but not in this one.
pub async fn fetch_permit() -> OwnedSemaphorePermit {
    let fetches = current().fetches.clone();
    fetches.acquire_owned().await.expect("it is never closed")
}

pub(super) fn add_task(task: LocalBoxFuture<'static, ()>) {
    let inner = current();
    inner.spawned.borrow_mut().push(task);
    inner.wake();
}

fn current() -> Rc<Inner> {
    let current = CURRENT.with_borrow(Clone::clone);
    current
        .expect("toolrack::platform spawns and sleeps only inside a request that Toolrack serves")
}

fn find(id: u64) -> Option<Rc<Inner>> {
    OPEN.with_borrow(|open| open.get(&id).cloned())
}

fn serial() -> u64 {
    SERIAL.replace(SERIAL.get() + 1)
}

/// A promise, and the function that resolves it.
fn promise() -> (Promise, Function) {
    let mut resolver = None;
    let promise = Promise::new(&mut |resolve, _| resolver = Some(resolve));
    (promise, resolver.expect("a promise starts at once"))
}
