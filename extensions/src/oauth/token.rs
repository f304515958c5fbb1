//! Checks a JWT's signature, issuer and lifetime.

use jsonwebtoken::{AlgorithmFamily, Header, Validation, errors::ErrorKind};
use toolrack_core::extension::{AuthError, Claims};

use super::provider::SigningKey;

/// How far the provider's clock may be from ours, in seconds.
const MAX_CLOCK_SKEW_SECS: u64 = 30;

pub(crate) struct Token<'a> {
    text: &'a [u8],
    header: Header,
}

impl<'a> Token<'a> {
    /// Refuses HMAC, with which anybody could sign a token by using the provider's public key as the
    /// secret. The library already refuses the algorithm `none`.
    pub fn parse(text: &'a [u8]) -> Result<Self, AuthError> {
        match jsonwebtoken::decode_header(text) {
            Ok(header) if header.alg.family() != AlgorithmFamily::Hmac => Ok(Self { text, header }),
            _ => Err(AuthError::Invalid(
                "The credentials are neither an API key nor a JWT with an RSA, ECDSA or EdDSA signature.",
            )),
        }
    }

    /// Returns `None` if the token's key is not among these.
    pub fn verify(&self, keys: &[SigningKey], issuer: &str) -> Result<Option<Claims>, AuthError> {
        let Header { alg, kid, .. } = &self.header;
        let mut validation = Validation::new(*alg);
        validation.set_required_spec_claims(&["exp", "iss"]);
        validation.set_issuer(&[issuer]);
        validation.validate_nbf = true;
        validation.leeway = MAX_CLOCK_SKEW_SECS;
        // `Rules` checks the audience, since that also decides which endpoints the token is for.
        validation.validate_aud = false;

        let named = keys.iter().filter(|key| kid.is_none() || key.id == *kid);
        for key in named.clone().filter(|key| key.signs_with(*alg)) {
            let why = match jsonwebtoken::decode(self.text, &key.key, &validation) {
                Ok(token) => return Ok(Some(token.claims)),
                Err(error) => match error.kind() {
                    ErrorKind::InvalidSignature => continue,
                    ErrorKind::ExpiredSignature => "The token has expired.",
                    ErrorKind::ImmatureSignature => "The token is not valid yet.",
                    ErrorKind::InvalidIssuer => "The token's issuer is not MCP_OAUTH_ISSUER.",
                    ErrorKind::MissingRequiredClaim(_) => "The token needs the claims iss and exp.",
                    _ => "The token is malformed.",
                },
            };
            return Err(AuthError::Invalid(why));
        }
        if kid.is_some() && named.count() > 0 {
            return Err(AuthError::Invalid("The token's signature is not valid."));
        }
        Ok(None)
    }
}
