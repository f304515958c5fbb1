//! Asking the client, in each era.

use serde_json::{Value, json};
use toolrack_e2e_tests::{StdioServer, text_of};

use super::{
    answered, call, desk, in_memory, legacy_call, question, with_forms, with_meta, with_progress,
    yes,
};

#[tokio::test]
async fn a_form_is_flat_and_holds_only_what_clients_can_show() {
    let reply = desk()
        .stdio()
        .exchange(&with_forms(call("book_flight", json!({}))))
        .await;
    let seat = json!({ "type": "string", "enum": ["aisle", "window"] });
    let fields = json!({
        "name": { "type": "string", "description": "As in the passport." },
        "bags": { "type": "integer", "minimum": 1, "maximum": 9 },
        "seat": seat,
        "fallbacks": { "type": "array", "items": seat },
    });
    assert_eq!(
        *question(&reply).1,
        json!({
            "message": "Who flies?",
            "requestedSchema": { "type": "object", "properties": fields, "required": ["name", "bags"] },
        })
    );
}

#[tokio::test]
async fn an_answer_is_repaired_and_its_surplus_ignored() {
    let form =
        json!({ "name": "Ann", "bags": "2", "seat": "", "fallbacks": ["Aisle"], "extra": 1 });
    let result = in_memory()
        .await
        .answering([form])
        .call("book_flight", json!({}))
        .await;
    assert_eq!(
        result.text(),
        r#"Accepted(Booking { name: "Ann", bags: 2, seat: None, fallbacks: [Aisle] })"#
    );
}

#[tokio::test]
async fn declining_and_cancelling_are_ordinary_answers() {
    let mut server = desk().stdio();
    let request = with_forms(call("book_flight", json!({})));
    let asked = server.exchange(&request).await;
    for (response, text) in [
        (json!({ "action": "decline" }), "Declined"),
        (json!({ "action": "cancel", "content": {} }), "Cancelled"),
    ] {
        let reply = server.exchange(&answered(&request, &asked, response)).await;
        assert_eq!(
            (text_of(&reply), &reply["result"]["isError"]),
            (text, &Value::Null)
        );
    }
    for no in [Value::Null, json!(false)] {
        let client = in_memory().await.answering([no]);
        assert_eq!(
            client
                .call("buy_item", json!({ "item": "ink" }))
                .await
                .text(),
            "Not bought."
        );
    }
}

#[tokio::test]
async fn an_answer_that_does_not_fit_is_asked_for_again() {
    let mut server = desk().stdio();
    let request = with_forms(call("book_flight", json!({})));
    let asked = server.exchange(&request).await;
    for response in [
        json!({ "action": "accept", "content": { "name": "Ann", "bags": 10 } }),
        json!({ "action": "accept" }),
        json!({ "action": "shrug" }),
        json!(7),
    ] {
        let again = server.exchange(&answered(&request, &asked, response)).await;
        let ((key, form), (first_key, first_form)) = (question(&again), question(&asked));
        assert_eq!(key, first_key);
        assert_eq!(form["requestedSchema"], first_form["requestedSchema"]);
        assert!(form["message"].as_str().unwrap().starts_with("Who flies?"));
    }
}

#[tokio::test]
async fn the_same_words_twice_are_two_questions() {
    let client = in_memory().await.answering(["aisle", "window"]);
    let result = client.call("pick_seats", json!({})).await;
    assert_eq!(result.text(), "Accepted(Aisle) Accepted(Window)");
}

#[tokio::test]
async fn joined_questions_share_a_round_and_only_the_unanswered_return() {
    let mut server = desk().stdio();
    let able = json!({ "sampling": {}, "roots": {} });
    let mut request = with_meta(call("name_project", json!({})), "clientCapabilities", able);
    let first = server.exchange(&request).await["result"].take();
    let asked: Vec<_> = first["inputRequests"].as_object().unwrap().iter().collect();
    assert_eq!(asked.len(), 2);
    assert_eq!(
        asked[0].1["params"],
        json!({
            "messages": [{ "role": "user", "content": { "type": "text", "text": "A name?" } }],
            "maxTokens": 5,
            "systemPrompt": "Be brief.",
        })
    );

    let sampled =
        json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "Oak" } });
    request["params"]["inputResponses"] = json!({ asked[0].0: sampled });
    request["params"]["requestState"] = first["requestState"].clone();
    let second = server.exchange(&request).await;
    let roots = json!({ "roots": [{ "uri": "file:///oak" }] });
    let last = server.exchange(&answered(&request, &second, roots)).await;
    assert_eq!(text_of(&last), "Oak in file:///oak");
}

#[tokio::test]
async fn a_round_waits_for_a_running_step() {
    let client = in_memory().await.answering([true]);
    assert_eq!(
        client
            .call("ask_beside_step", json!({}))
            .await
            .json::<u32>(),
        1
    );
}

#[tokio::test]
async fn mistakes_in_asking_fail_at_once_and_are_logged() {
    let mut server = desk().stdio();
    for (mistake, log) in [
        ("inside a step", "cannot be asked inside a `once` step"),
        ("one key twice", "two `once` steps have the key"),
        ("nested form", "cannot be asked for"),
    ] {
        let request = with_forms(call("ask_badly", json!({ "mistake": mistake })));
        let reply = server.exchange(&request).await;
        assert!(text_of(&reply).starts_with("INTERNAL_ERROR"), "{reply}");
        server.process.logged(log).await;
    }
    let client = in_memory().await.answering([true; 40]);
    let result = client
        .call("ask_badly", json!({ "mistake": "never the same" }))
        .await;
    assert_eq!(result.error_code(), Some("TOO_MANY_ROUNDS"));
}

#[tokio::test]
async fn only_what_the_client_declares_is_asked() {
    let server = desk().http().await;
    for (declared, abilities) in [
        (json!({}), [false; 4]),
        (
            json!({ "elicitation": {}, "roots": {} }),
            [true, false, false, true],
        ),
        (
            json!({ "elicitation": { "url": {} }, "sampling": {} }),
            [false, true, true, false],
        ),
    ] {
        let request = with_meta(
            call("list_abilities", json!({})),
            "clientCapabilities",
            declared,
        );
        let reply = server.post("/mcp", &request).send().await.json();
        assert_eq!(
            reply["result"]["structuredContent"]["result"],
            json!(abilities)
        );
    }
    for (request, required) in [
        (call("book_flight", json!({})), json!({ "elicitation": {} })),
        (
            with_forms(call("link_account", json!({}))),
            json!({ "elicitation": { "url": {} } }),
        ),
    ] {
        let reply = server.post("/mcp", &request).send().await;
        let error = &reply.json()["error"];
        assert_eq!((reply.status, &error["code"]), (400, &json!(-32021)));
        assert_eq!(error["data"]["requiredCapabilities"], required);
    }
}

#[tokio::test]
async fn the_user_can_be_sent_to_a_page() {
    for (consent, text) in [(true, "Accepted(())"), (false, "Declined")] {
        let client = in_memory().await.answering([consent]);
        assert_eq!(client.call("link_account", json!({})).await.text(), text);
    }
    let mut server = of_2025(json!({ "elicitation": { "url": {} } })).await;
    let asked = server
        .exchange(&legacy_call("link_account", json!({})))
        .await;
    assert_eq!(asked["params"]["mode"], "url");
    assert_eq!(asked["params"]["url"], "https://example.com/link");
    assert!(asked["params"]["elicitationId"].is_string(), "{asked}");
}

async fn of_2025(capabilities: Value) -> StdioServer {
    let mut server = desk().stdio();
    server.initialize("2025-11-25", capabilities).await;
    server
}

fn buy_ink() -> Value {
    legacy_call("buy_item", json!({ "item": "ink" }))
}

#[tokio::test]
async fn a_2025_client_on_stdio_is_sent_a_request() {
    let mut server = of_2025(json!({ "elicitation": {} })).await;
    assert_eq!(
        server.exchange(&with_progress(buy_ink())).await["params"]["progress"],
        1
    );
    let asked = server.next().await.unwrap();
    assert_eq!(asked["method"], "elicitation/create");
    assert_eq!(asked["params"]["message"], "Buy 1 ink for 10?");

    // The second run reports step 1 again, which the client must not see twice.
    let answer = json!({ "jsonrpc": "2.0", "id": asked["id"], "result": yes() });
    assert_eq!(server.exchange(&answer).await["params"]["progress"], 2);
    assert!(text_of(&server.next().await.unwrap()).starts_with("Bought for 10"));
    assert_eq!(
        server.finish().await.1.stderr.matches("reserving").count(),
        1
    );
}

#[tokio::test]
async fn a_2025_client_that_cannot_or_does_not_answer_gets_a_tool_error() {
    let cannot_ask = |reply: &Value, why: &str| {
        let text = text_of(reply);
        assert_eq!(reply["result"]["isError"], true, "{reply}");
        assert!(
            text.starts_with("CANNOT_ASK") && text.contains(why),
            "{text}"
        );
    };
    cannot_ask(
        &of_2025(json!({})).await.exchange(&buy_ink()).await,
        "has not declared",
    );

    let mut server = of_2025(json!({ "elicitation": {} })).await;
    let asked = server.exchange(&buy_ink()).await;
    let error = json!({ "code": -1, "message": "no window" });
    let refusal = json!({ "jsonrpc": "2.0", "id": asked["id"], "error": error });
    cannot_ask(&server.exchange(&refusal).await, "no window");

    let asked = server.exchange(&buy_ink()).await;
    let (last, _) = server.finish().await;
    assert_eq!(last[0]["method"], "notifications/cancelled");
    assert_eq!(last[0]["params"]["requestId"], asked["id"]);
    cannot_ask(&last[1], "did not answer");

    let server = desk().http().await;
    let post = server.post("/mcp", &with_forms(buy_ink()));
    let reply = post
        .header("mcp-protocol-version", "2025-11-25")
        .send()
        .await;
    cannot_ask(&reply.json(), "Mcp-Session-Id");
}
