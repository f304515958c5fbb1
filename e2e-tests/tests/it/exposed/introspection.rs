//! Opaque tokens, about which the server asks the provider.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::future::join_all;
use jsonwebtoken::get_current_timestamp;
use serde_json::{Value, json};
use tokio::sync::RwLock;
use toolrack_e2e_tests::{Program, patiently};

use super::{
    ANN, PUBLIC_URL,
    check_token::report,
    club, host,
    oauth::{enter, until},
};

const SECRET: &str = "s3cret: with+signs";

#[derive(Clone, Default)]
struct Issuer {
    url: String,
    state: Arc<Mutex<State>>,
    /// While a test holds it, no token that starts with `slow` is answered.
    slow: Arc<RwLock<()>>,
}

#[derive(Default)]
struct State {
    answers: HashMap<String, Value>,
    asked: Vec<String>,
    down: bool,
}

impl Issuer {
    /// It publishes no keys.
    async fn start() -> Self {
        let mut issuer = Self::default();
        let shared = issuer.clone();
        let metadata = async |headers: HeaderMap| {
            let url = format!("http://{}", headers["host"].to_str().unwrap());
            json!({ "issuer": url, "introspection_endpoint": format!("{url}/ask") }).to_string()
        };
        let ask = async move |headers: HeaderMap, form: String| shared.answer(headers, form).await;
        let routes = Router::new()
            .route("/.well-known/oauth-authorization-server", get(metadata))
            .route("/ask", post(ask));
        issuer.url = host(routes).await;
        issuer
    }

    async fn answer(&self, headers: HeaderMap, form: String) -> Result<String, StatusCode> {
        let credentials = BASE64_STANDARD.encode("club:s3cret%3A+with%2Bsigns");
        if headers["authorization"] != format!("Basic {credentials}") {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let url = reqwest::Url::parse(&format!("form:?{form}")).unwrap();
        let token = url.query_pairs().collect::<HashMap<_, _>>()["token"].to_string();
        self.state().asked.push(token.clone());
        if token.starts_with("slow") {
            drop(self.slow.read().await);
        }
        let state = self.state();
        if state.down {
            return Err(StatusCode::BAD_GATEWAY);
        }
        let inactive = json!({ "active": false });
        Ok(state.answers.get(&token).unwrap_or(&inactive).to_string())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// A sound token of the subject `ann`, with `changes` laid over its answer. Null removes a claim.
    fn issue(&self, token: &str, changes: Value) {
        let audience = format!("{PUBLIC_URL}/lounge/mcp");
        let mut answer = json!({ "active": true, "sub": "ann", "aud": audience });
        let fields = answer.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        self.state().answers.insert(token.to_owned(), answer);
    }

    fn times_asked(&self, start: &str) -> usize {
        let state = self.state();
        state
            .asked
            .iter()
            .filter(|it| it.starts_with(start))
            .count()
    }

    async fn until_asked(&self, start: &str, times: usize) {
        patiently("the provider to be asked", async {
            while self.times_asked(start) < times {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        })
        .await;
    }

    fn guarded(&self, ttl_secs: u32) -> Program {
        club()
            .env("MCP_OAUTH_ISSUER", &self.url)
            .env("MCP_PUBLIC_URL", PUBLIC_URL)
            .env("MCP_OAUTH_INTROSPECTION_ID", "club")
            .env("MCP_OAUTH_INTROSPECTION_SECRET", SECRET)
            .env("MCP_OAUTH_INTROSPECTION_TTL_SECS", ttl_secs.to_string())
    }
}

#[tokio::test]
async fn each_part_of_the_answer_is_checked() {
    let issuer = Issuer::start().await;
    let server = issuer.guarded(3600).http().await;
    let cases = [
        (json!({}), 200, "oauth:ann"),
        (json!({ "sub": "bob", "iss": issuer.url }), 200, "oauth:bob"),
        (json!({ "active": false }), 401, "not active"),
        (json!({ "active": "false" }), 503, "cannot be checked"),
        (json!({ "active": null }), 503, "cannot be checked"),
        (json!({ "iss": PUBLIC_URL }), 401, "issuer"),
        (json!({ "exp": 1 }), 401, "expired"),
        (json!({ "aud": null }), 401, "no audience"),
        (
            json!({ "aud": format!("{PUBLIC_URL}/mcp") }),
            401,
            "audience",
        ),
        (json!({ "sub": null }), 401, "no subject"),
        (
            json!({ "token_use": "refresh_token" }),
            401,
            "refresh token",
        ),
        (json!({ "typ": "Refresh" }), 401, "refresh token"),
        (json!({ "typ": "ID" }), 401, "ID token"),
        (json!({ "cnf": { "jkt": "k" } }), 401, "bound to a key"),
        (
            json!({ "error": "unsupported_token_type" }),
            401,
            "not active",
        ),
    ];
    for (index, (changes, status, text)) in cases.into_iter().enumerate() {
        let token = format!("a+b/c&token={index}");
        issuer.issue(&token, changes.clone());
        let reply = enter(&server, &token).await;
        assert_eq!(reply.status, status, "{changes}");
        assert!(reply.json().to_string().contains(text), "{changes}");
    }
}

#[tokio::test]
async fn a_token_is_asked_about_once_and_an_api_key_never() {
    let issuer = Issuer::start().await;
    let program = issuer
        .guarded(3600)
        .env("MCP_API_KEYS", format!("ann:{ANN}"));
    let server = program.http().await;
    issuer.issue("good", json!({}));
    for (token, status, times) in [("good", 200, 1), ("bad", 401, 1), (ANN, 200, 0)] {
        for _ in 0..2 {
            let replies = join_all((0..10).map(|_| enter(&server, token))).await;
            assert!(replies.iter().all(|reply| reply.status == status));
        }
        assert_eq!(issuer.times_asked(token), times);
    }
}

#[tokio::test]
async fn an_answer_does_not_outlive_its_token() {
    let issuer = Issuer::start().await;
    let server = issuer.guarded(3600).http().await;
    issuer.issue("brief", json!({ "exp": get_current_timestamp() + 2 }));
    until(&server, "brief", 401).await;
    assert_eq!(issuer.times_asked("brief"), 1);
}

#[tokio::test]
async fn an_outage_gives_503_and_a_revocation_401() {
    let issuer = Issuer::start().await;
    let server = issuer.guarded(1).http().await;
    issuer.issue("good", json!({}));
    assert_eq!(enter(&server, "good").await.status, 200);
    issuer.state().down = true;
    until(&server, "good", 503).await;
    issuer.state().down = false;
    assert_eq!(enter(&server, "good").await.status, 200);
    issuer.state().answers.clear();
    until(&server, "good", 401).await;
}

#[tokio::test]
async fn made_up_tokens_do_not_keep_out_a_known_one() {
    let issuer = Issuer::start().await;
    let server = issuer.guarded(1).http().await;
    issuer.issue("good", json!({}));
    assert_eq!(enter(&server, "good").await.status, 200);
    tokio::time::sleep(Duration::from_secs(1)).await;

    let held = issuer.slow.write().await;
    let tokens: Vec<_> = (0..64).map(|index| format!("slow-{index}")).collect();
    let flood = join_all(tokens.iter().map(|token| enter(&server, token)));
    tokio::join!(flood, async {
        issuer.until_asked("slow", 64).await;
        assert_eq!(enter(&server, "one-more").await.status, 503);
        assert_eq!(enter(&server, "good").await.status, 200);
        drop(held);
    });
    assert_eq!(issuer.times_asked("one-more"), 0);
    assert_eq!(issuer.times_asked("good"), 2);
}

#[tokio::test]
async fn the_claims_that_are_kept_are_bounded() {
    let issuer = Issuer::start().await;
    let server = issuer.guarded(3600).http().await;
    for token in (0..12)
        .chain([0, 11])
        .map(|index| format!("large-{index}."))
    {
        issuer.issue(&token, json!({ "notes": "n".repeat(450_000) }));
        assert_eq!(enter(&server, &token).await.status, 200);
    }
    assert_eq!(issuer.times_asked("large-0."), 2);
    assert_eq!(issuer.times_asked("large-11."), 1);
}

#[tokio::test]
async fn check_tries_the_credentials_and_explains_a_token() {
    let issuer = Issuer::start().await;
    let check = async |program: Program| {
        let finished = program.args(["check"]).spawn().finish().await;
        (
            finished.status.success(),
            finished.stdout + &finished.stderr,
        )
    };
    assert!(check(issuer.guarded(60)).await.0);
    let wrong = (issuer.guarded(60)).env("MCP_OAUTH_INTROSPECTION_SECRET", "mistyped");
    let (passed, printed) = check(wrong).await;
    assert!(
        !passed && printed.contains("refuses MCP_OAUTH_INTROSPECTION_ID"),
        "{printed}"
    );
    assert!(!printed.contains("mistyped"));

    issuer.issue("opaque-1", json!({ "scope": "lounge:admin" }));
    issuer.issue("opaque-2", json!({ "aud": "api" }));
    for (token, text) in [
        ("opaque-1", "lounge:admin"),
        ("opaque-2", "MCP_OAUTH_AUDIENCE=api"),
        ("opaque-3", "may not ask about"),
    ] {
        let report = report(issuer.guarded(60), token).await;
        assert!(report.contains(text), "{report}");
    }
}
