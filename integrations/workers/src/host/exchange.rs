//! Turns the host's request into axum's, and axum's response into the host's.

use std::io;

use futures_util::{StreamExt, stream};
use toolrack::{
    axum::body::{Body, HttpBody},
    http::{self, HeaderMap, Request, Response},
    platform::{PollHooks, assume_send},
};
use wasm_bindgen::prelude::*;
use worker::{
    js_sys::{Promise, Uint8Array},
    wasm_bindgen_futures::JsFuture,
    web_sys,
    worker_sys::Context,
};

#[wasm_bindgen(module = "/src/host/exchange.js")]
extern "C" {
    #[derive(Clone)]
    pub(super) type Exchange;

    #[wasm_bindgen(constructor)]
    pub(super) fn new(request: &web_sys::Request, context: &Context) -> Exchange;

    #[wasm_bindgen(method, js_name = keepAliveUntil)]
    pub(super) fn keep_alive_until(this: &Exchange, ended: &Promise) -> Promise;

    #[wasm_bindgen(method)]
    pub(super) fn fail(this: &Exchange, status: u16, why: &str);

    #[wasm_bindgen(method)]
    pub(super) fn close(this: &Exchange);

    #[wasm_bindgen(method)]
    fn head(this: &Exchange) -> String;

    #[wasm_bindgen(method)]
    fn read(this: &Exchange) -> Option<Promise>;

    #[wasm_bindgen(method, getter)]
    fn closed(this: &Exchange) -> Promise;

    #[wasm_bindgen(method)]
    fn reply(this: &Exchange, status: u16, headers: &str, body: &[u8]);

    #[wasm_bindgen(method)]
    fn begin(this: &Exchange, status: u16, headers: &str);

    #[wasm_bindgen(method)]
    fn write(this: &Exchange, chunk: &[u8]) -> Promise;

    #[wasm_bindgen(method)]
    fn end(this: &Exchange);

    pub(super) type RequestMonitor;

    #[wasm_bindgen(method, getter)]
    pub(super) fn monitor(this: &Exchange) -> RequestMonitor;

    #[wasm_bindgen(method, js_name = beforePoll)]
    fn before_poll(this: &RequestMonitor) -> bool;

    #[wasm_bindgen(method, js_name = afterPoll)]
    fn after_poll(this: &RequestMonitor);
}

impl PollHooks for RequestMonitor {
    fn before(&self) -> bool {
        self.before_poll()
    }

    fn after(&self) {
        self.after_poll();
    }
}

impl Exchange {
    pub fn request(&self) -> http::Result<Request<Body>> {
        let head = self.head();
        let mut lines = head.split('\n');
        let mut line = || lines.next().unwrap_or_default();
        let mut request = Request::builder().method(line()).uri(line());
        while let (Some(name), Some(value)) = (lines.next(), lines.next()) {
            request = request.header(name, value.as_bytes());
        }
        let chunks = stream::try_unfold(self.clone(), |exchange| {
            assume_send(async move {
                let Some(chunk) = exchange.read() else {
                    return Ok(None);
                };
                let chunk = JsFuture::from(chunk).await;
                let chunk = chunk.map_err(|_| io::Error::other("the body was cut off"))?;
                io::Result::Ok(Some((
                    chunk.unchecked_into::<Uint8Array>().to_vec(),
                    exchange,
                )))
            })
        });
        request.body(Body::from_stream(chunks))
    }

    pub async fn respond(&self, response: Response<Body>) {
        let status = response.status().as_u16();
        let headers = headers_as_lines(response.headers());
        let body = response.into_body();
        if body.size_hint().exact().is_some() {
            return match toolrack::axum::body::to_bytes(body, usize::MAX).await {
                Ok(whole) => self.reply(status, &headers, &whole),
                Err(_) => self.fail(500, "The reply could not be written."),
            };
        }
        self.begin(status, &headers);
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let Ok(chunk) = chunk else { return };
            if JsFuture::from(self.write(&chunk)).await.is_err() {
                return;
            }
        }
        self.end();
    }

    pub async fn client_disconnected(&self) {
        let _ = JsFuture::from(self.closed()).await;
    }
}

/// One string crosses into JavaScript much faster than many, and no header holds a line break.
fn headers_as_lines(headers: &HeaderMap) -> String {
    let mut lines = String::new();
    for (name, value) in headers {
        let value = String::from_utf8_lossy(value.as_bytes());
        lines.extend([name.as_str(), "\n", &value, "\n"]);
    }
    lines
}
