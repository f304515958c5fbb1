//! What `check` says of the identity provider, and `check --token -` of a token.

use serde_json::json;
use tokio::io::AsyncWriteExt;
use toolrack_e2e_tests::Program;

use super::{
    BOB, PUBLIC_URL, club, guarded_club,
    provider::{Key, Provider},
};

pub async fn report(program: Program, input: &str) -> String {
    let mut process = program.args(["check", "--token", "-"]).spawn();
    let stdin = process.child.stdin.as_mut().unwrap();
    stdin.write_all(input.as_bytes()).await.unwrap();
    let finished = process.finish().await;
    let accepted = finished.stdout.starts_with("The token is accepted.");
    assert_eq!(finished.status.success(), accepted, "{finished:?}");
    let printed = finished.stdout + &finished.stderr;
    assert!(!printed.contains(input.trim()), "{printed}");
    printed
}

#[tokio::test]
async fn it_names_every_setting_that_would_fix_a_token() {
    let provider = Provider::start().await;
    let other_issuer = format!("{}/", provider.issuer);
    let fix_issuer = format!("MCP_OAUTH_ISSUER={other_issuer}\n");
    for (changes, expected) in [
        (json!({ "exp": 1 }), vec!["refused", "expired"]),
        (
            json!({ "iss": other_issuer, "aud": "api\u{1b}", "sub": null, "uid": "1" }),
            vec![
                &fix_issuer,
                "MCP_OAUTH_AUDIENCE=api\u{fffd}\n",
                "MCP_OAUTH_SUBJECT_CLAIM",
                "uid",
            ],
        ),
        (
            json!({ "aud": null, "client_id": "7x" }),
            vec!["Its client is 7x", "MCP_OAUTH_CLIENT_IDS"],
        ),
        (json!({ "nonce": "n" }), vec!["ID token"]),
        (
            json!({ "roles": ["Former lounge:admin"] }),
            vec![
                r#"Scopes: "Former lounge:admin""#,
                "It lacks lounge:admin. Have the provider grant it",
            ],
        ),
        (
            json!({ "scope": "club/lobby:write", "realm": { "roles": ["lounge:admin"] } }),
            vec![
                "accepted",
                "MCP_OAUTH_SCOPE_PREFIX=club/\n",
                "claim realm.roles has it",
            ],
        ),
    ] {
        let report = report(provider.guard(club()), &provider.token("/mcp", changes)).await;
        assert!(
            expected.iter().all(|text| report.contains(text)),
            "{report}"
        );
    }
    let forged = Key::new("first").sign(&provider.claims("/mcp", json!({})));
    assert!(
        report(provider.guard(club()), &forged)
            .await
            .contains("signature is not valid")
    );
    assert!(
        report(provider.guard(club()), "ya29.a0Af")
            .await
            .contains("opaque")
    );
    provider.state().down = true;
    assert!(
        report(provider.guard(club()), &forged)
            .await
            .contains("502")
    );
}

#[tokio::test]
async fn it_says_who_a_token_or_a_key_is() {
    let provider = Provider::start().await;
    let token = provider.token("/lobby/mcp", json!({ "scope": "lobby:write" }));
    assert_eq!(
        report(
            provider.guard(club()),
            &format!("Authorization: Bearer {token}\r\n")
        )
        .await,
        format!(
            "The token is accepted.\n  - Caller: oauth:ann\n  - Scopes: lobby:write\n  - Endpoints: {PUBLIC_URL}/lobby/mcp\n"
        )
    );
    assert!(
        report(guarded_club(), BOB)
            .await
            .contains("key:bob\n  - Scopes: lobby:*")
    );
    assert!(
        report(guarded_club(), &token)
            .await
            .contains("MCP_OAUTH_ISSUER is not set")
    );

    let misplaced = guarded_club().args(["check", "--token", BOB]).run().await;
    assert!(misplaced.stderr.contains("on stdin") && !misplaced.stderr.contains(BOB));
}

#[tokio::test]
async fn check_says_what_would_keep_clients_from_signing_in() {
    let provider = Provider::start().await;
    let check = async || provider.guard(club()).args(["check"]).run().await;
    let (pkce, registration) = ("code_challenge_methods_supported", "register themselves");
    // It starts with the metadata of Entra ID and Cognito, which have neither.
    for (field, value, expected) in [
        (pkce, json!(null), [true, true]),
        (pkce, json!(["plain"]), [true, true]),
        (pkce, json!(["plain", "S256"]), [false, true]),
        (
            "client_id_metadata_document_supported",
            json!(true),
            [false, false],
        ),
    ] {
        provider.state().metadata[field] = value;
        let checked = check().await;
        assert!(checked.status.success(), "{checked:?}");
        assert!(
            checked.stdout.contains("identity provider: ok"),
            "{checked:?}"
        );
        let found = [pkce, registration].map(|text| checked.stdout.contains(text));
        assert_eq!(found, expected, "{checked:?}");
    }

    provider.state().down = true;
    let checked = check().await;
    assert!(!checked.status.success(), "{checked:?}");
    assert!(
        checked.stdout.contains("identity provider: FAILED") && checked.stdout.contains("502"),
        "{checked:?}"
    );
}
