use std::thread::{Builder, Thread};

/// Starts a thread that nobody joins, and that the server cannot do without.
pub fn spawn_thread(name: &str, work: impl FnOnce() + Send + 'static) {
    try_spawn_thread(name, work).expect("the operating system gives threads");
}

/// `None` if the system refuses another thread.
pub fn try_spawn_thread(name: &str, work: impl FnOnce() + Send + 'static) -> Option<Thread> {
    // With its type erased, the standard library's part is compiled once.
    let work: Box<dyn FnOnce() + Send> = Box::new(work);
    let spawned = Builder::new().name(name.to_owned()).spawn(work).ok()?;
    Some(spawned.thread().clone())
}
