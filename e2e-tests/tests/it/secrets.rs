//! Secrets in files, and the redactor that domains get.

use toolrack_e2e_tests::Program;

use crate::fixture;

fn vault() -> Program {
    fixture("vault").env("VAULT_NAME", "n")
}

async fn redacted(program: Program, text: &str) -> String {
    let text = format!("text={text}");
    let called = program.args(["call", "redact_text", &text]).run().await;
    assert!(called.status.success(), "{called:?}");
    called.stdout.trim_end().to_owned()
}

#[tokio::test]
async fn the_redactor_knows_every_secret_and_each_part_of_one() {
    let program = vault()
        .file("token", "from/a \"file\"\n")
        .env("VAULT_TOKEN_FILE", "token")
        .env(
            "MCP_API_KEYS",
            "ann:first-key-0123456789:lobby:write, bob:first-key-0123456789-and-more",
        )
        .env("MCP_STATE_KEY", "0123456789abcdef0123456789abcdef")
        .env("MCP_SECOND_STATE_KEY", "fedcba9876543210fedcba9876543210")
        .env(
            "OTEL_EXPORTER_OTLP_HEADERS",
            "a=b,authorization=Bearer%20collector-token",
        )
        .env(
            "SAFE_DATABASE_URL",
            "postgres://safe:p%40ssphrase@127.0.0.1/db?sslmode=verify-full&sslpassword=for-the-key&passwd=by-another-name",
        )
        .env("SOME_PROXY", "http://someone:pw@127.0.0.1:1");
    let secrets = [
        "from/a \"file\"",
        "from%2Fa+%22file%22",
        "from%2Fa%20%22file%22",
        r#"from\/a \"file\""#,
        "first-key-0123456789",
        "first-key-0123456789-and-more",
        "0123456789abcdef0123456789abcdef",
        "fedcba9876543210fedcba9876543210",
        "collector-token",
        "p@ssphrase",
        "p%40ssphrase",
        "for-the-key",
        "by-another-name",
        "someone:pw",
    ];
    let harmless = "lobby:write verify-full pw";
    assert_eq!(
        redacted(program, &format!("{} {harmless}", secrets.join(" "))).await,
        "[secret] ".repeat(secrets.len()) + harmless
    );
}

#[tokio::test]
async fn a_secret_file_reads_the_same_however_it_is_saved() {
    let secret = "pa$$ ${word} #1";
    let utf16 = format!("\u{feff}{secret}\r\n");
    for contents in [
        secret.as_bytes().to_vec(),
        format!("\u{feff}{secret}\r\n\r\n").into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        let program = vault()
            .file("token", contents)
            .env("VAULT_TOKEN_FILE", "token");
        assert_eq!(
            redacted(program, &format!("<{secret}>")).await,
            "<[secret]>"
        );
    }
}

#[tokio::test]
async fn a_secret_file_that_gives_no_secret_stops_only_those_who_read_it() {
    let pointing_at = |path| vault().file("empty", "\n").env("VAULT_TOKEN_FILE", path);
    for (program, why) in [
        (
            pointing_at("hunter2"),
            "cannot read the file that VAULT_TOKEN_FILE names",
        ),
        (pointing_at("empty"), "VAULT_TOKEN_FILE names an empty file"),
        (pointing_at("empty").env("VAULT_TOKEN", "t"), "are both set"),
    ] {
        let failed = program.args(["check"]).run().await;
        assert!(failed.stderr.contains(why), "{failed:?}");
        assert!(!failed.stderr.contains("hunter2") && !failed.stderr.contains("not set"));
    }
    let other = pointing_at("gone").args(["check", "--domains", "lab"]);
    assert!(other.run().await.status.success());
}

#[tokio::test]
async fn a_domain_knows_the_settings_file() {
    let call = ["call", "get_settings_file"];
    let without = vault().env("VAULT_TOKEN", "t").args(call).run().await;
    assert_eq!(without.stdout, "none\n");
    let with = vault().file(".env", "VAULT_TOKEN=t").args(call).run().await;
    let path = std::path::Path::new(with.stdout.trim_end());
    assert!(path.is_absolute() && path.ends_with(".env"), "{with:?}");
}
