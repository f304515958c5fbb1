//! What the routes of the authorization server share: its addresses, how people are admitted, and its tokens.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use toolrack_core::{
    Caller, Secret, ToolError,
    extension::{CallerSnapshot, Endpoint, is_scope},
    platform::timeout,
    store::Key,
    util::catch_panic,
};
use url::Url;

use super::{
    client_documents::ClientDocuments,
    config::{Decide, Login, Profile},
    failure::Failure,
    grants::{Grant, Grants, Person},
    messages::{OAuthError, Params},
    provider::Provider,
    records::{Records, Stored},
    revocations::ACCESS_TOKEN_LIFETIME,
    single_flight::SingleFlight,
    upstream::TOKEN_REFUSED,
    user_tokens::{Need, UserToken, UserTokens},
};
use crate::{cipher::digest, oauth::Resources};

const DECISION_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PROVIDER_ATTEMPTS: usize = 8;
/// An access token holds the caller, and must fit the headers that proxies allow.
const MAX_CALLER_BYTES: usize = 4096;
const MAX_SCOPE_BYTES: usize = 3072;
pub(super) const ACCESS_PREFIX: &str = "mcp_at_";
const REFRESH_PREFIX: &str = "mcp_rt_";
const CODE_PREFIX: &str = "mcp_code_";
/// The claim that says which stored token is this caller's at the provider.
pub(super) const PROVIDER_TOKEN_CLAIM: &str = "toolrack/provider";
/// Clients ask for these out of habit. They mean nothing here.
const IGNORED_SCOPES: [&str; 4] = ["offline_access", "openid", "profile", "email"];
const NO_LONGER_ALLOWED: Failure = Failure::Refused("You may no longer use this server.");

pub(super) enum Admission {
    /// Without a function, the provider's rules decide.
    Provider(Box<Provider>, Option<Decide<Profile>>),
    Login(Login),
}

pub(super) struct Issuer {
    /// Without a trailing slash.
    pub url: String,
    pub resources: Resources,
    pub admission: Admission,
    pub on_refresh: Option<Decide<Caller>>,
    pub records: Arc<Records>,
    pub grants: Grants,
    pub user_tokens: Arc<UserTokens>,
    pub documents: Arc<ClientDocuments>,
    pub refreshing: SingleFlight<Grant>,
}

/// What a code or a refresh token holds. Its grant says whether it still works.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct GrantRef {
    pub owner: String,
    pub id: String,
    pub domain: Option<String>,
    pub generation: u64,
}

/// What an access token holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Access {
    pub grant: String,
    pub domain: Option<String>,
    pub caller: CallerSnapshot,
}

impl Issuer {
    pub fn provider(&self) -> Option<&Provider> {
        match &self.admission {
            Admission::Provider(provider, _) => Some(provider),
            Admission::Login(_) => None,
        }
    }

    pub fn callback(&self) -> Url {
        Url::parse(&format!("{}/oauth/callback", self.url)).expect("the issuer is a URL")
    }

    /// The context names the issuer, so that two servers with one key take none of each other's tokens.
    fn seal(&self, prefix: &str, value: &impl Serialize, expires_at: u64) -> String {
        let context = format!("{prefix} {}", self.url);
        prefix.to_owned() + &self.records.cipher.seal_text(value, &context, expires_at)
    }

    fn open<T: serde::de::DeserializeOwned>(&self, prefix: &str, token: &[u8]) -> Option<T> {
        let sealed = token.strip_prefix(prefix.as_bytes())?;
        (self.records.cipher).open_text(sealed, &format!("{prefix} {}", self.url))
    }

    /// The store's clock decides how long a code or a refresh token lasts.
    pub fn seal_code(&self, grant: &GrantRef) -> String {
        self.seal(CODE_PREFIX, grant, u64::MAX)
    }

    pub fn open_code(&self, code: &str) -> Option<GrantRef> {
        self.open(CODE_PREFIX, code.as_bytes())
    }

    pub fn seal_refresh_token(&self, grant: &GrantRef) -> String {
        self.seal(REFRESH_PREFIX, grant, u64::MAX)
    }

    pub fn open_refresh_token(&self, token: &str) -> Option<GrantRef> {
        self.open(REFRESH_PREFIX, token.as_bytes())
    }

    /// A token that holds those of `consented` that the person was granted. Also returns its caller.
    pub fn seal_access_token(
        &self,
        id: &str,
        grant: &Grant,
        consented: &[String],
    ) -> (String, Caller) {
        let expires_at = grant.checked_at + ACCESS_TOKEN_LIFETIME.as_secs();
        let scopes = grant.person.scopes_within(consented);
        let mut caller = grant.person.caller().with_scopes(scopes);
        caller = caller
            .with_claim("iss", &*self.url)
            .with_claim("exp", expires_at);
        if let Some(token) = &grant.person.provider_token {
            caller = caller.with_claim(PROVIDER_TOKEN_CLAIM, &**token);
        }
        let access = Access {
            grant: id.to_owned(),
            domain: grant.terms.domain.clone(),
            caller: CallerSnapshot::of(&caller),
        };
        (self.seal(ACCESS_PREFIX, &access, expires_at), caller)
    }

    pub fn open_access_token(&self, token: &[u8]) -> Option<Access> {
        self.open(ACCESS_PREFIX, token)
    }

    /// Whether this caller came with one of our access tokens.
    pub fn has_issued(&self, caller: &Caller) -> bool {
        caller
            .claim_json("iss")
            .is_some_and(|iss| *iss == *self.url)
    }

    /// The person that the provider has described, if they are admitted.
    pub async fn admit(&self, profile: Profile) -> Result<Option<Person>, Failure> {
        let Admission::Provider(provider, admit) = &self.admission else {
            return Ok(None);
        };
        // Another provider may have the same name here, and give the same id to somebody else.
        let person = digest(&format!("{} {}", provider.issuer(), profile.id));
        let id = UserToken::id(provider.name, &person[..22]);
        let name = profile.name();
        let caller = match admit {
            Some(admit) => {
                let token = profile.access_token.clone();
                self.decide(admit, profile, token.expose()).await?
            }
            None => provider.apply_rules(&profile).await?,
        };
        Ok(caller.map(|caller| Person {
            caller: CallerSnapshot::of(&caller),
            provider_token: Some(id),
            name,
        }))
    }

    /// Runs one of the program's functions. `secret` is kept out of the log.
    pub async fn decide<T>(
        &self,
        function: &Decide<T>,
        input: T,
        secret: &str,
    ) -> Result<Option<Caller>, Failure> {
        let redactor = self.records.server.redactor();
        let _hidden = redactor.hide_from_panics(Secret::new(secret));
        let decision = timeout(
            DECISION_TIMEOUT,
            catch_panic(async { function(input).await }),
        );
        let why = match decision.await {
            Ok(Ok(Ok(None))) => return Ok(None),
            Ok(Ok(Ok(Some(caller)))) if caller.is_anonymous() => return Ok(None),
            Ok(Ok(Ok(Some(caller)))) => match objection_to(&caller) {
                Some(why) => why.to_owned(),
                None => return Ok(Some(caller)),
            },
            Ok(Ok(Err::<_, ToolError>(error))) => format!("failed: {error:?}"),
            Ok(Err(_)) => "panicked".to_owned(),
            Err(_) => format!("took longer than {DECISION_TIMEOUT:?}"),
        };
        let redactor = redactor.with([secret]);
        let why = redactor.redact(format!("the function given to `sign_in` {why}"));
        Err(Failure::Unavailable(why))
    }

    /// Decides again whether a person is admitted, and as whom. Requests that race share an `occasion`.
    pub async fn admit_again(&self, person: &Person, occasion: String) -> Result<Person, Failure> {
        let owner = person.owner();
        let mut again = match (self.provider(), &person.provider_token) {
            (None, None) => person.clone(),
            (Some(provider), Some(id)) => {
                let key = UserToken::key(&owner, id);
                let again = self.ask_provider(provider, &key, occasion).await?;
                again.ok_or(NO_LONGER_ALLOWED)?
            }
            // The server has changed from one way of signing in to the other.
            _ => return Err(TOKEN_REFUSED),
        };
        if let Some(look_up) = &self.on_refresh {
            let caller = self.decide(look_up, again.caller(), "").await?;
            again.caller = CallerSnapshot::of(&caller.ok_or(NO_LONGER_ALLOWED)?);
        }
        let is_same = again.owner() == owner && again.provider_token == person.provider_token;
        is_same.then_some(again).ok_or(TOKEN_REFUSED)
    }

    /// Whom the provider now says the stored token at `key` belongs to, if they are admitted.
    async fn ask_provider(
        &self,
        provider: &Provider,
        key: &Key,
        occasion: String,
    ) -> Result<Option<Person>, Failure> {
        let upstream = provider.upstream().await?;
        // An OpenID provider says anew who somebody is only in a refresh. GitHub's API says so at any time.
        let mut need = if provider.is_oidc() {
            Need::Fresh(occasion.clone())
        } else {
            Need::InDate
        };
        for _ in 0..MAX_PROVIDER_ATTEMPTS {
            let token = self.user_tokens.load(key, upstream, need.clone()).await?;
            let token = token.ok_or(TOKEN_REFUSED)?;
            // Without a refresh token, the ID token is the one from sign-in, which says nothing new.
            let id_token = token.refresh_token.as_ref().and(token.id_token.as_deref());
            let profile = provider.profile(token.secret(), id_token, None);
            match async { self.admit(profile.await?).await }.await {
                Err(Failure::Refused(_)) => {}
                result => return result,
            }
            // A person's grants share the token, so a refresh for another may just have killed it.
            need = if self.user_tokens.is_replaced(key, &token).await? {
                Need::OtherThan(digest(&token.access_token))
            } else if matches!(need, Need::InDate) {
                Need::Fresh(occasion.clone())
            } else {
                return Err(TOKEN_REFUSED);
            };
        }
        let why = "a token at the provider keeps being replaced";
        Err(Failure::Unavailable(why.into()))
    }
}

fn objection_to(caller: &Caller) -> Option<&'static str> {
    let size = serde_json::json!(CallerSnapshot::of(caller))
        .to_string()
        .len();
    if caller.is_local() || caller.is_impersonated() {
        Some("gave the local user or an impersonated caller, who cannot sign in")
    } else {
        (size > MAX_CALLER_BYTES)
            .then_some("gave a caller with more than 4 KiB of claims and scopes")
    }
}

/// The scopes in a request's `scope`, without those that mean nothing to this endpoint.
pub(super) fn requested_scopes(
    params: &Params,
    endpoint: Option<&Endpoint>,
) -> Result<Vec<String>, OAuthError> {
    let text = params.get("scope").unwrap_or_default();
    if text.len() > MAX_SCOPE_BYTES || !text.split_whitespace().all(is_scope) {
        return Err(OAuthError(
            "invalid_scope",
            "scope is too long, or is malformed.",
        ));
    }
    let is_used = |scope| endpoint.is_some_and(|it| it.scopes().contains(scope));
    let scopes = text.split_whitespace();
    let scopes = scopes.filter(|scope| !IGNORED_SCOPES.contains(scope) || is_used(*scope));
    let scopes: std::collections::BTreeSet<_> = scopes.collect();
    Ok(scopes.into_iter().map(str::to_owned).collect())
}
