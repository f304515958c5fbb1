use serde_json::{Value, json};
use toolrack::testing::{TestClient, TestResult};
use wiremock::Request;

use crate::support::*;

const FIRST: &str = "~google/gemini-flash-latest";
const FALLBACK: &str = "~openai/gpt-mini-latest";

async fn ask(client: &TestClient, questions: &[&str]) -> TestResult {
    let questions: Value = questions
        .iter()
        .map(|question| json!({ "question": question }))
        .collect();
    client
        .call("deep_research", json!({ "questions": questions }))
        .await
}

async fn models(services: &Services) -> Vec<Value> {
    services
        .bodies(CHAT)
        .await
        .iter()
        .map(|body| body["model"].clone())
        .collect()
}

fn cited(text: &str) -> Value {
    let citation = json!({ "type": "url_citation", "url_citation": { "url": "https://a.test/", "title": "A [study]", "start_index": 0, "end_index": 3 } });
    let mut answer = completion(text);
    answer["choices"][0]["message"]["annotations"] =
        json!([citation, citation, { "type": "file" }]);
    answer["usage"]["server_tool_use"] = json!({ "web_search_requests": 2 });
    answer
}

#[tokio::test]
async fn an_answer_comes_with_its_sources() {
    let services = Services::start().await;
    services.on(CHAT, ok(cited("Because."))).await;

    let text = success(&ask(&services.client().await, &["Why is the sky blue?"]).await);

    assert_has(
        &text,
        &[
            "Questions: 1 (1 succeeded",
            "## 1. Why is the sky blue?",
            &FIRST[1..],
            "Tokens used: 42",
            "Web searches: 2",
            "> Because.",
            r"<https://a.test/> A \[study\]",
            "## Next steps",
        ],
    );
    assert_eq!(text.matches("Source:").count(), 1);
    let request = &services.requests(CHAT).await[0];
    assert_eq!(
        request.headers["authorization"],
        format!("Bearer {OPENROUTER_KEY}")
    );
    let mut sent = body(request);
    assert_eq!(
        sent["messages"].take()[1],
        json!({ "role": "user", "content": "Why is the sky blue?" })
    );
    let expected = json!({
        "model": FIRST, "messages": null, "max_completion_tokens": 64_000, "temperature": 0.3, "reasoning": { "effort": "high" },
        "tools": [{ "type": "openrouter:web_search", "parameters": { "engine": "exa", "max_results": 20, "max_total_results": 100 } }],
    });
    assert_eq!(sent, expected);
}

#[tokio::test]
async fn a_failure_inside_a_200_goes_to_the_fallback_without_a_retry() {
    let choice = |choice: Value| json!({ "choices": [choice] });
    for (answer, reason) in [
        (
            json!({ "error": { "code": 502, "message": "Provider down" } }),
            "Provider down",
        ),
        (
            choice(
                json!({ "error": { "code": 429, "message": "Slow down" }, "message": { "content": "Half" } }),
            ),
            "Slow down",
        ),
        (
            choice(json!({ "finish_reason": "error", "message": { "content": "Half" } })),
            "failed partway",
        ),
        (
            choice(json!({ "finish_reason": "length", "message": { "content": null } })),
            "on reasoning",
        ),
        (json!({ "choices": [] }), "wrote nothing"),
    ] {
        let services = Services::start().await;
        services.once(CHAT, ok(answer)).await;
        services.on(CHAT, ok(completion("Whole."))).await;
        let text = success(&ask(&services.client().await, &["Why is it so?"]).await);
        assert_has(
            &text,
            &[
                &FALLBACK[1..],
                "The first model failed",
                reason,
                "> Whole.",
                "No sources",
            ],
        );
        assert!(!text.contains("Half"));
        assert_eq!(models(&services).await, [FIRST, FALLBACK]);
    }
}

#[tokio::test]
async fn the_status_decides_on_retries_and_the_fallback() {
    for (http, code, expected) in [
        (401, "AUTH_ERROR", &[FIRST][..]),
        (402, "QUOTA_EXCEEDED", &[FIRST]),
        (403, "FORBIDDEN", &[FIRST, FALLBACK]),
        (404, "NOT_FOUND", &[FIRST, FALLBACK]),
        (
            503,
            "SERVICE_UNAVAILABLE",
            &[FIRST, FIRST, FIRST, FALLBACK, FALLBACK, FALLBACK],
        ),
    ] {
        let services = Services::start().await;
        let error =
            json!({ "error": { "code": http, "message": format!("No, {OPENROUTER_KEY}") } });
        services.on(CHAT, status(http).set_body_json(error)).await;
        let text = failure(
            &ask(&services.client().await, &["Why is it so?"]).await,
            code,
        );
        assert!(
            text.contains("No, ") && !text.contains(OPENROUTER_KEY),
            "{text}"
        );
        assert_eq!(models(&services).await, expected);
    }
}

#[tokio::test]
async fn a_hang_leaves_the_fallback_its_turn() {
    let services = Services::start().await;
    services.once(CHAT, hang()).await;
    services.on(CHAT, ok(completion("Late."))).await;
    let client = services.client_with(&[("API_TIMEOUT_MS", "600000")]).await;
    let result = services
        .skipping((CHAT, 1), 600, ask(&client, &["Why is it so?"]))
        .await;
    assert_has(&success(&result), &["TIMEOUT", "> Late."]);
    assert_eq!(models(&services).await, [FIRST, FALLBACK]);
}

#[tokio::test]
async fn questions_share_the_budget_and_fail_one_by_one() {
    let services = Services::start().await;
    let answer = |request: &Request| match body(request)["messages"][1]["content"].as_str().unwrap()
    {
        "A bad question" => status(400),
        _ => ok(cited(&"Many words.\n".repeat(10_000))),
    };
    services.on(CHAT, answer).await;
    let client = services
        .client_with(&[
            ("RESEARCH_MODEL", "m"),
            ("RESEARCH_FALLBACK_MODEL", "m"),
            ("DEFAULT_REASONING_EFFORT", "low"),
        ])
        .await;

    let result = ask(
        &client,
        &["A good question", "A bad question", "Another question"],
    )
    .await;

    let text = success(&result);
    assert_has(
        &text,
        &[
            "2 succeeded, 1 failed",
            "Cut here",
            "Source:",
            "## 2. A bad question",
            "INVALID_INPUT",
            "Cut here",
            "Source:",
        ],
    );
    assert!(text.len() <= BYTE_BUDGET);
    assert_eq!(result.progress().len(), 3);
    assert_eq!(models(&services).await, ["m"; 3]);
    let sent = &services.bodies(CHAT).await[0];
    assert_eq!(
        json!([sent["max_completion_tokens"], sent["reasoning"]["effort"]]),
        json!([13_333, "low"])
    );
}

#[tokio::test]
async fn after_a_restart_only_the_unanswered_question_is_asked_again() {
    let (services, folder) = (Services::start().await, tempfile::tempdir().unwrap());
    services.once(CHAT, ok(completion("Paid for."))).await;
    services.once(CHAT, hang()).await;
    services.on(CHAT, ok(completion("Asked again."))).await;
    let url = format!("sqlite://{}", folder.path().join("store.db").display());
    let store = ("MCP_STORE_URL", url.as_str());
    let impatient = [
        store,
        ("MCP_TASK_WAIT_SECS", "0"),
        ("MCP_SHUTDOWN_TIMEOUT_SECS", "0"),
    ];
    let first = services.client_with(&impatient).await;

    let questions =
        json!([{ "question": "Why is the sky blue?" }, { "question": "Why is grass green?" }]);
    let params = json!({ "name": "deep_research", "arguments": { "questions": questions } });
    let handle = first.request("tools/call", params).await.unwrap();
    let id = json!({ "task_id": handle["structuredContent"]["task_id"] });
    services.wait_for(CHAT, 2).await;
    loop {
        let handle = first
            .call("get_task_result", id.clone())
            .await
            .json::<Value>();
        if handle["progress"] == "Researching (1 of 2)" {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    first.server().shutdown().await;

    let second = services.client_with(&[store]).await;
    let text = success(&second.call("get_task_result", id).await);
    assert_has(&text, &["> Paid for.", "> Asked again."]);
    assert_eq!(services.requests(CHAT).await.len(), 3);
}
