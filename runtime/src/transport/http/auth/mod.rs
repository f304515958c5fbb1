//! Who is calling, and the challenge for those who may not.

mod challenge;
mod key_source;
mod keys;
mod layout;
mod login;
#[cfg_attr(not(feature = "oauth"), path = "oauth/absent.rs")]
mod oauth;
mod visitor;

use std::sync::Arc;

use http::{HeaderMap, header, request::Parts};
use toolrack_core::{Caller, StartupError, extension::Endpoint};

use self::{
    key_source::KeySource,
    oauth::OAuth,
    visitor::{OTHER_AUDIENCE, Visitor, describe},
};
use super::{paths::route_of, proxy::came_through_proxy, remote::Remote};
use crate::settings::HttpSettings;

pub(super) use key_source::METRICS_SCOPE;
pub(super) use layout::Layout;
pub use login::Login;
pub(crate) use login::{LoginFn, MetadataUrlFn};
pub(super) use visitor::Rejection;

pub(super) struct Authenticator {
    keys: Option<Arc<KeySource>>,
    oauth: Option<OAuth>,
    login: Option<LoginFn>,
    metadata_url: Option<MetadataUrlFn>,
    base_path: String,
    set_up: bool,
    exposed: bool,
}

impl Authenticator {
    pub fn new(
        settings: &HttpSettings,
        layout: &Layout<'_>,
        login: Option<LoginFn>,
        metadata_url: Option<MetadataUrlFn>,
        exposed: bool,
        problems: &mut StartupError,
    ) -> Self {
        let wants_oauth = settings.oauth.is_wanted();
        let keys = settings.mcp_api_keys.as_ref();
        if let Some(metadata_url) = &metadata_url {
            let url = metadata_url(&route_of(layout.base_path, None));
            problems.take(login::check_metadata_url(
                &url,
                login.is_some(),
                wants_oauth,
            ));
        }
        Self {
            keys: keys.map(|keys| KeySource::new(keys, layout.registry, problems)),
            oauth: wants_oauth
                .then(|| OAuth::new(settings, layout, problems))
                .flatten(),
            set_up: Self::is_wanted(settings, login.as_ref()),
            login,
            metadata_url,
            base_path: layout.base_path.to_owned(),
            exposed,
        }
    }

    pub fn is_wanted(settings: &HttpSettings, login: Option<&LoginFn>) -> bool {
        settings.oauth.is_wanted() || settings.mcp_api_keys.is_some() || login.is_some()
    }

    pub fn is_set_up(&self) -> bool {
        self.set_up
    }

    /// Whether some requests need no credentials to hold every scope.
    pub fn has_local_user(&self) -> bool {
        !self.set_up && !self.exposed
    }

    pub fn reload_keys(&self) -> bool {
        self.keys.as_ref().is_some_and(|keys| keys.reload())
    }

    /// Where an endpoint describes itself to OAuth clients.
    pub fn document_path(&self, domain: Option<&str>) -> Option<String> {
        Some(self.oauth.as_ref()?.document_path(domain))
    }

    pub fn document_at(&self, path: &str) -> Option<String> {
        self.oauth.as_ref()?.document_at(path)
    }

    /// Fetches the provider's keys in the background, so that a wrong issuer is in the log at once.
    pub fn warm_up(&self) {
        if let Some(oauth) = &self.oauth {
            oauth.warm_up();
        }
    }

    /// For the operator: what is amiss at the identity provider, if there is one.
    pub async fn check_provider(&self) -> Option<anyhow::Result<Vec<&'static str>>> {
        Some(self.oauth.as_ref()?.check_provider().await)
    }

    /// For the operator: who a token is and what it may do, or all that is wrong with it.
    pub async fn explain(&self, token: &str) -> Result<Vec<String>, Vec<String>> {
        let key = self
            .keys
            .as_ref()
            .and_then(|keys| keys.find(token.as_bytes()));
        match (key, &self.oauth) {
            (Some(caller), _) => Ok(describe(&caller)),
            (None, Some(oauth)) => oauth.explain(token).await,
            (None, None) => Err(vec![
                "It is not in MCP_API_KEYS, and MCP_OAUTH_ISSUER is not set.".to_owned(),
            ]),
        }
    }

    /// The caller, who is anonymous only if the endpoint is public.
    pub async fn admit(
        &self,
        head: &Parts,
        remote: Remote,
        endpoint: &Endpoint,
    ) -> Result<Caller, Rejection> {
        match self.identify(head, remote).await? {
            visitor if visitor.caller.is_anonymous() && !endpoint.is_public => {
                Err(Rejection::Missing)
            }
            visitor if !visitor.opens(endpoint.domain.as_deref()) => {
                Err(Rejection::Invalid(OTHER_AUDIENCE))
            }
            visitor => Ok(visitor.caller),
        }
    }

    pub async fn identify(&self, head: &Parts, remote: Remote) -> Result<Visitor, Rejection> {
        if !self.set_up {
            let is_local = !self.exposed && !remote.is_foreign && !came_through_proxy(head);
            return Ok(if is_local {
                Caller::local()
            } else {
                Caller::anonymous()
            }
            .into());
        }
        let token = bearer_token(&head.headers);
        if let Some(caller) = token.and_then(|token| self.keys.as_ref()?.find(token)) {
            return Ok(caller.into());
        }
        if let Some(visitor) = token.and_then(|token| self.oauth.as_ref()?.recall(token)) {
            return Ok(visitor);
        }
        // Boxed, so that the futures of other requests stay small.
        Box::pin(self.ask_others(head, token)).await
    }

    /// The app's login comes last, and may know a token that the provider does not.
    async fn ask_others(&self, head: &Parts, token: Option<&[u8]>) -> Result<Visitor, Rejection> {
        let otherwise = match (token, &self.oauth) {
            (Some(token), Some(oauth)) => match oauth.verify(token).await {
                Ok(visitor) => return Ok(visitor),
                rejected => rejected,
            },
            (Some(_), None) => Err(Rejection::Invalid("The credentials are not valid.")),
            (None, _) => Ok(Caller::anonymous().into()),
        };
        match &self.login {
            Some(login) => login::run(login, head)
                .await?
                .map_or(otherwise, |caller| Ok(caller.into())),
            None => otherwise,
        }
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .as_bytes()
        .split_at_checked(7)?;
    scheme
        .eq_ignore_ascii_case(b"Bearer ")
        .then_some(token.trim_ascii())
}
