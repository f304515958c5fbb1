//! The HTTP client of one upstream.

use std::time::Duration;

use reqwest::{
    Client, Method, Request, Response, StatusCode, Url,
    header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION},
    redirect::Policy,
};

use crate::text;

const MAX_REDIRECTS: usize = 5;

/// A client for the origin of `url`. It follows no redirect to another, where our credentials
/// would go too. By itself it follows only 307 and 308, because the others turn a POST into a GET.
pub(crate) fn client(url: &Url) -> Result<Client, String> {
    let origin = url.origin();
    let redirects = Policy::custom(move |attempt| {
        if matches!(attempt.status().as_u16(), 307 | 308)
            && attempt.url().origin() == origin
            && attempt.previous().len() <= MAX_REDIRECTS
        {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let mut builder = Client::builder()
        .redirect(redirects)
        .referer(false)
        // Other crates turn on HTTP/2, where one dead or stalled connection would hold up every call.
        .http1_only()
        .connect_timeout(Duration::from_secs(10))
        .user_agent(concat!("toolrack-gateway/", env!("CARGO_PKG_VERSION")));
    if url.host_str().is_some_and(toolrack::is_loopback_host) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // Loading the system's certificates takes longer than the rest of startup.
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build().map_err(describe)
}

/// The response to a request, after any redirects.
pub(crate) struct FinalResponse {
    pub response: Result<Response, reqwest::Error>,
    /// Whether a 303 came first, so that `response` is about another resource.
    pub is_after_see_other: bool,
}

/// Sends a request. Besides the client's own redirects, it follows a 303, and a 301 or 302 for a
/// safe method. A write is not sent again after those two, because some APIs mean that it was done
/// and others that it was not.
pub(crate) async fn send(client: &Client, mut request: Request) -> FinalResponse {
    let mut is_after_see_other = false;
    let mut redirects = 0;
    loop {
        // A streamed body cannot be copied, but the GET that follows a 303 needs none.
        let streamed = (request.body_mut()).take_if(|body| body.as_bytes().is_none());
        let can_follow =
            redirects < MAX_REDIRECTS && (streamed.is_none() || !request.method().is_safe());
        let copy = request.try_clone().filter(|_| can_follow);
        if streamed.is_some() {
            *request.body_mut() = streamed;
        }
        let response = client.execute(request).await;
        let next = copy.and_then(|copy| redirected(copy, response.as_ref().ok()?));
        let Some(next) = next else {
            return FinalResponse {
                response,
                is_after_see_other,
            };
        };
        is_after_see_other |= response.is_ok_and(|it| it.status() == StatusCode::SEE_OTHER);
        request = next;
        redirects += 1;
    }
}

fn redirected(mut request: Request, response: &Response) -> Option<Request> {
    match response.status() {
        StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND if request.method().is_safe() => {}
        StatusCode::SEE_OTHER if request.method() == Method::HEAD => {}
        StatusCode::SEE_OTHER => {
            *request.method_mut() = Method::GET;
            *request.body_mut() = None;
            request.headers_mut().remove(CONTENT_TYPE);
            request.headers_mut().remove(CONTENT_LENGTH);
        }
        _ => return None,
    }
    let location = str::from_utf8(response.headers().get(LOCATION)?.as_bytes()).ok()?;
    let url = response.url().join(location).ok()?;
    if url.origin() != request.url().origin() {
        return None;
    }
    *request.url_mut() = url;
    Some(request)
}

/// Describes an error without its URL, which may hold a secret.
pub(crate) fn describe(error: reqwest::Error) -> String {
    text::with_causes(&error.without_url())
}

/// The body, or `None` as soon as it is larger than `max_bytes` bytes.
pub(crate) async fn body(
    response: &mut Response,
    max_bytes: usize,
) -> Result<Option<Vec<u8>>, reqwest::Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > max_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}
