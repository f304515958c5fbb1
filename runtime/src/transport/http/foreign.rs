//! The same rules of admission, for requests that arrive on a transport that is not ours.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use http::{Request, request::Parts};

use super::{App, auth::Rejection, mirror};
use crate::{
    api::Caller,
    protocol::{self, RpcError},
};

impl App {
    /// Without HTTP there are no credentials, and no telling how far the transport reaches.
    pub async fn admit_foreign(&self, head: Option<&Parts>) -> Result<Caller, RpcError> {
        let (config, endpoint) = (&self.config, &self.protocol.everything);
        let Some(head) = head else {
            return match (config.exposed, endpoint.public) {
                (false, _) => Ok(Caller::local()),
                (true, true) => Ok(Caller::anonymous()),
                (true, false) => Err(RpcError::refusal(
                    401,
                    "This transport carries no credentials. Build the handler with .local_only() if only this machine's user can reach it, or name its domains in MCP_PUBLIC_DOMAINS.",
                )),
            };
        };
        let request = Request::from_parts(head.clone(), ());
        let from_our_site = config.site.admit(&request, true);
        from_our_site.map_err(|why| RpcError::refusal(403, why))?;

        let peer = head.extensions.get::<ConnectInfo<SocketAddr>>();
        let peer = peer.map(|peer| peer.ip());
        let caller = config.auth.admit(head, peer, endpoint).await;
        let caller = caller.map_err(|rejection| match rejection {
            Rejection::Unavailable => {
                RpcError::refusal(503, "Credentials cannot be checked at the moment.")
            }
            _ => RpcError::refusal(401, "This endpoint needs valid credentials."),
        })?;
        config.rate.admit(&caller, &head.headers, peer)?;
        Ok(caller)
    }

    /// Only our own check knows what repair would make of the arguments.
    pub fn check_mirrored(
        &self,
        head: &Parts,
        request: &protocol::Request<'_>,
        caller: &Caller,
    ) -> Result<(), RpcError> {
        let (registry, endpoint) = (&self.protocol.pipeline.registry, &self.protocol.everything);
        mirror::check(&head.headers, request, registry, endpoint, caller).map(drop)
    }
}
