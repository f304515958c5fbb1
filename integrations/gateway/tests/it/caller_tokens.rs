//! `${caller.token:NAME}`, with an account that each caller connects.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use reqwest::{Response, Url, redirect::Policy};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use toolrack::{Caller, Secret, Server, sign_in::Account, testing::TestClient};
use toolrack_gateway::Gateway;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use crate::{
    child_process::SERVER,
    children::is_running,
    stand_in::{received, stand_in, start_with, tools, user, with_keys},
    support::{document, eventually, names},
};

const BEARER: &str = "Bearer ${caller.token:calendar}";

struct Fixture {
    local: TestClient,
    /// The last part of each token that the service gives out.
    generation: Arc<AtomicUsize>,
    _service: MockServer,
    _folder: tempfile::TempDir,
}

impl Fixture {
    async fn new(entry: Value) -> Self {
        let generation = Arc::new(AtomicUsize::new(0));
        let current = generation.clone();
        // A token is soon due for a refresh, which gives the same one until the generation changes.
        let issue = move |request: &Request| {
            let form = String::from_utf8_lossy(&request.body);
            let name = if form.contains("=of-ada") {
                "ada"
            } else {
                "bob"
            };
            ResponseTemplate::new(200).set_body_json(json!({
                "access_token": format!("token-of-{name}-{}", current.load(SeqCst)),
                "refresh_token": format!("of-{name}"),
                "token_type": "Bearer",
                "expires_in": 1,
            }))
        };
        let service = MockServer::start().await;
        Mock::given(any()).respond_with(issue).mount(&service).await;
        let account = Account::new("calendar", service.uri(), service.uri());

        let folder = tempfile::tempdir().unwrap();
        let write = |name, text: String| std::fs::write(folder.path().join(name), text).unwrap();
        write(
            "mcp.json",
            json!({ "mcpServers": { "up": entry } }).to_string(),
        );
        write("server.sh", SERVER.to_owned());
        let paths = json!({ "/me": { "get": { "operationId": "me" } } });
        write("api.json", document(paths).to_string());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let builder = Server::builder()
            .without_environment()
            .setting("MCP_PUBLIC_URL", url)
            .setting("MCP_STORE_URL", "memory:")
            .setting(
                "MCP_STATE_KEY",
                "a-made-up-state-key-for-this-test-0123456789",
            )
            .authenticate(|request: toolrack::http::request::Parts| {
                let name = request
                    .headers
                    .get("x-user")
                    .and_then(|it| it.to_str().ok());
                std::future::ready(name.map(Caller::user))
            })
            .account(account.client("app", Secret::new("a-made-up-secret")))
            .provider(Gateway::from_file(folder.path().join("mcp.json")));
        let server = builder.start().await.unwrap();
        let local = server.client();
        tokio::spawn(async move { server.serve_http(listener).await });
        eventually("it is listed", async || !names(&local).await.is_empty()).await;
        Self {
            local,
            generation,
            _service: service,
            _folder: folder,
        }
    }

    /// Calls the tool, and does in a browser what its error asks for.
    async fn connect(&self, name: &str, tool: &str) -> TestClient {
        let client = user(&self.local, name);
        let refused = client.call(tool, json!({})).await;
        assert_eq!(
            refused.error_code(),
            Some("NOT_CONNECTED"),
            "{}",
            refused.text()
        );
        let link = refused.error().unwrap().details().unwrap()["url"]
            .as_str()
            .unwrap();

        let browser = reqwest::Client::builder()
            .no_proxy()
            .redirect(Policy::none());
        let browser = browser.build().unwrap();
        let cookies = |response: &Response| {
            let set = response.headers().get_all("set-cookie").iter();
            Vec::from_iter(set.filter_map(|it| it.to_str().ok()?.split(';').next())).join("; ")
        };
        let page = browser
            .get(link)
            .header("x-user", name)
            .send()
            .await
            .unwrap();
        let first = cookies(&page);
        let page = page.text().await.unwrap();
        let (_, rest) = page.split_once(r#"name="request" value=""#).expect(&page);
        let form = format!("request={}&decision=allow", rest.split('"').next().unwrap());
        let pressed = browser
            .post(link)
            .header("x-user", name)
            .header("cookie", &first);
        let sent = pressed.body(form).send().await.unwrap();
        let service = Url::parse(sent.headers()["location"].to_str().unwrap()).unwrap();
        let param = |key| service.query_pairs().find(|it| it.0 == key).unwrap().1;
        let callback = format!(
            "{}?code=of-{name}&state={}",
            param("redirect_uri"),
            param("state")
        );
        let back = browser
            .get(callback)
            .header("cookie", format!("{first}; {}", cookies(&sent)));
        let back = back.header("x-user", name).send().await.unwrap();
        assert_eq!(back.status(), 200, "{:?}", back.text().await);
        client
    }
}

fn authorizations(requests: Vec<Request>) -> Vec<String> {
    let sent = requests
        .iter()
        .filter_map(|it| it.headers.get("authorization"));
    sent.map(|it| it.to_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn an_mcp_server_gets_each_callers_token_and_cannot_show_it() {
    let server = stand_in(|method, _| match method {
        "tools/list" => tools(&["me"]),
        "tools/call" => json!({ "error": { "code": 1, "message": "No: token-of-ada-0" } }),
        _ => Value::Null,
    })
    .await;
    let entry = json!({ "url": server.uri(), "headers": { "Authorization": BEARER } });
    let fixture = Fixture::new(entry).await;
    let ada = fixture.connect("ada", "up_me").await;
    let bob = fixture.connect("bob", "up_me").await;
    assert!(authorizations(server.received_requests().await.unwrap()).is_empty());

    assert!(
        ada.call("up_me", json!({}))
            .await
            .text()
            .contains("No: [secret]")
    );
    bob.call("up_me", json!({})).await;
    let sent = authorizations(received(&server, "tools/call").await);
    assert_eq!(sent, ["Bearer token-of-ada-0", "Bearer token-of-bob-0"]);
}

#[tokio::test]
async fn an_api_gets_each_callers_token_and_cannot_show_it() {
    let api = MockServer::start().await;
    let echo = |request: &Request| {
        ResponseTemplate::new(200).set_body_string(authorizations(vec![request.clone()]).concat())
    };
    Mock::given(any()).respond_with(echo).mount(&api).await;
    let headers = json!({ "Authorization": BEARER });
    let entry = json!({ "openapi": "api.json", "url": api.uri(), "headers": headers });
    let fixture = Fixture::new(entry).await;
    for name in ["ada", "bob"] {
        let client = fixture.connect(name, "up_me").await;
        assert_eq!(
            client.call("up_me", json!({})).await.text(),
            "Bearer [secret]"
        );
    }
    let sent = authorizations(api.received_requests().await.unwrap());
    assert_eq!(sent, ["Bearer token-of-ada-0", "Bearer token-of-bob-0"]);
}

#[tokio::test]
async fn a_refresh_or_a_sign_out_ends_the_process() {
    let env =
        json!({ "SAY": "$$ $TOKEN $${TOKEN#token-of-}", "TOKEN": "${caller.token:calendar}" });
    let fixture = Fixture::new(json!({ "command": "sh", "args": ["server.sh"], "env": env })).await;
    let ada = fixture.connect("ada", "up_say").await;
    let pid_with = async |token: &str| {
        let said = ada.call("up_say", json!({})).await;
        let (pid, rest) = said.text().split_once(' ').unwrap();
        assert_eq!(rest, format!("[secret] {token}"));
        pid.to_owned()
    };
    let first = pid_with("ada-0").await;
    assert_eq!(pid_with("ada-0").await, first);

    fixture.generation.store(1, SeqCst);
    let is_refreshed = async || {
        ada.call("up_say", json!({}))
            .await
            .text()
            .ends_with("ada-1")
    };
    eventually("it is refreshed", is_refreshed).await;
    let second = pid_with("ada-1").await;
    assert!(!is_running(&first));

    assert!(fixture.local.server().sign_out("user:ada").await.unwrap());
    eventually("it has ended", async || !is_running(&second)).await;
}

#[tokio::test]
async fn a_token_goes_only_in_headers_or_env_and_on_no_shared_connection() {
    let token = "${caller.token:calendar}";
    for (entry, why) in [
        (
            json!({ "command": "sh", "args": [token] }),
            "`args` cannot hold",
        ),
        (
            json!({ "url": format!("http://127.0.0.1:1/{token}") }),
            "`url` cannot hold",
        ),
        (
            json!({ "command": "sh", "env": { "T": token }, "shared": true }),
            "`shared` cannot",
        ),
        (
            json!({ "command": "sh", "env": { "T": "${caller.token:}" } }),
            "needs a service",
        ),
    ] {
        let error = start_with(with_keys(), json!({ "up": entry }))
            .await
            .err()
            .unwrap();
        assert!(error.contains(why), "{error}");
    }
}
