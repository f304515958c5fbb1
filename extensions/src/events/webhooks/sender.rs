//! Signs and posts messages, through the address guard.

use std::{collections::HashMap, error::Error, io, sync::Mutex, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{Method, RequestBuilder, header::CONTENT_TYPE};
use serde_json::{Value, json};
use standardwebhooks::{
    HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP, Webhook,
};
use toolrack_core::{
    platform::Instant,
    store::Key,
    util::{decode, lock},
};
use url::Url;

use super::record::{Subscription, now_millis};
use crate::{
    address_guard::{AddressGuard, GuardError},
    cipher::{digest, random_text},
    events::error::EventError,
};

pub(super) const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);
/// The most requests that one subscription has open.
pub(super) const MAX_IN_FLIGHT: usize = 32;
const MAX_URL_BYTES: usize = 2048;
const MAX_ANSWER_BYTES: usize = 4096;
/// How many challenges that have not been answered one owner may send to one host in an interval.
const MAX_CHALLENGES: u32 = 10;
const CHALLENGE_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Sender {
    guard: AddressGuard,
    /// By owner and host, when the interval began and how many challenges it has seen.
    challenges: Mutex<HashMap<(String, String), (Instant, u32)>>,
}

/// Why an attempt failed. Nothing else of a receiver's answer reaches a client.
pub(super) struct Failure {
    pub reason: &'static str,
    /// The receiver has said that it does not want this message.
    pub is_final: bool,
}

impl Sender {
    pub fn new(trusted_origins: &str) -> Result<Self, GuardError> {
        Ok(Self {
            guard: AddressGuard::keeping_connections(trusted_origins, MAX_IN_FLIGHT)?,
            challenges: Mutex::default(),
        })
    }

    fn request(&self, url: &str) -> Result<RequestBuilder, String> {
        let url = Url::parse(url).ok().filter(|_| url.len() <= MAX_URL_BYTES);
        let url = url.ok_or_else(|| format!("it is not a URL of up to {MAX_URL_BYTES} bytes"))?;
        self.guard
            .request(Method::POST, url)
            .map_err(|it| it.to_string())
    }

    /// Refuses what is wrong whatever the receiver says.
    pub fn check(&self, url: &str, secret: &str) -> Result<(), EventError> {
        if let Err(why) = self.request(url) {
            return Err(EventError::invalid(format!(
                "The webhook's `url` is refused: {why}. A private receiver must be in MCP_WEBHOOK_TRUSTED_ORIGINS."
            )));
        }
        let key = secret
            .strip_prefix("whsec_")
            .and_then(|it| BASE64_STANDARD.decode(it).ok());
        if key.is_none_or(|key| !(24..=64).contains(&key.len())) {
            let why = "The webhook's `secret` must be `whsec_` and the Base64 of 24 to 64 bytes.";
            return Err(EventError::invalid(why));
        }
        Ok(())
    }

    /// Makes one attempt, and returns the start of the receiver's answer if it acknowledges.
    pub fn post(
        &self,
        key: &Key,
        subscription: &Subscription,
        message_id: &str,
        body: Vec<u8>,
    ) -> impl Future<Output = Result<Vec<u8>, Failure>> + use<> {
        let timestamp = (now_millis() / 1000).cast_signed();
        let sign = |secret| {
            Webhook::new(secret)
                .ok()?
                .sign(message_id, timestamp, &body)
                .ok()
        };
        let signatures: Vec<_> = subscription.secrets().filter_map(sign).collect();
        let request = self.request(&subscription.url).map(|request| {
            request
                .timeout(ATTEMPT_TIMEOUT)
                .header(CONTENT_TYPE, "application/json")
                .header(HEADER_WEBHOOK_ID, message_id)
                .header(HEADER_WEBHOOK_TIMESTAMP, timestamp)
                .header(HEADER_WEBHOOK_SIGNATURE, signatures.join(" "))
                .header("x-mcp-subscription-id", &key.id)
                .body(body)
        });
        async move {
            let failure = |reason| Failure {
                reason,
                is_final: false,
            };
            let request = request.map_err(|_| failure("connection_refused"))?;
            let mut response = request.send().await.map_err(|it| failure(reason_of(&it)))?;
            // A connection is used again only if its answer has been read to the end.
            let mut answer = Vec::new();
            while answer.len() <= MAX_ANSWER_BYTES
                && let Ok(Some(chunk)) = response.chunk().await
            {
                answer.extend_from_slice(&chunk);
            }
            match response.status().as_u16() {
                200..300 => Ok(answer),
                500.. => Err(failure("http_5xx")),
                status => Err(Failure {
                    reason: "http_4xx",
                    is_final: matches!(status, 410 | 413),
                }),
            }
        }
    }

    /// Has the receiver prove that it wants this subscription's messages.
    pub async fn verify(&self, key: &Key, subscription: &Subscription) -> Result<(), EventError> {
        let url = Url::parse(&subscription.url).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        let counter = (key.owner.clone(), host.to_owned());
        self.count_challenge(&counter)?;
        let challenge = random_text::<32>();
        let body = json!({ "type": "verification", "challenge": challenge });
        let id = control_id("verification");
        let answer = self
            .post(key, subscription, &id, body.to_string().into())
            .await;
        let answer = answer.map_err(|failure| EventError::Receiver(failure.reason))?;
        let answer: Value = decode(&answer).unwrap_or_default();
        // Comparing digests takes a time that says nothing of the challenge.
        if answer["challenge"].as_str().map(digest) != Some(digest(&challenge)) {
            return Err(EventError::Receiver("challenge_failed"));
        }
        if let Some((_, count)) = lock(&self.challenges).get_mut(&counter) {
            *count = count.saturating_sub(1);
        }
        Ok(())
    }

    fn count_challenge(&self, counter: &(String, String)) -> Result<(), EventError> {
        let mut challenges = lock(&self.challenges);
        challenges.retain(|_, (began, _)| began.elapsed() < CHALLENGE_INTERVAL);
        let (began, count) = challenges
            .entry(counter.clone())
            .or_insert((Instant::now(), 0));
        if *count >= MAX_CHALLENGES {
            let wait = CHALLENGE_INTERVAL.saturating_sub(began.elapsed());
            return Err(EventError::Exhausted(
                "This host has left too many of your challenges unanswered. Try again in a minute."
                    .to_owned(),
                json!({ "limit": "verification", "retryAfterMs": wait.as_millis() }),
            ));
        }
        *count += 1;
        Ok(())
    }
}

/// The id of a message that is not an event.
pub(super) fn control_id(kind: &str) -> String {
    format!("msg_{kind}_{}", random_text::<16>())
}

fn reason_of(error: &reqwest::Error) -> &'static str {
    // rustls reports its errors as invalid data, and an I/O error does not give the one that it wraps
    // as its source.
    let mut causes = std::iter::successors(error.source(), |cause| {
        match cause.downcast_ref::<io::Error>() {
            Some(io) => io.get_ref().map(|inner| inner as &dyn Error),
            None => (*cause).source(),
        }
    });
    let is_invalid_data = |cause: &(dyn Error + 'static)| {
        let io = cause.downcast_ref::<io::Error>();
        io.is_some_and(|io| io.kind() == io::ErrorKind::InvalidData)
    };
    if error.is_timeout() {
        "timeout"
    } else if error.is_connect() && causes.any(is_invalid_data) {
        "tls_error"
    } else {
        "connection_refused"
    }
}
