//! Admits the requests that arrive on a transport of rmcp, by the same rules as our own.

use std::sync::Arc;

use http::request::Parts;
use toolrack_core::{Caller, Refusal, extension::RpcError, internal::Peer};

use super::app::App;

impl App {
    /// Without HTTP there are no credentials, and no telling how far the transport reaches.
    pub async fn admit_rmcp(&self, head: Option<Arc<Parts>>) -> Result<Peer, RpcError> {
        let config = &self.config;
        let endpoint = self.driver.pipeline.registry.everything();
        let Some(head) = head else {
            return match (config.is_exposed, endpoint.is_public) {
                (false, _) => Ok(self.driver.direct_peer(Caller::local())),
                (true, true) => Ok(self.driver.direct_peer(Caller::anonymous())),
                (true, false) => Err(RpcError::refused(
                    Refusal::Unauthenticated,
                    "This transport carries no credentials. Build the handler with .local_only() if only this machine's user can reach it, or name its domains in MCP_PUBLIC_DOMAINS.",
                )),
            };
        };
        let checked = config.hosts.check(&head, true);
        checked.map_err(|why| RpcError::refused(Refusal::ForeignSite, why))?;

        let remote = self.remote_in(&head.extensions);
        let caller = config.auth.admit(&head, remote, &endpoint).await;
        let caller = caller.map_err(|error| config.auth.rpc_error(error))?;
        config.checks.iter().try_for_each(|check| check(&head))?;
        Ok(Peer {
            quota: self.quota(&caller, &head, remote),
            http: Some(head),
            ..self.driver.direct_peer(caller)
        })
    }
}
