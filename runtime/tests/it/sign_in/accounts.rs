//! Tools that act as their caller.

use toolrack::{Answer, Secret, client::Question, sign_in::Account};

use super::*;

fn calendar(service: &Mock) -> Account {
    let url = |path| format!("{}/{path}", service.url);
    Account::new("calendar", url("authorize"), url("token"))
        .client("app", Secret::new(mock::SECRET))
}

fn link_in(sent: &Sent) -> String {
    let text = sent.text();
    assert!(text.starts_with("NOT_CONNECTED"), "{text}");
    text.split(' ')
        .find(|word| word.starts_with("http"))
        .unwrap()
        .to_owned()
}

/// Opens a link, presses Connect, and returns the answer to that.
async fn open(site: &Site, browser: &mut Browser, link: &str) -> Sent {
    let page = browser.get(site, link).await;
    browser.press(site, &page, link, "allow").await
}

#[tokio::test]
async fn each_caller_gets_their_own_token_and_no_error_holds_it() {
    let (site, mock, _) = Site::with("github", "anyone").await;
    let (ada, bob) = (
        site.sign_in(&mock, "ada").await,
        site.sign_in(&mock, "bob").await,
    );
    for (tokens, user) in [(&ada, "ada"), (&bob, "bob")] {
        let token = site.call(tokens, "token github").await.text();
        assert_eq!(mock.state().access_tokens[&token], user);
    }
    assert_eq!(
        site.call(&ada, "leak github").await.text(),
        "BAD_INPUT: [secret] is no good"
    );
    assert!(
        site.call(&ada, "token gitlab")
            .await
            .text()
            .contains("not set up")
    );
    // The same id proves nothing if it does not come from sign-in.
    let client = site
        .server
        .client()
        .as_caller(Caller::authenticated("github", "1"));
    assert_eq!(
        client
            .call("token", json!({ "service": "github" }))
            .await
            .error_code(),
        Some("FORBIDDEN")
    );
}

#[tokio::test]
async fn only_the_caller_can_use_their_link() {
    let (mock, service, store) = (Mock::start().await, Mock::start().await, Arc::default());
    let builder = || {
        behind(&mock, &store, "oidc", "anyone").setting("MCP_API_KEYS", "ci:a-key-0123456789abcdef")
    };
    let site = Site::start(builder().account(calendar(&service))).await;
    let (ada, bob) = (
        site.sign_in(&mock, "ada").await,
        site.sign_in(&mock, "bob").await,
    );
    let link = link_in(&site.call(&ada, "token calendar").await);
    assert!(!link.contains("oidc"));

    let mut browser = Browser::default();
    let sent = open(&site, &mut browser, &link).await;
    browser
        .get(&site, &mock.approve(sent.location(), "bob"))
        .await
        .assert_page(403, "somebody else");
    let sent = open(&site, &mut browser, &link).await;
    let sent = browser
        .get(&site, &mock.approve(sent.location(), "ada"))
        .await;
    let callback = service.approve(sent.location(), "ada");
    Browser::default()
        .get(&site, &callback)
        .await
        .assert_page(400, "another browser");
    browser
        .get(&site, &callback.replace("/callback/calendar", "/callback"))
        .await
        .assert_page(400, "expired");
    browser
        .get(&site, &callback)
        .await
        .assert_page(200, "Connected");

    let token = site.call(&ada, "token calendar").await.text();
    assert_eq!(service.state().access_tokens[&token], "ada");
    assert_ne!(link_in(&site.call(&bob, "token calendar").await), link);
    let keyed = site
        .call_at(
            "/mcp",
            ("authorization", "Bearer a-key-0123456789abcdef"),
            "token calendar",
        )
        .await;
    assert!(keyed.text().starts_with("FORBIDDEN"), "{keyed:?}");
    let client = site
        .server
        .client()
        .as_caller(Caller::authenticated("oidc", "1").impersonated());
    assert_eq!(
        client
            .call("token", json!({ "service": "calendar" }))
            .await
            .error_code(),
        Some("FORBIDDEN")
    );

    // A new scope, another service under the old name, and signing out each disconnect the account.
    let other = Mock::start().await;
    for account in [calendar(&service).scopes(["events"]), calendar(&other)] {
        link_in(
            &site
                .replica(builder().account(account))
                .await
                .call(&ada, "token calendar")
                .await,
        );
    }
    site.server.sign_out(&mock.caller("oidc", 1)).await.unwrap();
    pass(30).await;
    link_in(
        &site
            .call(&site.sign_in(&mock, "ada").await, "token calendar")
            .await,
    );
}

#[tokio::test]
async fn a_client_is_asked_to_open_the_page_and_the_apps_session_proves_who_did() {
    let service = Mock::start().await;
    let builder = exposed(&Arc::default()).account(calendar(&service));
    let site =
        Site::start(builder.authenticate(async |request: Parts| session_user(&request))).await;
    let arguments = json!({ "service": "calendar" });
    let declining = site
        .server
        .client_as(Caller::user("ada"))
        .on_question(async |_| Answer::Declined);
    let declined = declining.call("token", arguments.clone()).await;
    assert!(
        format!("{declined:?}").contains("chose not to"),
        "{declined:?}"
    );

    let (asked_site, asked_service) = (site.clone(), service.clone());
    let client = site
        .server
        .client_as(Caller::user("ada"))
        .on_question(move |question| {
            let (site, service) = (asked_site.clone(), asked_service.clone());
            async move {
                let Question::Url { url, .. } = question else {
                    panic!("{question:?}")
                };
                assert_eq!(Browser::default().get(&site, &url).await.status, 401);
                Browser::of("bob")
                    .get(&site, &url)
                    .await
                    .assert_page(403, "somebody else");
                let mut browser = Browser::of("ada");
                let sent = open(&site, &mut browser, &url).await;
                browser
                    .get(&site, &service.approve(sent.location(), "ada"))
                    .await;
                Answer::Accepted(true.into())
            }
        });
    let result = client.call("token", arguments.clone()).await;
    assert!(
        format!("{result:?}").contains("upstream-access-ada"),
        "{result:?}"
    );
    let in_tenant = site
        .server
        .client()
        .as_caller(Caller::user("ada").with_tenant("acme"));
    assert!(
        in_tenant
            .answering([false])
            .call("token", arguments)
            .await
            .is_error()
    );
}

#[tokio::test]
async fn the_local_user_connects_on_loopback_and_keeps_the_account_on_stdio() {
    let (service, store) = (Mock::start().await, Arc::<Spy>::default());
    let builder = || tools().store(store.clone()).account(calendar(&service));
    let site = Site::start(builder().local_only()).await;
    let link = link_in(
        &site
            .call_at("/mcp", ("host", "localhost:1"), "token calendar")
            .await,
    );
    let mut browser = Browser::default();
    let sent = open(&site, &mut browser, &link).await;
    browser
        .get(&site, &service.approve(sent.location(), "ada"))
        .await
        .assert_page(200, "Connected");
    let client = builder().test_client().await.unwrap();
    assert!(
        client
            .call("token", json!({ "service": "calendar" }))
            .await
            .text()
            .contains("-ada-")
    );
}

#[cfg(feature = "tasks")]
#[tokio::test]
async fn a_task_that_resumes_on_another_replica_gets_the_token() {
    let (mock, store) = (Mock::start().await, Arc::default());
    let (sender, mut callers) = tokio::sync::mpsc::unbounded_channel();
    let builder = |is_first: bool| {
        let sender = sender.clone();
        let work = move |ctx: Ctx, _: Value| {
            let sender = sender.clone();
            async move {
                let token = ctx.access_token("github").await?;
                sender.send((ctx.caller().clone(), token)).unwrap();
                if is_first && ctx.caller().has_scope("hang") {
                    std::future::pending::<()>().await;
                }
                Ok::<_, ToolError>(())
            }
        };
        let tool = Tool::new("counter", "export", "Exports.")
            .task()
            .resume()
            .handler(work);
        let builder = behind(&mock, &store, "github", "anyone").tool(tool);
        builder.setting("MCP_SHUTDOWN_TIMEOUT_SECS", "0")
    };
    let one = Site::start(builder(true)).await;
    one.call(&one.sign_in(&mock, "ada").await, "export").await;
    let (caller, token) = callers.recv().await.unwrap();
    let extensions = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let meta = json!({ "io.modelcontextprotocol/clientCapabilities": extensions });
    let client = one.server.client().as_caller(caller.with_scopes(["hang"]));
    let task = client
        .request("tools/call", json!({ "name": "export", "_meta": meta }))
        .await
        .unwrap();
    callers.recv().await.unwrap();
    one.server.shutdown().await;

    let two = Site::start(builder(false)).await;
    let client = two
        .server
        .client()
        .as_caller(Caller::authenticated("github", "1"));
    let _ = client
        .request(
            "tasks/get",
            json!({ "taskId": task["taskId"], "_meta": meta }),
        )
        .await;
    let resumed = tokio::time::timeout(Duration::from_secs(60), callers.recv()).await;
    assert_eq!(resumed.unwrap().unwrap().1.expose(), token.expose());
}

#[tokio::test]
async fn a_link_works_on_a_replica_that_has_the_keys_in_the_other_order() {
    let (service, store) = (Mock::start().await, Arc::default());
    let builder = |first, second| {
        let builder = exposed(&store)
            .sign_in(own_login())
            .account(calendar(&service));
        builder
            .setting("MCP_STATE_KEY", first)
            .setting("MCP_SECOND_STATE_KEY", second)
    };
    let new_key = "another key that is only for these tests";
    let old = Site::start(builder(STATE_KEY, new_key)).await;
    let new = old.replica(builder(new_key, STATE_KEY)).await;
    let link = link_in(&old.call(&old.log_in("ada").await, "token calendar").await);
    for (user, status) in [("ada", 200), ("bob", 403)] {
        assert_eq!(Browser::of(user).get(&new, &link).await.status, status);
    }
}

#[tokio::test]
async fn an_active_user_keeps_their_account_when_the_key_is_replaced() {
    for activity in ["call", "refresh", "sign in"] {
        let (service, store) = (Mock::start().await, Arc::default());
        let builder = || {
            exposed(&store)
                .sign_in(own_login())
                .account(calendar(&service))
        };
        let old = Site::start(builder()).await;
        let tokens = old.log_in("ada").await;
        let link = link_in(&old.call(&tokens, "token calendar").await);
        let mut browser = Browser::of("ada");
        let sent = open(&old, &mut browser, &link).await;
        let callback = service.approve(sent.location(), "ada");
        browser
            .get(&old, &callback)
            .await
            .assert_page(200, "Connected");

        let new_key =
            || builder().setting("MCP_STATE_KEY", "another key that is only for these tests");
        let both = new_key().setting("MCP_SECOND_STATE_KEY", STATE_KEY);
        let both = old.replica(both).await;
        let sent = match activity {
            "call" => both.call(&tokens, "token calendar").await,
            "refresh" => both.refresh(&tokens).await,
            _ => both.log_in("ada").await,
        };
        assert_eq!(sent.status, 200);

        let new = old.replica(new_key()).await;
        let token = new
            .call(&new.log_in("ada").await, "token calendar")
            .await
            .text();
        assert!(token.contains("-ada-"), "{activity}: {token}");
    }
}

#[tokio::test]
async fn the_local_user_is_told_that_the_providers_token_needs_a_sign_in() {
    let (mock, store) = (Mock::start().await, Arc::default());
    let builder = || behind(&mock, &store, "oidc", "anyone");
    for builder in [builder(), builder().account(calendar(&mock))] {
        let client = builder.test_client().await.unwrap();
        let result = client.call("token", json!({ "service": "oidc" })).await;
        assert_eq!(result.error_code(), Some("FORBIDDEN"), "{result:?}");
        let result = client.call("token", json!({ "service": "gitlab" })).await;
        assert!(format!("{result:?}").contains("not set up"), "{result:?}");
    }
}
