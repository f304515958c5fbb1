use std::thread::{Builder, Thread};

/// Starts a thread that nobody joins.
pub(crate) fn spawn_thread(name: &str, work: impl FnOnce() + Send + 'static) -> Thread {
    // With its type erased, the standard library's part is compiled once.
    let work: Box<dyn FnOnce() + Send> = Box::new(work);
    let spawned = Builder::new().name(name.to_owned()).spawn(work);
    (spawned
        .expect("the operating system gives threads")
        .thread())
    .clone()
}
