//! Typed records in the store. Each starts with the number of its format.

use std::{sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use toolrack_core::{
    extension::ServerHandle,
    platform::sleep,
    store::{Key, LeaseChange, Limits, Put, Record, Store, StoreErrorKind, Version, Write},
    util::{decode, random},
};

use super::failure::Failure;
use crate::cipher::{Cipher, FORMAT};

const KEY_PURPOSE: &str = "sign-in";
const MAX_ATTEMPTS: u64 = 16;
const NEEDS_KEY: &str = "Sign-in and accounts need MCP_STATE_KEY, which encrypts their tokens. Make one with `openssl rand -hex 32`.";
const NEEDS_STORE: &str = "Sign-in and accounts need MCP_STORE_URL, such as sqlite://store.db, so that a restart signs nobody out.";

pub(super) trait Stored: Serialize + DeserializeOwned + Send + Sync {
    const KIND: &'static str;
    /// A record that holds no secret is not sealed, so that it outlives a change of key.
    const IS_SEALED: bool;
    /// Whether a full store refuses it. It must not refuse what takes somebody's access away.
    const IS_LIMITED: bool = true;

    fn key(owner: &str, id: &str) -> Key {
        Key::new(Self::KIND, owner, id)
    }

    /// How long it exists after each write.
    fn ttl(&self) -> Duration;
}

pub(super) struct Found<T> {
    /// `None` if there is no record, or if it is sealed under a key that has been given up.
    pub value: Option<T>,
    pub version: Option<Version>,
    pub is_leased: bool,
    /// Whether it is sealed under `MCP_SECOND_STATE_KEY`, and would be lost with that.
    pub is_under_second_key: bool,
}

pub(super) struct Records {
    pub server: ServerHandle,
    pub cipher: Cipher,
    store: Arc<dyn Store>,
}

impl Records {
    /// Names each setting that [`new`](Self::new) would miss.
    pub fn missing_settings(server: &ServerHandle) -> impl Iterator<Item = &'static str> {
        let key = Cipher::new(server, KEY_PURPOSE)
            .is_none()
            .then_some(NEEDS_KEY);
        key.into_iter()
            .chain(server.store().is_none().then_some(NEEDS_STORE))
    }

    pub fn new(server: &ServerHandle) -> Result<Arc<Self>, &'static str> {
        let cipher = Cipher::new(server, KEY_PURPOSE).ok_or(NEEDS_KEY)?;
        let store = server.store().ok_or(NEEDS_STORE)?;
        Ok(Arc::new(Self {
            server: server.clone(),
            cipher,
            store: store.clone(),
        }))
    }

    pub async fn get<T: Stored>(&self, key: &Key) -> Result<Found<T>, Failure> {
        self.read(key, self.store.get(key).await?)
    }

    fn read<T: Stored>(&self, key: &Key, record: Option<Record>) -> Result<Found<T>, Failure> {
        let opened = match record.as_ref().map(|record| &record.value[..]) {
            None => None,
            Some(sealed @ [FORMAT, ..]) if T::IS_SEALED => {
                self.cipher.open_with_either_key(sealed, &context(key))
            }
            Some([FORMAT, json @ ..]) if let Ok(value) = decode(json) => Some((value, false)),
            // It is left alone, since a newer version of the server may have written it.
            Some(_) => {
                let why = format!(
                    "a record of the kind {} is not in format {FORMAT}",
                    key.kind
                );
                return Err(Failure::Unavailable(why));
            }
        };
        let lease = record.as_ref().and_then(|record| record.lease.as_ref());
        Ok(Found {
            is_under_second_key: matches!(opened, Some((_, true))),
            value: opened.map(|(value, _)| value),
            is_leased: lease.is_some_and(|lease| !lease.lapsed),
            version: record.map(|record| record.version),
        })
    }

    /// Writes a record if it has the version `expected`. Otherwise the inner error is what is there.
    pub async fn put<T: Stored>(
        &self,
        key: &Key,
        expected: Option<Version>,
        value: &T,
        lease: LeaseChange,
    ) -> Result<Result<(), Found<T>>, Failure> {
        let bytes = if T::IS_SEALED {
            self.cipher.seal(value, &context(key))
        } else {
            let json = serde_json::to_vec(value).expect("the value is JSON");
            [&[FORMAT][..], &json].concat()
        };
        let limits = if T::IS_LIMITED {
            self.server.store_limits()
        } else {
            Limits::NONE
        };
        let write = Write::new(bytes.clone(), value.ttl());
        let write = write.lease(lease).limits(limits);
        match self.store.put(key, expected, write).await {
            Ok(Put::Stored(_, usage)) => {
                self.server.report_store_usage(key, usage);
                Ok(Ok(()))
            }
            Ok(Put::Conflict(record)) => Ok(Err(self.read(key, record)?)),
            Ok(Put::Full(limit)) => Err(Failure::Unavailable(format!(
                "the store is at its limit ({limit:?})"
            ))),
            // A sealed value has a random nonce, so finding it there proves that this write was made.
            Err(error) if error.kind() == StoreErrorKind::InDoubt => {
                match self.store.get(key).await? {
                    Some(record) if record.value == bytes => Ok(Ok(())),
                    _ => Err(error.into()),
                }
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Replaces a record with what `change` makes of it, and returns that. `None` leaves it as it is.
    /// `change` runs again whenever somebody else has written first.
    pub async fn update<T: Stored>(
        &self,
        key: &Key,
        mut change: impl FnMut(Option<T>) -> Result<Option<T>, Failure> + Send,
    ) -> Result<Option<T>, Failure> {
        let mut found = self.get(key).await?;
        for attempt in 0..MAX_ATTEMPTS {
            let Some(value) = change(found.value)? else {
                return Ok(None);
            };
            found = match self
                .put(key, found.version, &value, LeaseChange::End)
                .await?
            {
                Ok(()) => return Ok(Some(value)),
                Err(found) if attempt < 2 => found,
                // Writers that keep colliding spread out.
                Err(_) => {
                    sleep(Duration::from_millis(random() % (50 * attempt))).await;
                    self.get(key).await?
                }
            };
        }
        Err(contended(key))
    }

    /// Erases the record if it has this version.
    pub async fn delete_version(&self, key: &Key, version: Version) -> Result<bool, Failure> {
        Ok(self.store.delete(key, version).await?)
    }

    /// Erases the record, whatever it holds, and says whether there was one.
    pub async fn delete(&self, key: &Key) -> Result<bool, Failure> {
        for _ in 0..MAX_ATTEMPTS {
            let Some(record) = self.store.get(key).await? else {
                return Ok(false);
            };
            if self.delete_version(key, record.version).await? {
                return Ok(true);
            }
        }
        Err(contended(key))
    }
}

/// Ties a sealed value to its key, so that one person's record cannot be copied over another's.
fn context(key: &Key) -> String {
    serde_json::json!([key.kind, key.owner, key.id]).to_string()
}

fn contended(key: &Key) -> Failure {
    Failure::Unavailable(format!("a record of the kind {} keeps changing", key.kind))
}
