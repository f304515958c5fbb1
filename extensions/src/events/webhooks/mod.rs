//! Webhook subscriptions: making, renewing and ending them, and taking over those of a process that has
//! stopped.
//!
//! Each is a record with a lease, and whoever holds that delivers. Each domain's records are of a kind of
//! their own, so a replica sees only those that it can serve. Each file uses only those below it:
//! `holder`, `delivery`, `sender`, `record`.

mod delivery;
mod holder;
mod record;
mod sender;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::sync::Notify;
use toolrack_core::{
    Caller, Primitive,
    extension::{CallerSnapshot, CredentialId, Endpoint, ServerHandle},
    platform::{self, Instant, sleep, timeout},
    store::{Key, LeaseChange, Limit, Limits, Put, Record, Write},
    util::lock,
};

use self::{
    holder::{Holder, LEASE},
    record::{Progress, Subscription, Unreadable, now_millis},
    sender::Sender,
};
use super::{
    error::EventError,
    feed::Feed,
    format::{FORMAT, timestamp},
    log::Start,
    settings::EventSettings,
    subscriber::Subscriber,
};
use crate::cipher::{Cipher, digest, random_text};

const MIN_LIFETIME: Duration = Duration::from_secs(60);
/// Also the most for a credential that cannot be checked again.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(60 * 60);
const MAX_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a secret that has been replaced signs too.
const FORMER_SECRET_LIFETIME: Duration = Duration::from_secs(5 * 60);
const MAX_WRITE_ATTEMPTS: usize = 8;
const SCAN_INTERVAL: Duration = Duration::from_secs(2);
/// How long scans go on after startup, when the process that this one replaces may still be subscribing.
const STARTUP_SCAN_TIME: Duration = Duration::from_secs(60);
/// While there is no subscription, no emit and no request, a serverless database may sleep.
const IDLE_SCAN_INTERVAL: Duration = Duration::from_secs(6 * 60 * 60);
const NEEDS_STORE: &str = "Webhooks need MCP_STORE_URL on a server that keeps running, so that a restart ends no subscription.";
const NEEDS_KEY: &str = "Webhooks need MCP_STATE_KEY on the server, which encrypts their secrets.";

pub(super) struct Webhooks {
    holder: Arc<Holder>,
    limits: Limits,
    scan: Notify,
}

/// What `events/subscribe` asks for.
pub(super) struct WebhookRequest {
    pub subscriber: Subscriber,
    pub url: String,
    pub secret: String,
    pub start: Start,
    pub ttl: Option<Duration>,
}

impl Webhooks {
    /// The outer error is a wrong setting, and the inner one says why the server has no webhooks.
    pub fn new(
        server: &ServerHandle,
        feed: &Arc<Feed>,
        settings: &EventSettings,
    ) -> Result<Result<Arc<Self>, &'static str>, String> {
        let Some(store) = server.store().filter(|_| server.may_have_replicas()) else {
            return Ok(Err(NEEDS_STORE));
        };
        let Some(cipher) = Cipher::new(server, "events") else {
            return Ok(Err(NEEDS_KEY));
        };
        let trusted = settings.mcp_webhook_trusted_origins.as_deref();
        let sender = Sender::new(trusted.unwrap_or_default());
        let holder = Holder {
            server: server.clone(),
            store: store.clone(),
            cipher,
            sender: sender.map_err(|why| format!("MCP_WEBHOOK_TRUSTED_ORIGINS: {why}"))?,
            feed: feed.clone(),
            held: Mutex::default(),
            added: Notify::new(),
        };
        Ok(Ok(Arc::new(Self {
            holder: Arc::new(holder),
            limits: Limits {
                owner_leases: settings.mcp_max_webhooks_per_caller.into(),
                total_leases: settings.mcp_max_webhooks.into(),
                ..server.store_limits()
            },
            scan: Notify::new(),
        })))
    }

    /// Makes or renews a subscription, and returns the method's result.
    pub async fn subscribe(&self, request: WebhookRequest) -> Result<Value, EventError> {
        let holder = &self.holder;
        let subscriber = &request.subscriber;
        let key = key_of(subscriber, &request.url)?;
        holder.sender.check(&request.url, &request.secret)?;
        let mut record = holder.store.get(&key).await?;
        let mut new = Subscription {
            format: FORMAT,
            nonce: random_text::<16>(),
            name: subscriber.event.name().to_owned(),
            arguments: subscriber.arguments.clone(),
            url: request.url,
            secret: request.secret,
            former_secret: None,
            caller: CallerSnapshot::of(&subscriber.caller),
            credential: subscriber.caller.value::<CredentialId>().cloned(),
            expires_at: now_millis() + lifetime(&subscriber.caller, request.ttl).as_millis() as u64,
            progress: Progress::default(),
        };
        let mut is_verified = false;
        for _ in 0..MAX_WRITE_ATTEMPTS {
            let mut is_truncated = false;
            let opened = record
                .as_ref()
                .map(|it| Subscription::open(&holder.cipher, &key, it));
            let lease = match opened {
                Some(Ok(old)) => {
                    let until = now_millis() + FORMER_SECRET_LIFETIME.as_millis() as u64;
                    let replaced = (old.secret != new.secret).then_some((old.secret, until));
                    new.former_secret = replaced.or(old.former_secret);
                    new.nonce = old.nonce;
                    new.progress = old.progress;
                    LeaseChange::Keep
                }
                Some(Err(Unreadable::LaterFormat)) => {
                    let why =
                        "A later version of the server has this subscription. Try again shortly.";
                    return Err(EventError::busy(why));
                }
                Some(Err(Unreadable::OtherKey)) | None => {
                    if !std::mem::replace(&mut is_verified, true) {
                        holder.sender.verify(&key, &new).await?;
                    }
                    let topics = subscriber.topics();
                    let first = holder.feed.log.read(&topics, request.start, 1, 1).await?;
                    is_truncated = first.is_truncated;
                    new.progress.cursor = first.start.to_string();
                    LeaseChange::Take(LEASE)
                }
            };
            let write = self.write_of(&key, &new).lease(lease).limits(self.limits);
            let began = Instant::now();
            let put = holder
                .store
                .put(&key, record.map(|it| it.version), write)
                .await;
            // The record may be there even after an error, and a renewed one may have lost its holder.
            self.look_for_lapsed();
            match put? {
                Put::Stored(version, _) => {
                    let result = describe(&key, &new, is_truncated);
                    if lease != LeaseChange::Keep {
                        holder.hold(subscriber.event.clone(), key, version, new, began);
                    } else if let Some(held) = holder.find(&key) {
                        holder.reload(&held).await;
                    }
                    return Ok(result);
                }
                Put::Conflict(found) => record = found,
                Put::Full(limit) => return Err(self.exhausted(limit)),
            }
        }
        Err(contended())
    }

    /// Says whether there was such a subscription.
    pub async fn unsubscribe(
        &self,
        subscriber: &Subscriber,
        url: &str,
    ) -> Result<bool, EventError> {
        let holder = &self.holder;
        let key = key_of(subscriber, url)?;
        for attempt in 0..MAX_WRITE_ATTEMPTS {
            let Some(record) = holder.store.get(&key).await? else {
                return Ok(attempt > 0);
            };
            let held = holder.find(&key);
            if holder.store.delete(&key, record.version).await? {
                held.inspect(|held| holder.release(held));
                return Ok(true);
            }
        }
        Err(contended())
    }

    fn write_of(&self, key: &Key, subscription: &Subscription) -> Write {
        Write::new(
            subscription.seal(&self.holder.cipher, key),
            subscription.time_left(),
        )
    }

    fn exhausted(&self, limit: Limit) -> EventError {
        let (setting, max) = match limit {
            Limit::OwnerLeases => ("MCP_MAX_WEBHOOKS_PER_CALLER", self.limits.owner_leases),
            Limit::TotalLeases => ("MCP_MAX_WEBHOOKS", self.limits.total_leases),
            Limit::OwnerBytes | Limit::TotalBytes | Limit::Disk => {
                let message = "The server's store is full.".to_owned();
                return EventError::Exhausted(message, json!({ "limit": "storage" }));
            }
        };
        let message =
            format!("There is no room for more than {max} webhook subscriptions ({setting}).");
        EventError::Exhausted(message, json!({ "limit": "subscriptions", "max": max }))
    }

    /// Makes sure that subscriptions which nobody delivers are looked for soon.
    pub fn look_for_lapsed(&self) {
        self.scan.notify_one();
    }

    pub async fn run(self: Arc<Self>) {
        /// The tasks hold the holder, so they must be stopped when the server is dropped.
        struct StopOnDrop<'a>(&'a Holder);

        impl Drop for StopOnDrop<'_> {
            fn drop(&mut self) {
                lock(&self.0.held).clear();
            }
        }

        let _stop = StopOnDrop(&self.holder);
        tokio::join!(self.holder.keep_leases(), self.take_over_lapsed());
    }

    pub async fn hand_over(self: Arc<Self>) {
        self.holder.hand_over().await;
    }

    async fn take_over_lapsed(&self) {
        let server = &self.holder.server;
        let Some(endpoint) = server.endpoint(None) else {
            return;
        };
        let events = endpoint.all(Primitive::Event).filter(|it| it.is_enabled());
        let kinds: BTreeSet<_> = events.map(|event| kind_of(event.domain())).collect();
        let started = Instant::now();
        while !kinds.is_empty() && !server.is_draining() {
            let mut may_have_any = started.elapsed() < STARTUP_SCAN_TIME;
            for kind in &kinds {
                let Ok(leases) = self.holder.store.leases(kind).await else {
                    may_have_any = true;
                    continue;
                };
                may_have_any |= leases.any_running || !leases.lapsed.is_empty();
                let lapsed = leases.lapsed.into_iter();
                join_all(lapsed.map(|(key, record)| self.take_over(&endpoint, key, record))).await;
            }
            sleep(SCAN_INTERVAL).await;
            if !may_have_any {
                let _ = timeout(IDLE_SCAN_INTERVAL, self.scan.notified()).await;
            }
        }
    }

    /// A record that this replica cannot read or serve is left to one that can, or to expire.
    async fn take_over(&self, endpoint: &Endpoint, key: Key, record: Record) -> Option<()> {
        let holder = &self.holder;
        // After an outage, this process renews its own leases and keeps what it has in flight.
        if holder.server.is_draining() || holder.find(&key).is_some() {
            return None;
        }
        let subscription = Subscription::open(&holder.cipher, &key, &record).ok()?;
        let event = endpoint.find(Primitive::Event, &subscription.name);
        let event = event.filter(|it| it.is_enabled() && kind_of(it.domain()) == key.kind)?;
        let mut write = self
            .write_of(&key, &subscription)
            .lease(LeaseChange::Take(LEASE));
        write.yields_to_lease = true;
        let began = Instant::now();
        let put = holder.store.put(&key, Some(record.version), write).await;
        if let Put::Stored(version, _) = put.ok()? {
            holder.hold(event.clone(), key, version, subscription, began);
        }
        Some(())
    }
}

/// The kind of a domain's records. A kind is static, so each is made once and kept.
fn kind_of(domain: &str) -> &'static str {
    static KINDS: Mutex<BTreeMap<String, &str>> = Mutex::new(BTreeMap::new());
    let mut kinds = lock(&KINDS);
    let kind = kinds.entry(domain.to_owned());
    kind.or_insert_with(|| format!("webhook:{domain}").leak())
}

/// The key's id is the subscription's.
fn key_of(subscriber: &Subscriber, url: &str) -> Result<Key, EventError> {
    let anonymous = || EventError::Forbidden("A webhook needs credentials.".to_owned());
    let owner = subscriber.caller.owner().ok_or_else(anonymous)?;
    let event = &subscriber.event;
    let identity = json!([owner, url, event.name(), subscriber.arguments]);
    let id = format!("sub_{}", &digest(&identity.to_string())[..32]);
    Ok(Key::new(kind_of(event.domain()), owner, id))
}

fn lifetime(caller: &Caller, wanted: Option<Duration>) -> Duration {
    let can_be_checked = caller.is_local() || caller.value::<CredentialId>().is_some();
    let max = if can_be_checked {
        MAX_LIFETIME
    } else {
        DEFAULT_LIFETIME
    };
    let left = caller
        .expires_at()
        .map(|it| it.duration_since(platform::now()).unwrap_or_default());
    let granted = wanted.unwrap_or(DEFAULT_LIFETIME).clamp(MIN_LIFETIME, max);
    granted.min(left.unwrap_or(Duration::MAX))
}

fn describe(key: &Key, subscription: &Subscription, is_truncated: bool) -> Value {
    let time = |millis| timestamp(Duration::from_millis(millis));
    let progress = &subscription.progress;
    let mut status = json!({ "active": true });
    if let Some(at) = progress.last_delivery_at {
        status["lastDeliveryAt"] = time(at).into();
    }
    if let Some(reason) = &progress.last_error {
        status["lastError"] = reason.as_str().into();
    }
    json!({
        "id": key.id,
        "refreshBefore": time(subscription.expires_at),
        "cursor": progress.cursor,
        "truncated": is_truncated,
        "deliveryStatus": status,
    })
}

fn contended() -> EventError {
    EventError::busy("Other requests are changing this subscription. Try again shortly.")
}
