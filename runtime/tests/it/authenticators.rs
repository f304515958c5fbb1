//! Authenticators of one's own, and the rules of a chain of them.

use axum::{Router, body::Body};
use http::{HeaderMap, Request, Response, request::Parts};
use serde_json::{Value, json};
use toolrack::{
    Builder, Caller, Ctx, Extension, Server, Tool,
    extension::{Audience, AuthError, Authenticator, Challenge, Denial, Route},
};
use tower::ServiceExt;

pub const KEY: &str = "a-secret-0123456789";

pub fn porch() -> Builder {
    let show_id = async |ctx: Ctx, _: Value| ctx.caller().id().unwrap_or("nobody").to_owned();
    let tool = |name| Tool::new("porch", name, "Says who calls.").read_only();
    Server::builder()
        .without_environment()
        .domains(["porch"])
        .tool(tool("show_id").handler(show_id))
        .tool(tool("show_admin").scope("porch:admin").handler(show_id))
}

pub struct Sent {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

/// `line` is a method and a path.
pub async fn send(app: &Router, line: &str, headers: &[(&str, &str)], body: &str) -> Sent {
    let (method, path) = line.split_once(' ').unwrap();
    let mut request = Request::builder().method(method).uri(path);
    for &(name, value) in headers
        .iter()
        .chain(&[("content-type", "application/json")])
    {
        request = request.header(name, value);
    }
    let request = request.body(Body::from(body.to_owned())).unwrap();
    let (head, body) = app.clone().oneshot(request).await.unwrap().into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    Sent {
        status: head.status.as_u16(),
        headers: head.headers,
        body: String::from_utf8(body.into()).unwrap(),
    }
}

pub async fn call(app: &Router, tool: &str, headers: &[(&str, &str)]) -> Sent {
    let message =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool } });
    send(app, "POST /mcp", headers, &message.to_string()).await
}

/// Does what the header of its own name says.
struct Scripted(&'static str);

impl Authenticator for Scripted {
    async fn authenticate(&self, request: &Parts) -> Result<Caller, AuthError> {
        let order = request.headers.get(self.0).ok_or(AuthError::Missing)?;
        let caller = Caller::authenticated(self.0, "ada");
        match order.to_str().unwrap() {
            "accept" => Ok(caller),
            "porch" => Ok(caller.with_value(Audience {
                domains: vec![Some("porch".to_owned())],
                reason: "Only the porch.",
            })),
            "refuse" => Err(AuthError::Invalid(self.0)),
            "fail" => Err(AuthError::Unavailable),
            "hang" => std::future::pending().await,
            _ => panic!("as ordered"),
        }
    }

    fn challenge(&self, denial: &Denial<'_>) -> Option<Challenge> {
        let challenge = Challenge::new(self.0).with_error(denial);
        Some(challenge.with("scope", denial.scope))
    }

    fn routes(&self) -> Vec<Route> {
        let name = self.0;
        let about = move |_| async move { Ok(Response::new(name.into())) };
        vec![Route::get(format!("/about/{name}"), about).public()]
    }
}

/// The closure's parameter has no type, as in programs that are older than the trait.
async fn chain() -> Router {
    let builder = porch()
        .authenticate(|request| async move {
            request.headers.get("cookie").map(|_| Caller::user("ada"))
        })
        .authenticator(Scripted("second"))
        .extension(Extension::unadvertised("first").authenticator(Scripted("first")))
        .setting("MCP_API_KEYS", format!("ada:{KEY}"));
    builder.router().await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_first_caller_wins_and_otherwise_the_gravest_error() {
    let app = chain().await;
    let key = ("authorization", &*format!("Bearer {KEY}"));
    let wrong_key = ("authorization", "Bearer wrong");
    let cookie = ("cookie", "yes");
    let both = |first, second| vec![("first", first), ("second", second)];
    for (headers, status, text) in [
        (vec![key, ("first", "accept")], 200, "key:ada"),
        (vec![cookie, ("first", "accept")], 200, "first:ada"),
        (vec![cookie, ("second", "accept")], 200, "user:ada"),
        (vec![wrong_key, ("second", "accept")], 200, "second:ada"),
        (both("accept", "accept"), 200, "first:ada"),
        (both("refuse", "accept"), 200, "second:ada"),
        (both("fail", "accept"), 200, "second:ada"),
        (vec![], 401, "needs credentials"),
        (vec![wrong_key], 401, "not valid"),
        (vec![wrong_key, ("first", "refuse")], 401, "first"),
        (both("refuse", "refuse"), 401, "second"),
        (both("fail", "refuse"), 503, "cannot be checked"),
        (both("refuse", "fail"), 503, "cannot be checked"),
        (vec![("first", "panic")], 503, "cannot be checked"),
        (vec![("first", "hang")], 503, "cannot be checked"),
        (vec![("first", "porch")], 401, "Only the porch."),
    ] {
        let sent = call(&app, "show_id", &headers).await;
        assert_eq!(sent.status, status, "{headers:?}");
        assert!(sent.body.contains(text), "{headers:?}: {}", sent.body);
    }
    let ping = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    let sent = send(&app, "POST /porch/mcp", &[("first", "porch")], ping).await;
    assert_eq!(sent.status, 200);
}

#[tokio::test]
async fn the_first_challenge_is_sent_and_every_authenticator_has_its_routes() {
    let app = chain().await;
    for (headers, status, challenge) in [
        (vec![], 401, "first"),
        (
            vec![("second", "refuse")],
            401,
            r#"first error="invalid_token", error_description="second""#,
        ),
        (
            vec![("second", "accept")],
            403,
            r#"first error="insufficient_scope", scope="porch:admin""#,
        ),
    ] {
        let sent = call(&app, "show_admin", &headers).await;
        assert_eq!(sent.status, status);
        assert_eq!(sent.headers["www-authenticate"], challenge);
    }
    assert_eq!(send(&app, "GET /about/first", &[], "").await.body, "first");
    assert_eq!(
        send(&app, "GET /about/second", &[], "").await.body,
        "second"
    );
}

#[tokio::test]
async fn an_extensions_authenticator_leaves_no_local_user() {
    let extension = Extension::unadvertised("first").authenticator(Scripted("first"));
    let app = porch().local_only().extension(extension).router().await;
    assert_eq!(call(&app.unwrap(), "show_id", &[]).await.status, 401);
}
