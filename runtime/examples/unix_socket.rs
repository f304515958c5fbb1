//! A transport on a Unix socket: one message a line, and each account is a caller of its own.
//! Run it with `cargo run --example unix_socket -- /tmp/tools.sock`.

#![cfg_attr(not(unix), no_main)]
#![cfg(unix)]

use tokio::{
    io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
};
use toolrack::{Server, prelude::*, tokio};

/// Tells you about yourself.
#[mcp_domain]
struct Accounts;

/// Says who is calling.
#[mcp_tool(domain = "accounts", read_only)]
async fn get_caller(ctx: &Ctx) -> String {
    ctx.caller().id().unwrap_or_default().to_owned()
}

async fn serve(server: Server, mut socket: UnixStream) -> io::Result<()> {
    let connection = server.connect(Caller::user(socket.peer_cred()?.uid().to_string()));
    let (input, mut output) = socket.split();
    let read = async {
        let mut input = BufReader::new(input);
        let mut is_within_line = false;
        loop {
            let mut line = Vec::new();
            let mut limited = (&mut input).take(connection.max_message_bytes() as u64 + 1);
            if limited.read_until(b'\n', &mut line).await? == 0 {
                return Ok(());
            }
            let has_line_end = line.pop_if(|byte| *byte == b'\n').is_some();
            // The start of a line that is too long is answered with an error, and its rest is skipped.
            if !is_within_line {
                connection.send(&line).await;
            }
            is_within_line = !has_line_end;
        }
    };
    let write = async {
        while let Some(mut message) = connection.recv().await {
            message.push(b'\n');
            output.write_all(&message).await?;
        }
        Ok(())
    };
    tokio::select! { ended = read => ended, ended = write => ended }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let listener = UnixListener::bind(std::env::args().nth(1).ok_or("name the socket")?)?;
    let server = Server::builder().local_only().start().await?;
    loop {
        tokio::spawn(serve(server.clone(), listener.accept().await?.0));
    }
}

#[tokio::test]
async fn a_call_runs_as_the_account_at_the_other_end() {
    let server = Server::builder().without_environment().local_only().start();
    let (ours, mut theirs) = UnixStream::pair().unwrap();
    let caller = format!("user:{}", ours.peer_cred().unwrap().uid());
    tokio::spawn(serve(server.await.unwrap(), ours));

    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_caller"}}"#;
    theirs
        .write_all(format!("{call}\n").as_bytes())
        .await
        .unwrap();
    let reply = BufReader::new(theirs).lines().next_line().await.unwrap();
    assert!(reply.unwrap().contains(&caller));
}
