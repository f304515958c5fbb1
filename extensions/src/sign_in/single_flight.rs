//! Lets requests that want the same thing at the same time share one attempt.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use toolrack_core::{
    platform::spawn,
    util::{catch_panic, lock},
};

use super::failure::Failure;

type Attempt<T> = Shared<BoxFuture<'static, Result<T, Failure>>>;

pub(super) struct SingleFlight<T>(Arc<Mutex<HashMap<String, Attempt<T>>>>);

impl<T> Default for SingleFlight<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Send + Sync + 'static> SingleFlight<T> {
    /// Starts `work`, unless work with this key is running. It runs in a task, so a client that hangs up
    /// cannot stop it halfway.
    pub fn run(&self, key: String, work: BoxFuture<'static, Result<T, Failure>>) -> Attempt<T> {
        let mut running = lock(&self.0);
        let attempt = running.entry(key.clone()).or_insert_with(|| {
            let running = self.0.clone();
            let task = spawn(async move {
                let result = catch_panic(work).await;
                lock(&running).remove(&key);
                result.unwrap_or_else(|_| Err(Failure::Unavailable("it panicked".into())))
            });
            let stopped = |_| Err(Failure::Unavailable("the server is stopping".into()));
            task.map(move |it| it.unwrap_or_else(stopped))
                .boxed()
                .shared()
        });
        attempt.clone()
    }
}
