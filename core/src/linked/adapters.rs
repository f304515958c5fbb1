//! What goes around the shim of a function that needs more than to be called.

use std::{panic::resume_unwind, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::Value;
use tracing::Span;

use crate::{
    api::{Ctx, Output, ToolError},
    catalog::Handler,
    entry::{FunctionEntry, Need},
    platform::spawn_blocking,
};

pub(super) fn adapt(entry: &FunctionEntry, mut handler: Arc<dyn Handler>) -> Arc<dyn Handler> {
    if entry.options.is_blocking {
        handler = Arc::new(Blocking(handler));
    }
    let needs: Vec<_> = entry.needs.iter().flatten().copied().collect();
    if !needs.is_empty() {
        handler = Arc::new(Injecting { needs, handler });
    }
    handler
}

/// Builds the function's `FromCall` parameters, in their order.
struct Injecting {
    needs: Vec<Need>,
    handler: Arc<dyn Handler>,
}

impl Handler for Injecting {
    fn call<'a>(
        &'a self,
        ctx: &'a Ctx,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(async move {
            let mut ctx = ctx.clone();
            ctx.call.set_injecting(true);
            for need in &self.needs {
                need(&mut ctx).await?;
            }
            ctx.call.set_injecting(false);
            self.handler.call(&ctx, arguments).await
        })
    }
}

/// Runs a plain `fn` on the blocking pool.
struct Blocking(Arc<dyn Handler>);

impl Handler for Blocking {
    fn call<'a>(
        &'a self,
        ctx: &'a Ctx,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>> {
        let (handler, ctx, arguments) = (self.0.clone(), ctx.clone(), arguments.clone());
        let (room, span) = (ctx.call.share_permits(), Span::current());
        let thread = spawn_blocking(move || {
            // Declared first, so that it is given back after all else has been dropped.
            let _room = room;
            let (ctx, _span) = (ctx, span.enter());
            // The call may have ended while it waited for a thread.
            if ctx.is_cancelled() {
                return None;
            }
            let ended = handler.call(&ctx, &arguments).now_or_never();
            let result = ended.expect("the shim of a plain `fn` does not wait");
            // One that saw its deadline pass may have returned half a result, ahead of the timer.
            (!ctx.is_cancelled()).then_some(result)
        });
        Box::pin(async {
            match thread.await.map_err(|error| error.try_into_panic()) {
                Ok(Some(result)) => result,
                // The pipeline is about to report why.
                Ok(None) => std::future::pending().await,
                Err(Ok(panic)) => resume_unwind(panic),
                Err(Err(shut_down)) => Err(shut_down.into()),
            }
        })
    }
}
