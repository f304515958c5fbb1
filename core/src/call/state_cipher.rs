//! Encrypts the `requestState` that a client carries between rounds.

use std::time::{Duration, SystemTime};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, KeyInit, Payload},
};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::{platform, settings::GeneralSettings, util::decode};

/// A nonce is this long so that random ones never repeat.
const NONCE_BYTES: usize = 24;

pub struct StateCipher {
    /// The first cipher encrypts, and each is tried for decrypting, so that a key can be replaced.
    ciphers: Vec<XChaCha20Poly1305>,
    pub lifetime: Duration,
}

impl StateCipher {
    /// Without a key, only this process can open what it seals.
    pub fn new(settings: &GeneralSettings) -> Result<Self, String> {
        let first = match (&settings.mcp_state_key, &settings.mcp_second_state_key) {
            (Some(key), _) => cipher(key.expose().as_bytes()),
            (None, Some(_)) => return Err("MCP_SECOND_STATE_KEY needs MCP_STATE_KEY".to_owned()),
            (None, None) => {
                let mut random = [0; 32];
                getrandom::fill(&mut random)
                    .map_err(|error| format!("no random numbers: {error}"))?;
                cipher(&random)
            }
        };
        let second = settings.mcp_second_state_key.iter();
        let second = second.map(|key| cipher(key.expose().as_bytes()));
        Ok(Self {
            ciphers: [first].into_iter().chain(second).collect(),
            lifetime: Duration::from_secs(settings.mcp_state_ttl_secs.into()),
        })
    }

    /// Encrypts `contents`. The result does not hold `bound_to`, but can be decrypted only with the
    /// same bytes.
    pub fn seal(&self, contents: &impl Serialize, bound_to: &[u8]) -> String {
        let expires = (now() + self.lifetime).as_millis() as u64;
        let plain = serde_json::to_vec(&(expires, contents)).expect("the contents are JSON");
        let mut nonce = [0; NONCE_BYTES];
        getrandom::fill(&mut nonce).expect("the operating system gives random numbers");
        let payload = Payload {
            msg: &plain,
            aad: bound_to,
        };
        let sealed = self.ciphers[0].encrypt(&nonce.into(), payload);
        BASE64.encode([&nonce[..], &sealed.expect("any length fits")].concat())
    }

    pub fn open<T: DeserializeOwned>(
        &self,
        sealed: &str,
        bound_to: &[u8],
    ) -> Result<T, &'static str> {
        let opened = || {
            let bytes = BASE64.decode(sealed).ok()?;
            let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
            let plain = self.ciphers.iter().find_map(|cipher| {
                let payload = Payload { msg, aad: bound_to };
                cipher.decrypt(&(*nonce).into(), payload).ok()
            })?;
            decode::<(u64, T)>(&plain).ok()
        };
        let (expires, contents) = opened().ok_or(
            "requestState is not valid for this caller, name and arguments, or was sealed under another MCP_STATE_KEY. Start the call again without it.",
        )?;
        if now() > Duration::from_millis(expires) {
            return Err("requestState has expired. Start the call again without it.");
        }
        Ok(contents)
    }
}

fn cipher(key: &[u8]) -> XChaCha20Poly1305 {
    let digest = Sha256::new_with_prefix("toolrack requestState").chain_update(key);
    XChaCha20Poly1305::new(&digest.finalize())
}

fn now() -> Duration {
    platform::now()
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
}
