//! Each shape of result, held to its published schema by a validator that is not ours.

use std::collections::BTreeSet;

use super::*;

/// Checks the choices and that every subset of them fits the schema, and returns the result for `keys`.
async fn narrowed(tool: Definition, choices: &[&str], keys: &[&str]) -> Value {
    let client = serving(tool).test_client().await.unwrap();
    let listed = client.tools().await.remove(0);
    assert_eq!(
        listed["inputSchema"]["properties"]["fields"]["items"]["enum"],
        json!(choices)
    );
    let schema = &listed["outputSchema"];
    let validator = jsonschema::validator_for(schema).unwrap();
    for subset in 0..1_u32 << choices.len() {
        let chosen = choices
            .iter()
            .enumerate()
            .filter(|(bit, _)| subset >> bit & 1 == 1);
        let chosen: Vec<_> = chosen.map(|(_, key)| key).collect();
        let result = client.call("get_books", json!({ "fields": chosen })).await;
        let data = &result.raw()["structuredContent"];
        assert!(validator.is_valid(data), "{} breaks {schema}", result.raw());
    }
    client
        .call("get_books", json!({ "fields": keys }))
        .await
        .raw()
        .clone()
}

async fn data(tool: Definition, choices: &[&str], keys: &[&str]) -> Value {
    narrowed(tool, choices, keys).await["structuredContent"].take()
}

async fn ids_of<R: ToolOutput + Clone + Send + Sync + 'static>(result: R) -> Value {
    data(
        returning(tool(), result),
        &["id", "title", "blurb"],
        &["id"],
    )
    .await
}

#[tokio::test]
async fn objects_lists_options_and_pages() {
    let one = json!({ "id": 1 });
    assert_eq!(ids_of(Json(book(1))).await, one);
    assert_eq!(ids_of(Json(Some(book(1)))).await, json!({ "result": one }));
    assert_eq!(ids_of(Json(None::<Book>)).await, json!({ "result": null }));
    assert_eq!(
        ids_of(Json(vec![book(1)])).await,
        json!({ "result": [one] })
    );
    assert_eq!(
        ids_of(Json(Some(vec![Some(book(1)), None]))).await,
        json!({ "result": [one, null] })
    );
    assert_eq!(
        ids_of(Json((book(1), 2))).await,
        json!({ "result": [one, 2] })
    );

    let page = Page::of([book(1), book(2)], 1, 0);
    let expected = json!({ "items": [one], "total": 2, "limit": 1, "offset": 0, "has_more": true });
    assert_eq!(ids_of(page.clone()).await, expected);
    assert_eq!(ids_of(Json(page.clone())).await, expected);
    assert_eq!(ids_of(Json(Some(page.clone()))).await["result"], expected);
    assert_eq!(ids_of(("One book.", Json(page))).await, expected);
    let page = CursorPage::new(vec![book(1)], Some("next".to_owned()));
    assert_eq!(
        ids_of(page).await,
        json!({ "items": [one], "next_cursor": "next" })
    );
}

#[tokio::test]
async fn text_beside_the_data_stays_unless_it_is_a_copy() {
    let copy = json!(book(1)).to_string();
    for (text, expected) in [("One book.".to_owned(), "One book."), (copy, r#"{"id":1}"#)] {
        let tool = returning(tool(), (text, Json(book(1))));
        let result = narrowed(tool, &["id", "title", "blurb"], &["id"]).await;
        assert_eq!(
            result["content"],
            json!([{ "type": "text", "text": expected }])
        );
    }
}

#[tokio::test]
async fn flattened_structs_and_enums_give_all_their_keys() {
    #[derive(Clone, Serialize, JsonSchema)]
    #[serde(tag = "state")]
    enum Loan {
        Lent { to: String },
        Lost,
    }
    #[derive(Clone, Serialize, JsonSchema)]
    struct Copy {
        #[serde(flatten)]
        book: Book,
        #[serde(flatten)]
        loan: Loan,
    }
    let lent = Loan::Lent {
        to: "Ada".to_owned(),
    };
    let copies = [lent, Loan::Lost].map(|loan| Copy {
        book: book(1),
        loan,
    });
    let choices = ["id", "title", "blurb", "state", "to"];
    let result = data(returning(tool(), Json(copies)), &choices, &["to"]).await;
    assert_eq!(result["result"], json!([{ "to": "Ada" }, {}]));
}

#[tokio::test]
async fn a_referenced_struct_is_narrowed_only_at_the_top() {
    #[derive(Clone, Serialize, JsonSchema)]
    struct Chapter {
        name: &'static str,
        parts: Vec<Chapter>,
    }
    let part = Chapter {
        name: "b",
        parts: Vec::new(),
    };
    let tree = Chapter {
        name: "a",
        parts: vec![part],
    };
    let expected = json!({ "parts": [{ "name": "b", "parts": [] }] });
    let one = returning(tool(), Json(tree.clone()));
    assert_eq!(data(one, &["name", "parts"], &["parts"]).await, expected);
    let page = returning(tool(), Page::of([tree], 1, 0));
    assert_eq!(
        data(page, &["name", "parts"], &["parts"]).await["items"][0],
        expected
    );
}

#[tokio::test]
async fn the_items_of_a_set_may_become_equal() {
    #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
    struct Tag {
        id: u8,
        kind: u8,
    }
    let tags = BTreeSet::from([1, 2].map(|id| Tag { id, kind: 0 }));
    let result = data(returning(tool(), Json(tags)), &["id", "kind"], &["kind"]).await;
    assert_eq!(result["result"], json!([{ "kind": 0 }, { "kind": 0 }]));
}

#[tokio::test]
async fn a_struct_with_items_but_no_paging_is_no_page() {
    #[derive(Clone, Serialize, JsonSchema)]
    struct Basket {
        items: Vec<Book>,
        total: u32,
    }
    let basket = returning(
        tool(),
        Json(Basket {
            items: vec![book(1)],
            total: 9,
        }),
    );
    assert_eq!(
        data(basket, &["items", "total"], &["total"]).await,
        json!({ "total": 9 })
    );
}

#[tokio::test]
async fn a_hand_written_schema_holds_for_a_verbatim_result() {
    let schema = json!({
        "type": "object",
        "$defs": { "é": { "properties": { "a": {} }, "required": ["a"], "oneOf": [{ "required": ["b"] }, { "required": ["z"] }] } },
        "$ref": "#/$defs/%C3%A9",
        "properties": { "b": {}, "c": {} },
        "minProperties": 3,
        "dependentRequired": { "b": ["c"] },
        "if": { "required": ["c"] },
        "then": { "required": ["a"] },
    });
    let whole = Json(json!({ "a": 1, "b": 2, "c": 3 }))
        .into_output()
        .unwrap();
    let verbatim = toolrack::Output::verbatim(whole.to_json().unwrap());
    let tool = returning(tool().output_schema(schema), verbatim);
    let result = narrowed(tool, &["b", "c", "a"], &["a"]).await;
    assert_eq!(result["structuredContent"], json!({ "a": 1 }));
    assert_eq!(result["content"][0]["text"], r#"{"a":1}"#);
}

#[tokio::test]
async fn numbers_keep_every_digit_and_keys_their_escapes() {
    #[derive(Clone, Serialize, JsonSchema)]
    struct Sum {
        #[serde(rename = "\"wide\"")]
        wide: u128,
        other: u8,
    }
    let tool = returning(
        tool(),
        Json(Sum {
            wide: u128::MAX,
            other: 0,
        }),
    );
    let client = serving(tool).test_client().await.unwrap();
    let result = client
        .call("get_books", json!({ "fields": ["\"wide\""] }))
        .await;
    assert_eq!(result.text(), format!(r#"{{"\"wide\"":{}}}"#, u128::MAX));
}
