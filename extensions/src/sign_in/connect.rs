//! The page on which a caller connects an account.
//!
//! Anybody may get hold of a link, or be tricked into opening another's. So it only names a service and a
//! caller, and the browser goes on to the service only once its own user has turned out to be that caller.

use std::{collections::HashMap, sync::Arc};

use http::{header, request::Parts};
use toolrack_core::{Caller, extension::RouteRequest};
use url::Url;

use super::{
    browser::{Browser, Link, Purpose, UsedStates},
    failure::Failure,
    issuer::{Admission, Issuer},
    messages::Params,
    pages::Reply,
    records::{Records, Stored},
    upstream::Upstream,
    user_tokens::{UserToken, UserTokens},
};

const FORM: &str = "connect";
const UNKNOWN_LINK: Failure = Failure::Refused("This link is not valid. Call the tool again.");

/// How a browser's user is identified.
#[derive(Clone, Copy)]
pub(super) enum Proof {
    /// As at sign-in.
    SignIn,
    /// By the server's authenticators, as the app's own session or as the local user.
    Session,
}

impl Proof {
    pub fn path(self) -> &'static str {
        match self {
            Self::SignIn => "/oauth/connect",
            Self::Session => "/oauth/session/connect",
        }
    }
}

pub(super) struct Accounts {
    pub declared: HashMap<String, Arc<Upstream>>,
    pub issuer: Option<Arc<Issuer>>,
    /// There is none on loopback, where a request's `Host` gives the address.
    pub public_url: Option<String>,
    pub records: Arc<Records>,
    pub user_tokens: Arc<UserTokens>,
    pub used_states: UsedStates,
}

impl Accounts {
    pub fn is_declared(&self, service: &str) -> bool {
        self.declared.contains_key(service)
    }

    /// The provider, if `service` names it, or else a declared account.
    pub async fn upstream(&self, service: &str) -> Result<Option<&Arc<Upstream>>, Failure> {
        match self.issuer.as_deref().and_then(Issuer::provider) {
            Some(provider) if provider.name == service => provider.upstream().await.map(Some),
            _ => Ok(self.declared.get(service)),
        }
    }

    /// The server's address for a request with these headers, whose `Host` has passed the server's check.
    pub fn base_url(&self, headers: Option<&http::HeaderMap>) -> Option<String> {
        self.public_url.clone().or_else(|| {
            let host = headers?.get(header::HOST)?.to_str().ok()?;
            Some(format!("http://{host}{}", self.records.server.base_path()))
        })
    }

    /// It is the same for each call, because a client's answer counts only for the question that was shown.
    pub fn link(&self, base_url: &str, proof: Proof, service: &str, owner: &str) -> String {
        let user = self.records.cipher.fingerprint(owner);
        format!("{base_url}{}?service={service}&user={user}", proof.path())
    }

    pub fn is_for(&self, link: &Link, owner: &str) -> bool {
        self.records.cipher.is_fingerprint_of(&link.user, owner)
    }

    fn with_browser<T>(
        &self,
        request: &Parts,
        work: impl FnOnce(Browser<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        work(Browser {
            cipher: &self.records.cipher,
            request,
            base_url: &self.base_url(Some(&request.headers)).ok_or(UNKNOWN_LINK)?,
        })
    }

    /// The browser's user if the link is theirs, or `None` if only the provider can tell. The inner error
    /// is what to send a browser that is somebody else's, or nobody's.
    async fn user(
        &self,
        proof: Proof,
        request: &RouteRequest,
        link: &Link,
    ) -> Result<Result<Option<String>, Reply>, Failure> {
        let user: Caller = match (proof, &self.issuer) {
            (Proof::SignIn, Some(issuer)) => match &issuer.admission {
                Admission::Provider(..) => return Ok(Ok(None)),
                Admission::Login(login) => match issuer.logged_in(login, &request.head).await? {
                    Some(user) => user,
                    None => return Ok(Err(issuer.send_to_login(login, "connect", &request.head))),
                },
            },
            // A client's token is no proof of who sits at a browser.
            (_, Some(issuer)) if issuer.has_issued(&request.caller) => Caller::anonymous(),
            _ => request.caller.clone(),
        };
        let owner = user
            .owner()
            .filter(|owner| self.is_for(link, owner) && !user.is_impersonated());
        Ok(owner
            .map(|it| Some(it.to_owned()))
            .ok_or_else(Reply::other_user))
    }

    pub async fn show(&self, proof: Proof, request: &RouteRequest) -> Result<Reply, Failure> {
        let params = Params::of_query(request)?;
        let param = |name| params.get(name).map(str::to_owned).ok_or(UNKNOWN_LINK);
        let link = Link {
            service: param("service")?,
            user: param("user")?,
        };
        let upstream = self.upstream(&link.service).await?.ok_or(UNKNOWN_LINK)?;
        if let Err(reply) = self.user(proof, request, &link).await? {
            return Ok(reply);
        }
        let page =
            |form: &str| Reply::connect(&link.service, upstream.host(), &upstream.scopes, form);
        self.with_browser(&request.head, |browser| {
            Ok(browser.show_form(FORM, &link, page))
        })
    }

    pub async fn submit(&self, proof: Proof, request: &RouteRequest) -> Result<Reply, Failure> {
        let form = self.with_browser(&request.head, |it| it.read_form(FORM, &request.body));
        let (link, is_allowed): (Link, _) = form?;
        if !is_allowed {
            return Ok(Reply::not_connected());
        }
        match self.user(proof, request, &link).await? {
            Ok(Some(owner)) => self.send_to_service(&request.head, link.service, owner),
            Ok(None) => {
                let issuer = self.issuer.as_ref().ok_or(UNKNOWN_LINK)?;
                let provider = issuer.provider().ok_or(UNKNOWN_LINK)?;
                let upstream = provider.upstream().await?;
                let browser = issuer.browser(&request.head);
                let purpose = Purpose::Identify(link);
                Ok(browser.send_to(upstream, &issuer.callback(), purpose, provider.is_oidc()))
            }
            Err(_) => Ok(Reply::other_user()),
        }
    }

    pub fn send_to_service(
        &self,
        request: &Parts,
        service: String,
        owner: String,
    ) -> Result<Reply, Failure> {
        let upstream = self.declared.get(&service).ok_or(UNKNOWN_LINK)?;
        self.with_browser(request, |browser| {
            let callback = callback_url(browser.base_url, &service)?;
            Ok(browser.send_to(
                upstream,
                &callback,
                Purpose::Connect { service, owner },
                false,
            ))
        })
    }

    /// Where the service of the account `name` sends the browser back.
    pub async fn callback(&self, name: &str, request: &RouteRequest) -> Result<Reply, Failure> {
        let params = Params::of_query(request)?;
        let state = params.get("state").unwrap_or_default();
        let (callback, (pending, removals)) = self.with_browser(&request.head, |browser| {
            let callback = callback_url(browser.base_url, name)?;
            let pending = browser.take_pending(&callback, state)?;
            Ok((callback, pending))
        })?;
        self.used_states.spend(state)?;
        let finish = async {
            let Purpose::Connect { service, owner } = &pending.purpose else {
                return Err(UNKNOWN_LINK);
            };
            let upstream = self.declared.get(service).ok_or(UNKNOWN_LINK)?;
            let Some(code) = params.upstream_code()? else {
                return Ok(Reply::not_connected());
            };
            let tokens = upstream.redeem(code, &callback, &pending.verifier).await?;
            let key = UserToken::key(owner, &UserToken::id(service, ""));
            self.user_tokens.save(&key, upstream, tokens).await?;
            tracing::info!(target: "toolrack", caller = owner, service, "account connected");
            Ok(Reply::connected())
        };
        Ok(finish
            .await
            .unwrap_or_else(Reply::from)
            .with_cookies(removals))
    }
}

/// Each service has its own, so that one cannot pass off another's answer as its own.
fn callback_url(base_url: &str, service: &str) -> Result<Url, Failure> {
    Url::parse(&format!("{base_url}/oauth/callback/{service}")).map_err(|_| UNKNOWN_LINK)
}
