//! Handlers that wrap a function's shim: one builds its `FromCall` parameters first, and one moves
//! a plain `fn` to the blocking pool.

use std::{panic::resume_unwind, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::Value;
use tracing::Span;

use crate::{
    api::{Ctx, output::CallResult},
    catalog::Handler,
    entry::{FunctionEntry, PrepareFn},
    platform::spawn_blocking,
};

pub(super) fn adapt(entry: &FunctionEntry, mut handler: Arc<dyn Handler>) -> Arc<dyn Handler> {
    if entry.options.is_blocking {
        handler = Arc::new(BlockingHandler(handler));
    }
    let prepare_fns: Vec<_> = entry.prepare_fns.iter().flatten().copied().collect();
    if !prepare_fns.is_empty() {
        handler = Arc::new(InjectingHandler {
            prepare_fns,
            handler,
        });
    }
    handler
}

/// Builds the function's `FromCall` parameters, in their order.
struct InjectingHandler {
    prepare_fns: Vec<PrepareFn>,
    handler: Arc<dyn Handler>,
}

impl Handler for InjectingHandler {
    fn call<'a>(&'a self, ctx: &'a Ctx, arguments: &'a Value) -> BoxFuture<'a, CallResult> {
        Box::pin(async move {
            let mut ctx = ctx.clone();
            ctx.call.set_injecting(true);
            for prepare in &self.prepare_fns {
                prepare(&mut ctx).await?;
            }
            ctx.call.set_injecting(false);
            self.handler.call(&ctx, arguments).await
        })
    }
}

/// Runs a plain `fn` on the blocking pool.
struct BlockingHandler(Arc<dyn Handler>);

impl Handler for BlockingHandler {
    fn call<'a>(&'a self, ctx: &'a Ctx, arguments: &'a Value) -> BoxFuture<'a, CallResult> {
        let handler = self.0.clone();
        let ctx = ctx.clone();
        let arguments = arguments.clone();
        let permits = ctx.call.share_permits();
        let span = Span::current();
        let thread = spawn_blocking(move || {
            // The permits are declared first, so that they are released after everything else has
            // been dropped.
            let _permits = permits;
            let ctx = ctx;
            let _span = span.enter();
            // The call may have ended while it waited for a thread.
            if ctx.is_cancelled() {
                return None;
            }
            let ended = handler.call(&ctx, &arguments).now_or_never();
            let result = ended.expect("the shim of a plain `fn` does not wait");
            // A function that saw its deadline pass may return a partial result before the timer
            // fires. That result is discarded.
            (!ctx.is_cancelled()).then_some(result)
        });
        Box::pin(async {
            match thread.await.map_err(|error| error.try_into_panic()) {
                Ok(Some(result)) => result,
                // The call was cancelled or timed out, and the pipeline is about to report that.
                Ok(None) => std::future::pending().await,
                Err(Ok(panic)) => resume_unwind(panic),
                Err(Err(shut_down)) => Err(shut_down.into()),
            }
        })
    }
}
