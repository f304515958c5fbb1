//! The option `example`.

use serde_json::{Value, json};
use toolrack::{Builder, Ctx, Server, Tool, prelude::*};

#[mcp_domain]
struct Ephemeris;

#[mcp_tools]
impl Ephemeris {
    /// Finds entries.
    #[mcp_tool(
        read_only,
        example("When is the next
                 full moon?", query = "moon"),
        example("What did 1999 bring?", year = 1999),
        example("Say \"it\" all", query = "\"\\\n\u{1F375}", year = -44,
                extra = {"list": [true, null, 1.5, 18446744073709551615], "empty": {}})
    )]
    async fn find_entries(
        &self,
        query: Option<String>,
        year: Option<i32>,
        extra: Option<Value>,
    ) -> String {
        json!([query, year, extra]).to_string()
    }
}

fn ephemeris() -> Builder {
    let builder = Server::builder().without_environment();
    builder
        .domains(["ephemeris", "old"])
        .mount("old", Ephemeris)
}

#[tokio::test]
async fn each_example_is_published_once_in_the_description_also_by_a_mount() {
    let tools = ephemeris().test_client().await.unwrap().tools().await;
    let expected = r#"Finds entries.

Example: When is the next full moon? => {"query":"moon"}
Example: What did 1999 bring? => {"year":1999}
Example: Say "it" all => {"query":"\"\\\n🍵","year":-44,"extra":{"list":[true,null,1.5,18446744073709551615],"empty":{}}}"#;
    assert_eq!(tools.len(), 2);
    for tool in tools {
        assert_eq!(tool["description"], expected);
        assert_eq!(tool.to_string().matches("1999 bring").count(), 1);
    }
}

#[tokio::test]
async fn invalid_arguments_get_the_nearest_example() {
    let client = ephemeris().test_client().await.unwrap();
    for (arguments, example) in [
        (
            json!({ "year": "last" }),
            r#"What did 1999 bring? => {"year":1999}"#,
        ),
        (
            json!({ "text": "moon" }),
            r#"When is the next full moon? => {"query":"moon"}"#,
        ),
    ] {
        let result = client.call("old_find_entries", arguments).await;
        assert_eq!(result.error_code(), Some("INVALID_ARGUMENTS"));
        let hint = format!("\nHint: Example: {example}");
        assert!(result.text().ends_with(&hint), "{}", result.text());
    }
}

fn pay() -> Tool {
    #[derive(schemars::JsonSchema)]
    #[expect(dead_code)]
    struct Payment {
        #[schemars(range(max = 100))]
        euros: u32,
        note: Option<String>,
    }
    Tool::new("till", "pay_bill", "Pays.").arguments::<Payment>()
}

fn serving(tool: Tool) -> Builder {
    let tool = tool.handler(|_: Ctx, _: Value| async { Err::<(), _>(ToolError::bad_input("No.")) });
    Server::builder()
        .without_environment()
        .domains(["till"])
        .tool(tool)
}

#[tokio::test]
async fn another_error_gets_no_example() {
    let tool = pay().example("Pay five euros", json!({ "euros": 5 }));
    let client = serving(tool).test_client().await.unwrap();
    let result = client.call("pay_bill", json!({ "euros": 5 })).await;
    assert_eq!(result.text(), "BAD_INPUT: No.");
}

#[tokio::test]
async fn an_example_that_the_schema_refuses_stops_startup() {
    for (arguments, cause) in [
        (
            json!({ "euros": 101 }),
            "`euros`: expected an integer from 0 to 100, got 101",
        ),
        (json!({}), "`euros`: required but missing"),
        (json!({ "euros": 5, "tip": 1 }), "unknown argument `tip`"),
        // A call would be repaired or accepted, but an example must not teach these.
        (json!({ "euros": "5" }), "`euros`: expected an integer"),
        (
            json!({ "euros": 5, "note": null }),
            "`note`: expected a string",
        ),
        (json!([5]), "the whole value: expected an object"),
    ] {
        let started = serving(pay().example("Pay up", arguments))
            .test_client()
            .await;
        let error = started.err().expect(cause).to_string();
        for part in [
            "tool `pay_bill`",
            "examples.rs:",
            r#"its example "Pay up""#,
            cause,
        ] {
            assert!(error.contains(part), "{part} is not in: {error}");
        }
    }
    let blank = serving(pay().example(" ", json!({ "euros": 5 })))
        .test_client()
        .await;
    assert!(blank.err().unwrap().to_string().contains("needs a request"));
}

#[cfg(feature = "tasks")]
#[tokio::test]
async fn an_idempotency_key_is_named_but_gets_no_value_to_copy() {
    let tool = pay()
        .at_most_once()
        .example("Pay up", json!({ "euros": 5 }));
    let tools = serving(tool).test_client().await.unwrap().tools().await;
    let expected = "Pays.\n\nExample: Pay up => {\"euros\":5} plus `idempotency_key`";
    assert_eq!(tools[0]["description"], expected);
}

#[cfg(feature = "cli")]
mod commands {
    use std::{env, process::Command};

    use super::*;

    /// The command line changes its process, so it cannot run among the other tests.
    #[tokio::test]
    #[ignore = "`run` starts it as a program"]
    async fn program() {
        if let (Ok(request), Ok(words)) = (env::var("EXAMPLE_REQUEST"), env::var("EXAMPLE_COMMAND"))
        {
            let tool = pay().example(request, json!({ "euros": 5, "note": "a|`b" }));
            serving(tool).run_cli_from(words.split('\t')).await;
        }
    }

    fn run(request: &str, words: &[&str]) -> String {
        let output = Command::new(env::current_exe().unwrap())
            .args([
                "--exact",
                "examples::commands::program",
                "--ignored",
                "--nocapture",
            ])
            .env("EXAMPLE_REQUEST", request)
            .env("EXAMPLE_COMMAND", format!("till\t{}", words.join("\t")))
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    #[test]
    fn docs_show_an_example_once_in_a_table() {
        let page = run("Pay <b>up", &["docs"]);
        let row = r#"| Pay &lt;b>up | `{"euros":5,"note":"a\|\u0060b"}` |"#;
        assert!(page.contains(row) && !page.contains("Example:"), "{page}");
    }

    #[test]
    fn a_changed_example_does_not_change_the_contract() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("contract.json").display().to_string();
        run("Pay up", &["contract", "write", &file]);
        let report = run("Settle the bill", &["contract", "check", &file]);
        assert!(report.contains("No changes."), "{report}");
    }
}
