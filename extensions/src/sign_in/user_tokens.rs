//! Each person's tokens for the provider and for their accounts, sealed in the store.
//!
//! A refresh may kill the old tokens, so only the holder of the record's lease makes one, and the other
//! replicas wait for its result.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use toolrack_core::{
    Secret,
    platform::{Instant, sleep},
    store::{Key, LeaseChange},
    util::lock,
};

use super::{
    failure::{Failure, log_unavailable},
    records::{Found, Records, Stored},
    revocations::MAX_AGE,
    single_flight::SingleFlight,
    upstream::{REQUEST_TIMEOUT, Tokens, Upstream},
};
use crate::cipher::{digest, from_now, now};

const IDLE_LIFETIME: Duration = Duration::from_secs(90 * 24 * 60 * 60);
/// A token that is in use is written again this often, so that its record does not expire.
const REWRITE_AGE: Duration = Duration::from_secs(24 * 60 * 60);
/// A token that is in use is listed again this often.
const RELIST_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const LIST_LIFETIME: Duration = IDLE_LIFETIME.saturating_add(RELIST_AGE.saturating_mul(2));
/// A token is refreshed this long before it expires, or halfway through a shorter life.
const REFRESH_MARGIN: Duration = Duration::from_secs(5 * 60);
const LEASE: Duration = REQUEST_TIMEOUT.saturating_mul(3);
const WAIT_TIMEOUT: Duration = LEASE.saturating_add(Duration::from_secs(1));
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_SAVE_ATTEMPTS: u32 = 4;
const MAX_CACHED: usize = 4096;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct UserToken {
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// Only one that came with this access token.
    pub id_token: Option<String>,
    /// The digest of [`Upstream::identity`].
    service: String,
    /// The scopes that were asked for.
    scopes: Vec<String>,
    obtained_at: u64,
    expires_at: Option<u64>,
    written_at: u64,
    #[serde(default)]
    listed_at: u64,
    /// The [`Need::Fresh`] that it was last refreshed for.
    refreshed_for: Option<String>,
}

impl Stored for UserToken {
    const KIND: &'static str = "sign_in_token";
    const IS_SEALED: bool = true;

    fn ttl(&self) -> Duration {
        IDLE_LIFETIME
    }
}

/// The ids of one owner's tokens, each with when it can be forgotten. The store cannot list its records,
/// and a token can outlast the grants that name it.
#[derive(Default, Serialize, Deserialize)]
struct TokenList(BTreeMap<String, u64>);

impl Stored for TokenList {
    const KIND: &'static str = "sign_in_token_list";
    const IS_SEALED: bool = false;

    fn ttl(&self) -> Duration {
        LIST_LIFETIME
    }
}

/// Erases all of an owner's tokens, and says how many there were. The list stays, since a token that it
/// names may be about to be written.
pub(super) async fn erase_tokens(records: &Records, owner: &str) -> Result<usize, Failure> {
    let list: Found<TokenList> = records.get(&TokenList::key(owner, "")).await?;
    let mut count = 0;
    for id in list.value.unwrap_or_default().0.into_keys() {
        count += usize::from(records.delete(&UserToken::key(owner, &id)).await?);
    }
    Ok(count)
}

/// Seals all of an active owner's tokens under the first key, also those that no tool asks for while the
/// key is being replaced. A failure is only logged, since their next refresh tries again.
pub(super) async fn reseal_tokens(records: &Records, owner: &str) {
    if !records.cipher.has_second_key() {
        return;
    }
    let reseal = async {
        let list: Found<TokenList> = records.get(&TokenList::key(owner, "")).await?;
        for id in list.value.unwrap_or_default().0.into_keys() {
            let key = UserToken::key(owner, &id);
            let found: Found<UserToken> = records.get(&key).await?;
            // The holder of a lease seals it anew, and so does whoever wins a conflict.
            if let Some(token) = found.value
                && found.is_under_second_key
                && !found.is_leased
            {
                let _ = (records.put(&key, found.version, &token, LeaseChange::End)).await?;
            }
        }
        Ok::<_, Failure>(())
    };
    if let Err(failure) = reseal.await {
        log_unavailable(&failure.into_text());
    }
}

/// What makes a stored token good enough to do without a refresh.
#[derive(Clone, Debug)]
pub(super) enum Need {
    /// It is not about to expire.
    InDate,
    /// It has just been refreshed for this occasion, which racing requests share.
    Fresh(String),
    /// It is not the one with this digest.
    OtherThan(String),
}

impl UserToken {
    fn new(tokens: Tokens, upstream: &Upstream) -> Self {
        Self {
            access_token: tokens.access_token,
            refresh_token: tokens.refresh_token,
            id_token: tokens.id_token,
            service: digest(&upstream.identity),
            scopes: upstream.scopes.clone(),
            obtained_at: now(),
            expires_at: tokens.expires_in.map(from_now),
            written_at: now(),
            listed_at: 0,
            refreshed_for: None,
        }
    }

    /// The id of a service's record. `person` tells apart the people who map to one owner.
    pub fn id(service: &str, person: &str) -> String {
        format!("{service}:{person}")
    }

    pub fn secret(&self) -> Secret {
        Secret::new(&self.access_token)
    }

    /// Whether it was asked for with all that the service is now set up to ask.
    pub fn covers(&self, scopes: &[String]) -> bool {
        scopes.iter().all(|scope| self.scopes.contains(scope))
    }

    fn is_expired(&self) -> bool {
        self.expires_at.is_some_and(|at| at <= now())
    }

    fn meets(&self, need: &Need) -> bool {
        let margin = REFRESH_MARGIN.as_secs();
        match need {
            Need::InDate => self
                .expires_at
                .is_none_or(|at| now() < at - margin.min(at.saturating_sub(self.obtained_at) / 2)),
            Need::OtherThan(refused) => digest(&self.access_token) != *refused,
            Need::Fresh(occasion) => {
                self.refreshed_for.as_ref() == Some(occasion) && now() < self.obtained_at + margin
            }
        }
    }
}

pub(super) struct UserTokens {
    records: Arc<Records>,
    /// Each with the time at which it was read. They are used for no longer than revocations are.
    cache: Mutex<HashMap<Key, (UserToken, Instant)>>,
    loading: SingleFlight<Option<UserToken>>,
}

impl UserTokens {
    pub fn new(records: Arc<Records>) -> Arc<Self> {
        Arc::new(Self {
            records,
            cache: Mutex::default(),
            loading: SingleFlight::default(),
        })
    }

    pub async fn save(
        &self,
        key: &Key,
        upstream: &Upstream,
        tokens: Tokens,
    ) -> Result<(), Failure> {
        let mut token = UserToken::new(tokens, upstream);
        self.list(key, &mut token).await?;
        let replace = |old: Option<UserToken>| {
            let mut token = token.clone();
            // The old refresh token may be for another account, unless the key names the person.
            let old = old.filter(|old| old.service == token.service && !key.id.ends_with(':'));
            let old = old.filter(|old| old.covers(&token.scopes));
            token.refresh_token = token.refresh_token.or(old.and_then(|it| it.refresh_token));
            Ok(Some(token))
        };
        self.records.update(key, replace).await?;
        lock(&self.cache).remove(key);
        Ok(())
    }

    /// A token that is in date, from memory if it was read a moment ago.
    pub async fn current(
        self: &Arc<Self>,
        key: &Key,
        upstream: &Arc<Upstream>,
    ) -> Result<Option<UserToken>, Failure> {
        if let Some((token, read_at)) = lock(&self.cache).get(key)
            && read_at.elapsed() < MAX_AGE
            && token.meets(&Need::InDate)
            && token.covers(&upstream.scopes)
        {
            return Ok(Some(token.clone()));
        }
        self.load(key, upstream, Need::InDate).await
    }

    /// The stored token, refreshed first if it does not meet `need` and can be. `None` means that the
    /// person must connect again.
    pub async fn load(
        self: &Arc<Self>,
        key: &Key,
        upstream: &Arc<Upstream>,
        need: Need,
    ) -> Result<Option<UserToken>, Failure> {
        let flight = format!("{key:?} {need:?}");
        let (this, key, upstream) = (self.clone(), key.clone(), upstream.clone());
        let load = async move {
            // A shutdown between a refresh and its write would lose the only tokens that work.
            let _busy = this.records.server.delay_shutdown();
            let started = Instant::now();
            let token = this.read_or_refresh(&key, &upstream, &need).await?;
            let mut cache = lock(&this.cache);
            if cache.len() >= MAX_CACHED {
                cache.clear();
            }
            match &token {
                Some(token) => cache.insert(key, (token.clone(), started)),
                None => cache.remove(&key),
            };
            Ok(token)
        };
        self.loading.run(flight, load.boxed()).await
    }

    /// Whether the store has another token than this one, or is about to.
    pub async fn is_replaced(&self, key: &Key, token: &UserToken) -> Result<bool, Failure> {
        let found: Found<UserToken> = self.records.get(key).await?;
        let is_other = found
            .value
            .is_some_and(|it| it.access_token != token.access_token);
        Ok(is_other || found.is_leased)
    }

    /// Names the token in its owner's list, which comes before any write that could outlast the entry.
    async fn list(&self, key: &Key, token: &mut UserToken) -> Result<(), Failure> {
        token.listed_at = now();
        let add = |list: Option<TokenList>| {
            let mut list = list.unwrap_or_default();
            list.0.retain(|_, until| now() < *until);
            list.0.insert(key.id.clone(), from_now(LIST_LIFETIME));
            Ok(Some(list))
        };
        let list_key = TokenList::key(&key.owner, "");
        self.records.update(&list_key, add).await.map(drop)
    }

    async fn read_or_refresh(
        &self,
        key: &Key,
        upstream: &Upstream,
        need: &Need,
    ) -> Result<Option<UserToken>, Failure> {
        let deadline = Instant::now() + WAIT_TIMEOUT;
        let service = digest(&upstream.identity);
        while Instant::now() < deadline {
            let found: Found<UserToken> = self.records.get(key).await?;
            let Some(mut token) = found.value.filter(|token| token.service == service) else {
                return Ok(None);
            };
            if token.listed_at + RELIST_AGE.as_secs() < now() {
                self.list(key, &mut token).await?;
            }
            if token.meets(need) || token.refresh_token.is_none() {
                let is_old = token.written_at + REWRITE_AGE.as_secs() < now();
                if !found.is_leased && (is_old || found.is_under_second_key) {
                    token.written_at = now();
                    // If this fails, the next read tries again.
                    let _ = (self
                        .records
                        .put(key, found.version, &token, LeaseChange::End))
                    .await;
                }
                return Ok(Some(token).filter(|token| !token.is_expired()));
            }
            if found.is_leased {
                sleep(POLL_INTERVAL).await;
                continue;
            }
            let lease = LeaseChange::Take(LEASE);
            if (self.records.put(key, found.version, &token, lease).await?).is_ok() {
                return self.refresh(key, upstream, need, token).await;
            }
        }
        let why = "another replica has not finished refreshing a token";
        Err(Failure::Unavailable(why.into()))
    }

    async fn refresh(
        &self,
        key: &Key,
        upstream: &Upstream,
        need: &Need,
        old: UserToken,
    ) -> Result<Option<UserToken>, Failure> {
        let refreshed = upstream.refresh(old.refresh_token.as_deref().unwrap_or_default());
        match refreshed.await {
            Ok(tokens) => {
                let mut new = UserToken::new(tokens, upstream);
                new.scopes.clone_from(&old.scopes);
                new.listed_at = old.listed_at;
                // Google sends a refresh token only once.
                new.refresh_token = new.refresh_token.or(old.refresh_token.clone());
                if let Need::Fresh(occasion) = need {
                    new.refreshed_for = Some(occasion.clone());
                }
                self.replace(key, &old, &new).await?;
                Ok(Some(new))
            }
            Err(Failure::Refused(_)) => {
                let found: Found<UserToken> = self.records.get(key).await?;
                match (found.value, found.version) {
                    // The person has connected again in the meantime.
                    (Some(new), _) if new.access_token != old.access_token => return Ok(Some(new)),
                    (_, Some(version)) => self.records.delete_version(key, version).await?,
                    (_, None) => true,
                };
                Ok(None)
            }
            Err(Failure::Unavailable(why)) => {
                self.replace(key, &old, &old).await?;
                if matches!(need, Need::InDate) && !old.is_expired() {
                    log_unavailable(&why);
                    return Ok(Some(old));
                }
                Err(Failure::Unavailable(why))
            }
        }
    }

    /// Ends the lease and stores `new`, unless the person has connected again or has been signed out. It
    /// tries several times, since `new` may be the only token that works.
    async fn replace(&self, key: &Key, old: &UserToken, new: &UserToken) -> Result<(), Failure> {
        let replace = |stored: Option<UserToken>| {
            let is_unchanged = stored.is_some_and(|it| it.access_token == old.access_token);
            Ok(is_unchanged.then(|| new.clone()))
        };
        let mut attempt = 1;
        loop {
            match self.records.update(key, replace).await {
                Err(_) if attempt < MAX_SAVE_ATTEMPTS => sleep(POLL_INTERVAL * 3 * attempt).await,
                result => return result.map(drop),
            }
            attempt += 1;
        }
    }
}
