//! From discovery to a call, and each way of cheating on the way.

use std::sync::atomic::Ordering::SeqCst;

use super::*;

#[tokio::test]
async fn a_client_discovers_signs_in_and_calls() {
    let (site, mock, store) = Site::with("oidc", "group:staff=counter:read").await;
    let denied = site.call_at("/mcp", ("accept", "*/*"), "who").await;
    let document = "https://mcp.test/.well-known/oauth-protected-resource/mcp";
    let challenge =
        format!(r#"Bearer resource_metadata="{document}", scope="counter:read counter:write""#);
    assert_eq!(
        (denied.status, denied.header("www-authenticate")),
        (401, &*challenge)
    );
    let resource = site.send(document, &[], None).await.json();
    assert_eq!(resource["authorization_servers"], json!([ISSUER]));
    let metadata = site
        .send("/.well-known/oauth-authorization-server", &[], None)
        .await;
    assert_eq!(metadata.field("issuer"), ISSUER);

    let back = params_of(site.callback(&mock, "ada", &[]).await.location());
    assert_eq!((&*back["state"], &*back["iss"]), ("a b&c", ISSUER));
    let tokens = site.redeem(&back["code"], &[]).await;
    assert_eq!(tokens.header("cache-control"), "no-store");
    assert_eq!(tokens.field("scope"), "counter:read");
    assert_eq!(
        site.call(&tokens, "read").await.text(),
        mock.caller("oidc", 1)
    );
    let denied = site.call(&tokens, "write").await;
    assert_eq!(denied.status, 403);
    assert!(
        denied
            .header("www-authenticate")
            .ends_with(r#"scope="counter:read counter:write""#)
    );

    // The copies in memory are read anew, and then do not age, however busy the machine is.
    pass(30).await;
    tokio::time::pause();
    site.call(&tokens, "token oidc").await;
    let requests = || (store.operations.load(SeqCst), mock.state().requests.len());
    let before = requests();
    for _ in 0..10 {
        assert_eq!(
            site.call(&tokens, "who").await.text(),
            mock.caller("oidc", 1)
        );
        assert!(
            site.call(&tokens, "token oidc")
                .await
                .text()
                .starts_with("upstream-access-ada")
        );
    }
    assert_eq!(requests(), before);
}

#[tokio::test]
async fn a_token_holds_what_was_both_granted_and_consented_to() {
    let (site, mock, _) = Site::with("oidc", "user:1=counter:*, user:2=counter:read").await;
    for (user, asked, held) in [
        ("ada", "counter:read offline_access admin", "counter:read"),
        ("ada", "offline_access", "counter:read counter:write"),
        ("bob", "counter:*", "counter:read"),
        ("bob", "counter:write *", ""),
    ] {
        let tokens = site
            .redeem(&site.code(&mock, user, &[("scope", asked)]).await, &[])
            .await;
        assert_eq!(tokens.field("scope"), held);
        let token = tokens.field("refresh_token");
        let wider = site
            .refresh_with(&token, &[("scope", "counter:read counter:write")])
            .await;
        assert_eq!(wider.field("scope"), held);
    }
}

/// GHSA-c2jp-c369-7pvx. The mock approves everything without asking.
#[tokio::test]
async fn each_client_gets_the_consent_page_and_its_text_stays_text() {
    let (site, mock, _) = Site::with("oidc", "anyone").await;
    let (mut browser, url) = site.consent(&[]).await;
    browser.get(&site, &mock.approve(&url, "ada")).await;
    let metadata =
        json!({ "client_name": "<script>\u{202e}x", "redirect_uris": ["http://localhost/cb"] });
    let id = site.register(metadata).await.field("client_id");
    let changes = [
        ("client_id", &*id),
        ("redirect_uri", "http://localhost:7/cb"),
        ("scope", "<b>"),
    ];
    let page = browser.get(&site, &site.authorization(&changes)).await;
    for text in [
        "&lt;script&gt;x",
        "&lt;b&gt;",
        "<strong>localhost:7<",
        "Tea &amp; Co",
        "your own computer",
        "openid",
    ] {
        page.assert_page(200, text);
    }
    assert!(
        page.header("content-security-policy")
            .contains("frame-ancestors 'none'")
    );
    let cookie = page.header("set-cookie");
    assert!(
        cookie.starts_with("__Host-") && cookie.contains("HttpOnly; SameSite=Lax; Secure; Path=/"),
        "{cookie}"
    );
    let denied = browser.press(&site, &page, "/oauth/consent", "deny").await;
    let back = params_of(denied.location());
    assert_eq!((&*back["error"], &*back["iss"]), ("access_denied", ISSUER));
}

/// CVE-2026-27124.
#[tokio::test]
async fn consent_and_callback_must_come_from_one_browser_and_work_once() {
    let (site, mock, store) = Site::with("oidc", "anyone").await;
    let (mut victim, _) = site.consent(&[]).await;
    let page = site.authorize(&[]).await;
    for browser in [&mut victim, &mut Browser::default()] {
        let sent = browser.press(&site, &page, "/oauth/consent", "allow").await;
        sent.assert_page(400, "another browser");
    }
    let (mut browser, url) = site.consent(&[]).await;
    let callback = mock.approve(&url, "ada");
    victim
        .get(&site, &callback)
        .await
        .assert_page(400, "another browser");
    let mut copy = browser.clone();
    assert!(
        browser
            .get(&site, &callback)
            .await
            .location()
            .contains("code=")
    );
    browser
        .get(&site, &callback)
        .await
        .assert_page(400, "has expired");
    // A copy of the cookie does not make this replica ask the provider again, and gets no code from another.
    let requests = mock.state().requests.len();
    copy.clone()
        .get(&site, &callback)
        .await
        .assert_page(400, "already");
    assert_eq!(mock.state().requests.len(), requests);
    let other = site.replica(behind(&mock, &store, "oidc", "anyone")).await;
    copy.get(&other, &mock.approve(&url, "ada"))
        .await
        .assert_page(400, "already");
}

/// CVE-2025-69196.
#[tokio::test]
async fn a_token_is_for_one_resource() {
    let (site, mock, store) = Site::with("oidc", "anyone").await;
    for resource in [
        "https://other.test/mcp",
        ISSUER,
        "https://mcp.test/nothing/mcp",
    ] {
        site.authorize(&[("resource", resource)])
            .await
            .assert_page(400, "error=invalid_target");
    }
    let code = site
        .code(
            &mock,
            "ada",
            &[("resource", "HTTPS://MCP.test/counter/mcp")],
        )
        .await;
    let other = [("resource", "https://mcp.test/mcp")];
    assert_eq!(
        site.redeem(&code, &other).await.field("error"),
        "invalid_target"
    );
    let tokens = site
        .redeem(&code, &[("resource", "https://mcp.test/counter/mcp")])
        .await;
    let refreshed = site
        .refresh_with(&tokens.field("refresh_token"), &other)
        .await;
    assert_eq!(refreshed.field("error"), "invalid_target");
    let bearer = format!("Bearer {}", tokens.field("access_token"));
    let header = ("authorization", &*bearer);
    assert_eq!(
        site.call_at("/counter/mcp", header, "who").await.text(),
        mock.caller("oidc", 1)
    );
    assert_eq!(site.call(&tokens, "who").await.status, 401);
    let elsewhere =
        behind(&mock, &store, "oidc", "anyone").setting("MCP_PUBLIC_URL", "https://other.test");
    assert_eq!(
        Site::start(elsewhere)
            .await
            .call_at("/counter/mcp", header, "who")
            .await
            .status,
        401
    );
}

/// CVE-2025-4143.
#[tokio::test]
async fn an_unknown_client_or_redirect_gets_a_page() {
    let (site, ..) = Site::with("oidc", "anyone").await;
    for uri in [
        "",
        "https://evil.test/back",
        "https://client.test/back/",
        "https://client.test:8443/back",
        "https://client.test/back?x",
        "https://client.test/back#x",
    ] {
        site.authorize(&[("redirect_uri", uri)])
            .await
            .assert_page(400, "not registered");
    }
    for id in ["", "stranger", "mcp1_e30"] {
        site.authorize(&[("client_id", id)])
            .await
            .assert_page(400, "does not know");
    }
    let twice = site.authorization(&[]) + "&redirect_uri=https://evil.test/";
    site.send(&twice, &[], None)
        .await
        .assert_page(400, "repeats");
}

/// CVE-2025-4144.
#[tokio::test]
async fn pkce_cannot_be_downgraded_and_a_wrong_request_spends_no_code() {
    let (site, mock, _) = Site::with("oidc", "anyone").await;
    for change in [
        ("code_challenge", ""),
        ("code_challenge_method", ""),
        ("code_challenge_method", "plain"),
    ] {
        site.authorize(&[change])
            .await
            .assert_page(400, "error=invalid_request");
    }
    let code = site.code(&mock, "ada", &[]).await;
    let other = json!({ "redirect_uris": [REDIRECT], "token_endpoint_auth_method": "none" });
    let other = site.register(other).await.field("client_id");
    for (change, error) in [
        (("code_verifier", ""), "invalid_request"),
        (("code_verifier", &challenge_of(VERIFIER)), "invalid_grant"),
        (("redirect_uri", "https://client.test/"), "invalid_grant"),
        (("client_id", &other), "invalid_grant"),
        (("client_id", "stranger"), "invalid_client"),
        (("grant_type", "password"), "unsupported_grant_type"),
    ] {
        assert_eq!(site.redeem(&code, &[change]).await.field("error"), error);
    }
    let tokens = site.redeem(&code, &[]).await;
    let token = tokens.field("refresh_token");
    assert_eq!(
        site.refresh_with(&token, &[("client_id", &other)])
            .await
            .field("error"),
        "invalid_grant"
    );
    // No kind of token passes for another.
    let as_refresh_token = code.replace("mcp_code_", "mcp_rt_");
    assert_eq!(
        site.refresh_with(&as_refresh_token, &[])
            .await
            .field("error"),
        "invalid_grant"
    );
    let as_access_token = token.replace("mcp_rt_", "Bearer mcp_at_");
    assert_eq!(
        site.call_at("/mcp", ("authorization", &as_access_token), "who")
            .await
            .status,
        401
    );
    assert_eq!(site.refresh(&tokens).await.status, 200);
}

#[tokio::test]
async fn the_largest_request_fits_its_cookies_and_a_code_expires() {
    let (site, mock, _) = Site::with("oidc", "anyone").await;
    let (state, scope) = ("s".repeat(2048), "s".repeat(3072));
    let sent = site
        .callback(&mock, "ada", &[("state", &state), ("scope", &scope)])
        .await;
    let back = params_of(sent.location());
    assert_eq!(back["state"], state);
    site.authorize(&[("state", &(state + "s"))])
        .await
        .assert_page(400, "too long");
    pass(601).await;
    assert_eq!(
        site.redeem(&back["code"], &[]).await.field("error"),
        "invalid_grant"
    );
}

#[tokio::test]
async fn the_apps_own_login_signs_people_in_and_is_asked_again() {
    let look_up = async |caller: Caller| match caller.id() {
        Some("user:ada") => Ok(Some(caller.with_scopes(["counter:write"]))),
        Some("user:bob") => Ok(None),
        _ => Err(ToolError::unavailable("The database is down.")),
    };
    let site = Site::start(exposed(&Arc::default()).sign_in(own_login().on_refresh(look_up))).await;
    let url = site.authorization(&[]);
    let login = ISSUER.to_owned() + site.send(&url, &[], None).await.location();
    assert!(login.starts_with("https://mcp.test/login?"));
    assert_eq!(params_of(&login)["return_to"], url);

    let mut browser = Browser::of("ada");
    let page = browser.get(&site, &url).await;
    browser.cookies.insert("user".into(), "bob".into());
    browser
        .press(&site, &page, "/oauth/consent", "allow")
        .await
        .assert_page(400, "same user");

    let ada = site.log_in("ada").await;
    assert_eq!(site.call(&ada, "read").await.text(), "user:ada");
    assert_eq!(site.refresh(&ada).await.field("scope"), "counter:write");
    assert_eq!(
        site.refresh(&site.log_in("bob").await).await.field("error"),
        "invalid_grant"
    );
    let eve = site.log_in("eve").await;
    assert_eq!(site.refresh(&eve).await.status, 503);
    assert_eq!(site.call(&eve, "who").await.text(), "user:eve");
}

#[tokio::test]
async fn one_person_cannot_sign_in_without_end() {
    let site = Site::start(exposed(&Arc::default()).sign_in(own_login())).await;
    let first = site.log_in("ada").await;
    for _ in 1..100 {
        assert_eq!(site.log_in("ada").await.status, 200);
    }
    let mut browser = Browser::of("ada");
    let page = browser.get(&site, &site.authorization(&[])).await;
    browser
        .press(&site, &page, "/oauth/consent", "allow")
        .await
        .assert_page(400, "too often");
    assert_eq!(site.refresh(&first).await.status, 200);
    assert_eq!(site.log_in("bob").await.status, 200);
}

#[tokio::test]
async fn the_routes_follow_the_base_path() {
    let site = Site::start(
        exposed(&Arc::default())
            .base_path("/ai")
            .sign_in(own_login()),
    )
    .await;
    let metadata = site
        .send("/.well-known/oauth-authorization-server/ai", &[], None)
        .await;
    assert_eq!(metadata.field("issuer"), "https://mcp.test/ai");
    let sent = site
        .send(&metadata.field("token_endpoint"), &[], Some(String::new()))
        .await;
    assert_eq!(sent.field("error"), "invalid_request");
}

#[tokio::test]
async fn a_refresh_cannot_fill_a_token_with_any_text() {
    let (site, mock, _) = Site::with("oidc", "anyone=counter:*").await;
    let code = site.code(&mock, "ada", &[("scope", "counter:*")]).await;
    let token = site.redeem(&code, &[]).await.field("refresh_token");
    for rest in ["\"\u{1}", &"x".repeat(3072)] {
        let scope = format!("counter:{rest}");
        let sent = site.refresh_with(&token, &[("scope", &scope)]).await;
        assert_eq!(sent.field("error"), "invalid_scope");
    }
    pass(301).await;
    assert_eq!(site.refresh_with(&token, &[]).await.status, 200);
}

/// To look for each of these among all the others would take many minutes.
#[tokio::test]
async fn a_callback_reads_only_a_few_cookies() {
    let (site, ..) = Site::with("oidc", "anyone").await;
    let cookies: Vec<_> = (0..50_000)
        .map(|it| format!("__Host-mcp-a-{it}=x"))
        .collect();
    let cookies = [("cookie", &*cookies.join("; "))];
    let sent = site.send("/oauth/callback?state=a", &cookies, None).await;
    sent.assert_page(400, "has expired");
}
