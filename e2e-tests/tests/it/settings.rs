//! Settings, `.env`, and startup's one message.

use serde_json::json;
use toolrack::Server;
use toolrack_e2e_tests::text_of;

use crate::fixture;

const TOKEN: &str = "hunter2/hunter2";

#[tokio::test]
async fn startup_reports_everything_at_once_and_no_value() {
    let failed = fixture("safe,vault")
        .env("PORT", "eighty")
        .env("VAULT_NAME", "  ")
        .env("VAULT_DOORS", TOKEN)
        .env("MCP_STATE_KEY", TOKEN)
        .env("MCP_API_KEYS", TOKEN)
        .run()
        .await;
    assert_eq!(failed.status.code(), Some(1));
    for expected in [
        "PORT must be an integer",
        "MCP_STATE_KEY must be",
        "MCP_API_KEYS: entry 1",
        "safe: SAFE_LOCKED is not set. Whether it is locked.",
        "vault: VAULT_TOKEN is not set",
        "vault: VAULT_NAME is not set",
        "vault: VAULT_DOORS must be an integer from 1 to 9",
        "--domains",
    ] {
        assert!(
            failed.stderr.contains(expected),
            "no {expected:?} in {}",
            failed.stderr
        );
    }
    assert!(!failed.stderr.contains(TOKEN) && failed.stdout.is_empty());
}

#[tokio::test]
async fn an_unknown_domain_is_named_with_the_nearest() {
    let failed = fixture("").args(["--domains", "vualt"]).run().await;
    assert!(
        failed
            .stderr
            .contains("--domains names `vualt`, which is not a domain. Did you mean `vault`?"),
        "{failed:?}"
    );
    assert!(!failed.stderr.contains("VAULT_TOKEN"));

    let failed = fixture("金庫の部屋").run().await;
    assert!(
        failed.stderr.contains("not a domain. The domains are"),
        "{failed:?}"
    );
}

#[tokio::test]
async fn env_files_read_the_same_however_they_are_saved() {
    let clean = "VAULT_TOKEN=t\nVAULT_NAME=Café $HOME\nVAULT_DOORS=3\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for contents in [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        "\n# A comment\nexport VAULT_TOKEN='t'\n\nVAULT_NAME = \"Café $HOME\"  # why\nVAULT_DOORS=\"3\"".into(),
        "vault_token=t\nVault_Name=Café $HOME  \nvault_doors=3\n".into(),
        utf16,
        "\u{feff}VAULT_TOKEN=t\n\u{feff}VAULT_NAME=Café $HOME\u{feff}VAULT_DOORS=3".into(),
        format!("VAULT_NAME=\nVAULT_DOORS=1\nNOTE=\"a\nVAULT_TOKEN=\n\"\n{clean}").into(),
    ] {
        let called = fixture("vault").file(".env", contents).args(["call", "describe_vault"]).run().await;
        assert_eq!(called.stdout, "Café $HOME with 3 doors\n", "{called:?}");
    }
}

#[tokio::test]
async fn a_broken_env_file_is_named_but_not_quoted() {
    let contents = format!("A=1\nVAULT_TOKEN=\"{TOKEN}\n");
    let failed = fixture("vault").file(".env", contents).run().await;
    assert!(
        failed.stderr.contains(".env, line 2: unterminated") && !failed.stderr.contains(TOKEN),
        "{failed:?}"
    );

    let failed = fixture("lab").args(["--env-file", "gone.env"]).run().await;
    assert!(failed.stderr.contains("cannot read gone.env"), "{failed:?}");
}

#[tokio::test]
async fn the_environment_wins_over_the_file_unless_it_is_empty() {
    let called = fixture("vault")
        .file(".env", "VAULT_NAME=usual")
        .file(
            "other.env",
            "VAULT_TOKEN=t\nVAULT_NAME=other\nVAULT_DOORS=2",
        )
        .env("VAULT_DOORS", "5")
        .env("VAULT_NAME", "")
        .args(["call", "describe_vault", "--env-file", "other.env"])
        .run()
        .await;
    assert_eq!(called.stdout, "other with 5 doors\n");
}

#[tokio::test]
async fn stdio_reads_no_env_file_and_disables_a_domain_with_no_settings() {
    let mut server = fixture("")
        .file(".env", "VAULT_TOKEN=t\nVAULT_NAME=n\nLAB_KEY=k")
        .stdio();
    assert!(text_of(&server.call("use_key", json!({})).await).contains("Set LAB_KEY"));
    let disabled = server.call("describe_vault", json!({})).await;
    assert!(
        text_of(&disabled).starts_with("TOOL_DISABLED")
            && text_of(&disabled).contains("VAULT_TOKEN")
    );
    assert_eq!(
        text_of(&server.call("echo_text", json!({ "text": "hi" })).await),
        "hi"
    );
}

#[tokio::test]
async fn stdio_fails_for_a_domain_that_is_named_or_half_set_up() {
    for program in [fixture("vault"), fixture("").env("VAULT_NAME", "n")] {
        let (messages, finished) = program.stdio().finish().await;
        assert!(messages.is_empty() && !finished.status.success());
        assert!(
            finished.stderr.contains("VAULT_TOKEN is not set"),
            "{finished:?}"
        );
    }
}

#[tokio::test]
async fn a_domain_can_disable_itself_and_say_why() {
    let server = fixture("safe").env("SAFE_LOCKED", "TRUE").http().await;
    let reply = server
        .call("/safe/mcp", "open_safe", json!({}))
        .send()
        .await;
    assert_eq!(
        reply.text(),
        "TOOL_DISABLED: `open_safe` is disabled. Set SAFE_LOCKED to false."
    );
}

#[tokio::test]
async fn a_secret_that_an_error_quotes_reaches_neither_the_client_nor_the_log() {
    let mut server = fixture("vault")
        .env("VAULT_TOKEN", TOKEN)
        .env("VAULT_NAME", "n")
        .stdio();
    for how in ["expected", "encoded", "internal", "panic"] {
        let reply = server.call("leak_token", json!({ "how": how })).await;
        assert!(
            reply["result"]["isError"] == true && !reply.to_string().contains("hunter2"),
            "{reply}"
        );
    }
    let (_, finished) = server.finish().await;
    assert!(
        finished.stderr.contains("token=[secret] failed") && !finished.stderr.contains(TOKEN),
        "{finished:?}"
    );
}

#[tokio::test]
async fn a_reference_that_nothing_filled_in_stops_the_server() {
    for line in [
        "MCP_API_KEYS=ada:${ADA_SECRET_OF_TODAY}",
        "MCP_API_KEYS=ada:$(ADA_SECRET_OF_TODAY)",
        "MCP_API_KEYS=ada:${{secrets.ada_secret}}",
        "VAULT_TOKEN=${input:token}",
        "VAULT_NAME=${HOME}/vault",
        "VAULT_NAME=${NAME:-usual}",
        "VAULT_NAME=${user_config.folder}/vault",
    ] {
        let file = format!("VAULT_TOKEN=t\nVAULT_NAME=n\nUNUSED=${{OTHER}}\n{line}");
        let failed = fixture("vault")
            .file(".env", file)
            .args(["check"])
            .run()
            .await;
        let name = line.split('=').next().unwrap();
        let why = format!("{name} refers to a variable");
        assert!(
            failed.stderr.contains(&why) && !failed.stderr.contains("UNUSED"),
            "{failed:?}"
        );
    }
    let file = "VAULT_TOKEN=pa$word$$\nVAULT_NAME=Hello ${name}";
    let called = fixture("vault")
        .file(".env", file)
        .args(["call", "describe_vault"]);
    assert_eq!(called.run().await.stdout, "Hello ${name} with 1 doors\n");
}

#[tokio::test]
async fn a_field_that_was_left_blank_is_unset() {
    let program = fixture("lab").env("LAB_KEY", "${user_config.key}");
    let mut server = program.env("MCP_MAX_DEPTH", "${user_config.depth}").stdio();
    assert!(text_of(&server.call("use_key", json!({})).await).contains("Set LAB_KEY"));
}

#[tokio::test]
async fn no_slip_turns_authentication_off() {
    let key = "ann:0123456789abcdef";
    for (file, why) in [
        (
            format!("MCP_API_KEY={key}"),
            "MCP_API_KEY is set, but the setting is named MCP_API_KEYS",
        ),
        (format!("MCP_APIKEYS={key}"), "named MCP_API_KEYS"),
        (
            format!("\u{200b}MCP_API_KEYS={key}"),
            r"\u{200b}MCP_API_KEYS is set",
        ),
        ("MCP_API_KEY_FILE=keys".to_owned(), "named MCP_API_KEYS"),
        (
            "MCP_OAUTH_ISSUER_URL=https://127.0.0.1".to_owned(),
            "named MCP_OAUTH_ISSUER",
        ),
        ("MCP_READONLY=true".to_owned(), "named MCP_READ_ONLY"),
        (
            format!("MCP_API_KEYS={key}\n\nMCP_API_KEYS="),
            "empties it on line 3",
        ),
        (
            format!("MCP_API_KEYS=\"\n{key}\n\"\nmcp_api_keys=''"),
            "empties it on line 4",
        ),
    ] {
        let failed = fixture("lab")
            .file(".env", file)
            .args(["check"])
            .run()
            .await;
        assert!(
            failed.stderr.contains(why) && !failed.stderr.contains(key),
            "{failed:?}"
        );
    }

    let keys = format!("bob:fedcba9876543210\r\n{key}\r\n");
    for file in [
        format!("A=1\n\u{feff}MCP_API_KEYS={key}\nMCP_API_KEY=of-a-client"),
        "MCP_API_KEYS_FILE=keys".to_owned(),
    ] {
        let server = fixture("lab")
            .file("keys", &keys)
            .file(".env", file)
            .http()
            .await;
        let call = server.call("/mcp", "echo_text", json!({ "text": "hi" }));
        assert_eq!(call.clone().send().await.status, 401);
        assert_eq!(call.bearer("0123456789abcdef").send().await.text(), "hi");
    }
}

#[tokio::test]
async fn an_entry_point_checks_only_the_settings_that_it_uses() {
    let program = fixture("lab").env("LOG_FORMAT", "pretty");
    let server = program.env("MCP_PORT", "tcp://10.0.0.1:80").http().await;
    server.process.logged("LOG_FORMAT must be").await;

    let program = fixture("lab").env("MCP_TRANSPORT", "sse").env("PORT", "x");
    let mut server = program.env("MCP_API_KEY", "of-a-client").stdio();
    assert_eq!(
        text_of(&server.call("echo_text", json!({ "text": "hi" })).await),
        "hi"
    );
    let failed = fixture("lab").env("MCP_TRANSPORT", "sse").run().await;
    assert!(
        failed.stderr.contains("MCP_TRANSPORT must be"),
        "{failed:?}"
    );

    let names = [
        "PORT",
        "MCP_PORT",
        "LOG_FORMAT",
        "MCP_TRANSPORT",
        "MCP_MAX_CONNECTIONS",
    ];
    let builder = Server::builder().without_environment().local_only();
    let builder = names
        .into_iter()
        .fold(builder, |builder, name| builder.setting(name, "x"));
    builder.router().await.map(drop).unwrap();
}

#[tokio::test]
async fn a_service_link_is_no_setting() {
    let link = "tcp://10.0.0.1:8200";
    let program = || {
        fixture("vault")
            .env("VAULT_TOKEN", "t")
            .env("VAULT_NAME", "n")
            .env("VAULT_PORT", link)
            .args(["check"])
    };
    let linked = program().env("VAULT_PORT_8200_TCP", link).run().await;
    assert!(linked.status.success(), "{linked:?}");
    assert!(program().run().await.stderr.contains("VAULT_PORT must be"));
}

#[tokio::test]
async fn a_misspelled_name_in_the_builder_is_an_error() {
    let builder = Server::builder().setting("MCP_MAX_DEPHT", "9");
    let error = builder.test_client().await.err().unwrap().to_string();
    assert!(
        error.contains(
            "MCP_MAX_DEPHT, which is not a setting of this server. Did you mean MCP_MAX_DEPTH?"
        ),
        "{error}"
    );
}
