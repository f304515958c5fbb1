//! Fetches and caches client ID metadata documents, whose addresses strangers choose.
//!
//! Fetches share a budget. A client that has got a token from this process is outside it, and keeps its
//! place in the cache, so that a flood of other addresses locks none of its users out.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::FutureExt;
use http::{HeaderMap, Method, StatusCode, header};
use toolrack_core::{
    platform::Instant,
    util::{decode, excerpt, lock},
};
use url::Url;

use super::{
    clients::{Client, MAX_METADATA_BYTES, Metadata},
    failure::Failure,
    single_flight::SingleFlight,
    upstream::read_body,
};
use crate::{address_guard::AddressGuard, cipher::digest};

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_URL_BYTES: usize = 512;
const MAX_CACHED: usize = 512;
const DEFAULT_LIFETIME: Duration = Duration::from_secs(5 * 60);
const MAX_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const BUDGET_PERIOD: Duration = Duration::from_secs(10);
const MAX_FETCHES_PER_PERIOD: u32 = 20;
/// It says no more, so that nobody can use this server to learn what answers at an address.
const UNREADABLE: Failure = Failure::Refused("The app's metadata document cannot be fetched.");

pub(super) struct ClientDocuments {
    guard: AddressGuard,
    state: Mutex<State>,
    fetching: SingleFlight<Client>,
}

#[derive(Default)]
struct State {
    /// By the digest of the client's id.
    cache: HashMap<String, Cached>,
    /// The clients that have got a token, each with its own budget and the time of its latest token.
    used: HashMap<String, (Budget, Instant)>,
    budget: Budget,
}

struct Cached {
    client: Client,
    fresh_until: Instant,
}

#[derive(Default)]
struct Budget {
    started: Option<Instant>,
    spent: u32,
}

impl Budget {
    fn spend(&mut self) -> bool {
        if self.started.is_none_or(|at| at.elapsed() >= BUDGET_PERIOD) {
            self.started = Some(Instant::now());
            self.spent = 0;
        }
        self.spent = self.spent.saturating_add(1);
        self.spent <= MAX_FETCHES_PER_PERIOD
    }
}

impl ClientDocuments {
    pub fn new(guard: AddressGuard) -> Arc<Self> {
        Arc::new(Self {
            guard,
            state: Mutex::default(),
            fetching: SingleFlight::default(),
        })
    }

    pub async fn get(self: &Arc<Self>, id: &str) -> Result<Client, Failure> {
        // Parsing removes dot segments and the like, so an address that had any comes out changed.
        let url = Url::parse(id)
            .ok()
            .filter(|url| url.as_str() == id && url.path() != "/" && url.fragment().is_none());
        let url = url.filter(|_| id.len() <= MAX_URL_BYTES);
        let url = url.ok_or(Failure::Refused("This server does not know the app."))?;
        let key = digest(id);
        if let Some(cached) = lock(&self.state).cache.get(&key)
            && Instant::now() < cached.fresh_until
        {
            return Ok(cached.client.clone());
        }
        let load = self.clone().load(url, key.clone());
        self.fetching.run(key, load.boxed()).await
    }

    /// Notes that the client whose id has this digest has got a token. Its document need not be in the
    /// cache, since the consent page may have come from another replica, or before a restart.
    pub fn mark_used(&self, key: &str) {
        let used = &mut lock(&self.state).used;
        let (budget, _) = used
            .remove(key)
            .unwrap_or((Budget::default(), Instant::now()));
        if used.len() >= MAX_CACHED {
            let oldest = used.iter().min_by_key(|(_, (_, at))| *at);
            let oldest = oldest.map(|(key, _)| key.clone());
            used.remove(&oldest.unwrap_or_default());
        }
        used.insert(key.to_owned(), (budget, Instant::now()));
    }

    async fn load(self: Arc<Self>, url: Url, key: String) -> Result<Client, Failure> {
        if let Some(without_fetch) = lock(&self.state).spend(&key) {
            return without_fetch;
        }
        let (body, lifetime) = self.fetch(url.clone()).await.map_err(|failure| {
            tracing::info!(target: "toolrack", client_id = url.as_str(), error = excerpt(&failure.into_text()), "cannot fetch a client's metadata document");
            UNREADABLE
        })?;
        let client = parse(url.as_str(), &body).map_err(Failure::Refused)?;
        lock(&self.state).insert(key, client.clone(), lifetime);
        Ok(client)
    }

    async fn fetch(&self, url: Url) -> Result<(Vec<u8>, Duration), Failure> {
        let request = self.guard.request(Method::GET, url);
        let request = request.map_err(|why| Failure::Unavailable(why.to_string()))?;
        let request = request.header(header::ACCEPT, "application/json");
        let response = request.timeout(FETCH_TIMEOUT).send().await;
        let response = response.map_err(reqwest::Error::without_url)?;
        if response.status() != StatusCode::OK {
            let why = format!("it answered {}", response.status());
            return Err(Failure::Unavailable(why));
        }
        let lifetime = lifetime(response.headers());
        Ok((read_body(response, MAX_METADATA_BYTES).await?, lifetime))
    }
}

impl State {
    /// Pays for a fetch, or else says what to answer without one.
    fn spend(&mut self, key: &str) -> Option<Result<Client, Failure>> {
        if let Some((budget, _)) = self.used.get_mut(key) {
            let cached = self.cache.get(key);
            let recent = cached.filter(|it| Instant::now() < it.fresh_until + MAX_LIFETIME);
            return (!budget.spend()).then(|| recent.map(|it| it.client.clone()).ok_or(UNREADABLE));
        }
        let why = "This server is looking up too many apps. Try again shortly.";
        (!self.budget.spend()).then_some(Err(Failure::Refused(why)))
    }

    fn insert(&mut self, key: String, client: Client, lifetime: Duration) {
        self.cache.remove(&key);
        if self.cache.len() >= MAX_CACHED {
            let entries = self.cache.iter();
            let least_needed =
                entries.min_by_key(|(key, it)| (self.used.contains_key(*key), it.fresh_until));
            let least_needed = least_needed.map(|(key, _)| key.clone());
            self.cache.remove(&least_needed.unwrap_or_default());
        }
        let cached = Cached {
            client,
            fresh_until: Instant::now() + lifetime,
        };
        self.cache.insert(key, cached);
    }
}

fn parse(id: &str, body: &[u8]) -> Result<Client, &'static str> {
    let metadata = decode::<Metadata>(body).ok();
    let metadata = metadata.filter(|it| it.client_id.as_deref() == Some(id));
    let metadata = metadata.ok_or("The app's metadata document does not name its own address.")?;
    let name = (metadata.client_name).ok_or("The app's metadata document has no client_name.")?;
    let method = metadata.token_endpoint_auth_method.as_deref();
    if metadata.client_secret.is_some() || method.is_some_and(|it| it.starts_with("client_secret"))
    {
        return Err("The app's metadata document must not use a shared secret.");
    }
    // ChatGPT prefers `private_key_jwt`, and lists `none` as its second choice.
    let others = metadata.token_endpoint_auth_methods_supported;
    let mut methods = others.iter().flatten().map(String::as_str);
    if method.is_some_and(|it| it != "none") && !methods.any(|it| it == "none") {
        return Err("The app's metadata document must allow the authentication method `none`.");
    }
    Client::new(&name, metadata.redirect_uris)
}

fn lifetime(headers: &HeaderMap) -> Duration {
    let values = headers.get_all(header::CACHE_CONTROL).iter();
    let directives = values.flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let seconds = directives.filter_map(|it| match &*it.trim().to_ascii_lowercase() {
        "no-store" | "no-cache" => Some(0),
        other => other.strip_prefix("max-age=")?.parse().ok(),
    });
    let lifetime = seconds.min().map_or(DEFAULT_LIFETIME, Duration::from_secs);
    lifetime.min(MAX_LIFETIME)
}
