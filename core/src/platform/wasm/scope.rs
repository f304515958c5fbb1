//! An executor for the tasks and timers of one request in a Worker.
//!
//! A Worker's timers, sockets and streams belong to the request that made them, and work only while
//! the host is running that request. But one request wakes another's task whenever they share a
//! lock. So each request has a [`Scope`] of its own, and a waker never polls anything itself:
//!
//! 1. The scope's [`Executor`] fires the timers that are due, and polls its tasks until none is
//!    ready.
//! 2. It then sleeps. It makes a promise, and sets a JavaScript timeout that resolves the promise
//!    when the next timer is due.
//! 3. A waker, from whichever request, only resolves that promise early. The host then resumes the
//!    sleeping request in its own context, at step 1.
//! 4. When the last task has ended, the promise that [`Scope::open`] returned resolves.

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

/// The longest that an executor sleeps. It always sets a timeout, because the host cancels a
/// request that waits with no timer or I/O of its own. The timeout is short, so that [`PollHooks`]
/// can tell a waiting request from one that was stopped.
const MAX_SLEEP: Duration = Duration::from_secs(3);
/// After polling its tasks this many times in a row, an executor yields to the host for timers and
/// I/O.
const MAX_POLLS_WITHOUT_YIELD: u32 = 64;
/// Cloudflare's limit on the fetches of one request that wait for their headers.
const MAX_WAITING_FETCHES: usize = 6;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &Function, milliseconds: f64) -> JsValue;

    #[wasm_bindgen(js_name = clearTimeout)]
    fn clear_timeout(timer: &JsValue);

    type Thenable;

    #[wasm_bindgen(method)]
    fn then(this: &Thenable, callback: &JsValue);
}

thread_local! {
    static OPEN_SCOPES: RefCell<HashMap<u64, Rc<ScopeState>>> = RefCell::default();
    static CURRENT: RefCell<Option<Rc<ScopeState>>> = const { RefCell::new(None) };
    static NEXT_ID: Cell<u64> = const { Cell::new(0) };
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

/// The part of a scope that its wakers, timers and `spawn` share with its executor.
struct ScopeState {
    id: u64,
    spawned: RefCell<Vec<LocalBoxFuture<'static, ()>>>,
    timers: RefCell<BTreeMap<(Instant, u64), Waker>>,
    is_woken: Cell<bool>,
    /// Resolves the promise that the executor is sleeping on.
    resume: Cell<Option<Function>>,
    /// When the tasks that are still running will be dropped.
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
        let state = Rc::new(ScopeState {
            id: next_id(),
            spawned: RefCell::default(),
            timers: RefCell::default(),
            is_woken: Cell::new(false),
            resume: Cell::new(None),
            cut_off: Cell::new(None),
            fetches: Arc::new(Semaphore::new(MAX_WAITING_FETCHES)),
        });
        state.spawned.borrow_mut().push(first(Self(state.id)));
        OPEN_SCOPES.with_borrow_mut(|open| open.insert(state.id, state.clone()));
        let (ended, end) = promise();
        let executor = Executor {
            waker: Arc::new(Self(state.id)).into(),
            state,
            tasks: FuturesUnordered::new(),
            end,
            hooks: Rc::new(hooks),
        };
        executor.run();
        ended
    }

    /// Drops the tasks that are still running after `grace`, so that they release their locks and
    /// permits. If the host stopped the request first, those would never be released.
    pub fn cut_off_after(&self, grace: Duration) {
        if let Some(state) = find(self.0) {
            state.cut_off.set(Some(Instant::now() + grace));
            state.wake();
        }
    }
}

impl Wake for Scope {
    fn wake(self: Arc<Self>) {
        if let Some(state) = find(self.0) {
            state.wake();
        }
    }
}

impl ScopeState {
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

    fn time_to_sleep(&self) -> Duration {
        let timer = self.timers.borrow().first_key_value().map(|(key, _)| key.0);
        let until = timer.into_iter().chain(self.cut_off.get()).min();
        let sleep = until.map(|until| until.saturating_duration_since(Instant::now()));
        sleep.unwrap_or(MAX_SLEEP).min(MAX_SLEEP)
    }
}

/// Owns and polls the tasks of one scope.
struct Executor {
    state: Rc<ScopeState>,
    tasks: FuturesUnordered<LocalBoxFuture<'static, ()>>,
    waker: Waker,
    end: Function,
    hooks: Rc<dyn PollHooks>,
}

impl Executor {
    fn run(self) {
        let hooks = self.hooks.clone();
        if !hooks.before() {
            // The tasks are leaked, because their destructors could meet a lock or a heap that was
            // left half changed.
            return std::mem::forget(self);
        }
        self.poll_then_sleep();
        hooks.after();
    }

    fn poll_then_sleep(mut self) {
        let outer = CURRENT.replace(Some(self.state.clone()));
        let has_ended = self.poll().is_ready();
        CURRENT.set(outer);
        if !has_ended {
            return self.sleep();
        }
        OPEN_SCOPES.with_borrow_mut(|open| open.remove(&self.state.id));
        // A task of another request may be waiting on one of these timers. Waking it makes it set a
        // timer in its own request.
        let timers = self.state.timers.take();
        timers.into_values().for_each(Waker::wake);
        let _ = self.end.call0(&JsValue::UNDEFINED);
    }

    fn poll(&mut self) -> Poll<()> {
        let now = Instant::now();
        while let Some(timer) = self.state.take_due(now) {
            timer.wake();
        }
        if self.state.cut_off.get().is_some_and(|at| at <= now) {
            self.state.cut_off.set(None);
            tracing::warn!(target: "toolrack", tasks = self.tasks.len(), "stopped work that went on too long after its request");
            self.tasks.clear();
        }
        let mut cx = Context::from_waker(&self.waker);
        for _ in 0..MAX_POLLS_WITHOUT_YIELD {
            self.state.is_woken.set(false);
            self.tasks.extend(self.state.spawned.take());
            while let Poll::Ready(Some(())) = self.tasks.poll_next_unpin(&mut cx) {}
            if self.tasks.is_empty() && self.state.spawned.borrow().is_empty() {
                return Poll::Ready(());
            }
            if !self.state.is_woken.get() {
                break;
            }
        }
        Poll::Pending
    }

    fn sleep(self) {
        let (woken, resume) = promise();
        let sleep = if self.state.is_woken.get() {
            Duration::ZERO
        } else {
            self.state.time_to_sleep()
        };
        let timer = set_timeout(&resume, (sleep.as_secs_f64() * 1000.0).ceil());
        self.state.resume.set(Some(resume));
        let on_wake = Closure::once_into_js(move || {
            clear_timeout(&timer);
            self.state.resume.take();
            self.run();
        });
        woken.unchecked_into::<Thenable>().then(&on_wake);
    }
}

/// Wakes a task of the current request at a given time, unless it is dropped first.
pub(super) struct Timer {
    scope: u64,
    key: (Instant, u64),
}

impl Timer {
    pub fn set(at: Instant, waker: Waker) -> Self {
        let state = current();
        let key = (at, next_id());
        state.timers.borrow_mut().insert(key, waker);
        Self {
            scope: state.id,
            key,
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let waker = find(self.scope).map(|state| state.timers.borrow_mut().remove(&self.key));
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
    let state = current();
    state.spawned.borrow_mut().push(task);
    state.wake();
}

fn current() -> Rc<ScopeState> {
    let current = CURRENT.with_borrow(Clone::clone);
    current
        .expect("toolrack::platform spawns and sleeps only inside a request that Toolrack serves")
}

fn find(id: u64) -> Option<Rc<ScopeState>> {
    OPEN_SCOPES.with_borrow(|open| open.get(&id).cloned())
}

fn next_id() -> u64 {
    NEXT_ID.replace(NEXT_ID.get() + 1)
}

/// A promise, and the function that resolves it.
fn promise() -> (Promise, Function) {
    let mut resolver = None;
    let promise = Promise::new(&mut |resolve, _| resolver = Some(resolve));
    (promise, resolver.expect("a promise starts at once"))
}
