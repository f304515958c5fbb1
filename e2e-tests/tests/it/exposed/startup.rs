//! What an exposed server refuses to start with.

use serde_json::json;

use super::{ANN, BOB, PUBLIC_URL, club};

async fn refusal(settings: &[(&str, &str)]) -> String {
    let program = settings
        .iter()
        .fold(club(), |program, (name, value)| program.env(name, value));
    let finished = program.env("PORT", "0").run().await;
    assert!(
        !finished.status.success() && finished.stdout.is_empty(),
        "{finished:?}"
    );
    finished.stderr
}

#[tokio::test]
async fn no_server_is_open_by_accident() {
    for exposure in [
        ("HOST", "0.0.0.0"),
        ("HOST", "::"),
        ("MCP_PUBLIC_URL", PUBLIC_URL),
        ("MCP_ALLOWED_HOSTS", "mcp.example.test"),
    ] {
        let message = refusal(&[
            exposure,
            ("MCP_PUBLIC_DOMAINS", "lobby"),
            ("MCP_API_KEYS", " "),
        ])
        .await;
        let ways_out = [
            "MCP_API_KEYS",
            "MCP_OAUTH_ISSUER",
            "MCP_PUBLIC_DOMAINS",
            "MCP_DOMAINS",
        ];
        assert!(
            ways_out.iter().all(|name| message.contains(name)),
            "{message}"
        );
        assert!(
            message.contains("anyone could call: kitchen, lounge."),
            "{message}"
        );
    }
}

#[tokio::test]
async fn an_exposed_server_of_public_domains_has_no_local_user() {
    let program = club().env("MCP_PUBLIC_URL", PUBLIC_URL);
    let server = program
        .env("MCP_PUBLIC_DOMAINS", "lobby, Lounge,kitchen")
        .http()
        .await;
    assert_eq!(
        server
            .call("/mcp", "name_cook", json!({}))
            .send()
            .await
            .text(),
        "anonymous"
    );
    assert_eq!(
        server
            .call("/mcp", "expel_member", json!({}))
            .send()
            .await
            .status,
        401
    );
}

#[tokio::test]
async fn a_bad_key_stops_the_server_and_is_not_printed() {
    for (keys, why) in [
        (ANN.to_owned(), "entry 1 must be name:secret"),
        (format!(":{ANN}"), "entry 1 needs a name"),
        (
            format!("ann:{ANN},bob:secret-01234"),
            "entry 2 has a secret that is too short",
        ),
        (
            format!("ann:{ANN} bob"),
            "entry 1 has a secret with a space",
        ),
        (
            format!("ann:{ANN},bob:{ANN}"),
            "entry 2 has the same secret",
        ),
        (format!("ann:{ANN}:lobby:write,lounge:admin"), "entry 2"),
        (
            format!("ann:{ANN}:orders:read,orders:manage_subscriptions"),
            "ada:SECRET:orders:read orders:write",
        ),
        (
            format!("ann:{ANN}:orders:read,billing:manageSubscriptions:all"),
            "entry 2 reads like a scope",
        ),
        (
            format!("ann:{ANN},lounge:admin"),
            "entry 2 reads like a scope",
        ),
        (format!("ann:{ANN};bob:{BOB}"), "ada:SECRET,bob:SECRET"),
        (
            format!("ann:{ANN}:lobby:write; bob:{BOB}"),
            "ada:SECRET,bob:SECRET",
        ),
        (format!("ann:{ANN};"), "ada:SECRET,bob:SECRET"),
        (
            "ann:$THE_SECRET_OF_ANN".to_owned(),
            "the name of a variable",
        ),
        (
            "ann:%THE_SECRET_OF_ANN%".to_owned(),
            "the name of a variable",
        ),
        (",".to_owned(), "holds no key"),
    ] {
        let message = refusal(&[("MCP_API_KEYS", &keys)]).await;
        assert!(
            message.contains(why) && !message.contains("secret-01234"),
            "{message}"
        );
    }
}

#[tokio::test]
async fn oauth_that_is_half_set_up_stops_the_server() {
    // Startup fails before anything is fetched.
    let issuer = |url| ("MCP_OAUTH_ISSUER", url);
    let public = |url| ("MCP_PUBLIC_URL", url);
    let (sound_issuer, sound_url) = (issuer("https://127.0.0.1"), public(PUBLIC_URL));
    for (settings, why) in [
        (vec![sound_issuer], "needs MCP_PUBLIC_URL"),
        (
            vec![sound_url, ("MCP_OAUTH_AUDIENCE", "api")],
            "need MCP_OAUTH_ISSUER",
        ),
        (
            vec![("MCP_OAUTH_TENANT_CLAIM", "org")],
            "need MCP_OAUTH_ISSUER",
        ),
        (
            vec![
                sound_url,
                sound_issuer,
                ("MCP_OAUTH_SCOPE_PREFIX", "my api/"),
            ],
            "no space",
        ),
        (
            vec![sound_url, issuer("http://id.example.test")],
            "must be an https:// address",
        ),
        (
            vec![sound_url, issuer("id.example.test")],
            "must be an https:// address",
        ),
        (
            vec![
                sound_url,
                issuer("https://127.0.0.1/.well-known/openid-configuration"),
            ],
            "leave out /.well-known/",
        ),
        (
            vec![sound_issuer, public("http://mcp.example.test")],
            "must start with https://",
        ),
        (
            vec![sound_issuer, public("https://mcp.example.test/lounge/mcp")],
            "leave out /mcp",
        ),
        (
            vec![sound_issuer, public("https://mcp.example.test/:id")],
            "must be an address such as",
        ),
    ] {
        let message = refusal(&settings).await;
        assert!(message.contains(why), "{settings:?}: {message}");
    }
}

#[tokio::test]
async fn names_that_would_never_match_stop_the_server() {
    for setting in [
        ("MCP_ALLOWED_HOSTS", "https://mcp.example.test"),
        ("MCP_ALLOWED_HOSTS", "*.example.test"),
        ("MCP_ALLOWED_ORIGINS", "*"),
        ("MCP_ALLOWED_ORIGINS", "app.example.test"),
        ("MCP_PUBLIC_URL", "mcp.example.test"),
        ("MCP_PUBLIC_DOMAINS", "lobbby"),
        ("MCP_CLIENT_IP_HEADER", "X Forwarded For"),
    ] {
        let message = refusal(&[setting, ("MCP_API_KEYS", &format!("ann:{ANN}"))]).await;
        assert!(message.contains(&format!("- {}", setting.0)), "{message}");
    }
}
