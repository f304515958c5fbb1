//! A busy worker handles all the requests that are waiting before it sends their replies, so that its
//! code and the kernel's stop pushing each other out of the cache.

use std::{
    future::poll_fn,
    mem::replace,
    task::{Context, Poll},
};

use axum::response::Response;
use http_body::Body;

/// Large replies go at once, or all connections would hold theirs at the same time.
pub(super) const LARGEST_HELD_REPLY: usize = 32 * 1024;

/// Goes to the back of the worker's queue. tokio's `yield_now` would keep the task from idle workers,
/// should a tool block this one.
pub(super) fn let_others_run<T>(cx: &Context<'_>) -> Poll<T> {
    cx.waker().wake_by_ref();
    Poll::Pending
}

/// For a connection whose socket is not ours.
pub(super) fn hold_back(response: &Response) -> impl Future<Output = ()> + use<> {
    let size = response.body().size_hint().exact();
    let mut must_wait = size.is_some_and(|size| size <= LARGEST_HELD_REPLY as u64);
    poll_fn(move |cx| match replace(&mut must_wait, false) {
        true => let_others_run(cx),
        false => Poll::Ready(()),
    })
}
