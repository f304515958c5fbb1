use std::{
    any::Any,
    error::Error,
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::future::{AbortHandle, abortable};
use tokio::sync::oneshot;

use super::scope::add_task;

/// Runs `future` beside the current task. It belongs to the current request, and is dropped if it
/// goes on for long after that has been answered.
pub fn spawn<F: Future + 'static>(future: F) -> JoinHandle<F::Output> {
    let (sender, output) = oneshot::channel();
    let (future, abort) = abortable(future);
    add_task(Box::pin(async {
        if let Ok(output) = future.await {
            let _ = sender.send(output);
        }
    }));
    JoinHandle { output, abort }
}

/// Runs `work` as a task. There is one thread, so nothing else runs meanwhile.
pub fn spawn_blocking<T: 'static>(work: impl FnOnce() -> T + 'static) -> JoinHandle<T> {
    spawn(async { work() })
}

/// The output of a task. Dropping it lets the task go on.
pub struct JoinHandle<T> {
    output: oneshot::Receiver<T>,
    abort: AbortHandle,
}

impl<T> JoinHandle<T> {
    /// Cancels the task.
    pub fn abort(&self) {
        self.abort.abort();
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        (Pin::new(&mut self.output).poll(cx)).map_err(|_| JoinError(()))
    }
}

/// The task was cancelled.
#[derive(Debug)]
pub struct JoinError(());

impl JoinError {
    /// Always an error: a panic cannot be caught here.
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send>, Self> {
        Err(self)
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was cancelled")
    }
}

impl Error for JoinError {}
