use serde_json::json;
use toolrack::testing::TestClient;

use crate::support::*;

async fn names(client: &TestClient) -> Vec<String> {
    let tools = client.tools().await;
    tools
        .iter()
        .map(|tool| tool["name"].as_str().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn tools_turn_on_with_their_keys() {
    let services = Services::start().await;
    let cases = [
        (&KEYS[..0], &[][..]),
        (&KEYS[..1], &["search_reddit", "web_search"]),
        (&KEYS[1..2], &[]),
        (&KEYS[1..3], &["get_reddit_post"]),
        (&KEYS[3..4], &["scrape_links"]),
        (
            &KEYS[4..],
            &["cancel_task", "deep_research", "get_task_result"],
        ),
    ];
    for (keys, tools) in cases {
        assert_eq!(
            names(&services.start_server(keys).await.unwrap()).await,
            tools
        );
    }
    assert!(services.requests("/").await.is_empty());
}

#[tokio::test]
async fn a_disabled_tool_names_its_variable() {
    let client = Services::start()
        .await
        .start_server(&KEYS[1..2])
        .await
        .unwrap();
    for (tool, arguments, variable) in [
        ("web_search", json!({ "keywords": ["a"] }), "SERPER_API_KEY"),
        (
            "search_reddit",
            json!({ "queries": ["a"] }),
            "SERPER_API_KEY",
        ),
        (
            "get_reddit_post",
            json!({ "urls": ["redd.it/a"] }),
            "REDDIT_CLIENT_SECRET on the server to enable it. Reddit is reported to be closing",
        ),
        (
            "scrape_links",
            json!({ "urls": ["https://a.test"] }),
            "SCRAPEDO_API_KEY",
        ),
        (
            "deep_research",
            json!({ "questions": [{ "question": "Why is it so?" }] }),
            "OPENROUTER_API_KEY",
        ),
    ] {
        let result = client.call(tool, arguments).await;
        assert!(result.is_error());
        assert_has(result.text(), &[variable]);
    }
}

#[tokio::test]
async fn arguments_keep_the_original_names() {
    let tools = Services::start().await.client().await.tools().await;
    let signatures = tools.iter().map(|tool| {
        let properties = tool["inputSchema"]["properties"].as_object().unwrap();
        let mut arguments: Vec<&str> = properties.keys().map(String::as_str).collect();
        arguments.sort_unstable();
        format!(
            "{} {} {}",
            tool["name"].as_str().unwrap(),
            arguments.join(","),
            tool["inputSchema"]["required"]
        )
    });
    assert_eq!(
        signatures.collect::<Vec<_>>(),
        [
            r#"cancel_task task_id ["task_id"]"#,
            r#"deep_research questions ["questions"]"#,
            r#"get_reddit_post fetch_comments,max_comments,urls,use_llm,what_to_extract ["urls"]"#,
            r#"get_task_result task_id ["task_id"]"#,
            r#"scrape_links timeout,urls,use_llm,what_to_extract ["urls"]"#,
            r#"search_reddit date_after,queries ["queries"]"#,
            r#"web_search keywords ["keywords"]"#,
        ]
    );
}

#[tokio::test]
async fn tuning_values_are_clamped() {
    let services = Services::start().await;
    services.on(CHAT, ok(completion("Yes."))).await;
    for value in ["-4", "15", "5000"] {
        let client = services
            .client_with(&[("DEFAULT_MAX_URLS", value), ("SCRAPEDO_CONCURRENCY", "-1")])
            .await;
        success(
            &client
                .call(
                    "deep_research",
                    json!({ "questions": [{ "question": "Why is it so?" }] }),
                )
                .await,
        );
    }
    let bodies = services.bodies(CHAT).await;
    let sent: Vec<_> = bodies
        .iter()
        .map(|body| body["tools"][0]["parameters"].clone())
        .collect();
    let expected = [(10, 10), (15, 15), (20, 200)].map(
        |(each, all)| json!({ "engine": "exa", "max_results": each, "max_total_results": all }),
    );
    assert_eq!(sent, expected);
}

#[tokio::test]
async fn a_setting_that_cannot_work_stops_the_start_and_is_named() {
    let services = Services::start().await;
    for (variable, value) in [
        ("SERPER_BASE_URL", "localhost:1"),
        ("RESEARCH_FILES_ROOT", "no/such/folder"),
        ("DEFAULT_REASONING_EFFORT", "utmost"),
        ("REDDIT_USER_AGENT", "two\nlines"),
    ] {
        let started = services
            .start_server(&[&KEYS[..], &[(variable, value)]].concat())
            .await;
        assert_has(&started.err().expect(variable), &[variable]);
    }
}

#[tokio::test]
async fn a_pasted_key_may_have_white_space_around_it() {
    let services = Services::start().await;
    services
        .on(SERPER, ok(json!([found("a", &["https://a.test/"])])))
        .await;
    let client = services
        .client_with(&[("SERPER_API_KEY", &format!(" {SERPER_KEY}\r\n"))])
        .await;
    success(
        &client
            .call("web_search", json!({ "keywords": ["a"] }))
            .await,
    );
    assert_eq!(
        services.requests(SERPER).await[0].headers["x-api-key"],
        SERPER_KEY
    );
}
