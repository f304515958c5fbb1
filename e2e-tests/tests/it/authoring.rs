//! `lint` and `docs`.

use crate::fixture;

#[tokio::test]
async fn lint_fails_on_a_disabled_tool_until_its_verb_is_known() {
    let failed = fixture("shop").args(["lint"]).run().await;
    assert!(!failed.status.success());
    let first = failed.stdout.lines().next().unwrap();
    assert!(
        first.contains("shop.rs:") && first.contains("[verb] tool `shutter_shop`"),
        "{first}"
    );

    let passed = fixture("shop")
        .args(["lint", "--verb", "shutter"])
        .run()
        .await;
    assert!(passed.status.success(), "{passed:?}");
    assert!(
        passed.stdout.contains("shop: 2 tools, about "),
        "{passed:?}"
    );
}

#[tokio::test]
async fn docs_cover_every_function_argument_and_setting() {
    let page = fixture("shop,vault").args(["docs"]).run().await.stdout;
    for line in [
        "Read-only. Needs the scope `shop:read`. Times out after 60s.",
        "| `limit` | an integer from 1 to 50 | `10` | The most to return. |",
        r"| `like[].item` | a string | required | Such as &lt;b>tea&lt;/b> \| `Vec<u8>`. |",
        "| `result[].note` | a string, or null |",
        "[DEPRECATED] use list_orders",
        "Disabled without `SHOP_KEY`.",
        "### Prompt `greet_customer`",
        "At `shop://receipts/{id}`",
        "| `VAULT_",
        "| `MCP_MAX_DEPTH` | `128` |",
    ] {
        assert!(
            page.lines().any(|other| other.starts_with(line)),
            "{line}\n{page}"
        );
    }
}

#[tokio::test]
async fn an_unlisted_tool_is_shown_to_its_author_and_costs_a_model_nothing() {
    for (command, expected) in [
        ("list", "Searches. (unlisted)"),
        ("docs", "Is not listed, but can be called."),
        ("docs", "[`shop.old_search`](#tool-shopold_search)"),
        ("lint", "shop: 2 tools, about "),
    ] {
        let program = fixture("shop").env("FIXTURE_MAIN", "unlisted tool");
        let printed = program.args([command]).run().await;
        assert!(printed.stdout.contains(expected), "{printed:?}");
    }
}
