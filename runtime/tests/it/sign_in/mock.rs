//! An identity provider on loopback. It speaks OpenID Connect, and GitHub's dialect with its quirks.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::{SystemTime, UNIX_EPOCH},
};

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use axum::{Router, body::Bytes, response::IntoResponse};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{StatusCode, request::Parts};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use url::Url;

use super::{Params, challenge_of, params_of};

pub const SECRET: &str = "the-secret-of-the-app";

#[derive(Clone)]
pub struct Mock {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// By name, their claims. On GitHub, `emails` and `memberships` feed the API.
    pub users: HashMap<&'static str, Value>,
    /// Added to each ID token.
    pub id_token_claims: Value,
    pub signs_with_other_key: bool,
    /// `None` gives tokens that do not expire, and no refresh token.
    pub expires_in: Option<u64>,
    pub keeps_refresh_token: bool,
    pub is_down: bool,
    /// The next request for this path reports that it has arrived, and waits until the sender is dropped.
    pub hold: Option<(&'static str, oneshot::Sender<oneshot::Sender<()>>)>,
    /// By path, with their `Cache-Control`.
    pub documents: HashMap<String, (Value, &'static str)>,
    pub requests: Vec<String>,
    pub refreshes: usize,
    pub access_tokens: HashMap<String, &'static str>,
    pub refresh_tokens: HashMap<String, (&'static str, String)>,
    codes: HashMap<String, (&'static str, Params)>,
    serial: usize,
}

fn new_key() -> EncodingKey {
    let key = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new());
    EncodingKey::from_ec_der(key.unwrap().as_ref())
}

impl Mock {
    /// The id of the caller who is this user here.
    pub fn caller(&self, provider: &str, user: u32) -> String {
        format!("{provider}:{}#{user}", self.url)
    }

    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let user = |id: u64, name: &str| {
            json!({
                "id": id, "sub": id.to_string(), "login": name, "groups": ["staff"],
                "email": format!("{name}@example.com"), "email_verified": true,
            })
        };
        let state = State {
            users: [("ada", user(1, "ada")), ("bob", user(2, "bob"))].into(),
            expires_in: Some(3600),
            ..State::default()
        };
        let mock = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::new(Mutex::new(state)),
        };
        let (served, key) = (mock.clone(), Arc::new(new_key()));
        let app = Router::new().fallback(move |head: Parts, body: Bytes| async move {
            let hold = served.state().hold.take_if(|it| it.0 == head.uri.path());
            if let Some((_, arrived)) = hold {
                let (release, released) = oneshot::channel();
                arrived.send(release).unwrap();
                let _ = released.await;
            }
            let (status, json) = served.answer(&key, &head, &body);
            let document = served.state().documents.get(head.uri.path()).cloned();
            let headers = [
                ("cache-control", document.map_or("", |it| it.1)),
                ("location", "/client.json"),
            ];
            (
                StatusCode::from_u16(status).unwrap(),
                headers,
                json.to_string(),
            )
                .into_response()
        });
        tokio::spawn(async { axum::serve(listener, app).await });
        mock
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn set(&self, user: &str, claim: &str, value: Value) {
        self.state().users.get_mut(user).unwrap()[claim] = value;
    }

    /// What a browser of `user` gets at `url`: approval without a page. Returns the callback.
    pub fn approve(&self, url: &str, user: &'static str) -> String {
        assert!(url.starts_with(&self.url), "{url}");
        let params = params_of(url);
        assert_eq!(params["code_challenge_method"], "S256");
        assert_eq!(params.get("resource"), None);
        let mut state = self.state();
        state.serial += 1;
        let code = format!("code-{}", state.serial);
        let pairs = [("code", &code), ("state", &params["state"])];
        let callback = Url::parse_with_params(&params["redirect_uri"], pairs).unwrap();
        state.codes.insert(code, (user, params));
        callback.into()
    }

    fn answer(&self, key: &EncodingKey, head: &Parts, body: &[u8]) -> (u16, Value) {
        let path = head.uri.path();
        let mut state = self.state();
        state.requests.push(path.to_owned());
        let authorization = head.headers.get("authorization");
        let authorization = authorization.map_or("", |it| it.to_str().unwrap());
        let url = &self.url;
        if state.is_down {
            return (502, Value::Null);
        }
        if let Some((document, _)) = state.documents.get(path) {
            return (200, document.clone());
        }
        if let Some(base) = path.strip_suffix("/.well-known/openid-configuration") {
            let metadata = json!({
                "issuer": format!("{url}{base}"),
                "authorization_endpoint": format!("{url}/authorize"),
                "token_endpoint": format!("{url}{base}/token"),
                "jwks_uri": format!("{url}/keys"),
                "userinfo_endpoint": format!("{url}/userinfo"),
                "scopes_supported": ["openid", "email", "groups", "offline_access"],
            });
            return (200, metadata);
        }
        if path.ends_with("token") {
            let form: Params = url::form_urlencoded::parse(body).into_owned().collect();
            let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("app:{SECRET}")));
            let is_app =
                authorization == basic || form.get("client_secret").is_some_and(|it| it == SECRET);
            let issuer = path
                .strip_suffix("/token")
                .map(|base| format!("{url}{base}"));
            let tokens = is_app.then(|| state.tokens(key, issuer.as_deref(), &form));
            let error = |code| json!({ "error": code });
            return match (tokens, issuer) {
                (Some(Some(tokens)), _) => (200, tokens),
                (None, Some(_)) => (401, error("invalid_client")),
                (_, Some(_)) => (400, error("invalid_grant")),
                (None, None) => (200, error("incorrect_client_credentials")),
                _ if form.contains_key("code") => (200, error("bad_verification_code")),
                _ => (200, error("bad_refresh_token")),
            };
        }
        let token = authorization.strip_prefix("Bearer ").unwrap_or_default();
        let user = state
            .access_tokens
            .get(token)
            .map(|name| &state.users[name]);
        match (path, user) {
            ("/keys", _) => {
                let key = Jwk::from_encoding_key(key, Algorithm::ES256).unwrap();
                (200, json!({ "keys": [key] }))
            }
            ("/moved.json", _) => (302, Value::Null),
            (_, None) => (401, Value::Null),
            ("/userinfo" | "/api/v3/user", Some(user)) => (200, user.clone()),
            ("/api/v3/user/emails", Some(user)) => (200, user["emails"].clone()),
            (_, Some(user)) => match &user["memberships"][path] {
                Value::Null => (404, Value::Null),
                Value::Number(status) => (status.as_u64().unwrap() as u16, Value::Null),
                refusal @ Value::Object(_) => (403, refusal.clone()),
                membership => (200, json!({ "state": membership })),
            },
        }
    }
}

impl State {
    /// Without an issuer it is GitHub.
    fn tokens(&mut self, key: &EncodingKey, issuer: Option<&str>, form: &Params) -> Option<Value> {
        let mut nonce = None;
        let user = if let Some(code) = form.get("code") {
            let (user, asked) = self.codes.remove(code)?;
            assert_eq!(
                asked["code_challenge"],
                challenge_of(&form["code_verifier"])
            );
            assert_eq!(asked["redirect_uri"], form["redirect_uri"]);
            nonce = asked.get("nonce").cloned();
            user
        } else {
            self.refreshes += 1;
            let (user, old) = self.refresh_tokens.get(&form["refresh_token"])?.clone();
            // A refresh kills both old tokens.
            if !self.keeps_refresh_token {
                self.refresh_tokens.remove(&form["refresh_token"]);
                self.access_tokens.remove(&old);
            }
            user
        };
        self.serial += 1;
        let access_token = format!("upstream-access-{user}-{}", self.serial);
        self.access_tokens.insert(access_token.clone(), user);
        let mut tokens =
            json!({ "access_token": access_token, "token_type": "bearer", "scope": "a,b" });
        if let Some(seconds) = self.expires_in {
            tokens["expires_in"] = seconds.into();
            if form.contains_key("code") || !self.keeps_refresh_token {
                let refresh_token = format!("upstream-refresh-{}", self.serial);
                tokens["refresh_token"] = refresh_token.clone().into();
                self.refresh_tokens
                    .insert(refresh_token, (user, access_token));
            }
        }
        if let Some(issuer) = issuer {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
            let own =
                json!({ "iss": issuer, "aud": "app", "exp": now.as_secs() + 600, "nonce": nonce });
            let parts = [&self.users[user], &own, &self.id_token_claims];
            let claims = parts.into_iter().filter_map(Value::as_object).flatten();
            let claims: HashMap<_, _> = claims.collect();
            let other = self.signs_with_other_key.then(new_key);
            let key = other.as_ref().unwrap_or(key);
            let id_token = jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, key);
            tokens["id_token"] = id_token.unwrap().into();
        }
        Some(tokens)
    }
}
