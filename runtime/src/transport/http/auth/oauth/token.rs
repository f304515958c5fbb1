//! Checks a JWT's signature, issuer and lifetime.

use jsonwebtoken::{AlgorithmFamily, Header, Validation, errors::ErrorKind};
use toolrack_core::internal::Claims;

use super::provider::SigningKey;
use crate::transport::http::auth::visitor::Rejection;

/// How far the provider's clock may be from ours, in seconds.
const CLOCK_SKEW: u64 = 30;

pub(super) struct Token<'a> {
    text: &'a [u8],
    header: Header,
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
        validation.set_required_spec_claims(&["exp", "iss"]);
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
                    ErrorKind::MissingRequiredClaim(_) => "The token needs the claims iss and exp.",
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
