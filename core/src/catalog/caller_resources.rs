//! Resources that differ from one caller to the next.

use crate::api::{Caller, ResourceLink};

/// Says which resources a caller has, where no URI template can. Both methods run outside any
/// call, so they must answer at once, from memory.
///
/// ```
/// # #[tokio::main] async fn main() {
/// use toolrack::{Caller, CallerResources, Ctx, ResourceLink, ResourceTemplate, Server};
/// use toolrack::serde_json::{Value, json};
///
/// struct Drafts;
///
/// impl CallerResources for Drafts {
///     fn has(&self, caller: &Caller, uri: &str) -> bool {
///         caller.is_local() && uri == "draft://one"
///     }
///
///     fn list(&self, caller: &Caller) -> Vec<ResourceLink> {
///         Vec::from_iter(caller.is_local().then(|| ResourceLink::new("draft://one", "One")))
///     }
/// }
///
/// let drafts = ResourceTemplate::per_caller("desk", "draft", "A draft.", Drafts)
///     .handler(|_: Ctx, _: Value| async { "Dear Ada" });
/// let client = Server::builder().tool(drafts).test_client().await.unwrap();
///
/// let read = json!({ "uri": "draft://one" });
/// assert!(client.request("resources/read", read.clone()).await.is_ok());
/// assert!(client.as_caller(Caller::user("bob")).request("resources/read", read).await.is_err());
/// # }
/// ```
pub trait CallerResources: Send + Sync + 'static {
    /// Whether this caller's read of `uri` goes to the handler.
    fn has(&self, caller: &Caller, uri: &str) -> bool;

    /// What this caller finds in `resources/list`. The default is nothing.
    fn list(&self, _caller: &Caller) -> Vec<ResourceLink> {
        Vec::new()
    }
}
