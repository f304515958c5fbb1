//! Tokens, the documents that lead a client to the provider, and the provider's keys.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::future::join_all;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};
use toolrack::{Ctx, Listing, Server, Tool, ToolError};
use toolrack_e2e_tests::{HttpServer, Post, Reply, patiently, request};

use super::{
    PUBLIC_URL, club,
    provider::{Key, Provider},
};

const LOUNGE: &str = "/lounge/mcp";
const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

pub async fn enter(server: &HttpServer, token: &str) -> Reply {
    server
        .call(LOUNGE, "name_member", json!({}))
        .bearer(token)
        .send()
        .await
}

/// Calls until the status is this one.
pub async fn until(server: &HttpServer, token: &str, status: u16) {
    patiently("the status to change", async {
        while enter(server, token).await.status != status {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn each_endpoint_has_its_own_challenge_and_document() {
    let provider = Provider::start().await;
    let server = provider.guard(club()).http().await;
    for (route, scopes) in [
        ("/mcp", "lobby:write lounge:admin"),
        (LOUNGE, "lounge:admin"),
        ("/kitchen/mcp", ""),
    ] {
        let mut challenge =
            format!(r#"Bearer resource_metadata="{PUBLIC_URL}{WELL_KNOWN}{route}""#);
        let mut document = json!({
            "resource": format!("{PUBLIC_URL}{route}"),
            "authorization_servers": [provider.issuer],
            "bearer_methods_supported": ["header"],
        });
        if !scopes.is_empty() {
            challenge += &format!(r#", scope="{scopes}""#);
            document["scopes_supported"] = scopes.split(' ').collect();
        }
        let refused = server.call(route, "name_cook", json!({})).send().await;
        assert_eq!(
            (refused.status, refused.header("www-authenticate")),
            (401, &*challenge)
        );
        assert_eq!(
            server
                .get(&format!("{WELL_KNOWN}{route}"))
                .send()
                .await
                .json(),
            document
        );
    }

    let expel = server.call("/mcp", "expel_member", json!({}));
    let denied = expel
        .bearer(&provider.token("/mcp", json!({ "scope": "openid lobby:write a\"b" })))
        .send()
        .await;
    assert_eq!(
        denied.header("www-authenticate"),
        format!(
            r#"Bearer error="insufficient_scope", resource_metadata="{PUBLIC_URL}{WELL_KNOWN}/mcp", scope="openid lobby:write lounge:admin""#
        )
    );
}

#[tokio::test]
async fn each_claim_is_checked() {
    let provider = Provider::start().await;
    let server = provider.guard(club()).http().await;
    let now = get_current_timestamp();
    for (changes, answer) in [
        (json!({}), "oauth:ann"),
        (
            json!({ "aud": ["account", format!("{PUBLIC_URL}{LOUNGE}")] }),
            "oauth:ann",
        ),
        (
            json!({ "aud": "HTTPS://MCP.example.test:443/lounge/mcp/" }),
            "oauth:ann",
        ),
        (json!({ "nbf": now + 5 }), "oauth:ann"),
        (json!({ "sub": "key:ann" }), "oauth:key:ann"),
        (json!({ "exp": now - 60 }), "expired"),
        (json!({ "nbf": now + 600 }), "not valid yet"),
        (json!({ "iss": format!("{}/", provider.issuer) }), "issuer"),
        (json!({ "aud": PUBLIC_URL }), "audience"),
        (json!({ "aud": [] }), "audience"),
        (json!({ "aud": server.url(LOUNGE) }), "audience"),
        (json!({ "exp": null }), "needs the claims"),
        (json!({ "iss": null }), "needs the claims"),
        (json!({ "aud": null }), "no audience"),
        (json!({ "sub": null }), "no subject"),
        (json!({ "sub": "" }), "subject"),
        (
            json!({ "roles": ["lounge:admin"], "nonce": "n" }),
            "ID token",
        ),
        (json!({ "sub": ["ann"] }), "malformed"),
    ] {
        let reply = enter(&server, &provider.token(LOUNGE, changes.clone())).await;
        let status = if answer.starts_with("oauth:") {
            200
        } else {
            401
        };
        assert!(
            reply.status == status && reply.text().contains(answer),
            "{changes}: {reply:?}"
        );
        let reason = format!(
            r#"error="invalid_token", error_description="{}""#,
            reply.text()
        );
        assert_eq!(
            reply.header("www-authenticate").contains(&reason),
            status == 401
        );
    }
    assert_eq!(provider.state().key_fetches, 1);
}

#[tokio::test]
async fn scopes_are_what_the_client_was_granted() {
    let provider = Provider::start().await;
    let server = provider.guard(club()).http().await;
    for (claims, status) in [
        (json!({ "scope": "openid lounge:admin" }), 200),
        (json!({ "scope": ["lounge:*"] }), 200),
        (json!({ "scp": "openid lounge:admin" }), 200),
        (json!({ "scp": ["openid", "lounge:admin"] }), 200),
        (json!({ "roles": ["lounge:admin"] }), 200),
        (json!({ "scp": "openid", "roles": ["lounge:admin"] }), 403),
        (json!({ "permissions": ["lounge:admin"] }), 403),
        (json!({ "scope": "lounge lounge:administrator *" }), 403),
    ] {
        let expel = server.call(LOUNGE, "expel_member", json!({}));
        let reply = expel
            .bearer(&provider.token(LOUNGE, claims.clone()))
            .send()
            .await;
        assert_eq!(reply.status, status, "{claims}");
    }
}

#[tokio::test]
async fn a_group_is_one_scope_whatever_its_name_holds() {
    let provider = Provider::start().await;
    let claims = "groups, scp, memberOf, Role, custom:grants";
    let program = provider.guard(club()).env("MCP_OAUTH_SCOPE_CLAIMS", claims);
    let server = program.http().await;
    for (claims, status) in [
        (json!({ "groups": ["Former staff", "lounge:admin"] }), 200),
        (json!({ "groups": "lounge:admin" }), 200),
        (json!({ "custom:grants": "lobby:write lounge:admin" }), 200),
        (json!({ "groups": ["Former lounge:admin"] }), 403),
        (json!({ "memberOf": ["Former lounge:*"] }), 403),
        (json!({ "groups": "Former lounge:admin" }), 403),
        (json!({ "Role": "Former lounge:admin" }), 403),
        (json!({ "scp": "Former\u{a0}lounge:admin" }), 403),
        (
            json!({ "scp": ["a lounge:admin", "b\", c=\"d", "e\\", "f\n", ""] }),
            403,
        ),
    ] {
        let expel = server.call(LOUNGE, "expel_member", json!({}));
        let token = provider.token(LOUNGE, claims.clone());
        let reply = expel.bearer(&token).send().await;
        assert_eq!(reply.status, status, "{claims}");
        if status == 403 {
            let challenge = reply.header("www-authenticate");
            let end = r#"/lounge/mcp", scope="lounge:admin""#;
            assert!(challenge.ends_with(end), "{challenge}");
        }
    }
}

#[tokio::test]
async fn offline_access_is_in_no_challenge_and_no_document() {
    let provider = Provider::start().await;
    let program = provider.guard(club());
    let server = program
        .env("MCP_OAUTH_SCOPES", "openid offline_access")
        .http()
        .await;
    let expel = server.call(LOUNGE, "expel_member", json!({}));
    let token = provider.token(LOUNGE, json!({ "scope": "openid offline_access" }));
    for (call, scopes) in [
        (expel.clone(), "openid"),
        (expel.bearer(&token), "openid lounge:admin"),
    ] {
        let reply = call.send().await;
        let challenge = reply.header("www-authenticate");
        assert!(
            challenge.ends_with(&format!(r#" scope="{scopes}""#)),
            "{challenge}"
        );
    }
    let document = server.get(&format!("{WELL_KNOWN}{LOUNGE}")).send().await;
    assert_eq!(document.json()["scopes_supported"], json!(["openid"]));
    server
        .process
        .logged("offline_access in MCP_OAUTH_SCOPES")
        .await;
}

#[tokio::test]
async fn only_a_published_signing_key_can_sign() {
    let provider = Provider::start().await;
    let encrypting = Key::new("encrypting");
    let mut for_encryption = encrypting.public();
    for_encryption["use"] = json!("enc");
    // The secret is "0123456789abcdef0123456789abcdef".
    let shared = json!({ "kty": "oct", "kid": "shared", "k": "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY" });
    provider
        .state()
        .keys
        .extend([for_encryption, shared, json!({ "kty": "new" }), json!(7)]);
    let server = provider.guard(club()).http().await;

    let claims = provider.claims(LOUNGE, json!({}));
    let sound = provider.key.sign(&claims);
    let hmac = |kid: &str, secret: &[u8]| {
        let mut header = Header::new(Algorithm::HS256);
        header.kid = Some(kid.to_owned());
        jsonwebtoken::encode(&header, &claims, &EncodingKey::from_secret(secret).unwrap()).unwrap()
    };
    let part = |token: &str, index| token.split('.').nth(index).unwrap().to_owned();
    let as_bob = provider.token(LOUNGE, json!({ "sub": "bob" }));
    for token in [
        // {"alg":"none"}
        format!("eyJhbGciOiJub25lIn0.{}.", part(&sound, 1)),
        format!("{}.{}.", part(&sound, 0), part(&sound, 1)),
        format!(
            "{}.{}.{}",
            part(&sound, 0),
            part(&as_bob, 1),
            part(&sound, 2)
        ),
        hmac("first", provider.key.public().to_string().as_bytes()),
        hmac("shared", b"0123456789abcdef0123456789abcdef"),
        encrypting.sign(&claims),
        Key::new("first").sign(&claims),
    ] {
        assert_eq!(enter(&server, &token).await.status, 401, "{token}");
    }
    assert_eq!(enter(&server, &sound).await.status, 200);
}

#[tokio::test]
async fn a_fixed_audience_covers_every_endpoint() {
    let provider = Provider::start().await;
    let program = provider.guard(club()).env("MCP_OAUTH_AUDIENCE", "club-api");
    let server = program
        .env("MCP_OAUTH_SCOPES", "api://club-api/use")
        .http()
        .await;
    let token = provider.token("", json!({ "aud": "club-api" }));
    for route in ["/mcp", "/kitchen/mcp"] {
        let reply = server
            .call(route, "name_cook", json!({}))
            .bearer(&token)
            .send()
            .await;
        assert_eq!(reply.text(), "oauth:ann");
    }
    let refused = enter(&server, &provider.token(LOUNGE, json!({}))).await;
    assert_eq!(refused.status, 401);
    assert!(
        refused
            .header("www-authenticate")
            .ends_with(r#"scope="api://club-api/use""#)
    );
}

#[tokio::test]
async fn a_new_key_is_fetched_once_and_unknown_keys_no_more() {
    let provider = Provider::start().await;
    let server = provider
        .guard(club())
        .env("MCP_RATE_LIMIT", "0")
        .http()
        .await;
    let claims = provider.claims(LOUNGE, json!({}));
    let first = provider.key.sign(&claims);
    let crowd = async |tokens: Vec<String>| {
        let replies = join_all(tokens.iter().map(|token| enter(&server, token))).await;
        replies.iter().map(|reply| reply.status).collect::<Vec<_>>()
    };
    assert_eq!(crowd(vec![first.clone(); 20]).await, [200; 20]);
    assert_eq!(provider.state().key_fetches, 1);

    let mut second = Key::new("second");
    provider.state().keys = vec![Key::new("other").public(), second.public()];
    assert_eq!(crowd(vec![second.sign(&claims); 20]).await, [200; 20]);
    let unknown = (0..20).map(|id| Key::new(&id.to_string()).sign(&claims));
    assert_eq!(crowd(unknown.chain([first]).collect()).await, [401; 21]);
    assert_eq!(provider.state().key_fetches, 2);

    second.id = None;
    assert_eq!(enter(&server, &second.sign(&claims)).await.status, 200);
}

#[tokio::test]
async fn keys_outlive_an_outage_but_not_their_withdrawal() {
    let provider = Provider::start().await;
    provider.state().down = true;
    let server = provider
        .guard(club())
        .env("MCP_OAUTH_KEYS_TTL_SECS", "1")
        .http()
        .await;
    let token = provider.token(LOUNGE, json!({}));
    let unavailable = enter(&server, &token).await;
    assert_eq!(
        (unavailable.status, unavailable.header("retry-after")),
        (503, "1")
    );
    assert_eq!(enter(&server, "not-a-token").await.status, 401);
    provider.state().down = false;
    until(&server, &token, 200).await;

    provider.state().down = true;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_eq!(enter(&server, &token).await.status, 200);
    let unknown = Key::new("second").sign(&provider.claims(LOUNGE, json!({})));
    assert_eq!(enter(&server, &unknown).await.status, 503);

    // Under the same id, so that only their age can make the server fetch the keys.
    provider.state().keys = vec![Key::new("first").public()];
    provider.state().down = false;
    until(&server, &token, 401).await;
}

#[tokio::test]
async fn a_token_that_was_accepted_gains_nothing_by_it() {
    let provider = Provider::start().await;
    let server = provider.guard(club()).http().await;
    let token = provider.token(LOUNGE, json!({}));
    for _ in 0..2 {
        assert_eq!(enter(&server, &token).await.text(), "oauth:ann");
        let elsewhere = server.call("/kitchen/mcp", "name_cook", json!({}));
        assert_eq!(elsewhere.bearer(&token).send().await.status, 401);
        let forged = Key::new("first").sign(&provider.claims(LOUNGE, json!({})));
        assert_eq!(enter(&server, &forged).await.status, 401);
    }

    // Clocks may differ by 30 seconds, so this one has a few left.
    let expiring = provider.token(LOUNGE, json!({ "exp": get_current_timestamp() - 25 }));
    assert_eq!(enter(&server, &expiring).await.status, 200);
    until(&server, &expiring, 401).await;

    // A token with an unknown key has the keys fetched, long before they are due.
    let second = Key::new("second");
    provider.state().keys = vec![second.public()];
    let renewed = second.sign(&provider.claims(LOUNGE, json!({})));
    assert_eq!(enter(&server, &renewed).await.status, 200);
    assert_eq!(enter(&server, &token).await.status, 401);
}

#[tokio::test]
async fn the_provider_is_found_at_each_standard_place() {
    for place in [
        "/.well-known/oauth-authorization-server/realm",
        "/.well-known/openid-configuration/realm",
    ] {
        let provider = Provider::start().await;
        provider.state().metadata_path = place;
        let server = provider.guard(club()).http().await;
        assert_eq!(
            enter(&server, &provider.token(LOUNGE, json!({})))
                .await
                .status,
            200
        );
    }
}

#[tokio::test]
async fn a_provider_that_cannot_be_trusted_is_logged_at_startup() {
    for (field, value, logged) in [
        (
            "issuer",
            json!("https://other.example.test/"),
            "must be exactly that",
        ),
        (
            "jwks_uri",
            json!("ftp://127.0.0.1/keys"),
            "not an https:// address",
        ),
        (
            "padding",
            Value::from("x".repeat(600_000)),
            "larger than 524288 bytes",
        ),
    ] {
        let provider = Provider::start().await;
        provider.state().metadata[field] = value;
        let server = provider.guard(club()).http().await;
        server.process.logged(logged).await;
        assert_eq!(
            enter(&server, &provider.token(LOUNGE, json!({})))
                .await
                .status,
            503
        );
    }
}

/// Serves the domain `annex` once it is open.
#[derive(Clone, Default)]
struct Annex(Arc<AtomicBool>);

impl toolrack::Provider for Annex {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        if self.0.load(SeqCst) {
            let tool = Tool::new("annex", "get_key", "Gets it.").scope("annex:read");
            listing.add(tool.handler(|_: Ctx, _: Value| async { "Here." }));
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_domain_that_a_refresh_adds_gets_its_route_document_and_audience() {
    let (provider, annex) = (Provider::start().await, Annex::default());
    let builder = Server::builder()
        .without_environment()
        .setting("MCP_OAUTH_ISSUER", &provider.issuer)
        .setting("MCP_PUBLIC_URL", PUBLIC_URL)
        .setting("MCP_ALLOWED_HOSTS", "127.0.0.1");
    let server = builder.provider(annex.clone()).start().await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, server.router()).into_future());

    let get_key = request(1, "tools/call", json!({ "name": "get_key" }));
    let post = |path: &str| Post::to(&format!("{origin}{path}"), &get_key);
    let document = || post(&format!("{WELL_KNOWN}/annex/mcp")).method(reqwest::Method::GET);
    let token = provider.token("/annex/mcp", json!({ "scope": "annex:read" }));
    let enter = |route| post(route).bearer(&token).send();
    assert_eq!(document().send().await.status, 404);
    assert_eq!(enter("/annex/mcp").await.status, 404);

    annex.0.store(true, SeqCst);
    server.refresh().await.unwrap();
    assert_eq!(
        document().send().await.json()["scopes_supported"],
        json!(["annex:read"])
    );
    assert_eq!(
        enter("/annex/mcp").await.json()["result"]["content"][0]["text"],
        "Here."
    );
    assert_eq!(enter("/mcp").await.status, 401);
}
