//! Who is calling, and the challenge for those who may not.

mod challenge;
mod keys;
mod login;
#[cfg_attr(not(feature = "oauth"), path = "oauth/absent.rs")]
mod oauth;

use std::{collections::BTreeSet, net::IpAddr};

use bytes::Bytes;
use http::{HeaderMap, header, request::Parts};
pub use login::Login;
pub(crate) use login::LoginFn;

use self::{keys::ApiKeys, oauth::OAuth};
use super::proxy::came_through_proxy;
use crate::{
    api::Caller,
    catalog::{Catalog, Endpoint},
    settings::{HttpSettings, StartupError},
};

pub(super) struct Authenticator {
    keys: Option<ApiKeys>,
    oauth: Option<OAuth>,
    login: Option<LoginFn>,
    set_up: bool,
    exposed: bool,
}

/// Where clients find the endpoints.
#[cfg_attr(not(feature = "oauth"), expect(dead_code))]
pub(super) struct Layout<'a> {
    pub public_url: Option<&'a str>,
    pub base_path: &'a str,
    pub catalog: &'a Catalog,
}

impl Layout<'_> {
    /// The scopes of one domain's functions, or of all.
    fn needed_scopes(&self, domain: Option<&str>) -> BTreeSet<&str> {
        let functions = self
            .catalog
            .endpoint(domain)
            .into_iter()
            .flat_map(|endpoint| &endpoint.functions);
        functions.filter_map(|function| function.scope()).collect()
    }
}

/// An endpoint, as RFC 9728 describes it to OAuth clients.
pub(super) struct Resource {
    domain: Option<String>,
    /// What to ask the provider for, separated by spaces.
    scopes: String,
    document_url: String,
    pub document_path: String,
    pub document: Bytes,
}

/// A caller, and where its credentials hold.
pub(super) struct Visitor {
    pub caller: Caller,
    /// The endpoints that a token names, by domain. Other credentials hold on all of them.
    only: Option<Vec<Option<String>>>,
}

/// Why a request's credentials gave no caller.
pub(super) enum Rejection {
    Missing,
    /// The reason goes to the client and the log, so it quotes nothing of the credentials.
    Invalid(&'static str),
    /// Whoever vouches for them cannot be reached, which is not the caller's fault.
    Unavailable,
}

const OTHER_AUDIENCE: &str = "The token's audience is not this endpoint. If the provider cannot issue a token for each URL, set MCP_OAUTH_AUDIENCE.";

impl From<Caller> for Visitor {
    fn from(caller: Caller) -> Self {
        Self { caller, only: None }
    }
}

impl Visitor {
    fn opens(&self, endpoint: Option<&str>) -> bool {
        self.only
            .as_ref()
            .is_none_or(|only| only.iter().any(|named| named.as_deref() == endpoint))
    }

    /// Who this is to a domain: anonymous, unless some route takes its credentials there.
    pub fn in_domain(&self, domain: &str) -> Caller {
        match self.opens(Some(domain)) || self.opens(None) {
            true => self.caller.clone(),
            false => Caller::anonymous(),
        }
    }
}

impl Authenticator {
    pub fn new(
        settings: &HttpSettings,
        layout: &Layout<'_>,
        login: Option<LoginFn>,
        exposed: bool,
        problems: &mut StartupError,
    ) -> Self {
        let wants_oauth = settings.oauth.is_wanted();
        let keys = settings.mcp_api_keys.as_ref();
        Self {
            keys: keys.map(|keys| ApiKeys::parse(keys, &layout.needed_scopes(None), problems)),
            oauth: wants_oauth
                .then(|| OAuth::new(settings, layout, problems))
                .flatten(),
            set_up: wants_oauth || keys.is_some() || login.is_some(),
            login,
            exposed,
        }
    }

    pub fn is_set_up(&self) -> bool {
        self.set_up
    }

    pub fn resources(&self) -> &[Resource] {
        self.oauth.as_ref().map_or(&[], OAuth::resources)
    }

    /// Fetches the provider's keys in the background, so that a wrong issuer is in the log at once.
    pub fn warm_up(&self) {
        if let Some(oauth) = &self.oauth {
            oauth.warm_up();
        }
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
        peer: Option<IpAddr>,
        endpoint: &Endpoint,
    ) -> Result<Caller, Rejection> {
        match self.identify(head, peer).await? {
            visitor if visitor.caller.is_anonymous() && !endpoint.is_public => {
                Err(Rejection::Missing)
            }
            visitor if !visitor.opens(endpoint.domain.as_deref()) => {
                Err(Rejection::Invalid(OTHER_AUDIENCE))
            }
            visitor => Ok(visitor.caller),
        }
    }

    pub async fn identify(&self, head: &Parts, peer: Option<IpAddr>) -> Result<Visitor, Rejection> {
        if !self.set_up {
            let is_remote = peer.is_some_and(|peer| !peer.to_canonical().is_loopback());
            let is_local = !self.exposed && !is_remote && !came_through_proxy(head);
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

fn describe(caller: &Caller) -> Vec<String> {
    let scopes = match caller.listed_scopes() {
        None => "all".to_owned(),
        Some([]) => "none".to_owned(),
        Some(held) => held.join(" "),
    };
    let lines = [
        ("Caller", caller.id()),
        ("Tenant", caller.tenant()),
        ("Scopes", Some(&*scopes)),
    ];
    let lines = lines.into_iter();
    lines
        .filter_map(|(name, value)| Some(format!("{name}: {}", value?)))
        .collect()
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
