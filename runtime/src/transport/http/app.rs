//! What every route shares, and the steps with which each admits a request.

use std::{net::SocketAddr, sync::Arc};

use axum::response::Response;
use http::{Extensions, request::Parts};
use toolrack_core::{
    Caller,
    extension::{Endpoint, RpcError},
    internal::{Driver, QuotaKey, Visit},
};

use super::{
    auth::Rejection,
    config::{Config, is_loopback},
    os_user::is_another_users,
    paths::route_of,
    proxy::{came_through_proxy, forwarded_address},
    remote::{Remote, connected_address},
    response,
};

pub(crate) struct App {
    pub driver: Arc<Driver>,
    pub(super) config: Arc<Config>,
    /// The user's own, each in Prometheus's text format.
    pub(super) own_metrics: Box<dyn Fn() -> Vec<String> + Send + Sync>,
}

impl App {
    pub fn new(
        driver: Arc<Driver>,
        config: Arc<Config>,
        own_metrics: Box<dyn Fn() -> Vec<String> + Send + Sync>,
    ) -> Arc<Self> {
        config.auth.warm_up();
        if config.auth.is_set_up() {
            let config = config.clone();
            let _ = driver.identify.set(Box::new(move |head| {
                let config = config.clone();
                Box::pin(async move {
                    match config.auth.identify(&head, Remote::default()).await {
                        Ok(visitor) => Some(visitor.caller),
                        Err(Rejection::Missing | Rejection::Invalid(_)) => {
                            Some(Caller::anonymous())
                        }
                        Err(Rejection::Unavailable) => None,
                    }
                })
            }));
        }
        Arc::new(Self {
            driver,
            config,
            own_metrics,
        })
    }

    pub fn route_of(&self, domain: Option<&str>) -> String {
        route_of(&self.config.base_path, domain)
    }

    #[cfg(feature = "cli")]
    pub fn console_path(&self) -> Option<String> {
        (self.config.has_console).then(|| format!("{}/console", self.config.base_path))
    }

    /// Reads `MCP_API_KEYS_FILE` again. Returns whether there is one.
    #[cfg(feature = "cli")]
    pub fn reload_keys(&self) -> bool {
        self.config.auth.reload_keys()
    }

    /// `server` is our own end of the connection, if it is known.
    pub(super) fn remote(&self, client: SocketAddr, server: Option<SocketAddr>) -> Remote {
        let has_local_user = self.config.auth.has_local_user();
        Remote {
            address: Some(client.ip()),
            is_foreign: !is_loopback(&client)
                || (has_local_user && is_another_users(client, server)),
        }
    }

    /// For a request that has come through an axum router.
    pub(super) fn remote_in(&self, extensions: &Extensions) -> Remote {
        let of_our_listener = extensions.get::<Remote>().copied();
        let of_their_app = || Some(self.remote(connected_address(extensions)?, None));
        of_our_listener.or_else(of_their_app).unwrap_or_default()
    }

    pub async fn check_provider(&self) -> Option<anyhow::Result<Vec<&'static str>>> {
        self.config.auth.check_provider().await
    }

    pub async fn explain_token(&self, token: &str) -> Result<Vec<String>, Vec<String>> {
        self.config.auth.explain(token).await
    }

    pub(super) fn quota(&self, caller: &Caller, head: &Parts, remote: Remote) -> QuotaKey {
        let header = self.config.address_header.as_ref();
        let address = header
            .and_then(|name| forwarded_address(&head.headers, name))
            .or(remote.address);
        let is_direct = || caller.is_local() || !(remote.is_foreign || came_through_proxy(head));
        let is_direct = !self.config.exposed && is_direct();
        (self.driver.pipeline.limits).remote_quota(caller, &Visit { address, is_direct })
    }

    /// For a route that is not MCP: the refusal, if the caller has used up their rate.
    pub(super) fn limit_rate(
        &self,
        caller: &Caller,
        head: &Parts,
        remote: Remote,
    ) -> Option<Response> {
        let admitted = self
            .driver
            .pipeline
            .limits
            .admit_request(self.quota(caller, head, remote));
        admitted.err().map(|error| self.refuse(caller, error))
    }

    pub(super) fn refuse(&self, caller: &Caller, error: RpcError) -> Response {
        response::of(self.driver.refuse(caller, None, error))
    }

    pub(super) fn reject(&self, rejection: &Rejection, endpoint: &Endpoint) -> Response {
        let auth = &self.config.auth;
        let refusal = self.refuse(&Caller::anonymous(), auth.error_of(rejection));
        auth.challenge_after(rejection, refusal, endpoint)
    }
}
