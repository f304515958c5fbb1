//! Serper: Google's results as JSON.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::sync::Mutex;
use toolrack::{
    Secret, StartError,
    platform::{Instant, sleep_until},
};
use url::Url;

use super::{
    Http,
    service::{Profile, Service, items, text},
};
use crate::{
    failure::{Code, Failure},
    settings::{BaseUrl, Settings},
};

/// The most queries in one request. Serper publishes no limit; its clients assume 100.
pub const BATCH_SIZE: usize = 25;
/// Serper counts requests by the second. The extra tenth allows for uneven delivery.
const RATE_WINDOW: Duration = Duration::from_millis(1_100);
const TIMEOUT: Duration = Duration::from_secs(30);
const PROFILE: Profile = Profile {
    name: "Serper",
    variables: "SERPER_API_KEY",
    billed: true,
};

#[derive(Clone)]
pub struct Serper {
    service: Service,
    /// Spaces requests out, since quick answers would let even a few slots exceed the rate.
    next_turn: Arc<Mutex<Instant>>,
    spacing: Duration,
    url: Url,
    key: Secret,
}

/// What one query found.
pub struct Found {
    pub hits: Vec<Hit>,
    pub related: Vec<String>,
}

pub struct Hit {
    pub url: Url,
    pub title: String,
    pub snippet: String,
    pub date: String,
    /// Counted from 1.
    pub position: u64,
}

impl Serper {
    pub fn new(http: &Arc<Http>, settings: &Settings) -> Result<Option<Self>, StartError> {
        let Some(key) = settings.serper_api_key.clone() else {
            return Ok(None);
        };
        let concurrency = u32::try_from(settings.serper_concurrency)?;
        Ok(Some(Self {
            service: Service::new(PROFILE, http, concurrency.try_into()?),
            next_turn: Mutex::new(Instant::now()).into(),
            spacing: RATE_WINDOW / concurrency,
            url: BaseUrl::parse("SERPER_BASE_URL", &settings.serper_base_url)?.join(["search"]),
            key,
        }))
    }

    pub async fn search(&self, query: &str) -> Result<Found, Failure> {
        // No `num`: ten is the default, and free accounts are refused some queries that have it.
        let answer = self.post(&json!({ "q": query })).await?;
        self.read(&answer)
    }

    /// Sends the queries in one request, and gives one outcome for each.
    pub async fn search_batch(
        &self,
        queries: &[String],
    ) -> Result<Vec<Result<Found, Failure>>, Failure> {
        let body = queries.iter().map(|query| json!({ "q": query })).collect();
        let answers = match self.post(&body).await? {
            Value::Array(answers) => answers,
            lone => {
                self.read(&lone)?;
                vec![lone]
            }
        };
        // In a short batch, places have shifted; but an answer names its query.
        let echo = |answer: &Value| text(&answer["searchParameters"]["q"]);
        let by_name =
            answers.len() != queries.len() && answers.iter().any(|answer| !echo(answer).is_empty());
        let outcomes = queries.iter().enumerate().map(|(place, query)| {
            let answer = if by_name {
                answers.iter().find(|answer| echo(answer) == *query)
            } else {
                answers.get(place)
            };
            self.read(answer.ok_or_else(|| self.service.unreadable("left this query out"))?)
        });
        Ok(outcomes.collect())
    }

    async fn wait_for_turn(&self) {
        let mut next_turn = self.next_turn.lock().await;
        if Instant::now() < *next_turn {
            sleep_until(*next_turn).await;
        }
        *next_turn = Instant::now() + self.spacing;
    }

    async fn post(&self, body: &Value) -> Result<Value, Failure> {
        let attempt = || async {
            let request = |client: &reqwest::Client| {
                client
                    .post(self.url.clone())
                    .header("x-api-key", self.key.expose())
                    .json(body)
                    .timeout(TIMEOUT)
            };
            self.wait_for_turn().await;
            let reply = self.service.call(request).await?;
            if reply.status.is_client_error() {
                let code = code(
                    reply.status.as_u16().into(),
                    &String::from_utf8_lossy(&reply.body),
                );
                return Err(self.service.refused_as(code, &reply));
            }
            self.service.json(&reply)
        };
        self.service.with_retries(attempt).await
    }

    fn read(&self, answer: &Value) -> Result<Found, Failure> {
        if answer["organic"].is_null() {
            if let Some(message) = answer["message"].as_str().or(answer["error"].as_str()) {
                let code = code(answer["statusCode"].as_u64().unwrap_or_default(), message);
                return Err(self.service.failure(code, "reported an error", message));
            }
            if answer["searchParameters"].is_null() {
                return Err(self.service.unreadable("is not a search result"));
            }
        }
        let hits = items(&answer["organic"])
            .iter()
            .zip(1..)
            .filter_map(|(hit, place)| {
                Some(Hit {
                    url: Url::parse(hit["link"].as_str()?).ok()?,
                    title: text(&hit["title"]),
                    snippet: text(&hit["snippet"]),
                    date: text(&hit["date"]),
                    position: hit["position"]
                        .as_u64()
                        .filter(|position| *position > 0)
                        .unwrap_or(place),
                })
            });
        let related = items(&answer["relatedSearches"]).iter();
        Ok(Found {
            hits: hits.collect(),
            related: related
                .filter_map(|related| Some(related["query"].as_str()?.to_owned()))
                .collect(),
        })
    }
}

/// Serper answers a bad key with 403, and spent credit with 400.
fn code(status: u64, message: &str) -> Code {
    match status {
        403 => Code::Auth,
        400 if message.to_lowercase().contains("credits") => Code::Quota,
        status => Code::of_status(status),
    }
}
