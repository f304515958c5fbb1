//! Where reqwest differs by target.

use bytes::Bytes;
use futures_util::{Stream, stream};
use reqwest::{ClientBuilder, Response, redirect};

/// Follows no redirect. Plain HTTP is for loopback, so it takes no proxy.
pub fn direct(client: ClientBuilder, is_https: bool) -> ClientBuilder {
    let client = (client.https_only(is_https)).redirect(redirect::Policy::none());
    if is_https { client } else { client.no_proxy() }
}

pub fn chunks(response: Response) -> impl Stream<Item = reqwest::Result<Bytes>> {
    stream::try_unfold(response, |mut response| async {
        Ok(response.chunk().await?.map(|chunk| (chunk, response)))
    })
}
