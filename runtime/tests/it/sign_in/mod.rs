//! Signing in. The server is a router in this process, and every provider is a mock on loopback.

mod accounts;
mod address_guard;
mod clients;
#[cfg(all(feature = "cli", feature = "sqlite"))]
mod commands;
mod expiry;
mod flow;
mod format;
mod mock;
mod providers;
mod replicas;
mod spy;

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::body::Body;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, Request, request::Parts};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolrack::{
    Builder, Caller, Ctx, Server, Tool, ToolError,
    sign_in::{AccessToken, SignIn},
};
use tower::ServiceExt;
use url::{Url, form_urlencoded};

use self::{mock::Mock, spy::Spy};

const ISSUER: &str = "https://mcp.test";
const REDIRECT: &str = "https://client.test/back";
const STATE_KEY: &str = "a key that is only for these tests";
const VERIFIER: &str = "a-verifier-that-has-at-least-forty-three-characters";

type Params = HashMap<String, String>;

fn params_of(url: &str) -> Params {
    Url::parse(url)
        .unwrap()
        .query_pairs()
        .into_owned()
        .collect()
}

fn challenge_of(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))
}

/// `pairs` with `changes` made. An empty value is as good as none.
fn encode(pairs: &[(&str, &str)], changes: &[(&str, &str)]) -> String {
    let pairs: HashMap<_, _> = pairs.iter().chain(changes).copied().collect();
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}

/// Moves the clocks of the store and of the caches.
async fn pass(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

fn tools() -> Builder {
    let tool = |name| Tool::new("counter", name, "Says who calls.").read_only();
    let who = async |ctx: Ctx, _: Value| ctx.caller().owner().unwrap().to_owned();
    let with_token = |name| {
        let properties = json!({ "service": { "type": "string" } });
        tool(name).input_schema(json!({ "type": "object", "properties": properties }))
    };
    let token = async |ctx: Ctx, arguments: Value| {
        let token = ctx
            .access_token(arguments["service"].as_str().unwrap())
            .await?;
        Ok::<_, ToolError>(token.expose().to_owned())
    };
    let leak = move |ctx, arguments| async move {
        let message = format!("{} is no good", token(ctx, arguments).await?);
        Err::<(), _>(ToolError::bad_input(message))
    };
    let builder = Server::builder()
        .without_environment()
        .name("Tea & Co", "1")
        .domains(["counter"])
        .tool(tool("who").handler(who))
        .tool(tool("read").scope("counter:read").handler(who))
        .tool(tool("write").scope("counter:write").handler(who))
        .tool(with_token("token").handler(token))
        .tool(with_token("leak").handler(leak));
    builder.setting("MCP_STATE_KEY", STATE_KEY)
}

fn exposed(store: &Arc<Spy>) -> Builder {
    let builder = tools().store(store.clone()).setting("MCP_RATE_LIMIT", "0");
    builder.setting("MCP_PUBLIC_URL", ISSUER)
}

/// `provider` is `oidc`, or a value of `MCP_SIGN_IN`. Either way it is at the mock.
fn behind(mock: &Mock, store: &Arc<Spy>, provider: &str, allow: &str) -> Builder {
    let builder = exposed(store)
        .setting("MCP_SIGN_IN_CLIENT_ID", "app")
        .setting("MCP_SIGN_IN_CLIENT_SECRET", mock::SECRET)
        .setting("MCP_SIGN_IN_ALLOW", allow);
    match provider {
        "oidc" => builder.setting("MCP_SIGN_IN", &mock.url),
        _ => (builder.setting("MCP_SIGN_IN", provider))
            .setting("MCP_SIGN_IN_PROVIDER_URL", &mock.url),
    }
}

/// The app's own session is the cookie `user`.
fn session_user(request: &Parts) -> Option<Caller> {
    let mut cookies = request.headers.get("cookie")?.to_str().ok()?.split("; ");
    let name = cookies.find_map(|it| it.strip_prefix("user="))?;
    Some(Caller::user(name).with_scopes(["counter:read"]))
}

fn own_login() -> SignIn {
    SignIn::with_login("/login", async |request: Parts| Ok(session_user(&request)))
        .on_refresh(async |caller| Ok(Some(caller)))
}

async fn problems(builder: Builder) -> String {
    builder.start().await.unwrap_err().to_string()
}

#[derive(Debug)]
struct Sent {
    status: u16,
    headers: HeaderMap,
    body: String,
}

impl Sent {
    fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name);
        value
            .unwrap_or_else(|| panic!("no {name} in {self:?}"))
            .to_str()
            .unwrap()
    }

    fn location(&self) -> &str {
        self.header("location")
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    fn field(&self, name: &str) -> String {
        let json = self.json();
        json[name]
            .as_str()
            .unwrap_or_else(|| panic!("no {name} in {json}"))
            .to_owned()
    }

    fn text(&self) -> String {
        let json = self.json();
        let text = json["result"]["content"][0]["text"].as_str();
        text.unwrap_or_else(|| panic!("{json}")).to_owned()
    }

    #[track_caller]
    fn assert_page(&self, status: u16, text: &str) {
        assert!(
            self.status == status && self.body.contains(text),
            "{self:?}"
        );
        assert!(!self.headers.contains_key("location"), "{self:?}");
    }
}

/// One replica, and a public client that has registered with it.
#[derive(Clone)]
struct Site {
    server: Server,
    client: String,
}

impl Site {
    async fn start(builder: Builder) -> Self {
        let mut site = Self {
            server: builder.start().await.unwrap(),
            client: String::new(),
        };
        let metadata = json!({ "client_name": "Notes", "redirect_uris": [REDIRECT], "token_endpoint_auth_method": "none" });
        let registered = site.register(metadata).await;
        if registered.status == 201 {
            site.client = registered.field("client_id");
        }
        site
    }

    async fn with(provider: &str, allow: &str) -> (Self, Mock, Arc<Spy>) {
        let (mock, store) = (Mock::start().await, Arc::default());
        (
            Self::start(behind(&mock, &store, provider, allow)).await,
            mock,
            store,
        )
    }

    /// Another replica, or the same one after a restart.
    async fn replica(&self, builder: Builder) -> Self {
        Self {
            client: self.client.clone(),
            ..Self::start(builder).await
        }
    }

    async fn send(&self, url: &str, headers: &[(&str, &str)], body: Option<String>) -> Sent {
        let method = if body.is_some() { "POST" } else { "GET" };
        let mut request = Request::builder().method(method).uri(url);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let request = request.body(Body::from(body.unwrap_or_default())).unwrap();
        let response = self.server.router().oneshot(request).await.unwrap();
        let (head, body) = response.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        Sent {
            status: head.status.as_u16(),
            headers: head.headers,
            body: String::from_utf8(body.into()).unwrap(),
        }
    }

    async fn register(&self, metadata: Value) -> Sent {
        self.send("/oauth/register", &[], Some(metadata.to_string()))
            .await
    }

    fn authorization(&self, changes: &[(&str, &str)]) -> String {
        let pairs = [
            ("response_type", "code"),
            ("client_id", &self.client),
            ("redirect_uri", REDIRECT),
            ("code_challenge", &challenge_of(VERIFIER)),
            ("code_challenge_method", "S256"),
            ("resource", "https://mcp.test/mcp"),
            ("state", "a b&c"),
        ];
        format!("/oauth/authorize?{}", encode(&pairs, changes))
    }

    async fn authorize(&self, changes: &[(&str, &str)]) -> Sent {
        self.send(&self.authorization(changes), &[], None).await
    }

    /// Consents, and returns the browser with the address that it is sent to.
    async fn consent(&self, changes: &[(&str, &str)]) -> (Browser, String) {
        let mut browser = Browser::default();
        let page = browser.get(self, &self.authorization(changes)).await;
        let sent = browser.press(self, &page, "/oauth/consent", "allow").await;
        (browser, sent.location().to_owned())
    }

    /// The answer to the provider's callback.
    async fn callback(&self, mock: &Mock, user: &'static str, changes: &[(&str, &str)]) -> Sent {
        let (mut browser, url) = self.consent(changes).await;
        browser.get(self, &mock.approve(&url, user)).await
    }

    async fn code(&self, mock: &Mock, user: &'static str, changes: &[(&str, &str)]) -> String {
        params_of(self.callback(mock, user, changes).await.location())["code"].clone()
    }

    async fn redeem(&self, code: &str, changes: &[(&str, &str)]) -> Sent {
        let pairs = [
            ("grant_type", "authorization_code"),
            ("client_id", &self.client),
            ("code", code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", REDIRECT),
        ];
        self.send("/oauth/token", &[], Some(encode(&pairs, changes)))
            .await
    }

    async fn sign_in(&self, mock: &Mock, user: &'static str) -> Sent {
        self.redeem(&self.code(mock, user, &[]).await, &[]).await
    }

    async fn log_in(&self, user: &str) -> Sent {
        let mut browser = Browser::of(user);
        let page = browser.get(self, &self.authorization(&[])).await;
        let sent = browser.press(self, &page, "/oauth/consent", "allow").await;
        self.redeem(&params_of(sent.location())["code"], &[]).await
    }

    async fn refresh(&self, tokens: &Sent) -> Sent {
        self.refresh_with(&tokens.field("refresh_token"), &[]).await
    }

    async fn refresh_with(&self, token: &str, changes: &[(&str, &str)]) -> Sent {
        let pairs = [
            ("grant_type", "refresh_token"),
            ("client_id", &self.client),
            ("refresh_token", token),
        ];
        self.send("/oauth/token", &[], Some(encode(&pairs, changes)))
            .await
    }

    /// `call` is a tool's name, and then any service.
    async fn call_at(&self, path: &str, header: (&str, &str), call: &str) -> Sent {
        let params = match call.split_once(' ') {
            Some((name, service)) => json!({ "name": name, "arguments": { "service": service } }),
            None => json!({ "name": call }),
        };
        let message =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let headers = [header, ("content-type", "application/json")];
        self.send(path, &headers, Some(message.to_string())).await
    }

    async fn call(&self, tokens: &Sent, call: &str) -> Sent {
        let bearer = format!("Bearer {}", tokens.field("access_token"));
        self.call_at("/mcp", ("authorization", &bearer), call).await
    }
}

#[derive(Clone, Default)]
struct Browser {
    cookies: HashMap<String, String>,
}

impl Browser {
    /// One that is logged in to the app.
    fn of(user: &str) -> Self {
        Self {
            cookies: [("user".to_owned(), user.to_owned())].into(),
        }
    }

    async fn send(&mut self, site: &Site, url: &str, body: Option<String>) -> Sent {
        let cookies = self
            .cookies
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let cookies = cookies.collect::<Vec<_>>().join("; ");
        let sent = site
            .send(url, &[("cookie", &cookies), ("host", "localhost:1")], body)
            .await;
        for cookie in sent.headers.get_all("set-cookie") {
            let cookie = cookie.to_str().unwrap().split(';').next().unwrap();
            assert!(cookie.len() <= 4096);
            match cookie.split_once('=').unwrap() {
                (name, "") => self.cookies.remove(name),
                (name, value) => self.cookies.insert(name.to_owned(), value.to_owned()),
            };
        }
        sent
    }

    async fn get(&mut self, site: &Site, url: &str) -> Sent {
        self.send(site, url, None).await
    }

    async fn press(&mut self, site: &Site, page: &Sent, action: &str, decision: &str) -> Sent {
        let (_, rest) = (page.body.split_once(r#"name="request" value=""#))
            .unwrap_or_else(|| panic!("{page:?}"));
        let pairs = [
            ("request", rest.split('"').next().unwrap()),
            ("decision", decision),
        ];
        self.send(site, action, Some(encode(&pairs, &[]))).await
    }
}
