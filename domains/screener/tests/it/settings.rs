//! Starting with settings that are missing, mistyped or at odds.

use toolrack::{Builder, Server};

use crate::fixture::*;

async fn refusal(server: Builder) -> String {
    let started = server.domains(["screener"]).test_client().await;
    let message = started.err().expect("it should not start").to_string();
    assert!(!message.contains(KEY_ID) && !message.contains(SECRET));
    message
}

#[tokio::test]
async fn with_no_settings_it_lists_every_way_and_never_uses_the_sample() {
    let message = refusal(Server::builder()).await;
    for way in [
        "R2_ACCOUNT_ID is not set",
        "R2_ACCESS_KEY_ID is not set",
        "R2_SECRET_ACCESS_KEY is not set",
        "R2_BUCKET_NAME is not set",
        "R2_ENDPOINT",
        "SCREENER_DIR",
        "--demo",
    ] {
        assert!(message.contains(way), "{message}");
    }
}

#[tokio::test]
async fn with_some_settings_it_names_the_rest() {
    let server = Server::builder()
        .setting("R2_ACCOUNT_ID", "abc123")
        .setting("R2_SECRET_ACCESS_KEY", SECRET)
        .setting("R2_BUCKET_NAME", "");
    let message = refusal(server).await;
    assert!(message.contains("R2_ACCESS_KEY_ID is not set; R2_BUCKET_NAME is not set."));
    assert!(!message.contains("R2_ACCOUNT_ID") && !message.contains("R2_SECRET"));
}

#[tokio::test]
async fn a_mistyped_or_conflicting_value_is_named() {
    let data = Data::new();
    let url = serve(data.s3()).await;
    for (variable, value) in [
        ("R2_ENDPOINT", url.replace("http://127.0.0.1", "localhost")),
        ("R2_ENDPOINT", url.replace("//", &format!("//a:{SECRET}@"))),
        ("R2_ENDPOINT", format!("{url}/{BUCKET}")),
        ("R2_REGION", "eu-west-1/s3".to_owned()),
        ("R2_BUCKET_NAME", format!("s3://{BUCKET}")),
        ("R2_ACCESS_KEY_ID", format!("{KEY_ID}\n{SECRET}")),
        ("SCREENER_DIR", data.path("").display().to_string()),
    ] {
        let message = refusal(bucket_at(&url).setting(variable, &value)).await;
        let blames = |verb| message.contains(&format!("{variable} {verb}"));
        assert!(["must", "has", "and"].into_iter().any(blames), "{message}");
    }
    let message = refusal(Server::builder().setting("R2_ACCOUNT_ID", &url)).await;
    assert!(message.contains("R2_ACCOUNT_ID must be"), "{message}");
}

#[tokio::test]
async fn the_folder_must_be_one() {
    let data = Data::new();
    for path in [data.path("missing"), data.path(INDEX)] {
        let server = Server::builder().setting("SCREENER_DIR", path.to_str().unwrap());
        assert!(refusal(server).await.contains("SCREENER_DIR: cannot open"));
    }
}

#[tokio::test]
async fn an_endpoint_replaces_the_account_and_may_be_pasted_loosely() {
    let data = Data::new();
    let server = bucket_at(&format!("{}/ ", serve(data.s3()).await))
        .setting("R2_ACCOUNT_ID", "not used")
        .setting("R2_SECRET_ACCESS_KEY", format!("{SECRET}\n"));
    let client = server.test_client().await.unwrap();
    assert!(!all_stocks(&client).await.is_error());
}
