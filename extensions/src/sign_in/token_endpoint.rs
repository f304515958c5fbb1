//! Trades codes and refresh tokens for access tokens, and revokes them.
//!
//! Each refresh replaces the refresh token. Honest clients repeat old ones, from parallel calls and from
//! several processes, so for [`GRACE`] a repeat gets the grant's newest token. A later one may come from a
//! thief, and ends the grant.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::FutureExt;
use http::{StatusCode, header};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolrack_core::{
    Caller,
    extension::{RouteRequest, RouteResult},
    store::{Key, LeaseChange},
};

use super::{
    clients::Client,
    failure::Failure,
    grants::{Grant, Stage},
    issuer::{GrantRef, Issuer, requested_scopes},
    messages::{OAuthError, Params, json_response},
    records::{Found, Stored},
    revocations::ACCESS_TOKEN_LIFETIME,
    user_tokens::reseal_tokens,
};
use crate::cipher::{digest, now};

const GRACE: Duration = Duration::from_secs(5 * 60);
const ENDED: Failure = Failure::Refused("It is not valid, has expired or has been revoked.");
const WRONG_CLIENT: Failure = Failure::Refused("It was issued to another client.");
const WRONG_RESOURCE: OAuthError = OAuthError("invalid_target", "It is for another resource.");

/// Exists while one generation's refresh token may be repeated, so that the store's clock decides.
#[derive(Serialize, Deserialize)]
struct Replaced {}

impl Stored for Replaced {
    const KIND: &'static str = "sign_in_replaced";
    const IS_SEALED: bool = false;

    fn ttl(&self) -> Duration {
        GRACE
    }
}

fn invalid_grant(failure: Failure) -> OAuthError {
    OAuthError::of("invalid_grant", failure)
}

fn required<'a>(params: &'a Params, name: &str, why: &'static str) -> Result<&'a str, OAuthError> {
    params.get(name).ok_or(OAuthError("invalid_request", why))
}

pub(super) async fn token(issuer: Arc<Issuer>, request: RouteRequest) -> RouteResult {
    let tokens = async {
        let params = form(&request)?;
        let why = "grant_type is missing. Send the request as a form.";
        match required(&params, "grant_type", why)? {
            "authorization_code" => issuer.redeem(&params, &client_of(&request, &params)?).await,
            "refresh_token" => issuer.refresh(&params, client_of(&request, &params)?).await,
            _ => Err(OAuthError(
                "unsupported_grant_type",
                "grant_type must be authorization_code or refresh_token.",
            )),
        }
    };
    match tokens.await {
        Ok(tokens) => json_response(StatusCode::OK, &tokens),
        Err(error) => error.into_response(),
    }
}

pub(super) async fn revoke(issuer: Arc<Issuer>, request: RouteRequest) -> RouteResult {
    match issuer.revoke(&request).await {
        Ok(()) => json_response(StatusCode::OK, &json!({})),
        Err(error) => error.into_response(),
    }
}

fn form(request: &RouteRequest) -> Result<Params, OAuthError> {
    Params::parse(&request.body).map_err(|failure| OAuthError::of("invalid_request", failure))
}

fn basic_credentials(request: &RouteRequest) -> Option<(String, String)> {
    let value = request.head.headers.get(header::AUTHORIZATION)?;
    let (scheme, encoded) = value.to_str().ok()?.split_once(' ')?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let (id, secret) = decoded.rsplit_once(':')?;
    let unescape = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    (scheme.eq_ignore_ascii_case("basic")).then(|| (unescape(id), unescape(secret)))
}

/// The digest of the id of the client that sent the request, once any secret has been checked.
fn client_of(request: &RouteRequest, params: &Params) -> Result<String, OAuthError> {
    let basic = basic_credentials(request);
    let (id, secret) = match &basic {
        Some((id, secret)) => (Some(id.as_str()), Some(secret.as_str())),
        None => (params.get("client_id"), params.get("client_secret")),
    };
    // A client with a metadata document has no secret, and its grant shows that it was known.
    let is_authentic = |id: &&str| match Client::registered(id) {
        Some(client) => client.accepts_secret(secret),
        None => id.contains("://"),
    };
    let why = "The client is unknown, or its secret is wrong.";
    (id.filter(is_authentic).map(digest)).ok_or(OAuthError("invalid_client", why))
}

impl GrantRef {
    fn key(&self) -> Key {
        Grant::key(&self.owner, &self.id)
    }
}

impl Issuer {
    /// Whether the request names no resource, or the grant's.
    fn is_for(&self, params: &Params, grant: &GrantRef) -> bool {
        let is_own = |url| self.resources.domain_at(url).as_ref() == Some(&grant.domain);
        params.get("resource").is_none_or(is_own)
    }

    async fn redeem(&self, params: &Params, client: &str) -> Result<Value, OAuthError> {
        let code = required(params, "code", "code is missing.")?;
        let verifier = required(params, "code_verifier", "code_verifier is missing.")?;
        let code = self.open_code(code).ok_or(ENDED).map_err(invalid_grant)?;
        let found: Found<Grant> = self.records.get(&code.key()).await.map_err(invalid_grant)?;
        let grant = found.value.as_ref().ok_or(ENDED).map_err(invalid_grant)?;
        // All of this is checked first, so that a wrong request spends no code and ends no grant.
        let terms = &grant.terms;
        if terms.client != client {
            return Err(invalid_grant(WRONG_CLIENT));
        }
        if digest(verifier) != terms.code_challenge || !(43..=128).contains(&verifier.len()) {
            return Err(OAuthError("invalid_grant", "code_verifier does not match."));
        }
        if (params.get("redirect_uri")).is_some_and(|uri| uri != terms.redirect_uri) {
            return Err(OAuthError("invalid_grant", "redirect_uri does not match."));
        }
        if !self.is_for(params, &code) {
            return Err(WRONG_RESOURCE);
        }
        let grant = self.activate(&code, found).await.map_err(invalid_grant)?;
        reseal_tokens(&self.records, &code.owner).await;
        Ok(self.tokens(&code.id, &grant, &grant.terms.scopes))
    }

    async fn activate(&self, code: &GrantRef, found: Found<Grant>) -> Result<Grant, Failure> {
        let key = code.key();
        if let Some(mut grant) = found.value.filter(|it| matches!(it.stage, Stage::Code)) {
            grant.stage = Stage::Active {
                generation: code.generation,
                refresh_token: self.seal_refresh_token(code),
            };
            self.grants.keep_indexed(&key, &mut grant).await?;
            let put = self
                .records
                .put(&key, found.version, &grant, LeaseChange::End);
            if put.await?.is_ok() {
                return Ok(grant);
            }
        }
        Err(self.end(code, "The code has been used already.").await)
    }

    async fn refresh(
        self: &Arc<Self>,
        params: &Params,
        client: String,
    ) -> Result<Value, OAuthError> {
        let token = required(params, "refresh_token", "refresh_token is missing.")?;
        let token = self.open_refresh_token(token);
        let token = token.ok_or(ENDED).map_err(invalid_grant)?;
        if !self.is_for(params, &token) {
            return Err(WRONG_RESOURCE);
        }
        let endpoint = self.records.server.endpoint(token.domain.as_deref());
        let mut scopes = requested_scopes(params, endpoint.as_deref())?;
        let flight = format!("{token:?} {client}");
        let id = token.id.clone();
        let rotate = self.clone().rotate(token, client).boxed();
        let grant = self.refreshing.run(flight, rotate).await;
        let grant = grant.map_err(invalid_grant)?;
        // A client may ask for less than was consented to. What it asks beyond that is left out, since an
        // error at this point would cost it the new refresh token.

        if scopes.is_empty() {
            scopes.clone_from(&grant.terms.scopes);
        }
        let consenter = Caller::user("").with_scopes(&grant.terms.scopes);
        scopes.retain(|scope| consenter.has_scope(scope));
        Ok(self.tokens(&id, &grant, &scopes))
    }

    /// The grant, in the generation after the token's or in a later one.
    async fn rotate(self: Arc<Self>, token: GrantRef, client: String) -> Result<Grant, Failure> {
        let key = token.key();
        let occasion = format!("{}/{}", token.id, token.generation);
        let replaced = Replaced::key(&token.owner, &occasion);
        let found: Found<Grant> = self.records.get(&key).await?;
        let mut grant = found.value.ok_or(ENDED)?;
        if grant.terms.client != client {
            return Err(WRONG_CLIENT);
        }
        if self.grants.revocations.contains(&token.id).await? {
            return Err(self.end(&token, "It has been revoked.").await);
        }
        if !matches!(grant.stage, Stage::Active { generation, .. } if generation == token.generation)
        {
            if self
                .records
                .get::<Replaced>(&replaced)
                .await?
                .value
                .is_some()
            {
                return Ok(grant);
            }
            let why = "The refresh token was replaced more than five minutes ago. Sign in again.";
            return Err(self.end(&token, why).await);
        }

        grant.checked_at = now();
        grant.person = match self.admit_again(&grant.person, occasion).await {
            Err(Failure::Refused(why)) => return Err(self.end(&token, why).await),
            person => person?,
        };
        reseal_tokens(&self.records, &token.owner).await;
        let next = GrantRef {
            generation: token.generation + 1,
            ..token
        };
        grant.stage = Stage::Active {
            generation: next.generation,
            refresh_token: self.seal_refresh_token(&next),
        };
        self.grants.keep_indexed(&key, &mut grant).await?;
        // This comes first, so that nobody finds the new generation without it.
        let put = self
            .records
            .put(&replaced, None, &Replaced {}, LeaseChange::End);
        if put.await?.is_err() {
            self.records
                .update(&replaced, |_| Ok(Some(Replaced {})))
                .await?;
        }
        match (self
            .records
            .put(&key, found.version, &grant, LeaseChange::End))
        .await?
        {
            Ok(()) => Ok(grant),
            // Another replica has made the same refresh, or the grant has ended.
            Err(found) => found.value.ok_or(ENDED),
        }
    }

    /// Ends a grant, and returns what to tell the client.
    async fn end(&self, grant: &GrantRef, why: &'static str) -> Failure {
        tracing::info!(target: "toolrack", caller = grant.owner, reason = why, "grant ended");
        let ended = self
            .grants
            .end(&grant.owner, std::slice::from_ref(&grant.id));
        ended.await.err().unwrap_or(Failure::Refused(why))
    }

    fn tokens(&self, id: &str, grant: &Grant, scopes: &[String]) -> Value {
        if grant.terms.has_document {
            self.documents.mark_used(&grant.terms.client);
        }
        let (access_token, caller) = self.seal_access_token(id, grant, scopes);
        let expires_at = grant.checked_at + ACCESS_TOKEN_LIFETIME.as_secs();
        let mut tokens = json!({
            "access_token": access_token,
            "token_type": "Bearer",
            "expires_in": expires_at.saturating_sub(now()),
            "scope": caller.listed_scopes().unwrap_or_default().join(" "),
        });
        if let Stage::Active { refresh_token, .. } = &grant.stage {
            tokens["refresh_token"] = refresh_token.as_str().into();
        }
        tokens
    }

    async fn revoke(&self, request: &RouteRequest) -> Result<(), OAuthError> {
        let params = form(request)?;
        let token = required(&params, "token", "token is missing.")?;
        // Whoever holds a token may give it up, so a client need not say who it is.
        let is_named = params.get("client_id").is_some() || basic_credentials(request).is_some();
        let client = is_named.then(|| client_of(request, &params)).transpose()?;
        let (owner, id) = if let Some(grant) = self.open_refresh_token(token) {
            (grant.owner, grant.id)
        } else if let Some(access) = self.open_access_token(token.as_bytes()) {
            let caller = access.caller.restore();
            (caller.owner().unwrap_or_default().to_owned(), access.grant)
        } else {
            return Ok(());
        };
        let end = async {
            match self
                .records
                .get::<Grant>(&Grant::key(&owner, &id))
                .await?
                .value
            {
                None => Ok(()),
                Some(grant) if client.is_some_and(|it| it != grant.terms.client) => {
                    Err(WRONG_CLIENT)
                }
                Some(_) => self.grants.end(&owner, &[id]).await.map(drop),
            }
        };
        end.await.map_err(invalid_grant)
    }
}
