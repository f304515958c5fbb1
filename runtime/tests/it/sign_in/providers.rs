//! Each provider's rules, at sign-in and at refresh.

use toolrack::sign_in::Profile;

use super::*;

const NOT_ALLOWED: &str = "You are not allowed to use this server";
const TENANT: &str = "11111111-2222-3333-4444-555555555555";

async fn is_admitted(site: &Site, mock: &Mock) -> bool {
    let sent = site.callback(mock, "ada", &[]).await;
    if sent.status != 303 {
        sent.assert_page(403, NOT_ALLOWED);
    }
    sent.status == 303
}

#[tokio::test]
async fn github_needs_an_active_membership_at_each_refresh() {
    let (site, mock, _) = Site::with(
        "github",
        "org:acme=counter:read,group:acme/ops=counter:write",
    )
    .await;
    let (org, team) = (
        "/api/v3/user/memberships/orgs/acme",
        "/api/v3/orgs/acme/teams/ops/memberships/ada",
    );
    assert_eq!(params_of(&site.consent(&[]).await.1)["scope"], "read:org");
    for state in [json!(null), json!("pending"), json!(403)] {
        mock.set("ada", "memberships", json!({ org: state }));
        assert!(!is_admitted(&site, &mock).await);
    }
    mock.state().expires_in = None;
    mock.set("ada", "memberships", json!({ org: "active" }));
    let tokens = site.sign_in(&mock, "ada").await;
    assert_eq!(
        site.call(&tokens, "read").await.text(),
        mock.caller("github", 1)
    );
    mock.set(
        "ada",
        "memberships",
        json!({ org: "active", team: "active" }),
    );
    let tokens = site.refresh(&tokens).await;
    assert_eq!(tokens.field("scope"), "counter:read counter:write");
    for failure in [
        json!(500),
        json!({ "message": "Over a secondary rate limit." }),
    ] {
        mock.set("ada", "memberships", json!({ org: failure }));
        assert_eq!(site.refresh(&tokens).await.status, 503);
    }
    assert_eq!(site.call(&tokens, "who").await.status, 200);
    mock.set("ada", "memberships", json!({}));
    assert_eq!(site.refresh(&tokens).await.field("error"), "invalid_grant");
    assert_eq!(site.call(&tokens, "who").await.status, 401);
}

#[tokio::test]
async fn github_counts_verified_addresses_and_reports_errors_with_200() {
    let (site, mock, _) = Site::with("github", "domain:example.com").await;
    for (email, verified, admitted) in [
        ("ada@example.com", false, false),
        ("ada@notexample.com", true, false),
        ("Ada@Example.com", true, true),
    ] {
        mock.set(
            "ada",
            "emails",
            json!([{ "email": email, "verified": verified }]),
        );
        assert_eq!(is_admitted(&site, &mock).await, admitted);
    }
    for (change, status) in [
        ("code=wrong", 400),
        ("iss=https://evil.test&code=code", 400),
        (&format!("iss={}/login/oauth&code=code", mock.url), 303),
    ] {
        let (mut browser, url) = site.consent(&[]).await;
        let callback = mock.approve(&url, "ada").replace("code=code", change);
        assert_eq!(browser.get(&site, &callback).await.status, status);
    }
    // A dead access token is refreshed. Once the app is revoked, the grant ends.
    let tokens = site.sign_in(&mock, "ada").await;
    mock.state().access_tokens.clear();
    let tokens = site.refresh(&tokens).await;
    mock.state().access_tokens.clear();
    mock.state().refresh_tokens.clear();
    assert_eq!(site.refresh(&tokens).await.field("error"), "invalid_grant");
}

#[tokio::test]
async fn google_goes_by_hd_and_keeps_its_one_refresh_token() {
    let (site, mock, _) = Site::with(
        "google",
        "domain:example.com,email:ada@gmail.com,email:ada@other.test",
    )
    .await;
    let asked = params_of(&site.consent(&[]).await.1);
    assert_eq!(
        (&*asked["access_type"], &*asked["prompt"]),
        ("offline", "consent")
    );
    mock.state().id_token_claims = json!({ "iss": mock.url.strip_prefix("http://") });
    for (email, hd, admitted) in [
        ("ada@example.com", None, false),
        ("ada@other.test", None, false),
        ("ada@other.test", Some("other.test"), true),
        ("ada@gmail.com", None, true),
        ("ada@alias.test", Some("example.com"), true),
    ] {
        mock.set("ada", "email", email.into());
        mock.set("ada", "hd", hd.into());
        assert_eq!(is_admitted(&site, &mock).await, admitted, "{email}");
    }
    mock.state().keeps_refresh_token = true;
    let tokens = site.refresh(&site.sign_in(&mock, "ada").await).await;
    let tokens = site.refresh(&tokens).await;
    assert_eq!(site.call(&tokens, "who").await.text(), "google:1");
    assert_eq!(mock.state().refreshes, 2);
}

#[tokio::test]
async fn entra_goes_by_tenant_and_object_id() {
    let (site, mock, _) = Site::with(&format!("entra:{TENANT}"), "user:o-1,group:admins").await;
    assert_eq!(
        params_of(&site.consent(&[]).await.1)["scope"],
        "openid profile offline_access"
    );
    mock.set("ada", "oid", "o-1".into());
    mock.set("ada", "tid", "another".into());
    assert_eq!(site.callback(&mock, "ada", &[]).await.status, 503);
    mock.set("ada", "tid", TENANT.into());
    let tokens = site.refresh(&site.sign_in(&mock, "ada").await).await;
    assert_eq!(
        site.call(&tokens, "who").await.text(),
        format!("entra:{TENANT}/o-1")
    );
    mock.set("ada", "oid", "o-2".into());
    mock.set("ada", "sub", "o-1".into());
    assert!(!is_admitted(&site, &mock).await);
}

#[tokio::test]
async fn an_id_token_must_be_ours_and_an_address_verified() {
    let (site, mock, _) = Site::with("oidc", "email:ada@example.com").await;
    for claims in [
        json!({ "aud": "other" }),
        json!({ "aud": ["app", "other"], "azp": "other" }),
        json!({ "iss": "https://evil.test" }),
        json!({ "nonce": "other" }),
        json!({ "exp": 1 }),
        json!({ "sub": "2" }),
    ] {
        mock.state().id_token_claims = claims;
        site.callback(&mock, "ada", &[])
            .await
            .assert_page(503, "log has the cause");
    }
    mock.state().id_token_claims = Value::Null;
    mock.state().signs_with_other_key = true;
    assert_eq!(site.callback(&mock, "ada", &[]).await.status, 503);
    mock.state().signs_with_other_key = false;
    let tokens = site.sign_in(&mock, "ada").await;
    mock.state().is_down = true;
    assert_eq!(site.refresh(&tokens).await.status, 503);
    mock.state().is_down = false;
    let tokens = site.refresh(&tokens).await;
    mock.set("ada", "email_verified", false.into());
    assert_eq!(site.refresh(&tokens).await.field("error"), "invalid_grant");
    assert!(!is_admitted(&site, &mock).await);
}

#[tokio::test]
async fn a_function_can_admit_and_people_who_share_a_caller_keep_their_own_tokens() {
    let mock = Mock::start().await;
    let admit = SignIn::with_profile(async |profile: Profile| {
        Ok((!profile.emails.is_empty()).then(|| Caller::user("desk").with_tenant("acme")))
    });
    let site = Site::start(behind(&mock, &Arc::default(), "oidc", "").sign_in(admit)).await;
    let (ada, bob) = (
        site.sign_in(&mock, "ada").await,
        site.sign_in(&mock, "bob").await,
    );
    assert_eq!(
        site.call(&ada, "who").await.text(),
        r#"["user:desk","acme"]"#
    );
    assert!(site.call(&ada, "token oidc").await.text().contains("-ada-"));
    mock.set("ada", "email_verified", false.into());
    assert_eq!(site.refresh(&ada).await.status, 400);
    assert_eq!(site.refresh(&bob).await.status, 200);
}

#[tokio::test]
async fn a_wrong_setting_stops_startup() {
    let (mock, store) = (Mock::start().await, Arc::default());
    let entra = format!("entra:{TENANT}");
    for (provider, allow, why) in [
        ("github", "", "needs MCP_SIGN_IN_ALLOW"),
        ("github", "ada", "has the rule \"ada\""),
        ("github", "user:ada", "numeric id"),
        ("oidc", "user:oidc:ada", "without the provider's name"),
        ("github", "user:github:1", "without the provider's name"),
        (&entra, "user:tenant/oid", "without the tenant"),
        ("oidc", "email:a@x.test;email:b@x.test", "by commas"),
        ("oidc", "group:ops=counter:read; anyone", "by commas"),
        ("oidc", "group:ops group:staff", "by commas"),
        ("oidc", "group:ops=counter:read group:staff=*", "by commas"),
        ("oidc", "group:ops=counter:read user:ada", "by commas"),
        ("oidc", "group:ops # on call", "no comments"),
        ("github", "group:ops", "ORGANIZATION/TEAM"),
        ("google", "group:ops", "Google does not say"),
        ("oidc", "org:acme", "only for GitHub"),
        (&entra, "email:ada@example.com", "vouches for no address"),
        (&entra, "domain:example.com", "vouches for no address"),
        ("entra:common", "anyone", "one tenant"),
        ("gitlab", "anyone", "must be github"),
    ] {
        let problems = problems(behind(&mock, &store, provider, allow)).await;
        assert!(problems.contains(why), "{problems}");
    }
    for (name, value, why) in [
        (
            "MCP_PUBLIC_URL",
            "http://mcp.test",
            "must start with https://",
        ),
        (
            "MCP_SIGN_IN_TRUSTED_ORIGINS",
            "https://*.test",
            "no path or wildcard",
        ),
        ("MCP_OAUTH_ISSUER", &mock.url, "both set"),
    ] {
        let problems = problems(behind(&mock, &store, "oidc", "anyone").setting(name, value)).await;
        assert!(problems.contains(why), "{problems}");
    }
    let bare = || {
        Server::builder()
            .without_environment()
            .setting("MCP_PUBLIC_URL", ISSUER)
    };
    assert!(
        problems(bare().sign_in(own_login()))
            .await
            .contains("need MCP_STATE_KEY")
    );
    assert!(
        problems(bare().setting("MCP_SIGN_IN", &mock.url))
            .await
            .contains("needs MCP_SIGN_IN_CLIENT_ID")
    );
    let login = SignIn::with_login("/login", async |_| Ok(None));
    let unchecked = exposed(&Arc::default()).sign_in(login);
    assert!(problems(unchecked).await.contains("needs .on_refresh"));
    let storeless = tools()
        .setting("MCP_PUBLIC_URL", ISSUER)
        .sign_in(own_login());
    assert!(problems(storeless).await.contains("need MCP_STORE_URL"));
}

#[tokio::test]
async fn visitors_share_a_failed_discovery() {
    let (site, mock, _) = Site::with("oidc", "anyone").await;
    mock.state().is_down = true;
    let visits = futures_util::future::join_all((0..50).map(|_| site.authorize(&[]))).await;
    assert!(visits.iter().all(|it| it.status == 503));
    // A busy machine may let the pause end.
    assert!(mock.state().requests.len() < 10);
    mock.state().is_down = false;
    pass(5).await;
    assert_eq!(site.authorize(&[]).await.status, 200);
}

#[tokio::test]
async fn a_grant_does_not_pass_to_whoever_has_its_id_at_another_provider() {
    let (old, mock, store) = Site::with("oidc", "anyone").await;
    let ada = old.sign_in(&mock, "ada").await;
    let other = Mock::start().await;
    other.set("bob", "sub", "1".into());
    let new = old.replica(behind(&other, &store, "oidc", "anyone")).await;
    let bob = new.sign_in(&other, "bob").await;
    let text = new.call(&ada, "token oidc").await.text();
    assert!(text.starts_with("NOT_CONNECTED"), "{text}");
    assert_eq!(new.refresh(&ada).await.field("error"), "invalid_grant");
    assert_eq!(new.refresh(&bob).await.status, 200);
}

#[tokio::test]
async fn rules_may_be_on_separate_lines() {
    let allow = "group:Sales Team=user:read\r\nuser:1=counter:read\nuser:2=counter:write\n";
    let (site, mock, _) = Site::with("oidc", allow).await;
    for (user, scope) in [("ada", "counter:read"), ("bob", "counter:write")] {
        assert_eq!(site.sign_in(&mock, user).await.field("scope"), scope);
    }
}

#[tokio::test]
async fn startup_names_every_missing_setting_once() {
    let mock = Mock::start().await;
    let bare = || {
        let builder = Server::builder().without_environment();
        builder.setting("MCP_SIGN_IN", &mock.url)
    };
    let on_loopback = bare().local_only().setting("MCP_STORE_URL", "memory:");
    for builder in [bare(), on_loopback] {
        let problems = builder.router().await.err().unwrap().to_string();
        for name in [
            "SIGN_IN_CLIENT_ID",
            "SIGN_IN_ALLOW",
            "STATE_KEY",
            "STORE_URL",
        ] {
            assert!(problems.contains(name), "{problems}");
        }
        assert!(problems.contains("need MCP_PUBLIC_URL"), "{problems}");
    }
    let short = behind(&mock, &Arc::default(), "oidc", "anyone")
        .setting("MCP_STATE_KEY", "short")
        .setting("MCP_SECOND_STATE_KEY", STATE_KEY);
    for builder in [short, bare().setting("MCP_STATE_KEY", "short")] {
        let problems = problems(builder).await;
        assert!(problems.contains("MCP_STATE_KEY must be"), "{problems}");
        assert_eq!(problems.matches("MCP_STATE_KEY").count(), 1, "{problems}");
    }
}

#[tokio::test]
async fn one_id_at_two_issuers_is_two_callers() {
    for provider in ["oidc", "github"] {
        let mut callers = Vec::new();
        for _ in 0..2 {
            let (site, mock, _) = Site::with(provider, "user:1").await;
            let tokens = site.sign_in(&mock, "ada").await;
            // The mock is kept, so that the next one gets another port.
            callers.push((site.call(&tokens, "who").await.text(), mock));
        }
        assert_ne!(callers[0].0, callers[1].0);
    }
}
