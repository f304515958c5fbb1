//! Reads the client's messages, on a thread of its own.

use std::{io::BufReader, sync::Arc};

use tokio::{
    runtime::Handle,
    sync::{Semaphore, oneshot},
};
use toolrack_core::{
    Caller,
    internal::{Driver, Frame, Handled, Phase, ReplyStream},
};

use super::{
    lines::{self, Line},
    output::Output,
    pipes::{Pipe, Pipes},
};

/// Reading pauses while this many calls have yet to start, so that a client which pipes in
/// thousands is slowed down and not refused.
const MOST_UNSTARTED: usize = 16;

/// Serves until stdin closes, stdout breaks or the server drains. Calls in flight go on after that.
pub(crate) async fn serve(driver: Arc<Driver>, pipes: Pipes) {
    let output = Output::new(pipes.output);
    let reader = Reader {
        driver: driver.clone(),
        output: output.clone(),
        unstarted: Arc::new(Semaphore::new(MOST_UNSTARTED)),
        runtime: Handle::current(),
    };
    let (is_reading, has_ended) = oneshot::channel::<()>();
    let _ = pipes.input.send(Box::new(move |input| {
        reader.read(input);
        drop(is_reading);
    }));
    tokio::select! {
        _ = has_ended => {}
        () = output.broken() => {}
        () = driver.lifecycle.reached(Phase::Draining) => {}
    }
}

struct Reader {
    driver: Arc<Driver>,
    output: Arc<Output>,
    unstarted: Arc<Semaphore>,
    runtime: Handle,
}

impl Reader {
    fn read(&self, mut input: BufReader<Pipe>) {
        let (driver, limits) = (&self.driver, &self.driver.pipeline.limits);
        let (mut peer, mut line) = (driver.direct_peer(Caller::local()), Vec::new());
        peer.listens = true;
        while !driver.lifecycle.has_reached(Phase::Draining) {
            let answer = match lines::read(&mut input, &mut line, limits) {
                Line::Read => {
                    let (endpoint, memory) = (
                        driver.pipeline.registry.everything(),
                        limits.memory(peer.quota),
                    );
                    driver.receive(line.trim_ascii_end(), &mut peer, &endpoint, memory)
                }
                Line::TooLong(id, error) => {
                    Handled::Ready(driver.refuse(&peer.caller, id.as_deref(), error))
                }
                Line::End => return,
            };
            match answer {
                Handled::Accepted => {}
                Handled::Ready(reply) => self.output.send(reply.json, driver.lifecycle.busy()),
                Handled::Pending(exchange) => self.spawn(exchange),
            }
            if self.output.is_overflowing() {
                self.runtime.block_on(self.output.caught_up());
            }
        }
    }

    /// Even a short call gets a task: one that blocks must not keep a cancellation from being read.
    fn spawn(&self, mut exchange: ReplyStream) {
        let (output, unstarted) = (self.output.clone(), self.unstarted.clone());
        let permit = unstarted
            .try_acquire()
            .or_else(|_| self.runtime.block_on(unstarted.acquire()));
        permit.expect("never closed").forget();
        let busy = self.driver.lifecycle.busy();
        self.runtime.spawn(async move {
            unstarted.add_permits(1);
            loop {
                match exchange.next_or_keep_alive().await {
                    Frame::Message(json) => {
                        output.send(json, busy.clone());
                        output.caught_up().await;
                    }
                    Frame::KeepAlive => {}
                    // Its lease ends here: the one client can crowd nobody out, and `Output` slows it down.
                    Frame::Reply(reply) => return output.send(reply.json, busy),
                    Frame::Cancelled => return,
                }
            }
        });
    }
}
