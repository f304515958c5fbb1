use std::{
    fmt,
    sync::{Arc, Weak},
};

use futures_util::future::BoxFuture;

use super::mount::Mount;

/// Tells a server, and through it the clients that listen, that something has changed. It is cheap
/// to clone, and does nothing once its server has gone.
///
/// ```
/// use toolrack::{Ctx, ToolError};
///
/// async fn after_an_edit(ctx: &Ctx) -> Result<(), ToolError> {
///     ctx.notifier().resource_updated("kitchen://soup");
///     Ok(ctx.notifier().refresh().await?)
/// }
/// ```
#[derive(Clone, Default)]
pub struct Notifier {
    server: Option<Weak<dyn ChangeSink>>,
    /// The mount whose call it came from. It is weak because the mount's state may keep the notifier.
    pub(crate) mount: Weak<Mount>,
}

/// The server's side of a [`Notifier`].
pub trait ChangeSink: Send + Sync {
    fn refresh(self: Arc<Self>) -> BoxFuture<'static, Result<(), RefreshError>>;
    /// With an `owner`, only that caller is told.
    fn resource_updated(&self, uri: &str, owner: Option<&str>);
}

impl Notifier {
    pub(crate) fn new(server: Weak<dyn ChangeSink>) -> Self {
        Self {
            server: Some(server),
            mount: Weak::new(),
        }
    }

    /// Lists every [`Provider`](crate::Provider) again, and serves what they give from now on.
    /// Calls that are running go on as they began. Once started, the refresh finishes even if this
    /// future is dropped, as it is when a tool's client hangs up.
    ///
    /// A provider that fails keeps its last good list, and is named in the error and in the log.
    /// The others are refreshed all the same.
    pub async fn refresh(&self) -> Result<(), RefreshError> {
        match self.server.as_ref().and_then(Weak::upgrade) {
            Some(server) => server.refresh().await,
            None => Ok(()),
        }
    }

    /// Tells those who have subscribed to this resource to read it again. If this notifier came from
    /// a mounted call, the domain's URI stands for the mount's.
    pub fn resource_updated(&self, uri: impl AsRef<str>) {
        self.announce(uri.as_ref(), None);
    }

    /// As [`resource_updated`](Self::resource_updated), for a URI at which each caller has a resource
    /// of their own. It tells only the caller with this [`owner`](crate::Caller::owner), and only
    /// where they listen to this process.
    pub fn resource_updated_for(&self, owner: &str, uri: impl AsRef<str>) {
        self.announce(uri.as_ref(), Some(owner));
    }

    fn announce(&self, uri: &str, owner: Option<&str>) {
        if let Some(server) = self.server.as_ref().and_then(Weak::upgrade) {
            match self.mount.upgrade() {
                Some(mount) => server.resource_updated(&mount.uri(uri), owner),
                None => server.resource_updated(uri, owner),
            }
        }
    }
}

impl fmt::Debug for Notifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Notifier").finish_non_exhaustive()
    }
}

/// Why some providers kept their last list.
#[derive(Clone, Debug)]
pub struct RefreshError(pub(crate) Vec<String>);

impl fmt::Display for RefreshError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("; "))
    }
}

impl std::error::Error for RefreshError {}
