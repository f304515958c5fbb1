//! Steps that must not be repeated when a function runs again for an answer.

use std::{cell::Cell, future::poll_fn, pin::pin};

use serde::{Serialize, de::DeserializeOwned};

use super::{call_context::CallContext, context::Ctx};
use crate::api::ToolError;

impl Ctx {
    /// Runs `step` in the first round that reaches it, and gives its value back in later rounds.
    /// A step that fails is not remembered. In a task with `resume`, a finished step is stored, and
    /// is not repeated after a restart either.
    ///
    /// The value travels with the client, encrypted, or stays in the store, where it is not. Ask
    /// questions before or after a step, never inside one, and give each step a key of its own.
    ///
    /// ```
    /// # use toolrack::{Ctx, ToolError};
    /// # async fn reserve() -> Result<u32, ToolError> { Ok(7) }
    /// async fn place_order(ctx: &Ctx) -> Result<bool, ToolError> {
    ///     // The answer starts this function again, and the item is still reserved only once.
    ///     let order = ctx.once("reserve", reserve()).await?;
    ///     Ok(ctx.confirm(format!("Ship order {order}?")).await)
    /// }
    /// ```
    pub async fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        step: impl Future<Output = Result<T, ToolError>>,
    ) -> Result<T, ToolError> {
        if let Some(earlier) = self.call.recall(key)? {
            return Ok(serde_json::from_value(earlier)?);
        }
        let _running = RunningStepGuard::start(&*self.call);
        let mut step = pin!(step);
        let value = poll_fn(|cx| {
            let _inside = InsideStepGuard(INSIDE_A_STEP.replace(true));
            step.as_mut().poll(cx)
        });
        let value = value.await?;
        self.call.remember(key, serde_json::to_value(&value)?);
        self.call.persist().await;
        Ok(value)
    }
}

thread_local! {
    /// True while a step is being polled. This tells a question inside the step from one that is
    /// only awaited alongside it.
    static INSIDE_A_STEP: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn is_inside_a_step() -> bool {
    INSIDE_A_STEP.get()
}

/// Restores the earlier value of [`INSIDE_A_STEP`] when it is dropped, also after a panic.
struct InsideStepGuard(bool);

impl Drop for InsideStepGuard {
    fn drop(&mut self) {
        INSIDE_A_STEP.set(self.0);
    }
}

/// Keeps the round from ending until it is dropped.
struct RunningStepGuard<'a>(&'a dyn CallContext);

impl<'a> RunningStepGuard<'a> {
    fn start(call: &'a dyn CallContext) -> Self {
        call.step(true);
        Self(call)
    }
}

impl Drop for RunningStepGuard<'_> {
    fn drop(&mut self) {
        self.0.step(false);
    }
}
