//! What every client shares: a concurrency limit, the retry policy, and the wording of failures.

use std::{sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::http::{Broken, End, Http, Reply};
use crate::{
    failure::{Code, Failure, Retry},
    output::markdown::{clip, one_line},
};

const RETRIES: usize = 2;
/// A service that asks for a longer wait gets no retry: the caller is told instead.
pub const LONGEST_WAIT: Duration = Duration::from_secs(60);
const MAX_JSON_BYTES: usize = 8 << 20;

/// The fixed facts about a service.
#[derive(Clone)]
pub struct Profile {
    pub name: &'static str,
    /// The variables to check when it refuses the account.
    pub variables: &'static str,
    /// Whether a request that reached it may cost money.
    pub billed: bool,
}

#[derive(Clone)]
pub struct Service {
    profile: Profile,
    http: Arc<Http>,
    /// Clones share it, so the limit holds across calls.
    slots: Arc<Semaphore>,
}

impl Service {
    pub fn new(profile: Profile, http: &Arc<Http>, concurrency: usize) -> Self {
        Self {
            profile,
            http: http.clone(),
            slots: Semaphore::new(concurrency).into(),
        }
    }

    /// Waits for a slot, then repeats `attempt` as far as its failures allow. The slot is kept
    /// between attempts, so a throttled service sees less traffic.
    pub async fn with_retries<T, F>(&self, attempt: impl FnMut() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let _slot = self.slots.acquire().await.expect("never closed");
        let backoff = ExponentialBuilder::new()
            .with_min_delay(self.http.retry_delay)
            .with_max_times(RETRIES)
            .with_jitter();
        let service = self.profile.name;
        attempt
            .retry(backoff)
.sleep(toolrack::platform::sleep)
            .adjust(|failure: &Failure, backoff| match failure.retry {
                Retry::Never => None,
                Retry::WithBackoff => backoff,
                Retry::After(wait) => backoff.and(Some(wait)).filter(|wait| *wait <= LONGEST_WAIT),
            })
            .notify(|failure: &Failure, wait| {
                tracing::debug!(service, code = failure.code.name(), ?wait, "retrying a request");
            })
            .await
            .inspect_err(|failure| {
                tracing::warn!(service, code = failure.code.name(), reason = ?failure.message, "a request failed");
            })
    }

    /// One request, whatever its status, with at most `limit` bytes of the answer.
    pub async fn send(
        &self,
        request: impl FnOnce(&Client) -> RequestBuilder,
        limit: usize,
    ) -> Result<Reply, Broken> {
        self.http.send(request, limit).await
    }

    /// One request to an API that answers in JSON.
    pub async fn call(
        &self,
        request: impl FnOnce(&Client) -> RequestBuilder,
    ) -> Result<Reply, Failure> {
        self.send(request, MAX_JSON_BYTES)
            .await
            .map_err(|broken| self.unanswered(&broken))
    }

    /// The JSON of a successful reply.
    pub fn json(&self, reply: &Reply) -> Result<Value, Failure> {
        match &reply.end {
            _ if !reply.status.is_success() => Err(self.refused(reply)),
            End::Complete => {
                serde_json::from_slice(&reply.body).map_err(|_| self.unreadable("is not JSON"))
            }
            End::AtLimit => Err(self.unreadable("is larger than 8 MiB")),
            End::Broken(broken) => Err(self.unanswered(broken)),
        }
    }

    pub fn unreadable(&self, problem: &str) -> Failure {
        Failure::new(
            Code::Parse,
            format!("{}'s answer {problem}.", self.profile.name),
        )
    }

    pub fn unanswered(&self, broken: &Broken) -> Failure {
        let name = self.profile.name;
        let mut failure = if broken.timed_out {
            Failure::new(Code::Timeout, format!("{name} did not answer in time."))
        } else {
            Failure::new(
                Code::Network,
                format!("The connection to {name} failed ({}).", broken.reason),
            )
        };
        if self.profile.billed && broken.sent {
            failure
                .message
                .push_str(" The request may have been billed, so it was not sent again.");
            return failure;
        }
        failure.with_retry(Retry::WithBackoff)
    }

    /// The failure that an error status stands for.
    pub fn refused(&self, reply: &Reply) -> Failure {
        self.refused_as(Code::of_status(reply.status.as_u16().into()), reply)
    }

    /// The same, for a service that gives a status a meaning of its own.
    pub fn refused_as(&self, code: Code, reply: &Reply) -> Failure {
        let what = format!("answered {}", reply.status.as_u16());
        let mut failure = self.failure(code, &what, &explanation(&reply.body));
        if code.is_transient() {
            failure.retry = reply.retry_after().map_or(Retry::WithBackoff, Retry::After);
        }
        if let Retry::After(wait) = failure.retry {
            failure
                .message
                .push_str(&format!(" It asks for a wait of {} s.", wait.as_secs()));
        }
        failure
    }

    /// A final failure: "Serper {what}: {explanation}."
    pub fn failure(&self, code: Code, what: &str, explanation: &str) -> Failure {
        let Profile {
            name, variables, ..
        } = self.profile;
        let mut message = match one_line(explanation).trim_end_matches('.') {
            "" => format!("{name} {what}."),
            explanation => format!("{name} {what}: {}.", clip(explanation, 200)),
        };
        if code.is_account() {
            message.push_str(&format!(" Check {variables} and the account behind it."));
        }
        Failure::new(code, message)
    }
}

/// What an error's body says. A page of HTML says nothing worth passing on.
fn explanation(body: &[u8]) -> String {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let fields = [
        "/error/message",
        "/reason",
        "/message",
        "/Message/0",
        "/error",
    ];
    match fields
        .iter()
        .find_map(|field| json.pointer(field)?.as_str())
    {
        Some(message) => message.to_owned(),
        None if body.trim_ascii_start().starts_with(b"<") => String::new(),
        None => String::from_utf8_lossy(&body[..body.len().min(1_000)]).into_owned(),
    }
}

/// A text field of an answer. Services leave fields out, or send null.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The items of a list field, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
