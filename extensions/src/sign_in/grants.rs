//! A grant is one person's consent to one client, for one endpoint. It starts as a code, lives on through
//! its refresh tokens, and ends when it is revoked or has not been refreshed for [`IDLE_LIFETIME`].
//!
//! The store cannot list its records, so an index names each owner's grants. It is split over
//! [`SHARDS`] records. A grant is in the index before it exists, and for longer than it can last, so signing
//! an owner out misses none. An entry that names no grant is harmless, and is dropped when its time is up.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toolrack_core::{
    Caller,
    extension::CallerSnapshot,
    store::{Key, LeaseChange},
};

use super::{
    failure::Failure,
    records::{Records, Stored},
    revocations::{ACCESS_TOKEN_LIFETIME, Revocations},
    user_tokens::UserToken,
};
use crate::cipher::{from_now, now};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const CODE_LIFETIME: Duration = Duration::from_secs(10 * 60);
const IDLE_LIFETIME: Duration = DAY.saturating_mul(30);
/// It is twice a grant's, so that a grant which is in use writes to the index about once a month.
const INDEX_LIFETIME: Duration = DAY.saturating_mul(60);
const SHARDS: u8 = 128;
const MAX_GRANTS_PER_OWNER: usize = 100;
const MAX_CONCURRENT_READS: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    pub terms: Terms,
    pub person: Person,
    pub stage: Stage,
    pub created_at: u64,
    /// When the rules last admitted the person. Access tokens last an hour from then.
    pub checked_at: u64,
    pub indexed_until: u64,
}

/// What the person has consented to.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Terms {
    /// The digest of the client's id.
    pub client: String,
    pub client_name: String,
    /// Whether its id is the address of a metadata document.
    #[serde(default)]
    pub has_document: bool,
    /// The endpoint's domain, or `None` for the one that serves all.
    pub domain: Option<String>,
    pub scopes: Vec<String>,
    pub redirect_uri: String,
    pub code_challenge: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Stage {
    Code,
    /// Each refresh starts the next generation, which has a refresh token of its own.
    Active {
        generation: u64,
        refresh_token: String,
    },
}

/// A caller, with all the scopes that they were granted.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Person {
    pub caller: CallerSnapshot,
    /// Which of the owner's tokens is this person's at the provider. There is none with an app's login.
    pub provider_token: Option<String>,
    /// A name that tells an operator who it is.
    pub name: Option<String>,
}

impl Person {
    pub fn caller(&self) -> Caller {
        self.caller.clone().restore()
    }

    pub fn owner(&self) -> String {
        self.caller().owner().unwrap_or_default().to_owned()
    }

    /// The scopes that were both granted and consented to. Either side may name a family such as
    /// `orders:*`, and then the narrower one counts.
    pub fn scopes_within(&self, consented: &[String]) -> Vec<String> {
        let granted = self.caller();
        let consenter = Caller::user("").with_scopes(consented);
        let listed = granted.listed_scopes().unwrap_or_default().iter();
        let mut scopes: BTreeSet<_> = listed.filter(|it| consenter.has_scope(it)).collect();
        scopes.extend(consented.iter().filter(|it| granted.has_scope(it)));
        scopes.into_iter().cloned().collect()
    }
}

impl Stored for Grant {
    const KIND: &'static str = "sign_in_grant";
    const IS_SEALED: bool = true;

    fn ttl(&self) -> Duration {
        match self.stage {
            Stage::Code => CODE_LIFETIME,
            Stage::Active { .. } => IDLE_LIFETIME,
        }
    }
}

/// By owner, and then by the grant's id.
#[derive(Default, Serialize, Deserialize)]
struct Shard(BTreeMap<String, BTreeMap<String, Entry>>);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry {
    created_at: u64,
    until: u64,
}

impl Stored for Shard {
    const KIND: &'static str = "sign_in_index";
    const IS_SEALED: bool = false;
    const IS_LIMITED: bool = false;

    fn ttl(&self) -> Duration {
        INDEX_LIFETIME
    }
}

fn shard_key(number: u8) -> Key {
    Shard::key(&number.to_string(), "")
}

fn shard_of(owner: &str) -> Key {
    shard_key(Sha256::digest(owner)[0] % SHARDS)
}

pub(super) struct Grants {
    pub records: Arc<Records>,
    pub revocations: Arc<Revocations>,
}

impl Grants {
    pub fn new(records: Arc<Records>) -> Self {
        Self {
            revocations: Revocations::new(records.clone()),
            records,
        }
    }

    /// Makes a grant in the stage of a code. An `id` works once.
    pub async fn create(&self, id: &str, terms: Terms, person: Person) -> Result<(), Failure> {
        const USED: Failure = Failure::Refused("This sign-in has been completed already.");
        let owner = person.owner();
        let entry = Entry {
            created_at: now(),
            until: from_now(ACCESS_TOKEN_LIFETIME),
        };
        let mut evicted = None;
        self.change_index(&owner, |entries| {
            evicted = to_evict(entries)?;
            match entries.insert(id.to_owned(), entry) {
                Some(_) => Err(USED),
                None => Ok(()),
            }
        })
        .await?;

        let grant = Grant {
            terms,
            person,
            stage: Stage::Code,
            created_at: entry.created_at,
            checked_at: entry.created_at,
            indexed_until: entry.until,
        };
        let key = Grant::key(&owner, id);
        let put = self.records.put(&key, None, &grant, LeaseChange::End);
        put.await?.map_err(|_| USED)?;
        self.end(&owner, evicted.as_slice()).await.map(drop)
    }

    /// Makes sure that the index names an active grant for as long as its next write will keep it.
    pub async fn keep_indexed(&self, key: &Key, grant: &mut Grant) -> Result<(), Failure> {
        if grant.indexed_until > from_now(IDLE_LIFETIME + DAY) {
            return Ok(());
        }
        let entry = Entry {
            created_at: grant.created_at,
            until: from_now(INDEX_LIFETIME),
        };
        grant.indexed_until = entry.until;
        self.change_index(&key.owner, |entries| {
            entries.insert(key.id.clone(), entry);
            Ok(())
        })
        .await
    }

    /// Ends these grants, and says how many there were. The revocation is written first, so that an
    /// attempt which fails halfway leaves a grant that the next attempt finds.
    pub async fn end(&self, owner: &str, ids: &[String]) -> Result<usize, Failure> {
        if ids.is_empty() {
            return Ok(0);
        }
        self.revocations.add(ids).await?;
        self.erase_provider_tokens(owner, ids).await?;
        let mut count = 0;
        for id in ids {
            count += usize::from(self.records.delete(&Grant::key(owner, id)).await?);
        }
        // The entries stay until they are an hour old, which bounds how many revocations an owner can cause.
        self.change_index(owner, |entries| {
            for (_, entry) in entries.iter_mut().filter(|(id, _)| ids.contains(id)) {
                entry.until = entry.created_at + ACCESS_TOKEN_LIFETIME.as_secs();
            }
            Ok(())
        })
        .await?;
        Ok(count)
    }

    /// Erases the tokens at the provider that only the grants which are `ending` need.
    async fn erase_provider_tokens(&self, owner: &str, ending: &[String]) -> Result<(), Failure> {
        let mut others = self.ids_of(owner).await?;
        others.retain(|id| !ending.contains(id));
        let unused = &self.provider_tokens(owner, ending).await?
            - &self.provider_tokens(owner, &others).await?;
        for id in unused {
            self.records.delete(&UserToken::key(owner, &id)).await?;
        }
        Ok(())
    }

    async fn provider_tokens(
        &self,
        owner: &str,
        ids: &[String],
    ) -> Result<BTreeSet<String>, Failure> {
        let keys = ids.iter().map(|id| Grant::key(owner, id)).collect();
        let grants: Vec<Grant> = self.get_all(keys).await?;
        let tokens = grants.into_iter().filter_map(|it| it.person.provider_token);
        Ok(tokens.collect())
    }

    /// The ids of all grants that this owner may have.
    pub async fn ids_of(&self, owner: &str) -> Result<Vec<String>, Failure> {
        let shard = self.records.get::<Shard>(&shard_of(owner)).await?.value;
        let entries = shard.and_then(|mut shard| shard.0.remove(owner));
        Ok(entries.unwrap_or_default().into_keys().collect())
    }

    pub async fn all(&self) -> Result<Vec<Grant>, Failure> {
        let shards: Vec<Shard> = self.get_all((0..SHARDS).map(shard_key).collect()).await?;
        let owners = shards.iter().flat_map(|shard| &shard.0);
        let keys = owners.flat_map(|(owner, ids)| ids.keys().map(|id| Grant::key(owner, id)));
        self.get_all(keys.collect()).await
    }

    /// Those of the records that exist.
    async fn get_all<T: Stored>(&self, keys: Vec<Key>) -> Result<Vec<T>, Failure> {
        let reads = stream::iter(keys).map(|key| async move { self.records.get(&key).await });
        let found: Vec<_> = reads.buffered(MAX_CONCURRENT_READS).try_collect().await?;
        Ok(found.into_iter().filter_map(|it| it.value).collect())
    }

    async fn change_index(
        &self,
        owner: &str,
        mut change: impl FnMut(&mut BTreeMap<String, Entry>) -> Result<(), Failure> + Send,
    ) -> Result<(), Failure> {
        let change = |shard: Option<Shard>| {
            let mut shard = shard.unwrap_or_default();
            let now = now();
            shard.0.retain(|_, entries| {
                entries.retain(|_, entry| now < entry.until);
                !entries.is_empty()
            });
            change(shard.0.entry(owner.to_owned()).or_default())?;
            Ok(Some(shard))
        };
        self.records.update(&shard_of(owner), change).await?;
        Ok(())
    }
}

/// The grant that must end to make room for another: the one that would leave the index first.
fn to_evict(entries: &BTreeMap<String, Entry>) -> Result<Option<String>, Failure> {
    if entries.len() < MAX_GRANTS_PER_OWNER {
        return Ok(None);
    }
    let an_hour_ago = now() - ACCESS_TOKEN_LIFETIME.as_secs();
    let old = entries.iter().filter(|(_, it)| it.created_at < an_hour_ago);
    match old.min_by_key(|(_, entry)| entry.until) {
        Some((id, _)) => Ok(Some(id.clone())),
        None => Err(Failure::Refused(
            "You have signed in too often in the last hour. Try again later.",
        )),
    }
}
