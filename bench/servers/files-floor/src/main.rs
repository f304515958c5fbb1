//! Plain axum handlers that stream one file to disk and back, with buffers as large as Toolrack's.

use std::io;

use axum::{Router, body::Body, http::StatusCode, routing::put, serve::ListenerExt};
use futures_util::StreamExt;
use tokio::{
    fs::File,
    io::{AsyncWriteExt, BufWriter},
    net::TcpListener,
};
use tokio_util::io::ReaderStream;

const BUFFER_BYTES: usize = 256 << 10;

async fn save(body: Body) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(BUFFER_BYTES, File::create("file").await?);
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        file.write_all(&chunk.map_err(io::Error::other)?).await?;
    }
    file.flush().await
}

async fn upload(body: Body) -> StatusCode {
    save(body)
        .await
        .map_or(StatusCode::INTERNAL_SERVER_ERROR, |()| StatusCode::CREATED)
}

async fn download() -> Result<Body, StatusCode> {
    let file = File::open("file")
        .await
        .map_err(|_| StatusCode::NOT_FOUND)?;
    Ok(Body::from_stream(ReaderStream::with_capacity(
        file,
        BUFFER_BYTES,
    )))
}

#[tokio::main]
async fn main() -> io::Result<()> {
    let port = std::env::var("PORT").map_err(io::Error::other)?;
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    axum::serve(
        listener,
        Router::new().route("/file", put(upload).get(download)),
    )
    .await
}
