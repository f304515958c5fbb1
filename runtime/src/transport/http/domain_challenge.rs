//! The route by which ChatGPT's directory verifies that a domain is yours.

use std::future::ready;

use bytes::Bytes;
use http::{HeaderValue, Response, header};
use toolrack_core::extension::Route;

/// Answers with the token and nothing else, so not even with a line end.
pub(super) fn route(token: &str) -> Route {
    let token = Bytes::from(token.trim().to_owned());
    let answer = move |_| {
        let mut response = Response::new(token.clone());
        let text = HeaderValue::from_static("text/plain; charset=utf-8");
        response.headers_mut().insert(header::CONTENT_TYPE, text);
        ready(Ok(response))
    };
    Route::get("/.well-known/openai-apps-challenge", answer)
        .public()
        .outside_base_path()
}
