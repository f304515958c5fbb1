//! Handlers that wrap a function's shim: one builds its `FromCall` parameters first, one moves a
//! plain `fn` to the blocking pool, and one points a mount's links at its own resources.

use std::{panic::resume_unwind, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::Value;
use tracing::Span;

use crate::{
    api::{
        Content, Ctx, Mount,
        output::{CallResult, Payload},
    },
    catalog::Handler,
    entry::{FunctionEntry, PrepareFn},
    platform::spawn_blocking,
};

pub(super) fn adapt(
    entry: &FunctionEntry,
    mount: Option<&Arc<Mount>>,
    mut handler: Arc<dyn Handler>,
) -> Arc<dyn Handler> {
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
    if let Some(mount) = mount.filter(|mount| mount.has_own_scheme).cloned() {
        handler = Arc::new(MountedHandler { mount, handler });
    }
    handler
}

/// Changes the URIs of the links and embedded resources in a result from the domain's to the
/// mount's. They would otherwise lead a client to the first instance.
struct MountedHandler {
    mount: Arc<Mount>,
    handler: Arc<dyn Handler>,
}

impl MountedHandler {
    fn rename<'a>(&self, blocks: impl Iterator<Item = &'a mut Content>) {
        for uri in blocks.filter_map(Content::uri_mut) {
            *uri = self.mount.uri(uri).into_owned();
        }
    }
}

impl Handler for MountedHandler {
    fn call<'a>(&'a self, ctx: &'a Ctx, arguments: &'a Value) -> BoxFuture<'a, CallResult> {
        Box::pin(async move {
            let mut output = self.handler.call(ctx, arguments).await?;
            match &mut output.0 {
                Payload::Content(blocks) => self.rename(blocks.iter_mut()),
                Payload::ContentAndJson(both) => self.rename(both.0.iter_mut()),
                Payload::Messages(messages) => {
                    self.rename(messages.iter_mut().map(|message| &mut message.content));
                }
                // These are listed so that a new kind of result cannot be overlooked.
                Payload::Text(_)
                | Payload::Json(_)
                | Payload::Page(_)
                | Payload::Bytes(_)
                | Payload::Verbatim(_)
                | Payload::InputRequired(_)
                | Payload::Raw(..) => {}
            }
            Ok(output)
        })
    }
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
