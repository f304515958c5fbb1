//! Accepts our own access tokens, and tells clients where to get one.

use std::{
    future::ready,
    sync::{Arc, Mutex},
};

use foldhash::HashMap;
use http::{StatusCode, request::Parts};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolrack_core::{
    Caller,
    extension::{
        Audience, AuthError, Authenticator, Challenge, CredentialId, Denial, Endpoint, Route,
        TokenReport, bearer_token,
    },
    util::lock,
};

use super::{
    clients::{AUTH_METHODS, GRANT_TYPES},
    issuer::{ACCESS_PREFIX, Issuer},
    messages::json_response,
};
use crate::cipher::now;

/// A full cache is emptied.
const MAX_CACHED: usize = 4096;
const GRANT_PREFIX: &[u8] = b"grant:";
const INVALID: AuthError = AuthError::Invalid("The token has expired, or is not valid.");

pub(super) struct SignedIn {
    issuer: Arc<Issuer>,
    /// By the token's digest, so that a token's next request costs one hash.
    cache: Mutex<HashMap<[u8; 32], Arc<Opened>>>,
}

struct Opened {
    caller: Caller,
    grant: String,
    expires_at: u64,
}

impl SignedIn {
    pub fn new(issuer: Arc<Issuer>) -> Self {
        Self {
            issuer,
            cache: Mutex::default(),
        }
    }

    fn open(&self, token: &[u8]) -> Option<Arc<Opened>> {
        let digest: [u8; 32] = Sha256::digest(token).into();
        if let Some(opened) = lock(&self.cache).get(&digest) {
            return Some(opened.clone());
        }
        let access = self.issuer.open_access_token(token)?;
        let caller = access.caller.restore().with_value(Audience {
            domains: vec![access.domain],
            reason: "The token is for another endpoint.",
        });
        let caller = caller.with_value(CredentialId(
            [GRANT_PREFIX, access.grant.as_bytes()].concat(),
        ));
        let expires_at = caller.claim_json("exp")?.as_u64()?;
        let revocations = &self.issuer.grants.revocations;
        let opened = Arc::new(Opened {
            expires_at,
            caller: revocations.watch(&access.grant, caller, expires_at),
            grant: access.grant,
        });
        let mut cache = lock(&self.cache);
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(digest, opened.clone());
        Some(opened)
    }

    async fn verify(&self, token: &[u8]) -> Result<Caller, AuthError> {
        if !token.starts_with(ACCESS_PREFIX.as_bytes()) {
            return Err(AuthError::Missing);
        }
        let opened = self.open(token).filter(|it| now() < it.expires_at);
        let opened = opened.ok_or(INVALID)?;
        let revocations = &self.issuer.grants.revocations;
        let is_revoked = match revocations.contains_now(&opened.grant) {
            Some(is_revoked) => is_revoked,
            // It is boxed so that the future of the usual request stays small.
            None => (Box::pin(revocations.contains(&opened.grant)).await)
                .map_err(|_| AuthError::Unavailable)?,
        };
        if is_revoked {
            return Err(AuthError::Invalid("The token has been revoked."));
        }
        Ok(opened.caller.clone())
    }
}

impl Authenticator for SignedIn {
    async fn authenticate(&self, request: &Parts) -> Result<Caller, AuthError> {
        (self.verify(bearer_token(request).ok_or(AuthError::Missing)?)).await
    }

    async fn recheck(
        &self,
        caller: &Caller,
        credential: &CredentialId,
    ) -> Result<Caller, AuthError> {
        let grant = credential.0.strip_prefix(GRANT_PREFIX);
        let grant = String::from_utf8_lossy(grant.ok_or(AuthError::Missing)?);
        // A revocation is forgotten once the grant's tokens have expired.
        if caller.is_expired_or_revoked() {
            return Err(INVALID);
        }
        match self.issuer.grants.revocations.contains(&grant).await {
            Ok(false) => Ok(caller.clone()),
            Ok(true) => Err(INVALID),
            Err(_) => Err(AuthError::Unavailable),
        }
    }

    fn challenge(&self, denial: &Denial<'_>) -> Option<Challenge> {
        // A new token gets only what the client asks for, so that includes what it has.
        let mut scopes = denial.endpoint.scopes();
        if let Some(missing) = denial.scope {
            if !denial.caller.is_anonymous() {
                let held = denial.caller.listed_scopes().unwrap_or_default();
                scopes = held.iter().map(String::as_str).collect();
            }
            scopes.insert(missing);
        }
        let scope = Vec::from_iter(scopes).join(" ");
        Some(self.issuer.resources.challenge(denial, &scope))
    }

    fn routes(&self) -> Vec<Route> {
        let route = |path, document: fn(&Issuer, &Endpoint) -> Value| {
            let issuer = self.issuer.clone();
            let route = Route::get(path, move |request| {
                ready(json_response(
                    StatusCode::OK,
                    &document(&issuer, &request.endpoint),
                ))
            });
            route.public().outside_base_path()
        };
        let resources = &self.issuer.resources;
        let path = format!(
            "/.well-known/oauth-authorization-server{}",
            resources.public_base
        );
        vec![
            route(path, server_metadata),
            route(resources.document_path(None), resource_metadata),
            route(resources.document_path(Some("{domain}")), resource_metadata),
        ]
    }

    async fn check(&self) -> Option<Result<Vec<String>, String>> {
        let checked = self.issuer.provider()?.check(&self.issuer.callback()).await;
        Some(checked.map_err(|failure| failure.into_text()))
    }

    async fn explain(&self, token: &str) -> Option<TokenReport> {
        let (caller, note) = match self.verify(token.as_bytes()).await {
            Ok(caller) => (Some(caller), None),
            Err(AuthError::Missing) => (None, Some("It is not an access token of this server.")),
            Err(AuthError::Invalid(why)) => (None, Some(why)),
            Err(_) => (
                None,
                Some("The store cannot say whether it has been revoked."),
            ),
        };
        let notes = note.map(str::to_owned).into_iter().collect();
        Some(TokenReport { caller, notes })
    }
}

/// RFC 8414.
fn server_metadata(issuer: &Issuer, endpoint: &Endpoint) -> Value {
    let url = |name| format!("{}/oauth/{name}", issuer.url);
    let document = json!({
        "issuer": issuer.url,
        "authorization_endpoint": url("authorize"),
        "token_endpoint": url("token"),
        "registration_endpoint": url("register"),
        "revocation_endpoint": url("revoke"),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
    });
    with_scopes(document, endpoint)
}

/// RFC 9728.
fn resource_metadata(issuer: &Issuer, endpoint: &Endpoint) -> Value {
    let document = json!({
        "resource": issuer.resources.url_of(endpoint.domain.as_deref()),
        "authorization_servers": [issuer.url],
        "bearer_methods_supported": ["header"],
    });
    with_scopes(document, endpoint)
}

fn with_scopes(mut document: Value, endpoint: &Endpoint) -> Value {
    let scopes = endpoint.scopes();
    if !scopes.is_empty() {
        document["scopes_supported"] = json!(scopes);
    }
    document
}
