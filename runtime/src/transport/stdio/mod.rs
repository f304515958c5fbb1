//! One client on stdin and stdout, a message a line. It acts as the local user.
//!
//! Reads and writes block and cannot be cancelled, so each side has a thread that nobody waits for.

mod lines;
mod pipes;

use std::{
    io::{BufReader, Write},
    sync::Arc,
};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use toolrack_core::{
    Connection,
    internal::{Driver, Phase},
    platform::spawn_thread,
};

use self::lines::Line;
pub(crate) use self::pipes::Pipes;

/// Serves until stdin closes, stdout breaks or the server drains. Calls in flight go on after that,
/// and their replies are still written.
pub(crate) async fn serve(connection: Connection, driver: Arc<Driver>, pipes: Pipes) {
    let Pipes { input, mut output } = pipes;
    let connection = Arc::new(connection);
    let client_gone = CancellationToken::new();

    let receiver = connection.clone();
    let broken = client_gone.clone();
    let runtime = Handle::current();
    spawn_thread("toolrack-stdout", move || {
        while let Some(mut line) = runtime.block_on(receiver.recv()) {
            line.push(b'\n');
            if output.write_all(&line).is_err() {
                broken.cancel();
            }
        }
    });

    let closed = client_gone.clone().drop_guard();
    let runtime = Handle::current();
    let lifecycle = driver.lifecycle.clone();
    spawn_thread("toolrack-stdin", move || {
        let _closed = closed;
        let mut input = BufReader::with_capacity(64 * 1024, input);
        let mut line = Vec::new();
        while !driver.lifecycle.has_reached(Phase::Draining) {
            match lines::read(&mut input, &mut line, &driver.pipeline.limits) {
                Line::Read => runtime.block_on(connection.send(line.trim_ascii_end())),
                Line::TooLong(id, error) => connection.refuse(id.as_deref(), error),
                Line::End => return,
            }
        }
    });

    client_gone
        .run_until_cancelled(lifecycle.reached(Phase::Draining))
        .await;
}
