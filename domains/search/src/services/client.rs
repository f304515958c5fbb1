//! Where reqwest differs in a Worker, whose client is the host's `fetch`.

pub use target::*;

#[cfg(not(target_family = "wasm"))]
mod target {
    use std::time::Duration;

    use futures_util::{Stream, stream};
    use reqwest::{ClientBuilder, Error, Response, redirect};

    const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

    pub fn without_redirects(client: ClientBuilder) -> ClientBuilder {
        // Other crates may turn on HTTP/2, where one dead connection would fail every request.
        client
            .http1_only()
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirect::Policy::none())
    }

    pub fn chunks(response: Response) -> impl Stream<Item = Result<impl AsRef<[u8]>, Error>> {
        stream::try_unfold(response, |mut response| async {
            Ok(response.chunk().await?.map(|chunk| (chunk, response)))
        })
    }

    pub fn never_connected(error: &Error) -> bool {
        error.is_connect()
    }

    pub async fn when_allowed<F: Future>(send: impl FnOnce() -> F) -> F::Output {
        send().await
    }
}

#[cfg(target_family = "wasm")]
mod target {
    use futures_util::Stream;
    use reqwest::{
        ClientBuilder, Error, Response,
        header::{HeaderMap, HeaderValue},
    };

    pub fn without_redirects(client: ClientBuilder) -> ClientBuilder {
        let mut headers = HeaderMap::new();
        headers.insert(
            toolrack::platform::NO_REDIRECTS,
            HeaderValue::from_static("1"),
        );
        client.default_headers(headers)
    }

    pub fn chunks(response: Response) -> impl Stream<Item = Result<impl AsRef<[u8]>, Error>> {
        response.bytes_stream()
    }

    /// `fetch` does not say, so any request may have been billed.
    pub fn never_connected(_: &Error) -> bool {
        false
    }

    /// Starts a request only when Cloudflare would send it, so that its timeout does not run in
    /// Cloudflare's queue.
    pub async fn when_allowed<F: Future>(send: impl FnOnce() -> F) -> F::Output {
        let _permit = toolrack::platform::fetch_permit().await;
        send().await
    }
}
