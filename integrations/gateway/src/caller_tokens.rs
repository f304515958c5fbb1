//! `${caller.token:NAME}`, which is filled in with the caller's own token for a service.

use std::{future::pending, time::Duration};

use reqwest::header::{HeaderMap, HeaderValue};
use tokio::time::sleep;
#[cfg(feature = "sign-in")]
use toolrack::sign_in::AccessToken;
use toolrack::{Ctx, Redactor, Secret, ToolError};

use crate::config::{CALLER_TOKEN_PLACEHOLDER, Entry, token_placeholder};

/// Most of these checks are answered from memory.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// One caller's tokens for one entry. The default has none, as for reading the lists.
#[derive(Clone, Default)]
pub(crate) struct CallerTokens {
    /// Each with its service.
    tokens: Vec<(String, Secret)>,
    /// The call that they were got for.
    ctx: Option<Ctx>,
}

impl CallerTokens {
    /// It may ask the caller to connect, so it cannot run inside `ctx.once`.
    pub async fn get(entry: &Entry, ctx: &Ctx) -> Result<Self, ToolError> {
        let mut tokens = Vec::new();
        for service in &entry.token_services {
            tokens.push((service.clone(), access_token(ctx, service).await?));
        }
        let ctx = (!tokens.is_empty()).then(|| ctx.clone());
        Ok(Self { tokens, ctx })
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.values().eq(other.values())
    }

    /// Resolves once a token has been refreshed or erased.
    pub async fn outdated(&self) {
        let Some(ctx) = &self.ctx else {
            return pending().await;
        };
        loop {
            sleep(CHECK_INTERVAL).await;
            for (service, token) in &self.tokens {
                // While the store is down nothing is known, and no call gets through either.
                if let Ok(stored) = stored_access_token(ctx, service).await
                    && stored.is_none_or(|it| it.expose() != token.expose())
                {
                    return;
                }
            }
        }
    }

    /// `None` if the text needs a token that is not here.
    pub fn fill_in(&self, text: &str) -> Option<String> {
        let mut text = text.to_owned();
        for (service, token) in &self.tokens {
            text = text.replace(&token_placeholder(service), token.expose());
        }
        (!text.contains(CALLER_TOKEN_PLACEHOLDER)).then_some(text)
    }

    /// The headers with their tokens, and without those that need a token which is not here.
    pub fn fill_in_headers(&self, headers: &HeaderMap) -> Result<HeaderMap, &'static str> {
        let mut filled = headers.clone();
        for (name, value) in headers {
            let text = String::from_utf8_lossy(value.as_bytes());
            if !text.contains(CALLER_TOKEN_PLACEHOLDER) {
                continue;
            }
            filled.remove(name);
            if let Some(text) = self.fill_in(&text) {
                let mut value = HeaderValue::try_from(text).map_err(|_| "a header is not valid")?;
                value.set_sensitive(true);
                filled.insert(name, value);
            }
        }
        Ok(filled)
    }

    /// A redactor that also hides these tokens.
    pub fn added_to(&self, redactor: &Redactor) -> Redactor {
        if self.tokens.is_empty() {
            return redactor.clone();
        }
        redactor.with(self.values())
    }

    fn values(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().map(|(_, token)| token.expose())
    }
}

#[cfg(feature = "sign-in")]
async fn access_token(ctx: &Ctx, service: &str) -> Result<Secret, ToolError> {
    ctx.access_token(service).await
}

#[cfg(feature = "sign-in")]
async fn stored_access_token(ctx: &Ctx, service: &str) -> Result<Option<Secret>, ToolError> {
    ctx.stored_access_token(service).await
}

#[cfg(not(feature = "sign-in"))]
async fn access_token(_: &Ctx, _: &str) -> Result<Secret, ToolError> {
    unreachable!("without the feature, an entry that uses a token stops startup")
}

#[cfg(not(feature = "sign-in"))]
async fn stored_access_token(ctx: &Ctx, service: &str) -> Result<Option<Secret>, ToolError> {
    access_token(ctx, service).await.map(Some)
}
