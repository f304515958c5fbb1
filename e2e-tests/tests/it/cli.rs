//! `list`, `call` and `check`.

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use toolrack_e2e_tests::Finished;

use crate::fixture;

#[tokio::test]
async fn list_needs_no_settings_and_covers_disabled_tools() {
    let table = fixture("lab,vault").args(["list"]).run().await;
    assert!(table.status.success(), "{table:?}");
    let row = |name| {
        table
            .stdout
            .lines()
            .find(|row| row.contains(name))
            .unwrap()
            .split_whitespace()
            // The tool's cost.
            .filter(|word| word.parse::<u32>().is_err())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        row("describe_vault"),
        "vault describe_vault Says how the vault is set up."
    );
    assert_eq!(row("use_key"), "lab use_key Needs a key. (needs LAB_KEY)");

    let json = fixture("vault").args(["list", "--json"]).run().await;
    let json: Value = serde_json::from_str(&json.stdout).unwrap();
    assert_eq!(json["tools"][0]["name"], "describe_vault");
    assert_eq!(json["tools"][2]["inputSchema"]["required"][0], "how");
}

#[tokio::test]
async fn call_prints_the_text_as_given_and_starts_only_its_own_domain() {
    let called = fixture("lab,vault")
        .args(["call", "echo_text", "text=007 = \"x\"\n  y"])
        .run()
        .await;
    assert!(called.status.success(), "{called:?}");
    assert_eq!(
        (called.stdout.as_str(), called.stderr.as_str()),
        ("007 = \"x\"\n  y\n", "")
    );
}

#[tokio::test]
async fn call_prints_a_results_data_once() {
    let program = fixture("lab").env("FIXTURE_MAIN", "tuple tool");
    let tuple = program.args(["call", "sum_views"]).run().await;
    let both = format!(
        "Very many.\n{}\n",
        format_args!(r#"{{"result":{}}}"#, u128::MAX)
    );
    assert_eq!(tuple.stdout, both, "{tuple:?}");
    let typed = fixture("lab").args(["call", "count_numbers", "numbers=[1]"]);
    assert_eq!(typed.run().await.stdout, "{\"result\":1}\n");
}

#[tokio::test]
async fn call_takes_pairs_json_and_stdin() {
    for arguments in ["numbers=[1,2,3]", r#"{"numbers":[1,2,3]}"#] {
        let called = fixture("lab")
            .args(["call", "count_numbers", arguments, "ms=1"])
            .run()
            .await;
        assert_eq!(called.stdout, "{\"result\":3}\n");
    }
    let mut process = fixture("lab").args(["call", "echo_text", "-"]).spawn();
    let stdin = process.child.stdin.as_mut().unwrap();
    stdin
        .write_all("\u{feff}{\"text\": \"piped\"}\r\n".as_bytes())
        .await
        .unwrap();
    assert_eq!(process.finish().await.stdout, "piped\n");
}

#[tokio::test]
async fn call_fails_with_the_reason() {
    for (arguments, reason) in [
        (&["echo_text"][..], "INVALID_ARGUMENTS"),
        (&["use_key"], "LAB_KEY"),
        (&["echo_txt"], "Did you mean `echo_text`?"),
        (
            &["echo_text", "text"],
            "neither key=value nor a JSON object",
        ),
        (&["echo_text", "text=a", "text=b"], "given twice"),
        (&["describe_vault"], "VAULT_TOKEN is not set"),
    ] {
        let called = fixture("lab,vault")
            .args(["call"])
            .args(arguments)
            .run()
            .await;
        assert_eq!(called.status.code(), Some(1), "{called:?}");
        assert!(
            format!("{}{}", called.stdout, called.stderr).contains(reason),
            "{called:?}"
        );
    }
}

#[tokio::test]
async fn check_tries_each_store() {
    let check = |name| {
        fixture("lab,vault")
            .env("VAULT_TOKEN", "t")
            .env("VAULT_NAME", name)
            .args(["check"])
            .run()
    };
    let healthy = check("main").await;
    assert!(
        healthy.status.success() && healthy.stdout.contains("vault: ok, 4 tools"),
        "{healthy:?}"
    );
    assert!(healthy.stdout.contains("use_key is disabled. Set LAB_KEY"));

    let jammed = check("jammed").await;
    assert!(
        !jammed.status.success() && jammed.stdout.contains("vault: FAILED. STORAGE_FAULT"),
        "{jammed:?}"
    );
}

async fn call_wiki(words: &str) -> Finished {
    let program = fixture("wiki")
        .env("LOG_FORMAT", "json")
        .env("RUST_LOG", "info");
    program.args(["call"]).args(words.split(' ')).run().await
}

#[tokio::test]
async fn call_as_has_only_what_it_is_given_and_is_logged_as_such() {
    let local = call_wiki("describe_reader").await;
    assert!(local.stdout.ends_with("impersonated: false\n"), "{local:?}");
    assert!(!local.stderr.contains("impersonated"), "{local:?}");

    let bare = call_wiki("describe_reader --as user:7").await;
    assert_eq!(
        bare.stdout,
        "Caller { id: Some(\"user:7\"), tenant: None, scopes: Some([]), .. }, impersonated: true\n"
    );
    assert!(
        bare.stderr
            .contains(r#""caller":"user:7","impersonated":true"#),
        "{bare:?}"
    );
    let warning = bare.stderr.lines().find(|line| line.contains("WARN"));
    assert!(
        warning.is_some_and(|line| line.contains("user:7")),
        "{bare:?}"
    );

    let full =
        call_wiki("describe_reader --as oauth:a:b --tenant acme --scope a --scope b:*").await;
    let wanted = r#"id: Some("oauth:a:b"), tenant: Some("acme"), scopes: Some(["a", "b:*"])"#;
    assert!(full.stdout.contains(wanted), "{full:?}");

    let refused = call_wiki("search_pages query=tea --as user:7").await;
    assert!(
        !refused.status.success() && refused.stderr.contains("wiki:read"),
        "{refused:?}"
    );
    let allowed = call_wiki("search_pages query=tea --as user:7 --scope wiki:read").await;
    assert!(allowed.status.success(), "{allowed:?}");
}

#[tokio::test]
async fn call_as_takes_only_a_whole_id() {
    for (words, why) in [
        ("--as 7", "such as user:7"),
        ("--as local", "such as user:7"),
        ("--as user:", "such as user:7"),
        (r#"--as ["user:7","acme"]"#, "such as user:7"),
        ("--as user:7 --tenant=", "--tenant is empty"),
        ("--tenant acme", "--as <ID>"),
        ("--scope wiki:read", "--as <ID>"),
    ] {
        let called = call_wiki(&format!("describe_reader {words}")).await;
        assert!(
            called.stdout.is_empty() && called.stderr.contains(why),
            "{called:?}"
        );
    }
}
