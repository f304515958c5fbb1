//! Registration and metadata documents.

use base64::prelude::BASE64_STANDARD;

use super::*;

#[tokio::test]
async fn a_registration_is_checked_and_stores_nothing() {
    let (site, _, store) = Site::with("oidc", "anyone").await;
    for uri in [
        "http://client.test/",
        "javascript:x",
        "https://a@client.test/",
        "https://client.test/#x",
        "cursor://x/y",
    ] {
        let sent = site.register(json!({ "redirect_uris": [uri] })).await;
        assert_eq!(sent.field("error"), "invalid_redirect_uri", "{uri}");
    }
    for metadata in [
        json!("text"),
        json!({ "redirect_uris": [REDIRECT], "client_name": "x".repeat(6000) }),
        json!({ "redirect_uris": vec![REDIRECT; 100] }),
        json!({ "redirect_uris": [REDIRECT], "grant_types": ["client_credentials"] }),
    ] {
        assert_eq!(
            site.register(metadata).await.field("error"),
            "invalid_client_metadata"
        );
    }
    let cursor = json!({
        "redirect_uris": ["cursor://x/y", "http://localhost:8787/callback"],
        "grant_types": ["authorization_code", "urn:ietf:params:oauth:grant-type:device_code"],
    });
    let cursor = site.register(cursor).await;
    assert_eq!(cursor.json()["grant_types"], json!(["authorization_code"]));
    let id = cursor.field("client_id");
    for (uri, status) in [
        ("cursor://x/y", 400),
        ("http://localhost:1/callback", 200),
        ("http://localhost:8787/other", 400),
    ] {
        assert_eq!(
            site.authorize(&[("client_id", &id), ("redirect_uri", uri)])
                .await
                .status,
            status
        );
    }
    let changes = [
        ("client_id", &*id),
        ("redirect_uri", "http://localhost:1/callback"),
        ("response_type", "token"),
    ];
    assert_eq!(
        params_of(site.authorize(&changes).await.location())["error"],
        "unsupported_response_type"
    );
    site.consent(&[]).await;
    assert!(store.written.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_client_with_a_secret_must_send_it() {
    let (mut site, mock, _) = Site::with("oidc", "anyone").await;
    let registered = site.register(json!({ "redirect_uris": [REDIRECT] })).await;
    assert_eq!(
        registered.field("token_endpoint_auth_method"),
        "client_secret_basic"
    );
    site.client = registered.field("client_id");
    let secret = registered.field("client_secret");
    let code = site.code(&mock, "ada", &[]).await;
    for wrong in ["", "wrong"] {
        assert_eq!(
            site.redeem(&code, &[("client_secret", wrong)]).await.status,
            401
        );
    }
    let tokens = site.redeem(&code, &[("client_secret", &secret)]).await;
    assert_eq!(site.refresh(&tokens).await.field("error"), "invalid_client");
    let basic = format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{}:{secret}", site.client))
    );
    let form = format!(
        "grant_type=refresh_token&refresh_token={}",
        tokens.field("refresh_token")
    );
    assert_eq!(
        site.send("/oauth/token", &[("authorization", &basic)], Some(form))
            .await
            .status,
        200
    );
}

/// Publishes a client's document at the mock, and returns its id.
fn publish(mock: &Mock, path: &str, changes: Value, cache: &'static str) -> String {
    let id = format!("{}{path}", mock.url);
    let mut document =
        json!({ "client_id": id, "client_name": "Notes", "redirect_uris": [REDIRECT] });
    (document.as_object_mut().unwrap()).extend(changes.as_object().unwrap().clone());
    mock.state()
        .documents
        .insert(path.to_owned(), (document, cache));
    id
}

fn fetches(mock: &Mock) -> usize {
    mock.state()
        .requests
        .iter()
        .filter(|it| it.ends_with(".json"))
        .count()
}

async fn trusting(mock: &Mock) -> Site {
    let builder = behind(mock, &Arc::default(), "oidc", "anyone");
    Site::start(builder.setting("MCP_SIGN_IN_TRUSTED_ORIGINS", &mock.url)).await
}

#[tokio::test]
async fn a_metadata_document_names_a_client_and_is_cached() {
    let (guarded, mock, _) = Site::with("oidc", "anyone").await;
    let chatgpt = json!({ "token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"] });
    let id = publish(&mock, "/client.json", chatgpt, "public, max-age=1000");
    guarded
        .authorize(&[("client_id", &id)])
        .await
        .assert_page(400, "cannot be fetched");
    assert_eq!(fetches(&mock), 0);

    let mut site = trusting(&mock).await;
    site.client = id;
    let tokens = site.refresh(&site.sign_in(&mock, "ada").await).await;
    assert_eq!(
        site.call(&tokens, "who").await.text(),
        mock.caller("oidc", 1)
    );
    pass(600).await;
    site.authorize(&[]).await.assert_page(200, "Described by");
    assert_eq!(fetches(&mock), 1);
    pass(600).await;
    site.authorize(&[]).await;
    assert_eq!(fetches(&mock), 2);
}

#[tokio::test]
async fn a_bad_document_is_refused_and_not_cached() {
    let mock = Mock::start().await;
    let site = trusting(&mock).await;
    for (changes, why) in [
        (
            json!({ "client_id": "https://client.test/other.json" }),
            "its own address",
        ),
        (json!({ "client_name": null }), "no client_name"),
        (json!({ "client_secret": "x" }), "shared secret"),
        (
            json!({ "token_endpoint_auth_method": "private_key_jwt" }),
            "`none`",
        ),
        (json!({ "padding": "x".repeat(6000) }), "cannot be fetched"),
    ] {
        let id = publish(&mock, "/client.json", changes, "max-age=1000");
        site.authorize(&[("client_id", &id)])
            .await
            .assert_page(400, why);
    }
    let moved = format!("{}/moved.json", mock.url);
    publish(&mock, "/client.json", json!({ "client_id": moved }), "");
    site.authorize(&[("client_id", &moved)])
        .await
        .assert_page(400, "cannot be fetched");
    for path in ["", "/", "/a/../client.json", "/client.json#x"] {
        let id = format!("{}{path}", mock.url);
        site.authorize(&[("client_id", &id)])
            .await
            .assert_page(400, "does not know");
    }
}

#[tokio::test]
async fn a_flood_of_documents_is_bounded_and_spares_clients_in_use() {
    let mock = Mock::start().await;
    let mut site = trusting(&mock).await;
    site.client = publish(&mock, "/client.json", json!({}), "no-store");
    site.sign_in(&mock, "ada").await;
    let ids: Vec<_> = (0..200)
        .map(|it| publish(&mock, &format!("/{it}.json"), json!({}), ""))
        .collect();
    let flood = ids
        .iter()
        .map(async |id| site.authorize(&[("client_id", id)]).await.status);
    assert!(futures_util::future::join_all(flood).await.contains(&400));
    assert!(fetches(&mock) <= 41, "{}", fetches(&mock));
    assert_eq!(site.sign_in(&mock, "bob").await.status, 200);
}

#[tokio::test]
async fn a_refresh_tells_a_restarted_replica_that_a_client_is_in_use() {
    let (mock, store) = (Mock::start().await, Arc::default());
    let builder = || {
        behind(&mock, &store, "oidc", "anyone").setting("MCP_SIGN_IN_TRUSTED_ORIGINS", &mock.url)
    };
    let mut site = Site::start(builder()).await;
    site.client = publish(&mock, "/client.json", json!({}), "");
    let tokens = site.sign_in(&mock, "ada").await;
    let site = site.replica(builder()).await;
    site.refresh(&tokens).await;
    for number in 0..25 {
        let id = format!("{}/{number}.json", mock.url);
        site.authorize(&[("client_id", &id)]).await;
    }
    site.authorize(&[]).await.assert_page(200, "Described by");
}
