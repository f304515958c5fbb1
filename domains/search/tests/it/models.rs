//! Models that are gone, and the room that reasoning takes.

use serde_json::{Value, json};
use toolrack::testing::{TestClient, TestResult};

use crate::support::*;

async fn ask(client: &TestClient, count: usize) -> TestResult {
    let questions: Value = (0..count)
        .map(|n| json!({ "question": format!("Question number {n}") }))
        .collect();
    let arguments = json!({ "questions": questions });
    client.call("deep_research", arguments).await
}

#[tokio::test]
async fn a_missing_model_names_its_setting() {
    for (http, code, message) in [
        (404, "NOT_FOUND", "No endpoints found for a/b."),
        (400, "INVALID_INPUT", "a/b is not a valid model ID"),
    ] {
        let services = Services::start().await;
        let error = json!({ "error": { "code": http, "message": message } });
        services.on(CHAT, status(http).set_body_json(error)).await;
        services.on(SCRAPE, html("A page.")).await;
        let client = services.client().await;
        assert_has(
            &failure(&ask(&client, 1).await, code),
            &["Set RESEARCH_MODEL", "Set RESEARCH_FALLBACK_MODEL"],
        );
        let arguments = json!({ "urls": ["https://a.test"], "use_llm": true });
        let scraped = client.call("scrape_links", arguments).await;
        assert_has(&success(&scraped), &["Set LLM_EXTRACTION_MODEL"]);
    }
}

#[tokio::test]
async fn reasoning_comes_on_top_of_the_answers_budget() {
    for (effort, questions, limit, answer) in [
        ("high", 10, 16_000, 3_200),
        ("medium", 10, 6_400, 3_200),
        ("max", 10, 64_000, 3_200),
        ("low", 1, 40_000, 32_000),
        ("high", 1, 64_000, 12_800),
    ] {
        let services = Services::start().await;
        services.on(CHAT, ok(completion("Yes."))).await;
        let client = services
            .client_with(&[("DEFAULT_REASONING_EFFORT", effort)])
            .await;
        let text = success(&ask(&client, questions).await);
        assert_has(&text, &[&format!("Token budget: {answer} for each answer")]);
        let sent = &services.bodies(CHAT).await[0];
        assert_eq!(sent["max_completion_tokens"], limit);
        let system = sent["messages"][0]["content"].as_str().unwrap();
        assert_has(system, &[&format!("under {answer} tokens")]);
    }
}

#[tokio::test]
async fn an_answer_says_which_model_wrote_it_and_whether_it_was_cut() {
    for (finish, cut) in [
        ("stop", None),
        ("length", Some("cut off at its token limit")),
        ("content_filter", Some("cut off by a content filter")),
    ] {
        let services = Services::start().await;
        let mut answer = completion("It is so bec");
        answer["choices"][0]["finish_reason"] = json!(finish);
        answer["model"] = json!("google/gemini-9-flash");
        services.on(CHAT, ok(answer)).await;
        let text = success(&ask(&services.client().await, 1).await);
        assert_has(&text, &["Model: google/gemini-9-flash", cut.unwrap_or("")]);
        assert_eq!(text.contains("cut off"), cut.is_some());
    }
}
