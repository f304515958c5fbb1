//! Seals values under `MCP_STATE_KEY`, for the store, for tokens and for browsers.

use std::time::{Duration, SystemTime};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, KeyInit, Payload},
};
use hmac::{Hmac, Mac};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use toolrack_core::{extension::ServerHandle, platform, util::decode};

/// The first byte of every record and every token.
pub(crate) const FORMAT: u8 = 1;
const NONCE_BYTES: usize = 24;

pub(crate) struct Cipher {
    /// The first seals, and each is tried for opening, so that a key can be replaced.
    ciphers: Vec<XChaCha20Poly1305>,
    fingerprint_keys: Vec<[u8; 32]>,
}

impl Cipher {
    /// There is none without `MCP_STATE_KEY`. Each purpose has keys of its own.
    pub fn new(server: &ServerHandle, purpose: &str) -> Option<Self> {
        let keys = server.state_keys(purpose);
        (!keys.is_empty()).then(|| Self {
            fingerprint_keys: server.state_keys(&format!("{purpose} fingerprints")),
            ciphers: keys
                .into_iter()
                .map(|key| XChaCha20Poly1305::new(&key.into()))
                .collect(),
        })
    }

    /// The result opens only with the same `context`, so nothing sealed can stand in for anything else.
    pub fn seal(&self, value: &impl Serialize, context: &str) -> Vec<u8> {
        let plain = serde_json::to_vec(value).expect("the value is JSON");
        let nonce = random_bytes::<NONCE_BYTES>();
        let payload = Payload {
            msg: &plain,
            aad: context.as_bytes(),
        };
        let sealed = self.ciphers[0].encrypt(&nonce.into(), payload);
        [&[FORMAT][..], &nonce, &sealed.expect("any length fits")].concat()
    }

    pub fn open<T: DeserializeOwned>(&self, sealed: &[u8], context: &str) -> Option<T> {
        Some(self.open_with_either_key(sealed, context)?.0)
    }

    pub fn has_second_key(&self) -> bool {
        self.ciphers.len() > 1
    }

    /// Also says whether it took the second key.
    pub fn open_with_either_key<T: DeserializeOwned>(
        &self,
        sealed: &[u8],
        context: &str,
    ) -> Option<(T, bool)> {
        let sealed = sealed.strip_prefix(&[FORMAT])?;
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        let aad = context.as_bytes();
        self.ciphers.iter().enumerate().find_map(|(index, cipher)| {
            let plain = cipher
                .decrypt(&(*nonce).into(), Payload { msg, aad })
                .ok()?;
            Some((decode(&plain).ok()?, index > 0))
        })
    }

    /// Seals a value as text that stops opening at `expires_at`.
    pub fn seal_text(&self, value: &impl Serialize, context: &str, expires_at: u64) -> String {
        BASE64.encode(self.seal(&(expires_at, value), context))
    }

    pub fn open_text<T: DeserializeOwned>(&self, text: &[u8], context: &str) -> Option<T> {
        let (expires_at, value): (u64, T) = self.open(&BASE64.decode(text).ok()?, context)?;
        (now() < expires_at).then_some(value)
    }

    /// Stands for `text` in a URL. Without the key, nobody can tell what it stands for.
    pub fn fingerprint(&self, text: &str) -> String {
        fingerprint(&self.fingerprint_keys[0], text)
    }

    /// Either key counts, since replicas differ in which comes first while it is being replaced.
    pub fn is_fingerprint_of(&self, candidate: &str, text: &str) -> bool {
        let mut keys = self.fingerprint_keys.iter();
        keys.any(|key| fingerprint(key, text) == candidate)
    }
}

fn fingerprint(key: &[u8; 32], text: &str) -> String {
    let mac = <Hmac<Sha256> as hmac::KeyInit>::new_from_slice(key);
    let mac = mac.expect("any length fits").chain_update(text);
    BASE64.encode(&mac.finalize().into_bytes()[..16])
}

fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system gives random numbers");
    bytes
}

/// `N` random bytes, as text.
pub(crate) fn random_text<const N: usize>() -> String {
    BASE64.encode(random_bytes::<N>())
}

/// SHA-256, spelled as PKCE spells it.
pub(crate) fn digest(text: &str) -> String {
    BASE64.encode(Sha256::digest(text))
}

/// In seconds since 1970, as every time here is.
pub(crate) fn now() -> u64 {
    let elapsed = platform::now().duration_since(SystemTime::UNIX_EPOCH);
    elapsed.unwrap_or_default().as_secs()
}

pub(crate) fn from_now(duration: Duration) -> u64 {
    now().saturating_add(duration.as_secs())
}
