//! Checks a JWT, and reads who it is for.

use jsonwebtoken::{AlgorithmFamily, Header, Validation, errors::ErrorKind};
use serde::Deserialize;
use serde_json::Value;

use super::provider::SigningKey;
use crate::{api::Caller, transport::http::auth::Rejection};

/// How far the provider's clock may be from ours, in seconds.
const CLOCK_SKEW: u64 = 30;

pub(super) struct Token<'a> {
    text: &'a [u8],
    header: Header,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Claims {
    sub: String,
    aud: Value,
    scope: Option<Value>,
    scp: Option<Value>,
    roles: Value,
    nonce: Value,
}

impl<'a> Token<'a> {
    /// `none` does not parse, and HMAC would make a secret of the provider's public key.
    pub fn parse(text: &'a [u8]) -> Result<Self, Rejection> {
        match jsonwebtoken::decode_header(text) {
            Ok(header) if header.alg.family() != AlgorithmFamily::Hmac => Ok(Self { text, header }),
            _ => Err(Rejection::Invalid(
                "The credentials are neither an API key nor a JWT with an RSA, ECDSA or EdDSA signature.",
            )),
        }
    }

    /// `None` if the token's key is not among these.
    pub fn verify(&self, keys: &[SigningKey], issuer: &str) -> Option<Result<Claims, Rejection>> {
        let Header { alg, kid, .. } = &self.header;
        let mut validation = Validation::new(*alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[issuer]);
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW;
        // The caller needs to know which audiences it names.
        validation.validate_aud = false;

        let named = keys.iter().filter(|key| kid.is_none() || key.id == *kid);
        for key in named.clone().filter(|key| key.signs_with(*alg)) {
            let why = match jsonwebtoken::decode(self.text, &key.key, &validation) {
                Ok(token) => return Some(Ok(token.claims)),
                Err(error) => match error.kind() {
                    ErrorKind::InvalidSignature => continue,
                    ErrorKind::ExpiredSignature => "The token has expired.",
                    ErrorKind::ImmatureSignature => "The token is not valid yet.",
                    ErrorKind::InvalidIssuer => "The token's issuer is not MCP_OAUTH_ISSUER.",
                    ErrorKind::MissingRequiredClaim(_) => {
                        "The token needs the claims iss, sub, aud and exp."
                    }
                    _ => "The token is malformed.",
                },
            };
            return Some(Err(Rejection::Invalid(why)));
        }
        let is_known = kid.is_some() && named.count() > 0;
        is_known.then_some(Err(Rejection::Invalid(
            "The token's signature is not valid.",
        )))
    }
}

impl Claims {
    pub fn audiences(&self) -> impl Iterator<Item = &str> {
        strings(&self.aud)
    }

    /// Scopes are what the user let this client do. Entra's `roles` and Auth0's `permissions` are
    /// all that the user may do, so they count for nothing beside them. Only a token that Entra
    /// issues to an application has `roles` instead of scopes.
    pub fn caller(&self) -> Result<Caller, Rejection> {
        if self.sub.is_empty() {
            return Err(Rejection::Invalid("The token's subject is empty."));
        }
        if self.scope.is_none() && self.scp.is_none() && !self.nonce.is_null() {
            return Err(Rejection::Invalid(
                "This is an ID token. Send the access token.",
            ));
        }
        let granted = self
            .scope
            .as_ref()
            .or(self.scp.as_ref())
            .unwrap_or(&self.roles);
        let scopes = strings(granted).flat_map(str::split_whitespace);
        Ok(Caller::authenticated("oauth", &self.sub).with_scopes(scopes))
    }
}

/// A claim that is one string or a list of them.
fn strings(claim: &Value) -> impl Iterator<Item = &str> {
    let items = claim
        .as_array()
        .map_or(std::slice::from_ref(claim), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}
