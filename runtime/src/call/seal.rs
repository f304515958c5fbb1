//! Signs the `requestState` that a client carries between rounds.

use std::time::{Duration, SystemTime};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use sha2::Sha256;

use super::Invocation;
use crate::api::Secret;

pub(crate) struct Sealer {
    mac: Hmac<Sha256>,
    pub lifetime: Duration,
}

impl Sealer {
    /// Without a key, only this process can open what it seals.
    pub fn new(key: Option<&Secret>, lifetime: Duration) -> Result<Self, String> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|error| format!("no random numbers: {error}"))?;
        let key = key.map_or(&random[..], |key| key.expose().as_bytes());
        let mac = Hmac::new_from_slice(key).expect("HMAC takes a key of any length");
        Ok(Self { mac, lifetime })
    }

    pub(super) fn seal(&self, contents: &impl Serialize, call: &Invocation) -> String {
        let expires = (now() + self.lifetime).as_millis() as u64;
        let payload = BASE64.encode(json!([expires, contents]).to_string());
        let signature = self.mac(&payload, call).finalize().into_bytes();
        format!("{payload}.{}", BASE64.encode(signature))
    }

    pub(super) fn open<T: DeserializeOwned>(
        &self,
        sealed: &str,
        call: &Invocation,
    ) -> Result<T, &'static str> {
        let verified = || {
            let (payload, signature) = sealed.split_once('.')?;
            self.mac(payload, call)
                .verify_slice(&BASE64.decode(signature).ok()?)
                .ok()?;
            serde_json::from_slice::<(u64, T)>(&BASE64.decode(payload).ok()?).ok()
        };
        let (expires, contents) = verified().ok_or(
            "requestState is not valid for this caller, name and arguments, or was signed under another MCP_STATE_KEY. Start the call again without it.",
        )?;
        if now() > Duration::from_millis(expires) {
            return Err("requestState has expired. Start the call again without it.");
        }
        Ok(contents)
    }

    /// Binds the payload to the caller, the function and its arguments.
    fn mac(&self, payload: &str, call: &Invocation) -> Hmac<Sha256> {
        let function = &call.function;
        let noun = function.primitive().noun();
        let mut bound = json!([
            call.client.caller.id(),
            noun,
            function.entry.name,
            call.arguments
        ]);
        // A client may order its keys differently, or write 3.0 for 3, when it sends them again.
        function.input.retype(&mut bound[3]);
        bound.sort_all_objects();
        self.mac
            .clone()
            .chain_update(bound.to_string())
            .chain_update(payload)
    }
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
