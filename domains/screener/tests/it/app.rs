//! The HTML that the app shows.

use serde_json::json;

use crate::fixture::{ACME_Q2, Data};

async fn rendered(report: &str) -> String {
    let data = Data::new();
    data.put(ACME_Q2, report);
    let arguments = json!({"slug": "acme-tools", "period": "quarterly", "id": "Q2"});
    let client = data.folder_client().await;
    let result = client.call("render_stock_report", arguments).await;
    assert!(!result.is_error(), "{}", result.text());
    result.text().replace('\n', "")
}

#[tokio::test]
async fn figures_keep_their_order_and_digits_in_tables() {
    let html = rendered(
        r#"{"net_sales": {"2026": 12345678901234567890.10, "2025": 1.50},
            "plants": [{"town": "Oslo"}, {"staff": 7, "town": "Lima"}]}"#,
    )
    .await;
    for part in [
        "<h1>Acme Tools Ltd: Q2</h1><h2>Net sales</h2><table>",
        "<tr><td>2026</td><td>12345678901234567890.10</td></tr><tr><td>2025</td><td>1.50</td></tr>",
        "<th>Town</th><th>Staff</th>",
        "<tr><td>Oslo</td><td></td></tr><tr><td>Lima</td><td>7</td></tr>",
    ] {
        assert!(html.contains(part), "{part} is not in {html}");
    }
}

#[tokio::test]
async fn markdown_gives_headings_and_tables_but_no_markup_of_its_own() {
    let markdown =
        "# Risks\n\n|a|\n|-|\n|<b>|\n\n<script>x</script>\n\n[see](javascript:x) ![](//x/y.png)";
    let report = json!({"<i>": "<img src=x>", "<u>": ["<a>"], "outlook_md": markdown});
    let html = rendered(&report.to_string()).await;
    assert!(
        html.contains("<h2>Outlook</h2><h3>Risks</h3><table>"),
        "{html}"
    );
    assert!(html.contains("see (javascript:x)"), "{html}");
    for tag in ["<i", "<u>", "<a", "<b", "<script"] {
        assert!(!html.contains(tag), "{tag} is in {html}");
    }
}

#[tokio::test]
async fn what_is_nested_too_deeply_stays_json() {
    let html = rendered(&format!("{}1{}", "[".repeat(100), "]".repeat(100))).await;
    assert_eq!(html.matches("<ul>").count(), 7);
    assert!(html.contains("[[[1]]]"));
}
