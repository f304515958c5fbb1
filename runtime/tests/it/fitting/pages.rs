use serde::Deserialize;
use serde_json::{Value, json};
use toolrack::{Ctx, CursorPage, Page, Paging};

use super::*;

/// Of many lengths, each short enough to fit.
fn rows() -> Vec<String> {
    (0..130)
        .map(|n| format!("{n} {}", "é\"".repeat(n * 7 % 40)))
        .collect()
}

#[derive(Deserialize)]
struct After {
    after: Option<String>,
}

fn paged(rows: fn() -> Vec<String>) -> Builder {
    let by_offset = (tool("by_offset").max_result(BUDGET).arguments::<Paging>())
        .handler(move |_: Ctx, paging: Paging| async move { paging.page_of(rows()) });
    let top = (tool("top").max_result(BUDGET))
        .handler(move |_: Ctx, _: Value| async move { Page::of(rows(), 50, 10) });
    let by_cursor =
        tool("by_cursor")
            .max_result(BUDGET)
            .handler(move |_: Ctx, from: After| async move {
                let all = rows();
                let is_last = |row: &String| row.split(' ').next() == from.after.as_deref();
                let start = all.iter().position(is_last).map_or(0, |at| at + 1);
                CursorPage::of(all.into_iter().skip(start), 50, |row| {
                    row.split(' ').next().unwrap().into()
                })
            });
    builder().tool(by_offset).tool(top).tool(by_cursor)
}

async fn by_offset(client: &TestClient) -> Vec<Page<String>> {
    let (mut pages, mut offset) = (Vec::new(), 0);
    loop {
        let result = client
            .call("by_offset", json!({ "limit": 100, "offset": offset }))
            .await;
        let page: Page<String> = result.json();
        assert!(length(result.raw()) <= BUDGET || page.items.len() == 1);
        let has_more = page.has_more;
        offset = page.offset + page.limit;
        pages.push(page);
        if !has_more {
            return pages;
        }
    }
}

async fn by_cursor(client: &TestClient) -> Vec<CursorPage<String>> {
    let (mut pages, mut after) = (Vec::new(), None);
    loop {
        let page: CursorPage<String> = client
            .call("by_cursor", json!({ "after": after }))
            .await
            .json();
        after = page.next_cursor.clone();
        pages.push(page);
        if after.is_none() {
            return pages;
        }
    }
}

#[cfg(feature = "http")]
#[tokio::test]
async fn offset_plus_limit_leads_to_every_item_once_without_a_store() {
    let pages = by_offset(&without_a_store(paged(rows)).await).await;
    assert!(pages.len() > 2 && pages.iter().all(|page| page.total == 130));
    assert_eq!(
        pages
            .into_iter()
            .flat_map(|page| page.items)
            .collect::<Vec<_>>(),
        rows()
    );
}

#[tokio::test]
async fn the_cursors_lead_to_every_item_once() {
    let client = paged(rows).test_client().await.unwrap();
    let pages = by_cursor(&client).await;
    assert!(
        pages
            .iter()
            .all(|page| json!(page).to_string().chars().count() <= BUDGET)
    );
    let read = client
        .call("read_result", json!({ "handle": pages[0].next_cursor }))
        .await;
    assert_eq!(read.json::<CursorPage<String>>(), pages[1]);
    assert_eq!(
        pages
            .into_iter()
            .flat_map(|page| page.items)
            .collect::<Vec<_>>(),
        rows()
    );
}

#[cfg(feature = "http")]
#[tokio::test]
async fn without_a_store_a_cursors_page_stays_whole() {
    let whole = by_cursor(&without_a_store(paged(rows)).await).await;
    assert_eq!(
        whole
            .iter()
            .map(|page| page.items.len())
            .collect::<Vec<_>>(),
        [50, 50, 30]
    );
}

#[tokio::test]
async fn a_tool_without_an_offset_goes_on_through_a_handle() {
    let client = paged(rows).test_client().await.unwrap();
    let (first, mut items) = (client.call("top", json!({})).await, Vec::new());
    for part in parts_from(&client, first.raw(), BUDGET).await {
        let page = Page::<String>::deserialize(&part["structuredContent"]).unwrap();
        assert_eq!(texts(&part), [json!(page).to_string()]);
        assert_eq!(
            (page.offset as usize, page.has_more),
            (10 + items.len(), true)
        );
        items.extend(page.items);
    }
    assert_eq!(items, rows()[10..60]);
}

#[cfg(feature = "http")]
#[tokio::test]
async fn without_a_store_a_tool_without_an_offset_has_no_handle() {
    let alone = without_a_store(paged(rows))
        .await
        .call("top", json!({}))
        .await;
    let left = 50 - alone.json::<Page<String>>().items.len();
    assert!(
        alone.text().contains(&format!("items left out: {left}.")),
        "{alone:?}"
    );
}

#[tokio::test]
async fn an_item_above_the_budget_comes_whole_and_alone() {
    let rows = || vec!["1".to_owned(), "2 ".repeat(BUDGET), "3".to_owned()];
    let client = paged(rows).test_client().await.unwrap();
    let alone: Vec<_> = rows().into_iter().map(|row| vec![row]).collect();
    let pages = by_offset(&client).await.into_iter();
    assert_eq!(pages.map(|page| page.items).collect::<Vec<_>>(), alone);
    let pages = by_cursor(&client).await.into_iter();
    assert_eq!(pages.map(|page| page.items).collect::<Vec<_>>(), alone);
}
