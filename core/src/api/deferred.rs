//! Content that is made after its function has returned, since it needs the call and has to wait.

use std::{
    fmt,
    mem::take,
    sync::{Arc, Mutex},
};

use futures_util::{FutureExt, future::BoxFuture};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Content, Ctx, Output, ToolError, output::Payload};
use crate::{
    platform::{MaybeSend, assume_send},
    util::lock,
};

type MakeBlocks =
    Box<dyn FnOnce(Ctx) -> BoxFuture<'static, Result<Vec<Content>, ToolError>> + Send>;

/// What [`Content::deferred`] holds.
#[derive(Clone)]
pub struct Deferred(Arc<Mutex<Option<MakeBlocks>>>);

impl Content {
    /// A block that stands for the blocks that `make` gives. In a tool's result, `make` runs when the
    /// function has returned, within the call's timeout and before middleware sees the result. Its
    /// error fails the call. It runs nowhere else, so prompts and middleware cannot use it.
    ///
    /// ```
    /// use toolrack::Content;
    ///
    /// let signature = Content::deferred(async |ctx| {
    ///     Ok(vec![format!("Made for {}.", ctx.caller().id().unwrap_or("you")).into()])
    /// });
    /// ```
    pub fn deferred<F>(make: impl FnOnce(Ctx) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Content>, ToolError>> + MaybeSend + 'static,
    {
        let make: MakeBlocks = Box::new(|ctx| assume_send(make(ctx)).boxed());
        Self::Deferred(Deferred(Arc::new(Mutex::new(Some(make)))))
    }
}

impl Output {
    /// Its blocks, if any of them is deferred.
    pub(crate) fn deferred_blocks(&mut self) -> Option<&mut Vec<Content>> {
        let blocks = match &mut self.0 {
            Payload::Content(blocks) => blocks,
            Payload::ContentAndJson(both) => &mut both.0,
            _ => return None,
        };
        let is_deferred = |it: &Content| matches!(it.without_annotations(), Content::Deferred(_));
        blocks.iter().any(is_deferred).then_some(blocks)
    }
}

/// Replaces each deferred block with those that it makes.
pub(crate) async fn resolve(blocks: &mut Vec<Content>, ctx: &Ctx) -> Result<(), ToolError> {
    for block in take(blocks) {
        let Content::Deferred(deferred) = block.without_annotations() else {
            blocks.push(block);
            continue;
        };
        let make = lock(&deferred.0).take();
        let make =
            make.ok_or_else(|| ToolError::internal("deferred content was returned twice"))?;
        for made in make(ctx.clone()).await? {
            blocks.push(match &block {
                Content::Annotated { annotations, .. } => {
                    made.with_annotations(annotations.clone())
                }
                _ => made,
            });
        }
    }
    Ok(())
}

/// Only a block that was put where nothing resolves it is ever serialised.
impl Serialize for Deferred {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = "Content is missing here, because only a tool's function can return it.";
        json!({ "text": text }).serialize(serializer)
    }
}

impl PartialEq for Deferred {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Deferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
