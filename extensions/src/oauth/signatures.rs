//! Verifies JWTs with the provider's keys.

use std::sync::Arc;

use toolrack_core::{
    Caller,
    extension::{AuthError, Claims},
};

use super::{
    key_cache::{KeyCache, Keys},
    rules::Rules,
    token::Token,
    token_cache::TokenCache,
};

pub(super) struct Signatures {
    pub keys: Arc<KeyCache>,
    rules: Arc<Rules>,
    tokens: TokenCache,
}

impl Signatures {
    pub fn new(keys: Arc<KeyCache>, rules: Arc<Rules>) -> Self {
        Self {
            keys,
            rules,
            tokens: TokenCache::default(),
        }
    }

    pub async fn verify(&self, token: &[u8]) -> Result<Caller, AuthError> {
        let keys = self.keys.fresh();
        match keys.and_then(|keys| self.tokens.get(token, &keys)) {
            Some(caller) => Ok(caller),
            // It is boxed so that the future of a request with a known token stays small.
            None => Box::pin(self.verify_new(token)).await,
        }
    }

    async fn verify_new(&self, text: &[u8]) -> Result<Caller, AuthError> {
        let (claims, keys) = self.verify_signature(&Token::parse(text)?).await?;
        let caller = self.rules.caller_of(claims).map_err(AuthError::Invalid)?;
        self.tokens.insert(text, keys, &caller);
        Ok(caller)
    }

    /// Also returns the key set that holds the token's key.
    async fn verify_signature(&self, token: &Token<'_>) -> Result<(Claims, Keys), AuthError> {
        let keys = self.keys.current().await?;
        if let Some(claims) = token.verify(&keys, &self.rules.issuer)? {
            return Ok((claims, keys));
        }
        // The provider may have begun to sign with a new key.
        let keys = self.keys.refresh_for_unknown_key().await?;
        let why = "The token is not signed with a key of the provider.";
        let claims = token.verify(&keys, &self.rules.issuer)?;
        Ok((claims.ok_or(AuthError::Invalid(why))?, keys))
    }
}
