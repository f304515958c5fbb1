//! The HTTP client of one upstream.

use std::{net::IpAddr, time::Duration};

use reqwest::{Client, Response, Url, redirect::Policy};

use crate::text;

const MOST_REDIRECTS: usize = 5;

/// A client for the origin of `url`. It follows no redirect to another, where our credentials
/// would go too.
pub(crate) fn client(url: &Url) -> Result<Client, String> {
    let origin = url.origin();
    let redirects = Policy::custom(move |attempt| {
        match attempt.url().origin() == origin && attempt.previous().len() <= MOST_REDIRECTS {
            true => attempt.follow(),
            false => attempt.stop(),
        }
    });
    let mut builder = Client::builder()
        .redirect(redirects)
        .referer(false)
        .connect_timeout(Duration::from_secs(10))
        .user_agent(concat!("toolrack-gateway/", env!("CARGO_PKG_VERSION")));
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // Loading the system's certificates takes longer than the rest of startup.
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build().map_err(describe)
}

/// Without the URL, which may hold a secret.
pub(crate) fn describe(error: reqwest::Error) -> String {
    text::with_causes(&error.without_url())
}

/// The body, or `None` as soon as it is larger than `most` bytes.
pub(crate) async fn body(
    response: &mut Response,
    most: usize,
) -> Result<Option<Vec<u8>>, reqwest::Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > most {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}
