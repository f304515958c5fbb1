//! One client on stdin and stdout, a message a line. It acts as the local user.

mod connection;
mod lines;
mod pipes;

use std::{io::BufReader, pin::pin, sync::Arc, thread, time::Duration};

use futures_util::future::select;
pub(crate) use pipes::Pipes;
use tokio::{runtime::Handle, time::timeout};

use self::{connection::Connection, lines::Line};
use crate::protocol::{Protocol, Revision, Session};

/// Serves until stdin closes, stdout breaks or `stop`. Calls in flight then get until `deadline`.
pub(crate) async fn serve(
    protocol: Arc<Protocol>,
    pipes: Pipes,
    stop: impl Future<Output = ()>,
    deadline: Duration,
) {
    let connection = Connection::new(protocol, pipes.output, Handle::current());
    let reader = connection.clone();
    // A blocking read cannot be cancelled, so it gets a thread that nobody waits for.
    thread::spawn(move || {
        let mut input = BufReader::with_capacity(64 * 1024, pipes.input);
        let mut session = Session::new(Revision::November2025);
        let mut line = Vec::new();
        while !reader.is_closed() {
            match lines::read(&mut input, &mut line, &reader.protocol.limits) {
                Line::Read => reader.receive(&line, &mut session),
                Line::TooLong(error) => reader.send(error.reply(None).json),
                Line::End => break,
            }
        }
        reader.close();
    });

    select(pin!(connection.closed()), pin!(stop)).await;
    connection.close();
    if timeout(deadline, connection.idle()).await.is_err() {
        connection.abandon_calls().await;
    }
}
