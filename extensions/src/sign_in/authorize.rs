//! The authorization endpoint and its consent page.
//!
//! Every request gets the page. The provider knows only this server's app, and may approve that without
//! asking, so its own page says nothing about which client gets access.

use http::request::Parts;
use serde::{Deserialize, Serialize};
use toolrack_core::{
    Caller,
    extension::{CallerSnapshot, RouteRequest},
};
use url::{Url, form_urlencoded};

use super::{
    browser::{Browser, Purpose},
    clients::{Client, is_loopback},
    config::Login,
    failure::Failure,
    grants::{Person, Terms},
    issuer::{Admission, GrantRef, Issuer, requested_scopes},
    messages::{OAuthError, Params},
    pages::{Consent, Reply},
};
use crate::cipher::{digest, random_text};

const MAX_STATE_BYTES: usize = 2048;
const FORM: &str = "consent";
pub(super) const DENIED: OAuthError = OAuthError("access_denied", "Access was not granted.");

#[derive(Serialize, Deserialize)]
struct Form {
    /// It becomes the grant's id with an app's own login, so that a form makes one grant.
    id: String,
    terms: Terms,
    state: Option<String>,
    /// Who was logged in to the app when the page was shown.
    owner: Option<String>,
}

impl Issuer {
    pub fn browser<'a>(&'a self, request: &'a Parts) -> Browser<'a> {
        Browser {
            cipher: &self.records.cipher,
            request,
            base_url: &self.url,
        }
    }

    pub async fn authorize(&self, request: &RouteRequest) -> Result<Reply, Failure> {
        let params = Params::of_query(request)?;
        let id = params.get("client_id").unwrap_or_default();
        let client = match Client::registered(id) {
            Some(client) => client,
            None => self.documents.get(id).await?,
        };
        let redirect_uri = params.get("redirect_uri").unwrap_or_default();
        let redirect = client.redirect(redirect_uri).ok_or(Failure::Refused(
            "The app asks to be sent to an address that it has not registered.",
        ))?;
        let state = params.get("state");
        if state.is_some_and(|state| state.len() > MAX_STATE_BYTES) {
            return Err(Failure::Refused("The app's state is too long."));
        }
        let terms = match self.terms(&params, id, client, redirect_uri) {
            Ok(terms) => terms,
            Err(error) => {
                let back = self.error_url(redirect_uri, state, error);
                // Anybody can register any address, so redirecting unasked would lend them this server's name.
                return Ok(if is_loopback(&redirect) {
                    Reply::redirect(back)
                } else {
                    Reply::client_error(error.1, &back)
                });
            }
        };
        let (user, upstream) = match &self.admission {
            Admission::Provider(provider, _) => (None, Some(provider.upstream().await?)),
            Admission::Login(login) => match self.logged_in(login, &request.head).await? {
                Some(user) => (Some(user), None),
                None => return Ok(self.send_to_login(login, "authorize", &request.head)),
            },
        };
        let form = Form {
            id: random_text::<16>(),
            terms,
            state: state.map(str::to_owned),
            owner: user.as_ref().and_then(Caller::owner).map(str::to_owned),
        };
        let document = Url::parse(id).ok();
        let name = user.as_ref().and_then(display_name);
        let consent = Consent {
            server_name: &self.records.server.name(),
            terms: &form.terms,
            redirect: &redirect,
            publisher: document.as_ref().map(Url::authority),
            user: name.as_deref(),
            provider: upstream.map(|it| (it.host(), &it.scopes[..])),
        };
        let browser = self.browser(&request.head);
        Ok(browser.show_form(FORM, &form, |form| Reply::consent(&consent, form)))
    }

    fn terms(
        &self,
        params: &Params,
        id: &str,
        client: Client,
        redirect_uri: &str,
    ) -> Result<Terms, OAuthError> {
        if params.get("response_type") != Some("code") {
            return Err(OAuthError(
                "unsupported_response_type",
                "response_type must be code.",
            ));
        }
        let challenge = params.get("code_challenge").filter(|challenge| {
            challenge.len() == 43 && params.get("code_challenge_method") == Some("S256")
        });
        let why = "PKCE is required: send a code_challenge with the method S256.";
        let challenge = challenge.ok_or(OAuthError("invalid_request", why))?;
        let domain = (params.get("resource")).map_or(Some(None), |it| self.resources.domain_at(it));
        let endpoint = domain.and_then(|domain| self.records.server.endpoint(domain.as_deref()));
        let why = "resource is not an MCP endpoint of this server.";
        let endpoint = endpoint.ok_or(OAuthError("invalid_target", why))?;
        let mut scopes = requested_scopes(params, Some(&endpoint))?;
        if scopes.is_empty() {
            scopes.extend(endpoint.scopes().into_iter().map(str::to_owned));
        }
        Ok(Terms {
            client: digest(id),
            client_name: client.name,
            has_document: Url::parse(id).is_ok(),
            domain: endpoint.domain.clone(),
            scopes,
            redirect_uri: redirect_uri.to_owned(),
            code_challenge: challenge.to_owned(),
        })
    }

    pub async fn consent(&self, request: &RouteRequest) -> Result<Reply, Failure> {
        let browser = self.browser(&request.head);
        let (form, is_allowed): (Form, _) = browser.read_form(FORM, &request.body)?;
        let Form { terms, state, .. } = form;
        if !is_allowed {
            let back = self.error_url(&terms.redirect_uri, state.as_deref(), DENIED);
            return Ok(Reply::redirect(back));
        }
        match &self.admission {
            Admission::Provider(provider, _) => {
                let upstream = provider.upstream().await?;
                let purpose = Purpose::SignIn { terms, state };
                Ok(browser.send_to(upstream, &self.callback(), purpose, provider.is_oidc()))
            }
            Admission::Login(login) => {
                let user = self.logged_in(login, &request.head).await?;
                let user = user.filter(|user| user.owner() == form.owner.as_deref());
                let user = user.ok_or(Failure::Refused(
                    "You are no longer logged in as the same user. Start again from your app.",
                ))?;
                let person = Person {
                    caller: CallerSnapshot::of(&user),
                    provider_token: None,
                    name: display_name(&user),
                };
                self.issue_code(&form.id, terms, state.as_deref(), person)
                    .await
            }
        }
    }

    /// Makes the grant, and sends the browser to the client with its code.
    pub async fn issue_code(
        &self,
        id: &str,
        terms: Terms,
        state: Option<&str>,
        person: Person,
    ) -> Result<Reply, Failure> {
        let grant = GrantRef {
            owner: person.owner(),
            id: id.to_owned(),
            domain: terms.domain.clone(),
            generation: 0,
        };
        let back = self.client_url(
            &terms.redirect_uri,
            state,
            &[("code", &self.seal_code(&grant))],
        );
        self.grants.create(id, terms.clone(), person).await?;
        tracing::info!(target: "toolrack", caller = grant.owner, client = terms.client_name, "signed in");
        Ok(Reply::redirect(back))
    }

    pub fn error_url(&self, redirect_uri: &str, state: Option<&str>, error: OAuthError) -> Url {
        let pairs = [("error", error.0), ("error_description", error.1)];
        self.client_url(redirect_uri, state, &pairs)
    }

    fn client_url(&self, redirect_uri: &str, state: Option<&str>, pairs: &[(&str, &str)]) -> Url {
        let mut url = Url::parse(redirect_uri).expect("the redirect URI has been checked");
        url.query_pairs_mut()
            .extend_pairs(pairs)
            .extend_pairs(state.map(|state| ("state", state)))
            .append_pair("iss", &self.url);
        url
    }

    pub async fn logged_in(
        &self,
        login: &Login,
        request: &Parts,
    ) -> Result<Option<Caller>, Failure> {
        self.decide(&login.session, request.clone(), "").await
    }

    /// Sends the browser to the app's login page, to come back to this request for one of our `route`s.
    pub fn send_to_login(&self, login: &Login, route: &str, request: &Parts) -> Reply {
        let query = request.uri.query().unwrap_or_default();
        let path = format!("{}/oauth/{route}?{query}", self.resources.public_base);
        let path: String = form_urlencoded::byte_serialize(path.as_bytes()).collect();
        let separator = if login.page.contains('?') { '&' } else { '?' };
        Reply::redirect(format!("{}{separator}return_to={path}", login.page))
    }
}

fn display_name(user: &Caller) -> Option<String> {
    let claimed = user.claim("name").or_else(|| user.claim("email"));
    claimed.or_else(|| user.id().map(str::to_owned))
}
