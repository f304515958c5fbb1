//! Where reqwest differs by target.

use bytes::Bytes;
use futures_util::Stream;
use http::{HeaderMap, HeaderValue};
use reqwest::{ClientBuilder, Response};

/// Follows no redirect.
pub fn direct(client: ClientBuilder, _is_https: bool) -> ClientBuilder {
    let mut headers = HeaderMap::new();
    headers.insert(super::NO_REDIRECTS, HeaderValue::from_static("1"));
    client.default_headers(headers)
}

pub fn chunks(response: Response) -> impl Stream<Item = reqwest::Result<Bytes>> {
    response.bytes_stream()
}
