use serde_json::{Value, json};
use toolrack::{Call, Content, Ctx, Image, Json, Next, Output, Resource, ToolError};

use super::*;

#[tokio::test]
async fn text_is_cut_between_lines_and_says_how_much_is_left() {
    let client = with_echo().test_client().await.unwrap();
    let text = lines(100);
    let first = client.call("echo", json!({ "text": text })).await;
    let [start, notice] = texts(first.raw())[..] else {
        panic!("{first:?}");
    };
    let left = text.len() - start.len();
    assert!(
        notice.contains(&format!("characters left: {left}.")),
        "{notice}"
    );
    let parts = parts_from(&client, first.raw(), BUDGET).await;
    let pieces: Vec<_> = parts.iter().flat_map(texts).collect();
    assert!(pieces.iter().all(|piece| piece.ends_with(".\n")));
    assert_eq!(pieces.concat(), text);
}

#[tokio::test]
async fn characters_count_and_not_bytes() {
    let client = with_echo().test_client().await.unwrap();
    for (count, is_cut) in [(BUDGET, false), (BUDGET + 1, true)] {
        let result = client
            .call("echo", json!({ "text": "語".repeat(count) }))
            .await;
        assert_eq!(handle_in(result.raw()).is_some(), is_cut);
    }
}

#[tokio::test]
async fn the_parts_of_any_blocks_join_to_the_whole() {
    const BITS: [&str; 9] = ["a", "word ", "é", "語", "😀", "\r\n", "\n", "\r", "\"\\"];
    let mut random = fastrand::Rng::with_seed(20);
    for budget in [500, 501, 777, 4000] {
        let blocks = tool("blocks")
            .max_result(budget)
            .handler(|_: Ctx, given: Value| async move {
                let given = given["texts"].as_array().unwrap().iter();
                given
                    .map(|text| text.as_str().unwrap().into())
                    .collect::<Vec<Content>>()
            });
        let client = builder().tool(blocks).test_client().await.unwrap();
        for _ in 0..40 {
            // Without the last kinds, lines are longer than a part.
            let (kinds, longest) = (random.usize(1..=BITS.len()), random.usize(1..1500));
            let given: Vec<String> = (0..random.usize(1..6))
                .map(|_| {
                    (0..random.usize(..longest))
                        .map(|_| BITS[random.usize(..kinds)])
                        .collect()
                })
                .collect();
            let first = client.call("blocks", json!({ "texts": given })).await;
            assert_eq!(
                whole_from(&client, first.raw(), budget).await,
                given.concat()
            );
        }
    }
}

#[tokio::test]
async fn a_long_line_fills_its_parts_and_keeps_its_line_break_whole() {
    let client = with_echo().test_client().await.unwrap();
    for long in 330..350 {
        let text = format!("Title\r\n{}", format!("{}\r\n", "x".repeat(long)).repeat(4));
        let first = client.call("echo", json!({ "text": text })).await;
        let parts = parts_from(&client, first.raw(), BUDGET).await;
        assert!(
            parts
                .iter()
                .flat_map(texts)
                .all(|piece| !piece.ends_with('\r'))
        );
    }
    let text = format!("Title\n{}", "x".repeat(5000));
    let first = client.call("echo", json!({ "text": text })).await;
    assert!(texts(first.raw())[0].len() > BUDGET / 2);
}

#[tokio::test]
async fn what_is_not_text_comes_with_the_first_part() {
    let mixed = tool("mixed")
        .max_result(BUDGET)
        .handler(|_: Ctx, _: Value| async {
            let (note, image) = (
                Resource::text("note://a", lines(50)),
                Image::new([7; 2000], "image/png"),
            );
            vec![Content::from("Look:"), note.into(), image.into()]
        });
    let client = builder().tool(mixed).test_client().await.unwrap();
    let first = client.call("mixed", json!({})).await;
    let kinds: Vec<_> = (0..4)
        .map(|at| &first.raw()["content"][at]["type"])
        .collect();
    assert_eq!(kinds, ["text", "resource", "image", "text"]);
    let whole = whole_from(&client, first.raw(), BUDGET).await;
    assert_eq!(whole, format!("Look:{}", lines(50)));
}

#[tokio::test]
async fn a_relayed_result_is_cut_after_the_middleware_and_keeps_its_structured_content() {
    let relay = |call: Call, next: Next| async move {
        if call.name() != "echo" {
            return next.run().await;
        }
        let content = json!([{ "type": "text", "text": lines(80) }]);
        let result = json!({ "content": content, "structuredContent": { "lines": 80 } });
        Ok(Output::verbatim(result.as_object().unwrap().clone()))
    };
    let client = with_echo().middleware(relay).test_client().await.unwrap();
    let first = client.call("echo", json!({})).await;
    assert_eq!(first.raw()["structuredContent"], json!({ "lines": 80 }));
    assert_eq!(whole_from(&client, first.raw(), BUDGET).await, lines(80));
}

#[tokio::test]
async fn a_long_error_is_cut_and_stays_an_error() {
    let fail = (tool("fail").max_result(BUDGET))
        .handler(|_: Ctx, _: Value| async { Err::<(), _>(ToolError::not_found(lines(40))) });
    let client = builder().tool(fail).test_client().await.unwrap();
    let first = client.call("fail", json!({})).await;
    assert_eq!(first.error_code(), Some("NOT_FOUND"));
    assert!(length(first.raw()) <= BUDGET);
    let next = client
        .call("read_result", handle_in(first.raw()).unwrap())
        .await;
    assert!(next.text().starts_with("This is line"), "{next:?}");
}

#[tokio::test]
async fn json_is_never_cut() {
    let data =
        (tool("data").max_result(BUDGET)).handler(|_: Ctx, _: Value| async { Json(vec![7; 900]) });
    let client = builder().tool(data).test_client().await.unwrap();
    assert_eq!(
        client.call("data", json!({})).await.json::<Vec<u8>>(),
        [7; 900]
    );
}

#[tokio::test]
async fn the_smaller_of_the_setting_and_the_option_applies() {
    let server = (with_echo().setting("MCP_MAX_RESULT_CHARS", "1000"))
        .tool(echoing(tool("usual")))
        .tool(echoing(tool("lavish").max_result(9000)));
    let client = server.test_client().await.unwrap();
    for (name, budget) in [("echo", BUDGET), ("usual", 1000), ("lavish", 1000)] {
        let first = client.call(name, json!({ "text": lines(200) })).await;
        assert!(length(first.raw()) > budget * 3 / 4);
        assert_eq!(whole_from(&client, first.raw(), budget).await, lines(200));
    }
}

#[cfg(feature = "http")]
#[tokio::test]
async fn without_room_in_a_store_it_says_how_much_was_left_out() {
    let full = with_echo().setting("MCP_MAX_STORED_BYTES_PER_CALLER", "400000");
    let full = full.test_client().await.unwrap();
    let text = lines(30_000);
    for client in [&without_a_store(with_echo()).await, &full] {
        let result = client.call("echo", json!({ "text": text })).await;
        let [start, notice] = texts(result.raw())[..] else {
            panic!("{result:?}");
        };
        let left = text.len() - start.len();
        assert!(notice.contains(&format!("left out: {left}.")), "{notice}");
        assert!(length(result.raw()) <= BUDGET && text.starts_with(start));
    }
    // What was stored before the room ran out has been erased.
    let smaller = full.call("echo", json!({ "text": lines(9_000) })).await;
    assert!(handle_in(smaller.raw()).is_some());
}
