//! Two servers on one store: races, revocation, restarts and a store that fails.

use std::{collections::HashSet, sync::atomic::Ordering::SeqCst};

use futures_util::future::join_all;
use toolrack::{Extension, extension::Notifications, store::Store};

use super::*;

async fn pair(provider: &str) -> ([Site; 2], Mock, Arc<Spy>) {
    let (one, mock, store) = Site::with(provider, "anyone").await;
    let two = one.replica(behind(&mock, &store, provider, "anyone")).await;
    ([one, two], mock, store)
}

/// The refresh tokens that fifty racing refreshes give.
async fn race(sites: &[Site; 2], tokens: &Sent) -> Sent {
    let mut all = join_all((0..50).map(|it| sites[it % 2].refresh(tokens))).await;
    let successors: HashSet<_> = all.iter().map(|it| it.field("refresh_token")).collect();
    assert_eq!(successors.len(), 1);
    assert!(!successors.contains(&tokens.field("refresh_token")));
    all.remove(0)
}

#[tokio::test]
async fn a_code_works_once_and_its_second_use_ends_the_grant() {
    let (sites, mock, _) = pair("oidc").await;
    let (mut browser, url) = sites[0].consent(&[]).await;
    let back = params_of(
        browser
            .get(&sites[1], &mock.approve(&url, "ada"))
            .await
            .location(),
    );
    let all = join_all((0..10).map(|it| sites[it % 2].redeem(&back["code"], &[]))).await;
    let won: Vec<_> = all.iter().filter(|it| it.status == 200).collect();
    assert_eq!(won.len(), 1);
    assert_eq!(
        sites[0].refresh(won[0]).await.field("error"),
        "invalid_grant"
    );
}

#[tokio::test]
async fn racing_refreshes_all_succeed_and_a_late_repeat_ends_the_grant() {
    let (sites, mock, _) = pair("oidc").await;
    let first = sites[0].sign_in(&mock, "ada").await;
    let second = race(&sites, &first).await;
    assert_eq!(mock.state().refreshes, 1);
    pass(200).await;
    let third = sites[1].refresh(&second).await;
    assert_eq!(
        sites[0].refresh(&first).await.field("refresh_token"),
        third.field("refresh_token")
    );
    pass(101).await;
    assert_eq!(sites[0].refresh(&second).await.status, 200);
    assert_eq!(
        sites[0].refresh(&first).await.field("error"),
        "invalid_grant"
    );
    assert_eq!(
        sites[1].refresh(&third).await.field("error"),
        "invalid_grant"
    );
    assert_eq!(sites[0].call(&third, "who").await.status, 401);
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn they_succeed_on_sqlite_too() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    let builder = || {
        tools()
            .setting(
                "MCP_STORE_URL",
                format!("sqlite://{}", folder.path().join("store.db").display()),
            )
            .setting("MCP_PUBLIC_URL", ISSUER)
            .setting("MCP_SIGN_IN", &mock.url)
            .setting("MCP_SIGN_IN_CLIENT_ID", "app")
            .setting("MCP_SIGN_IN_CLIENT_SECRET", mock::SECRET)
            .setting("MCP_SIGN_IN_ALLOW", "anyone")
    };
    let one = Site::start(builder()).await;
    let sites = [one.replica(builder()).await, one];
    race(&sites, &sites[0].sign_in(&mock, "ada").await).await;
    assert_eq!(mock.state().refreshes, 1);
    assert_eq!(sites[1].server.grants().await.unwrap().len(), 1);
}

#[tokio::test]
async fn only_one_replica_refreshes_an_expired_token_of_the_provider() {
    let (sites, mock, _) = pair("github").await;
    mock.state().expires_in = Some(1);
    let tokens = sites[0].sign_in(&mock, "ada").await;
    mock.state().expires_in = Some(3600);
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let all = join_all((0..50).map(|it| sites[it % 2].call(&tokens, "token github"))).await;
    let state = mock.state();
    assert_eq!(state.refreshes, 1);
    assert!(
        all.iter()
            .all(|it| state.access_tokens.contains_key(&it.text()))
    );
}

#[tokio::test]
async fn signing_out_reaches_each_replica_within_thirty_seconds() {
    let ([one, two], mock, store) = pair("oidc").await;
    let ada = [
        one.sign_in(&mock, "ada").await,
        one.sign_in(&mock, "ada").await,
    ];
    let bob = one.sign_in(&mock, "bob").await;
    let unused_code = one.code(&mock, "ada", &[]).await;
    assert_eq!(two.call(&ada[0], "who").await.status, 200);
    let grants = two.server.grants().await.unwrap();
    assert_eq!(
        Vec::from_iter(grants.iter().map(|it| &*it.owner)),
        [
            mock.caller("oidc", 1),
            mock.caller("oidc", 1),
            mock.caller("oidc", 2)
        ]
    );
    assert!(
        grants[2]
            .to_string()
            .starts_with(&(mock.caller("oidc", 2) + "\t\"bob\"\t\"Notes\" at"))
    );

    assert!(one.server.sign_out(&mock.caller("oidc", 1)).await.unwrap());
    assert!(!one.server.sign_out(&mock.caller("oidc", 1)).await.unwrap());
    assert_eq!(one.call(&ada[0], "who").await.status, 401);
    // An idle server leaves the store alone.
    let operations = store.operations.load(SeqCst);
    pass(30).await;
    assert_eq!(store.operations.load(SeqCst), operations);
    for tokens in &ada {
        assert_eq!(two.call(tokens, "who").await.status, 401);
        assert_eq!(two.refresh(tokens).await.field("error"), "invalid_grant");
    }
    assert_eq!(
        two.redeem(&unused_code, &[]).await.field("error"),
        "invalid_grant"
    );
    assert_eq!(two.call(&bob, "who").await.status, 200);
    assert_eq!(two.server.grants().await.unwrap().len(), 1);
    assert_eq!(
        two.call(&two.sign_in(&mock, "ada").await, "who")
            .await
            .status,
        200
    );
}

#[tokio::test]
async fn a_client_revokes_one_grant_with_either_token() {
    let (site, mock, store) = Site::with("oidc", "anyone").await;
    let kept = site.sign_in(&mock, "ada").await;
    let revoke = async |token: &str| {
        site.send("/oauth/revoke", &[], Some(format!("token={token}")))
            .await
            .status
    };
    assert_eq!(revoke("unknown").await, 200);
    for kind in ["access_token", "refresh_token"] {
        let tokens = site.sign_in(&mock, "ada").await;
        assert_eq!(revoke(&tokens.field(kind)).await, 200);
        assert_eq!(site.call(&tokens, "who").await.status, 401);
        assert_eq!(site.refresh(&tokens).await.status, 400);
    }
    assert!(
        site.call(&kept, "token oidc")
            .await
            .text()
            .starts_with("upstream-")
    );
    // The token at the provider goes with the last grant that needs it.
    revoke(&kept.field("access_token")).await;
    let keys: Vec<_> = store.written.lock().unwrap().keys().cloned().collect();
    let key = keys.iter().find(|key| key.kind == "sign_in_token").unwrap();
    assert_eq!(store.inner.get(key).await.unwrap(), None);
}

#[tokio::test]
async fn lost_replies_and_an_outage_sign_nobody_out() {
    let (site, mock, store) = Site::with("oidc", "anyone").await;
    store.loses_replies.store(true, SeqCst);
    let tokens = site.refresh(&site.sign_in(&mock, "ada").await).await;
    store.is_down.store(true, SeqCst);
    assert_eq!(site.refresh(&tokens).await.status, 503);
    pass(30).await;
    assert_eq!(site.call(&tokens, "who").await.status, 503);
    store.is_down.store(false, SeqCst);
    pass(1).await;
    assert_eq!(site.call(&tokens, "who").await.status, 200);
    assert_eq!(site.refresh(&tokens).await.status, 200);
}

#[tokio::test]
async fn a_restart_or_a_new_key_signs_nobody_out_and_the_store_alone_gives_nothing() {
    let (site, mock, store) = Site::with("oidc", "anyone").await;
    let tokens = site.sign_in(&mock, "ada").await;
    site.server.shutdown().await;
    let stored = store.written.lock().unwrap().clone();
    let stored = stored
        .iter()
        .map(|(key, value)| format!("{key:?}{}", String::from_utf8_lossy(value)));
    let stored: String = stored.collect();
    for secret in ["upstream-", "mcp_rt_", "mcp_at_", "ada@example.com"] {
        assert!(!stored.contains(secret), "{secret}");
    }
    let new_key = || {
        behind(&mock, &store, "oidc", "anyone")
            .setting("MCP_STATE_KEY", "another key that is only for these tests")
    };
    let thief = site.replica(new_key()).await;
    assert_eq!(thief.call(&tokens, "who").await.status, 401);

    let rotating = site
        .replica(new_key().setting("MCP_SECOND_STATE_KEY", STATE_KEY))
        .await;
    assert_eq!(
        rotating.call(&tokens, "who").await.text(),
        mock.caller("oidc", 1)
    );
    let tokens = rotating.refresh(&tokens).await;
    assert_eq!(
        site.replica(new_key()).await.refresh(&tokens).await.status,
        200
    );
}

#[tokio::test]
async fn a_refresh_survives_that_of_the_same_persons_other_grant() {
    let ([one, two], mock, _) = pair("oidc").await;
    let slow = one.sign_in(&mock, "ada").await;
    let quick = two.sign_in(&mock, "ada").await;
    let (sender, arrived) = tokio::sync::oneshot::channel();
    mock.state().hold = Some(("/userinfo", sender));
    let overtake = async {
        let _release = arrived.await.unwrap();
        two.refresh(&quick).await
    };
    let (slow, quick) = tokio::join!(one.refresh(&slow), overtake);
    assert_eq!((slow.status, quick.status), (200, 200), "{slow:?}");
    assert_eq!(mock.state().refreshes, 2);
}

#[tokio::test]
async fn signing_out_erases_a_token_whose_grant_has_expired() {
    let (site, mock, store) = Site::with("oidc", "anyone").await;
    site.code(&mock, "ada", &[]).await;
    pass(601).await;
    let keys: Vec<_> = store.written.lock().unwrap().keys().cloned().collect();
    let key = keys.iter().find(|key| key.kind == "sign_in_token").unwrap();
    let stored = async || store.inner.get(key).await.unwrap();
    assert!(stored().await.is_some());
    assert!(site.server.sign_out(&mock.caller("oidc", 1)).await.unwrap());
    assert_eq!(stored().await, None);
}

#[tokio::test]
async fn signing_out_ends_a_subscription() {
    let (one, mock, store) = Site::with("oidc", "anyone").await;
    let quiet = Extension::new("com.example/ticks").listen_filter("ticks", async |_, _| {
        let never = futures_util::stream::pending::<Value>();
        Ok(Notifications::new(true, "notifications/tick", never))
    });
    let two = behind(&mock, &store, "oidc", "anyone").extension(quiet);
    let two = one.replica(two).await;
    let ada = one.sign_in(&mock, "ada").await;
    let bob = one.sign_in(&mock, "bob").await;
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({ "notifications": { "ticks": true }, "_meta": meta });
    let method = "subscriptions/listen";
    let listen = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let request = Request::post("/mcp")
        .header(
            "authorization",
            format!("Bearer {}", ada.field("access_token")),
        )
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", method);
    let request = request.body(Body::from(listen.to_string())).unwrap();
    let stream = two.server.router().oneshot(request).await.unwrap();
    assert_eq!(stream.headers()["content-type"], "text/event-stream");

    one.server.sign_out(&mock.caller("oidc", 1)).await.unwrap();
    pass(30).await;
    assert_eq!(two.call(&bob, "who").await.status, 200);
    let rest = axum::body::to_bytes(stream.into_body(), usize::MAX);
    let rest = tokio::time::timeout(Duration::from_secs(60), rest).await;
    rest.expect("the stream ends").unwrap();
}

#[cfg(feature = "events")]
#[tokio::test]
async fn signing_out_ends_a_webhook() {
    let mut receiver = crate::events::receiver::Receiver::start().await;
    let (mock, store) = (Mock::start().await, Arc::default());
    let builder = behind(&mock, &store, "oidc", "anyone").domains(["counter", "crier"]);
    let site = Site::start(builder.setting("MCP_WEBHOOK_TRUSTED_ORIGINS", &receiver.origin)).await;
    let bearer = format!(
        "Bearer {}",
        site.sign_in(&mock, "ada").await.field("access_token")
    );
    let params = receiver.subscription("cried");
    let message =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "events/subscribe", "params": params });
    let headers = [
        ("authorization", &*bearer),
        ("content-type", "application/json"),
    ];
    let subscribed = site.send("/mcp", &headers, Some(message.to_string())).await;
    assert!(
        subscribed.json()["result"]["id"].is_string(),
        "{subscribed:?}"
    );

    let owner = &site.server.grants().await.unwrap()[0].owner;
    assert!(site.server.sign_out(owner).await.unwrap());
    let last = receiver.until(|_| true).await;
    assert_eq!(last.body["type"], "terminated");
}

/// A host such as Lambda freezes the process as soon as a call has been answered.
#[tokio::test]
async fn a_read_of_revocations_that_was_frozen_fails_no_call() {
    let (site, mock, store) = Site::with("oidc", "anyone").await;
    let tokens = site.sign_in(&mock, "ada").await;
    site.call(&tokens, "who").await;
    pass(20).await;
    // Time stands still, so that the call finds the copy old but usable.
    tokio::time::pause();
    let frozen = store.gate.write().await;
    let thaw = async {
        tokio::time::sleep(Duration::from_secs(61)).await;
        drop(frozen);
    };
    let calls = async {
        site.call(&tokens, "who").await;
        tokio::time::sleep(Duration::from_secs(60)).await;
        site.call(&tokens, "who").await
    };
    assert_eq!(tokio::join!(calls, thaw).0.status, 200);
}
