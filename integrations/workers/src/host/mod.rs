//! The Worker's start function and `fetch` handler.

mod exchange;
mod instance;
mod logging;
mod server;
mod warm_up;

use std::{pin::pin, time::Duration};

use futures_util::future::select;
use toolrack::{Builder, platform::Scope};
use tower_service::Service;
use wasm_bindgen::prelude::*;
use worker::{Env, js_sys::Promise, web_sys::Request, worker_sys::Context};

use exchange::Exchange;

/// Cloudflare stops a request 30 seconds after its reply has ended or its client has left.
const AFTER_REPLY_TIMEOUT: Duration = Duration::from_secs(25);

#[wasm_bindgen(module = "/src/host/redirects.js")]
extern "C" {
    #[wasm_bindgen(js_name = guardRedirects)]
    fn guard_redirects(no_redirects: &str);
}

/// What [`main!`](crate::main) runs when an instance starts.
pub fn start(builder: fn() -> Builder) {
    instance::connect_to_shim();
    warm_up::schedule(builder);
}

/// What [`main!`](crate::main) exports.
pub fn fetch(request: Request, env: Env, context: Context, builder: fn() -> Builder) -> Promise {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| guard_redirects(toolrack::platform::NO_REDIRECTS));

    let exchange = Exchange::new(&request, &context);
    let in_scope = exchange.clone();
    let ended = Scope::open_with_hooks(exchange.monitor(), |scope| {
        Box::pin(async move {
            select(
                pin!(serve(&in_scope, env, builder)),
                pin!(in_scope.client_disconnected()),
            )
            .await;
            in_scope.close();
            scope.cut_off_after(AFTER_REPLY_TIMEOUT);
        })
    });
    exchange.keep_alive_until(&ended)
}

async fn serve(exchange: &Exchange, env: Env, builder: fn() -> Builder) {
    let Some(mut router) = server::router(env, builder).await else {
        return exchange.fail(500, "The server did not start. Its log says why.");
    };
    let Ok(request) = exchange.request() else {
        return exchange.fail(400, "The request's address or headers are not valid.");
    };
    let Ok(response) = router.call(request).await;
    exchange.respond(response).await;
}
