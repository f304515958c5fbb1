use serde_json::json;
use toolrack::testing::TestResult;
use wiremock::Request;

use crate::support::*;

const SHELL: &str = r#"<title>An app with a title that is long enough to pass for the text of a page</title><div id="root">Loading…</div><script src="app.js"></script>"#;

async fn scrape(services: &Services, urls: &[&str]) -> TestResult {
    services
        .client()
        .await
        .call("scrape_links", json!({ "urls": urls }))
        .await
}

fn mode(request: &Request) -> &'static str {
    match (
        parameter(request, "render").as_deref(),
        parameter(request, "geoCode").as_deref(),
    ) {
        (None, None) => "plain",
        (Some("true"), None) => "render",
        (Some("true"), Some("us")) => "us",
        other => panic!("{other:?}"),
    }
}

async fn modes(services: &Services) -> String {
    services
        .requests(SCRAPE)
        .await
        .iter()
        .map(mode)
        .collect::<Vec<_>>()
        .join(" ")
}

#[tokio::test]
async fn the_address_goes_to_the_service_as_one_parameter() {
    let services = Services::start().await;
    services.on(SCRAPE, html("<h1>Hello</h1>")).await;
    let url = format!("{}/page?a=1&token=x&render=true#top", services.0.uri());

    let result = services
        .client()
        .await
        .call("scrape_links", json!({ "urls": [url, url], "timeout": 7 }))
        .await;

    assert_has(
        &success(&result),
        &[
            "Pages: 1 (1 succeeded",
            "Credits used: 1\n",
            &url,
            "> # Hello",
            "## Next steps",
            "Took",
        ],
    );
    let requests = services.requests("/").await;
    assert_eq!(requests.len(), 1);
    let sent: Vec<_> = requests[0]
        .url
        .query_pairs()
        .map(|(name, value)| format!("{name} {value}"))
        .collect();
    assert_eq!(
        sent,
        [
            format!("token {SCRAPE_KEY}"),
            format!("url {url}"),
            "timeout 7000".into()
        ]
    );
}

#[tokio::test]
async fn a_failed_fetch_moves_to_dearer_modes() {
    let services = Services::start().await;
    let answer = |request: &Request| match mode(request) {
        "us" => status(200)
            .set_body_string("Here.")
            .insert_header("Scrape.do-Request-Cost", "5"),
        _ => status(502).insert_header("Scrape.do-Request-Cost", "0"),
    };
    services.on(SCRAPE, answer).await;
    assert_has(
        &success(&scrape(&services, &["https://a.test"]).await),
        &["Credits used: 5\n", "in the US", "> Here."],
    );
    assert_eq!(
        modes(&services).await,
        "plain plain plain render render render us"
    );
}

#[tokio::test]
async fn other_failures_stay_in_the_first_mode() {
    for (answer, code, expected) in [
        (status(429), "RATE_LIMITED", "plain plain plain"),
        (status(400), "INVALID_INPUT", "plain"),
        (status(401), "AUTH_ERROR", "plain"),
        (status(403), "AUTH_ERROR", "plain"),
        (
            status(401).insert_header("Scrape.do-Request-Cost", "1"),
            "FORBIDDEN",
            "plain",
        ),
        (status(404), "NOT_FOUND", "plain"),
        (status(410), "NOT_FOUND", "plain"),
        (status(510), "SERVICE_UNAVAILABLE", "plain"),
        (
            status(500).insert_header("Scrape.do-Request-Cost", "1"),
            "SERVICE_UNAVAILABLE",
            "plain",
        ),
        (
            status(302).insert_header("location", SCRAPE),
            "UNKNOWN_ERROR",
            "plain",
        ),
    ] {
        let services = Services::start().await;
        services.on(SCRAPE, answer).await;
        failure(&scrape(&services, &["https://a.test"]).await, code);
        assert_eq!(modes(&services).await, expected, "{code}");
    }
}

#[tokio::test]
async fn an_empty_shell_is_rendered() {
    let services = Services::start().await;
    services.once(SCRAPE, html(SHELL)).await;
    services
        .once(
            SCRAPE,
            html("<p>Drawn.</p><script></script>").insert_header("Scrape.do-Request-Cost", "5"),
        )
        .await;
    assert_has(
        &success(&scrape(&services, &["https://a.test"]).await),
        &["Credits used: 6\n", "Rendered", "> Drawn."],
    );
    assert_eq!(modes(&services).await, "plain render");

    services.once(SCRAPE, html(SHELL)).await;
    services.once(SCRAPE, status(401)).await;
    assert_has(
        &success(&scrape(&services, &["https://a.test"]).await),
        &["rendering failed", "401", "Loading…"],
    );
}

#[tokio::test]
async fn failures_come_first_and_are_billed_as_reported() {
    let services = Services::start().await;
    let answer = |request: &Request| match parameter(request, "url").unwrap().as_str() {
        "https://good.test/" => html("<p>Fine.</p>"),
        "https://empty.test/" => status(200),
        _ => status(404).insert_header("Scrape.do-Request-Cost", "10"),
    };
    services.on(SCRAPE, answer).await;
    let result = scrape(
        &services,
        &[
            "https://good.test",
            "https://gone.test",
            "file:///notes.txt",
            "https://empty.test",
        ],
    )
    .await;
    assert_has(
        &success(&result),
        &[
            "2 succeeded, 2 failed",
            "Credits used: at least 11",
            "## 2. <https://gone.test/>",
            "NOT_FOUND",
            "## 3. file:///notes.txt",
            "INVALID_INPUT",
            "## 1. ",
            "> Fine.",
            "## 4. ",
            "no text",
        ],
    );
    assert_eq!(result.progress().len(), 4);
    assert_has(
        &failure(
            &scrape(&services, &["https://gone.test"]).await,
            "NOT_FOUND",
        ),
        &["Credits used: 10"],
    );
}

#[tokio::test]
async fn a_hang_is_neither_sent_again_nor_escalated() {
    let services = Services::start().await;
    services.on(SCRAPE, hang()).await;
    let result = services
        .skipping((SCRAPE, 1), 40, scrape(&services, &["https://a.test"]))
        .await;
    assert_has(
        &failure(&result, "TIMEOUT"),
        &["may have been billed", "no reported cost: 1"],
    );
    assert_eq!(modes(&services).await, "plain");
}

#[tokio::test]
async fn the_key_never_comes_back() {
    let services = Services::start().await;
    for code in [200, 400, 401] {
        let echo = move |request: &Request| {
            status(code).set_body_raw(format!("See {} or {SCRAPE_KEY}", request.url), "text/html")
        };
        services.once(SCRAPE, echo).await;
        let result = scrape(&services, &["https://a.test"]).await;
        assert_has(result.text(), &["token=", "secret", " or ", "secret"]);
        assert!(!result.text().contains("0123"), "{}", result.text());
    }

    let (url, _server) = raw_server(|stream| async { drop(stream) }).await;
    let client = services.client_with(&[("SCRAPEDO_BASE_URL", &url)]).await;
    let text = failure(
        &client
            .call("scrape_links", json!({ "urls": ["https://a.test"] }))
            .await,
        "NETWORK_ERROR",
    );
    assert_has(&text, &["not sent again"]);
    assert!(!text.contains("token="), "{text}");
}

#[tokio::test]
async fn extraction_shares_the_budget_down_to_a_floor() {
    let services = Services::start().await;
    services.on(SCRAPE, html("<p>It costs 5 euros.</p>")).await;
    let mut answer = completion("Five eur");
    answer["choices"][0]["finish_reason"] = json!("length");
    services.on(CHAT, ok(answer)).await;

    for (pages, reasoning) in [(2, "true"), (20, "false")] {
        let client = services
            .client_with(&[("LLM_ENABLE_REASONING", reasoning)])
            .await;
        let urls: Vec<String> = (0..pages).map(|n| format!("https://a.test/{n}")).collect();
        let result = client
            .call(
                "scrape_links",
                json!({ "urls": urls, "use_llm": true, "what_to_extract": "the price" }),
            )
            .await;
        assert_has(
            &success(&result),
            &["cut off at its token limit", "> Five eur"],
        );
    }

    let bodies = services.bodies(CHAT).await;
    assert_eq!(bodies[0]["model"], "openai/gpt-oss-120b:nitro");
    assert_has(
        bodies[0]["messages"][1]["content"].as_str().unwrap(),
        &["the price", "It costs 5 euros."],
    );
    let tuning = |n: usize| {
        json!([
            bodies[n]["max_completion_tokens"],
            bodies[n]["reasoning"],
            bodies[n]["tools"]
        ])
    };
    assert_eq!(tuning(0), json!([32_000, { "enabled": true }, null]));
    assert_eq!(tuning(21), json!([4_000, null, null]));
}

#[tokio::test]
async fn without_extraction_the_page_comes_with_the_reason() {
    let services = Services::start().await;
    services.on(SCRAPE, html("<p>It costs 5 euros.</p>")).await;
    services
        .on(
            CHAT,
            ok(json!({ "error": { "code": 502, "message": "Provider down" } })),
        )
        .await;
    let arguments = json!({ "urls": ["https://a.test"], "use_llm": true });

    let result = services
        .client()
        .await
        .call("scrape_links", arguments.clone())
        .await;
    assert_has(
        &success(&result),
        &["Extraction failed", "Provider down", "It costs 5 euros."],
    );
    let result = services
        .start_server(&KEYS[3..4])
        .await
        .unwrap()
        .call("scrape_links", arguments)
        .await;
    assert_has(
        &success(&result),
        &["OPENROUTER_API_KEY", "It costs 5 euros."],
    );
}
