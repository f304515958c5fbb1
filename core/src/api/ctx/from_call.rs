//! Values that the server builds for a call.

use std::{
    any::{TypeId, type_name},
    marker::PhantomData,
    sync::Arc,
};

use futures_util::future::BoxFuture;

use super::context::Ctx;
use crate::{
    api::{error::ToolError, states::DomainState},
    platform::{MaybeSend, assume_send},
};

/// A value that the server builds from the call, such as the caller's tenant. A tool, prompt or
/// resource takes it as `&T`, or as `Option<&T>` if it can do without.
///
/// ```
/// use toolrack::prelude::*;
///
/// struct Tenant(String);
///
/// impl FromCall for Tenant {
///     async fn from_call(ctx: &Ctx) -> Result<Self, ToolError> {
///         let id = ctx.caller().claim("org_id");
///         id.map(Tenant).ok_or_else(|| ToolError::forbidden("You belong to no organisation."))
///     }
/// }
/// ```
///
/// Do not derive `Deserialize` for it: a parameter that lost its `&` would then become an argument,
/// which the model chooses.
pub trait FromCall: Sized + Send + Sync + 'static {
    /// Builds the value. An error ends the call before the function runs, except that
    /// [`ToolError::absent`] gives `None` to an `Option<&Self>`.
    fn from_call(ctx: &Ctx) -> impl Future<Output = Result<Self, ToolError>> + MaybeSend;
}

/// Attached to the context that `T::from_call` gets, to detect a `T` that needs itself.
struct BeingBuilt<T>(PhantomData<T>);

impl Ctx {
    /// This call's `T`. The first to ask builds it, whether that is middleware, another
    /// [`FromCall`] type or a parameter. The others get the same value, or the same expected error.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # use toolrack::{prelude::*, testing::TestCtx};
    /// struct Tenant(String);
    ///
    /// impl FromCall for Tenant {
    ///     async fn from_call(ctx: &Ctx) -> Result<Self, ToolError> {
    ///         let name = ctx.caller().tenant().ok_or_else(|| ToolError::forbidden("No tenant."))?;
    ///         Ok(Self(name.to_owned()))
    ///     }
    /// }
    ///
    /// let ctx = TestCtx::new().as_caller(Caller::user("ada").with_tenant("acme")).build();
    /// assert_eq!(ctx.get::<Tenant>().await.unwrap().0, "acme");
    /// # }
    /// ```
    pub async fn get<T: FromCall>(&self) -> Result<Arc<T>, ToolError> {
        let entry = self.call.cache().entry(TypeId::of::<T>());
        if !entry.initialized() && self.extension::<BeingBuilt<T>>().is_some() {
            let name = type_name::<T>();
            return Err(ToolError::internal(format!(
                "`{name}` cannot be built, because its `from_call` needs a `{name}`"
            )));
        }
        let built = entry.get_or_try_init(|| async {
            match build::<T>(self.clone()).await {
                // A fault may be temporary, so it is not cached, and the next `get` tries again.
                Err(error) if error.outcome().is_fault() => Err(error),
                result => Ok(result),
            }
        });
        match built.await? {
            Ok(value) => Ok(value.clone().downcast().expect("stored under its own type")),
            Err(refusal) => Err(refusal.duplicate()),
        }
    }
}

fn build<T: FromCall>(mut ctx: Ctx) -> BoxFuture<'static, Result<Arc<DomainState>, ToolError>> {
    ctx.attach(Box::new(BeingBuilt::<T>(PhantomData)));
    Box::pin(assume_send(async move {
        Ok(Arc::new(T::from_call(&ctx).await?) as Arc<DomainState>)
    }))
}
