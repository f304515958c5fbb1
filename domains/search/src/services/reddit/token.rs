//! The app's access token: one for all calls, with one renewal in flight.

use std::time::Duration;

use reqwest::header::{HeaderValue, USER_AGENT};
use tokio::sync::Mutex;
use toolrack::{Secret, platform::Instant};
use url::Url;

use crate::{
    failure::{Code, Failure},
    services::service::Service,
};

const TIMEOUT: Duration = Duration::from_secs(15);
const RENEW_EARLY: Duration = Duration::from_secs(60);
/// Spares Reddit one bad login for each post of a call.
const REMEMBER_REFUSAL: Duration = Duration::from_secs(10);

pub struct Tokens {
    url: Url,
    id: Secret,
    secret: Secret,
    held: Mutex<Option<Held>>,
}

struct Held {
    outcome: Result<Secret, Failure>,
    until: Instant,
}

impl Tokens {
    pub fn new(url: Url, id: Secret, secret: Secret) -> Self {
        Self {
            url,
            id,
            secret,
            held: Mutex::new(None),
        }
    }

    pub async fn current(
        &self,
        service: &Service,
        user_agent: &HeaderValue,
    ) -> Result<Secret, Failure> {
        let mut held = self.held.lock().await;
        if let Some(held) = held.as_ref().filter(|held| Instant::now() < held.until) {
            return held.outcome.clone();
        }
        let (outcome, keep) = match self.request(service, user_agent).await {
            Ok((token, lifetime)) => (Ok(token), lifetime.saturating_sub(RENEW_EARLY)),
            Err(failure) if failure.code.is_transient() => return Err(failure),
            Err(failure) => (Err(failure), REMEMBER_REFUSAL),
        };
        *held = Some(Held {
            outcome: outcome.clone(),
            until: Instant::now() + keep,
        });
        outcome
    }

    /// Forgets a token that Reddit refused, unless another request has replaced it already.
    pub async fn discard(&self, refused: &Secret) {
        let is_refused = |token: &Secret| token.expose() == refused.expose();
        self.held
            .lock()
            .await
            .take_if(|held| held.outcome.as_ref().is_ok_and(is_refused));
    }

    async fn request(
        &self,
        service: &Service,
        user_agent: &HeaderValue,
    ) -> Result<(Secret, Duration), Failure> {
        let request = |client: &reqwest::Client| {
            client
                .post(self.url.clone())
                .basic_auth(self.id.expose(), Some(self.secret.expose()))
                .header(USER_AGENT, user_agent)
                .form(&[("grant_type", "client_credentials")])
                .timeout(TIMEOUT)
        };
        let answer = service.json(&service.call(request).await?)?;
        let Some(token) = answer["access_token"].as_str() else {
            // Reddit refuses some logins with a 200.
            let error = answer["error"].as_str().unwrap_or_default();
            return Err(service.failure(Code::Auth, "gave no token", error));
        };
        let seconds = answer["expires_in"].as_u64().unwrap_or(3_600).min(86_400);
        Ok((Secret::new(token), Duration::from_secs(seconds)))
    }
}
