//! The Worker's bindings, as a value that tools can take.

use std::{cell::RefCell, ops::Deref};

use toolrack::{Ctx, FromCall, ToolError};
use worker::Env;

thread_local! {
    pub(crate) static ENV: RefCell<Option<Env>> = const { RefCell::new(None) };
}

/// The Worker's bindings, such as KV, R2 and D1. A tool takes it as `&Bindings`, and it has the
/// methods of [`worker::Env`].
///
/// Outside a Worker, as in `cargo test`, there are none: `Option<&Bindings>` is `None`, and a tool
/// that needs them fails.
#[derive(Clone, Debug)]
pub struct Bindings(Env);

impl Bindings {
    /// The bindings for code outside a tool, such as a domain's `start`.
    pub fn current() -> Option<Self> {
        ENV.with_borrow(Clone::clone).map(Self)
    }
}

impl FromCall for Bindings {
    async fn from_call(_: &Ctx) -> Result<Self, ToolError> {
        Self::current().ok_or_else(|| ToolError::absent("This tool runs only in a Worker."))
    }
}

impl Deref for Bindings {
    type Target = Env;

    fn deref(&self) -> &Env {
        &self.0
    }
}
