//! An OpenID Connect issuer, with what sets Google and Entra apart.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::Deserialize;
use serde_json::Value;
use toolrack_core::{
    Secret,
    extension::{AuthError, Claims},
    platform::Instant,
    util::lock,
};
use url::Url;

use crate::{
    oauth::{SigningKey, Token, is_secure},
    sign_in::{
        config::Profile,
        failure::Failure,
        upstream::{Http, TOKEN_REFUSED, read_json},
    },
};

const KEYS_LIFETIME: Duration = Duration::from_secs(10 * 60);

#[derive(PartialEq)]
pub(super) enum Flavor {
    Standard,
    Google,
    Entra { tenant: String },
}

pub(super) struct Oidc {
    pub issuer: String,
    pub flavor: Flavor,
    client_id: String,
    http: Http,
    keys: Mutex<Option<(Arc<[SigningKey]>, Instant)>>,
}

#[derive(Default, Deserialize)]
pub(super) struct Metadata {
    issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    #[serde(default)]
    pub scopes_supported: Vec<String>,
    #[serde(default)]
    pub token_endpoint_auth_methods_supported: Vec<String>,
    #[serde(default)]
    pub authorization_response_iss_parameter_supported: bool,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

impl Oidc {
    pub fn new(issuer: String, flavor: Flavor, client_id: String, http: Http) -> Self {
        Self {
            issuer,
            flavor,
            client_id,
            http,
            keys: Mutex::default(),
        }
    }

    pub async fn discover(&self) -> Result<Metadata, Failure> {
        let issuer = self.issuer.trim_end_matches('/');
        let url = format!("{issuer}/.well-known/openid-configuration");
        let metadata: Metadata = self.get_public(&url).await?;
        let is_secure = |url: &String| Url::parse(url).is_ok_and(|url| is_secure(&url));
        let why = if metadata.issuer != self.issuer {
            format!(
                "the provider calls itself {:?}, and MCP_SIGN_IN must name exactly that",
                metadata.issuer
            )
        } else if !is_secure(&metadata.jwks_uri)
            || !metadata.userinfo_endpoint.iter().all(is_secure)
        {
            "the provider's endpoints must be https:// addresses".to_owned()
        } else {
            return Ok(metadata);
        };
        Err(Failure::Unavailable(why))
    }

    /// No answer to a request without a token says anything about a person.
    async fn get_public<T: serde::de::DeserializeOwned>(&self, url: &str) -> Result<T, Failure> {
        let response = self.http.get(url, None).send().await?;
        read_json(response.error_for_status()?).await
    }

    pub async fn fetch_keys(&self, metadata: &Metadata) -> Result<Arc<[SigningKey]>, Failure> {
        let set: KeySet = self.get_public(&metadata.jwks_uri).await?;
        let keys: Arc<[_]> = set.keys.into_iter().filter_map(SigningKey::new).collect();
        if keys.is_empty() {
            let why = "the provider publishes no RSA, ECDSA or EdDSA signing key";
            return Err(Failure::Unavailable(why.into()));
        }
        *lock(&self.keys) = Some((keys.clone(), Instant::now()));
        Ok(keys)
    }

    /// The ways in which the issuer spells itself.
    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        let without_scheme = self.issuer.split_once("://").map(|(_, rest)| rest);
        let second = without_scheme.filter(|_| self.flavor == Flavor::Google);
        [self.issuer.as_str()].into_iter().chain(second)
    }

    /// `nonce` is given at sign-in, where there must be an ID token that repeats it.
    pub async fn profile(
        &self,
        metadata: &Metadata,
        access_token: Secret,
        id_token: Option<&str>,
        nonce: Option<&str>,
    ) -> Result<Profile, Failure> {
        let mut claims = match id_token {
            Some(token) => self.verify(metadata, token).await?,
            None => Claims::default(),
        };
        if nonce.is_some() && claims.text("nonce").as_deref() != nonce {
            return Err(invalid("it is missing, or has another nonce"));
        }
        // Entra's UserInfo has neither `oid` nor groups, and Google's `hd` counts only in an ID token.
        let userinfo = metadata.userinfo_endpoint.as_ref();
        match userinfo.filter(|_| self.flavor == Flavor::Standard) {
            Some(url) => {
                let response = self.http.get(url, Some(&access_token)).send().await?;
                merge(&mut claims, read_json(response).await?)?;
            }
            None if id_token.is_none() => return Err(TOKEN_REFUSED),
            None => {}
        }
        let id = match &self.flavor {
            Flavor::Entra { tenant } if claims.text("tid").as_ref() != Some(tenant) => {
                return Err(invalid("it is from another tenant"));
            }
            Flavor::Entra { .. } => claims.text("oid"),
            _ => claims.text("sub"),
        };
        Ok(Profile {
            id: id.ok_or_else(|| invalid("it names nobody"))?,
            emails: self.vouched_email(&claims).into_iter().collect(),
            claims,
            access_token,
        })
    }

    fn vouched_email(&self, claims: &Claims) -> Option<String> {
        let email = claims.text("email")?.to_ascii_lowercase();
        // Some providers send the boolean as a string.
        let is_verified = claims.text("email_verified").as_deref() == Some("true");
        let is_vouched = match self.flavor {
            Flavor::Standard => is_verified,
            // A Google account can have an address elsewhere, which may since have changed hands.
            Flavor::Google => {
                email.ends_with("@gmail.com") || (is_verified && claims.text("hd").is_some())
            }
            Flavor::Entra { .. } => false,
        };
        is_vouched.then_some(email)
    }

    async fn verify(&self, metadata: &Metadata, token: &str) -> Result<Claims, Failure> {
        let token = Token::parse(token.as_bytes());
        let token = token.map_err(|_| invalid("it has no RSA, ECDSA or EdDSA signature"))?;
        let verify = |keys: &[SigningKey]| {
            let results = self.spellings().map(|issuer| token.verify(keys, issuer));
            let result = results.reduce(Result::or).unwrap_or(Ok(None));
            result.map_err(|error| match error {
                AuthError::Invalid(why) => invalid(&why.replace("MCP_OAUTH_ISSUER", &self.issuer)),
                _ => invalid("it cannot be checked"),
            })
        };
        let cached = lock(&self.keys).clone();
        let cached = cached.filter(|(_, fetched_at)| fetched_at.elapsed() < KEYS_LIFETIME);
        // ID tokens come only from the provider, so no stranger can cause a fetch with an unknown key.
        let claims = match cached.map(|(keys, _)| verify(&keys)) {
            Some(Ok(Some(claims))) => Some(claims),
            _ => verify(&self.fetch_keys(metadata).await?)?,
        };
        let claims =
            claims.ok_or_else(|| invalid("it is not signed with a key of the provider"))?;
        let is_ours = claims.strings("aud").any(|it| it == self.client_id)
            && claims.text("azp").is_none_or(|it| it == self.client_id);
        if !is_ours {
            return Err(invalid("it is for another client"));
        }
        Ok(claims)
    }
}

fn merge(claims: &mut Claims, userinfo: Claims) -> Result<(), Failure> {
    if claims.get("sub").is_some() && claims.get("sub") != userinfo.get("sub") {
        return Err(invalid("UserInfo names somebody else"));
    }
    // That one address is verified says nothing about another.
    if userinfo.get("email") != claims.get("email") && userinfo.get("email").is_some() {
        claims.0.remove("email_verified");
    }
    claims.0.extend(userinfo.0);
    Ok(())
}

fn invalid(why: &str) -> Failure {
    Failure::Unavailable(format!("the provider's ID token is not valid: {why}"))
}
