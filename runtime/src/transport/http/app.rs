//! What every route shares, and the steps with which each admits a request.

use std::{net::SocketAddr, sync::Arc};

use axum::response::Response;
use http::{Extensions, request::Parts};
use toolrack_core::{
    Caller,
    extension::{AuthError, Denial, Endpoint, RpcError},
    internal::{Driver, QuotaKey, Reply},
};

use super::{
    config::{Config, is_loopback},
    connection_info::{ConnectionInfo, connected_address, forwarded_address},
    os_user::is_another_users,
    response,
};

/// The HTTP side of a running server.
pub(crate) struct App {
    pub driver: Arc<Driver>,
    pub config: Arc<Config>,
    /// What is added to the head of each request for an extension's route.
    pub(super) route_extensions: Extensions,
}

impl App {
    pub fn new(
        driver: Arc<Driver>,
        config: Arc<Config>,
        route_extensions: Extensions,
    ) -> Arc<Self> {
        if !config.auth.authenticators.is_empty() {
            // The driver checks a subscriber's credentials again before it sends each update.
            let config = config.clone();
            let _ = driver.identify.set(Box::new(move |head| {
                let config = config.clone();
                Box::pin(async move {
                    match config.auth.identify(&head, ConnectionInfo::default()).await {
                        Err(AuthError::Unavailable | AuthError::RateLimited(_)) => None,
                        caller => Some(caller.unwrap_or(Caller::anonymous())),
                    }
                })
            }));
        }
        Arc::new(Self {
            driver,
            config,
            route_extensions,
        })
    }

    /// `server` is our own end of the connection, if it is known.
    pub(super) fn remote(&self, client: SocketAddr, server: Option<SocketAddr>) -> ConnectionInfo {
        ConnectionInfo {
            address: Some(client.ip()),
            is_other_user: !is_loopback(&client)
                || (self.config.auth.has_local_user && is_another_users(client, server)),
        }
    }

    /// For a request that has come through an axum router.
    pub(super) fn remote_in(&self, extensions: &Extensions) -> ConnectionInfo {
        let of_our_listener = extensions.get::<ConnectionInfo>().copied();
        let of_their_app = || Some(self.remote(connected_address(extensions)?, None));
        of_our_listener.or_else(of_their_app).unwrap_or_default()
    }

    pub(super) fn quota(&self, caller: &Caller, head: &Parts, remote: ConnectionInfo) -> QuotaKey {
        let header = self.config.address_header.as_ref();
        let address = header
            .and_then(|name| forwarded_address(&head.headers, name))
            .or(remote.address);
        let is_direct = !self.config.is_exposed && (caller.is_local() || remote.is_local(head));
        (self.driver.pipeline.limits).remote_quota(caller, address, is_direct)
    }

    /// Counts a request that is not MCP toward its caller's rate.
    pub(super) fn limit_rate(
        &self,
        caller: &Caller,
        head: &Parts,
        remote: ConnectionInfo,
    ) -> Result<(), RpcError> {
        let quota = self.quota(caller, head, remote);
        self.driver.pipeline.limits.admit_requests(quota, 1)
    }

    /// Tells the observers, and builds the response.
    pub(super) fn refuse(&self, caller: &Caller, error: RpcError) -> Response {
        response::of(self.driver.refuse(caller, None, error))
    }

    pub(super) fn refuse_credentials(&self, error: AuthError, endpoint: &Endpoint) -> Response {
        let caller = &Caller::anonymous();
        let reply = self
            .driver
            .refuse(caller, None, self.config.auth.rpc_error(error));
        let reason = match error {
            AuthError::Invalid(why) => Some(why),
            _ => None,
        };
        self.respond(reply, caller, endpoint, reason)
    }

    /// The response for a reply, with a challenge if the reply denies the caller something.
    pub(super) fn respond(
        &self,
        mut reply: Reply,
        caller: &Caller,
        endpoint: &Endpoint,
        reason: Option<&str>,
    ) -> Response {
        if !reply.is_denial() {
            return response::of(reply);
        }
        let scope = reply.scope.take();
        let mut response = response::of(reply);
        let denial = Denial {
            endpoint,
            caller,
            reason,
            scope: scope.as_deref(),
        };
        self.config.auth.challenge(&mut response, denial);
        response
    }
}
