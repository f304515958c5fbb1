//! What is kept in a browser between the steps of a sign-in, sealed so that only this server can read it.
//!
//! A form is tied to a random cookie, so no other site and no other browser can submit it. Only after
//! approval is there a [`Pending`] step. It is in a cookie that is named after its `state`, so a callback
//! works only in the browser that approved.

use std::{
    collections::{HashSet, VecDeque},
    hash::BuildHasher,
    sync::Mutex,
    time::Duration,
};

use cookie::{Cookie, SameSite};
use http::{header, request::Parts};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use toolrack_core::util::lock;
use url::Url;

use super::{failure::Failure, grants::Terms, messages::Params, pages::Reply, upstream::Upstream};
use crate::cipher::{Cipher, from_now, random_text};

const LIFETIME: Duration = Duration::from_secs(10 * 60);
/// Browsers drop a cookie of more than 4,096 bytes, so a longer value is split over several.
const MAX_COOKIE_BYTES: usize = 3800;
/// More than any form can fill. Finding each reads all cookies, so a stranger must not choose their number.
const MAX_COOKIE_PARTS: usize = 16;
const MAX_USED_STATES: usize = 100_000;
const BROWSER_COOKIE: &str = "browser";
const EXPIRED: Failure = Failure::Refused(
    "This step has expired, or was begun in another browser. Allow cookies, and start again from your app.",
);

/// A browser that has been sent to the provider or to an account's service.
#[derive(Serialize, Deserialize)]
pub(super) struct Pending {
    pub purpose: Purpose,
    pub verifier: String,
    pub nonce: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Purpose {
    /// To the provider, for a client. `state` is the client's.
    SignIn { terms: Terms, state: Option<String> },
    /// To the provider, to learn whether this is the person that a link to connect was made for.
    Identify(Link),
    /// To the service of an account.
    Connect { service: String, owner: String },
}

/// A link to connect an account.
#[derive(Serialize, Deserialize)]
pub(super) struct Link {
    pub service: String,
    /// The fingerprint of the owner that it was made for.
    pub user: String,
}

/// The latest values of `state` that have come back to this process. A callback is a `GET`, which has no
/// rate limit, so with a copy of one cookie anybody could otherwise make us ask the provider without end.
#[derive(Default)]
pub(super) struct UsedStates(Mutex<(HashSet<u64>, VecDeque<u64>)>);

impl UsedStates {
    pub fn spend(&self, state: &str) -> Result<(), Failure> {
        let (hashes, oldest_first) = &mut *lock(&self.0);
        let hash = hashes.hasher().hash_one(state);
        if !hashes.insert(hash) {
            return Err(Failure::Refused(
                "This step has been taken already. Start again from your app.",
            ));
        }
        oldest_first.push_back(hash);
        if oldest_first.len() > MAX_USED_STATES
            && let Some(oldest) = oldest_first.pop_front()
        {
            hashes.remove(&oldest);
        }
        Ok(())
    }
}

pub(super) struct Browser<'a> {
    pub cipher: &'a Cipher,
    pub request: &'a Parts,
    /// The server's address as the browser sees it.
    pub base_url: &'a str,
}

impl Browser<'_> {
    fn is_secure(&self) -> bool {
        self.base_url.starts_with("https:")
    }

    /// Plain HTTP is only for loopback, where not every browser takes a `Secure` cookie.
    fn cookie_name(&self, name: &str) -> String {
        let prefix = if self.is_secure() { "__Host-" } else { "" };
        format!("{prefix}mcp-{name}")
    }

    fn cookie(&self, name: &str) -> Option<String> {
        let name = self.cookie_name(name);
        let headers = self.request.headers.get_all(header::COOKIE).iter();
        // The app's own cookies may hold any bytes.
        let headers = headers.map(|value| String::from_utf8_lossy(value.as_bytes()));
        let mut cookies = headers.flat_map(Cookie::split_parse).flatten();
        Some(cookies.find(|it| it.name() == name)?.value().to_owned())
    }

    fn set_cookie(&self, name: &str, value: &str, lifetime: Duration) -> String {
        Cookie::build((self.cookie_name(name), value))
            .path("/")
            .secure(self.is_secure())
            .http_only(true)
            .same_site(SameSite::Lax)
            .max_age(cookie::time::Duration::seconds(lifetime.as_secs() as i64))
            .to_string()
    }

    fn context(&self, kind: &str, id: &str) -> String {
        format!("{kind} {} {id}", self.base_url)
    }

    /// A page with a form that carries `value`, and that only this browser can submit.
    pub fn show_form(
        &self,
        kind: &str,
        value: &impl Serialize,
        page: impl FnOnce(&str) -> Reply,
    ) -> Reply {
        let is_ours = |id: &String| id.len() == 22 && id.bytes().all(|it| it.is_ascii_graphic());
        let id = self.cookie(BROWSER_COOKIE).filter(is_ours);
        let id = id.unwrap_or_else(random_text::<16>);
        let form = (self.cipher).seal_text(value, &self.context(kind, &id), from_now(LIFETIME));
        page(&form).with_cookies([self.set_cookie(BROWSER_COOKIE, &id, LIFETIME)])
    }

    /// The value that a submitted form carries, and whether the person agreed.
    pub fn read_form<T: DeserializeOwned>(
        &self,
        kind: &str,
        body: &[u8],
    ) -> Result<(T, bool), Failure> {
        let params = Params::parse(body)?;
        let id = self.cookie(BROWSER_COOKIE).ok_or(EXPIRED)?;
        let form = params.get("request").unwrap_or_default();
        let value = self
            .cipher
            .open_text(form.as_bytes(), &self.context(kind, &id));
        Ok((
            value.ok_or(EXPIRED)?,
            params.get("decision") == Some("allow"),
        ))
    }

    /// Sends the browser to `upstream`, to come back to `callback`.
    pub fn send_to(
        &self,
        upstream: &Upstream,
        callback: &Url,
        purpose: Purpose,
        is_oidc: bool,
    ) -> Reply {
        let state = random_text::<16>();
        let pending = Pending {
            purpose,
            verifier: random_text::<32>(),
            nonce: is_oidc.then(random_text::<16>),
        };
        let nonce = pending.nonce.as_deref();
        let url = upstream.authorization_url(callback, &state, &pending.verifier, nonce);
        let context = self.context(callback.path(), &state);
        let sealed = self
            .cipher
            .seal_text(&pending, &context, from_now(LIFETIME));
        let parts = sealed.as_bytes().chunks(MAX_COOKIE_BYTES).enumerate();
        Reply::redirect(url).with_cookies(parts.map(|(number, part)| {
            let part = String::from_utf8_lossy(part);
            self.set_cookie(&format!("{state}-{number}"), &part, LIFETIME)
        }))
    }

    /// What this browser was sent away for, and the cookies that make it forget that. It opens only at
    /// the callback that it was made for, so that no service can get another's code.
    pub fn take_pending(
        &self,
        callback: &Url,
        state: &str,
    ) -> Result<(Pending, Vec<String>), Failure> {
        let name = |number: usize| format!("{state}-{number}");
        let parts: Vec<_> = (0..MAX_COOKIE_PARTS)
            .map_while(|number| self.cookie(&name(number)))
            .collect();
        let context = self.context(callback.path(), state);
        let pending = self.cipher.open_text(parts.concat().as_bytes(), &context);
        let pending = pending.ok_or(EXPIRED)?;
        let removals = (0..parts.len()).map(|it| self.set_cookie(&name(it), "", Duration::ZERO));
        Ok((pending, removals.collect()))
    }
}
