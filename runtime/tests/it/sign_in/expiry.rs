//! What expires by the system's clock. A test cannot move that, so it seals the value again with another time.

use std::time::{SystemTime, UNIX_EPOCH};

use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, KeyInit, Payload},
};

use super::*;

/// Checks that the time at `pointer` in a sealed value is `lifetime` seconds after the sealing, which came
/// after `started`. Returns the value with that time in the past.
fn expire(text: &str, context: &str, pointer: &str, started: u64, lifetime: u64) -> String {
    let key: [u8; 32] = Sha256::digest(format!("toolrack \"sign-in\"{STATE_KEY}")).into();
    let cipher = XChaCha20Poly1305::new(&key.into());
    let sealed = BASE64_URL_SAFE_NO_PAD.decode(text).unwrap();
    let (head, msg) = sealed.split_at(25);
    let nonce: [u8; 24] = head[1..].try_into().unwrap();
    let aad = context.as_bytes();
    let plain = cipher.decrypt(&nonce.into(), Payload { msg, aad }).unwrap();
    let mut value: Value = serde_json::from_slice(&plain).unwrap();
    let time = value.pointer_mut(pointer).unwrap();
    let sealed_at = time.as_u64().unwrap() - lifetime;
    assert!((started..=now()).contains(&sealed_at));
    *time = sealed_at.into();
    let msg = &serde_json::to_vec(&value).unwrap();
    let sealed = cipher.encrypt(&nonce.into(), Payload { msg, aad }).unwrap();
    BASE64_URL_SAFE_NO_PAD.encode([head, &sealed].concat())
}

fn now() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.unwrap().as_secs()
}

#[tokio::test]
async fn an_access_token_lasts_an_hour() {
    let (site, mock, _) = Site::with("oidc", "anyone").await;
    let started = now();
    let token = site.sign_in(&mock, "ada").await.field("access_token");
    let (sealed, context) = (&token["mcp_at_".len()..], format!("mcp_at_ {ISSUER}"));
    // The first time is checked when a token is opened, and the second while it is in the cache.
    for pointer in ["/0", "/1/caller/claims/exp"] {
        let expired = expire(sealed, &context, pointer, started, 3600);
        let bearer = format!("Bearer mcp_at_{expired}");
        let sent = site
            .call_at("/mcp", ("authorization", &bearer), "who")
            .await;
        assert_eq!(sent.status, 401);
    }
}

#[tokio::test]
async fn the_form_and_the_visit_to_the_provider_last_ten_minutes() {
    let (site, mock, _) = Site::with("oidc", "anyone").await;
    let started = now();
    let mut browser = Browser::default();
    let mut page = browser.get(&site, &site.authorization(&[])).await;
    let (_, rest) = page.body.split_once(r#"name="request" value=""#).unwrap();
    let form = rest.split('"').next().unwrap();
    let context = format!("consent {ISSUER} {}", browser.cookies["__Host-mcp-browser"]);
    let expired = expire(form, &context, "/0", started, 600);
    page.body = page.body.replace(form, &expired);
    let sent = browser.press(&site, &page, "/oauth/consent", "allow").await;
    sent.assert_page(400, "has expired");

    let (mut browser, url) = site.consent(&[]).await;
    let state = &params_of(&url)["state"];
    let name = format!("__Host-mcp-{state}-0");
    let cookie = browser.cookies.get_mut(&name).unwrap();
    let context = format!("/oauth/callback {ISSUER} {state}");
    *cookie = expire(cookie, &context, "/0", started, 600);
    let sent = browser.get(&site, &mock.approve(&url, "ada")).await;
    sent.assert_page(400, "has expired");
}
