//! The example with a provider, a webhook, a command and an audit, through its command line.

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use toolrack_e2e_tests::Program;

fn office(database: &TempDir) -> Program {
    let report = |name, sql| json!({ "name": name, "description": "Counts.", "sql": sql });
    let reports = json!([
        report("count_orders", "SELECT count(*) FROM orders"),
        report(
            "count_audited",
            "SELECT count(*) FROM audit WHERE caller = 'local' AND tool || outcome IN ('count_ordersok', 'no_suchrefused: unknown')"
        ),
    ]);
    let url = format!("sqlite://{}/office.db?mode=rwc", database.path().display());
    let program = Program::new(env!("CARGO_BIN_EXE_back_office")).env("OFFICE_DATABASE", url);
    program.file("reports.json", reports.to_string())
}

#[cfg(unix)]
#[tokio::test]
async fn it_migrates_takes_a_webhook_serves_its_reports_and_audits_them() {
    let database = TempDir::new().unwrap();
    let migrated = office(&database).args(["migrate"]).run().await;
    assert!(migrated.status.success(), "{migrated:?}");

    let server = office(&database).http().await;
    assert_eq!(
        server
            .bare(Method::POST, "/orders")
            .body("kettle")
            .send()
            .await
            .status,
        204
    );
    let counted = server
        .call("/office/mcp", "count_orders", json!({}))
        .send()
        .await;
    assert_eq!(counted.text(), r#"{"result":1}"#);
    assert!(
        server
            .get("/metrics")
            .send()
            .await
            .body
            .contains(r#"tool="count_orders""#)
    );
    server.call("/mcp", "no_such", json!({})).send().await;
    server.process.signal("TERM");
    assert!(server.process.finish().await.status.success());

    let audited = office(&database)
        .args(["call", "count_audited"])
        .run()
        .await;
    assert_eq!(audited.stdout.trim(), r#"{"result":2}"#, "{audited:?}");
}

#[tokio::test]
async fn a_command_that_lacks_its_domain_fails_and_says_what_to_set() {
    let database = TempDir::new().unwrap();
    let failed = office(&database)
        .env("OFFICE_DATABASE", "")
        .args(["migrate"])
        .run()
        .await;
    assert!(
        !failed.status.success() && failed.stderr.contains("OFFICE_DATABASE is not set"),
        "{failed:?}"
    );
}

#[tokio::test]
async fn the_authors_commands_cover_a_provider_and_never_take_its_tools_for_removed() {
    let folder = TempDir::new().unwrap();
    for command in ["list", "docs"] {
        let printed = office(&folder).args([command]).run().await;
        assert!(printed.stdout.contains("count_orders"), "{printed:?}");
    }
    let badly_named = json!([{ "name": "orders_total", "description": "Counts.", "sql": "" }]);
    let linted = office(&folder)
        .file("reports.json", badly_named.to_string())
        .args(["lint"])
        .run()
        .await;
    assert!(
        linted.stdout.contains("back_office.rs:") && linted.stdout.contains("[verb]"),
        "{linted:?}"
    );

    let file = folder.path().join("contract.json");
    let contract = |action: &str| office(&folder).args(["contract", action]).args([&file]);
    assert!(contract("write").run().await.status.success());
    for action in ["check", "write"] {
        let unlisted = contract(action).file("reports.json", "broken").run().await;
        assert!(
            unlisted.status.success() && unlisted.stderr.contains("`Reports`"),
            "{unlisted:?}"
        );
    }
    let written: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    assert_eq!(written["contract_version"], 2);
    assert_eq!(written["tools"]["count_orders"]["provider"], "Reports");
    let emptied = contract("check").file("reports.json", "[]").run().await;
    assert!(
        !emptied.status.success() && emptied.stdout.contains("removed"),
        "{emptied:?}"
    );
}

#[tokio::test]
async fn writing_one_domains_contract_keeps_the_others() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("contract.json");
    let contract = |domains, action| {
        crate::fixture(domains)
            .args(["contract", action])
            .args([&file])
            .run()
    };
    contract("lobby,kitchen", "write").await;
    let before = std::fs::read_to_string(&file).unwrap();
    assert!(contract("kitchen", "write").await.status.success());
    assert_eq!(std::fs::read_to_string(&file).unwrap(), before);
    assert_eq!(contract("kitchen", "check").await.stdout, "No changes.\n");
    assert!(before.contains("name_visitor") && before.contains(r#""contract_version": 1"#));
}
