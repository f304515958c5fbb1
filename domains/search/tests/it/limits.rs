//! Concurrency, deadlines, waits and cancellation.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, sync::oneshot};
use wiremock::Request;

use crate::support::*;

/// For each tool: its service, that service's limit, and arguments with `items` distinct items.
fn calls(items: usize) -> [(&'static str, &'static str, usize, Value); 4] {
    let list = |prefix: &str| {
        (0..items)
            .map(|n| format!("{prefix}{n}"))
            .collect::<Vec<_>>()
    };
    let questions: Value = list("Question number ")
        .iter()
        .map(|question| json!({ "question": question }))
        .collect();
    [
        ("search_reddit", SERPER, 5, json!({ "queries": list("q") })),
        (
            "get_reddit_post",
            REDDIT,
            5,
            json!({ "urls": list("redd.it/") }),
        ),
        (
            "scrape_links",
            SCRAPE,
            10,
            json!({ "urls": list("https://a.test/") }),
        ),
        ("deep_research", CHAT, 3, json!({ "questions": questions })),
    ]
}

#[tokio::test]
async fn limits_hold_across_calls_and_cancelling_stops_the_spending() {
    for (tool, service, limit, arguments) in calls(7) {
        let services = Services::start().await;
        services.on(TOKEN, token("token-one")).await;
        services.on(service, hang()).await;
        let client = services.client().await;

        let both = async {
            tokio::join!(
                client.call(tool, arguments.clone()),
                client.call(tool, arguments.clone())
            )
        };
        tokio::select! {
            _ = both => panic!("{tool} finished"),
            () = services.wait_for(service, limit) => {}
        }
        // Had anything outlived the calls, it would time out now and let the queue move.
        skip(4_000).await;
        services.wait_for(service, limit).await;
        assert_eq!(services.requests(service).await.len(), limit, "{tool}");

        // And every slot is free again.
        let both = async {
            tokio::join!(
                client.call(tool, arguments.clone()),
                client.call(tool, arguments.clone())
            )
        };
        tokio::select! {
            _ = both => panic!("{tool} finished"),
            () = services.wait_for(service, 2 * limit) => {}
        }
    }
}

#[tokio::test]
async fn serper_gets_no_more_requests_in_a_second_than_are_set() {
    for (settings, a_second) in [(&[][..], 5), (&[("SERPER_CONCURRENCY", "2")], 2)] {
        let services = Services::start().await;
        services
            .on(SERPER, ok(found("", &["https://a.test/"])))
            .await;
        let queries: Vec<_> = (0..=a_second).map(|n| format!("q{n}")).collect();
        let started = std::time::Instant::now();
        let client = services.client_with(settings).await;
        success(
            &client
                .call("search_reddit", json!({ "queries": queries }))
                .await,
        );
        // A least time, which a busy machine cannot break.
        assert!(started.elapsed() > Duration::from_secs(1));
    }
}

#[tokio::test]
async fn cancelling_closes_the_connection() {
    let (arrived, has_arrived) = oneshot::channel();
    let (url, server) = raw_server(|mut stream| async move {
        arrived.send(()).unwrap();
        stream.read(&mut [0]).await.unwrap_or(0)
    })
    .await;
    let client = Services::start()
        .await
        .client_with(&[("SCRAPEDO_BASE_URL", &url)])
        .await;
    tokio::select! {
        _ = client.call("scrape_links", json!({ "urls": ["https://a.test"], "timeout": 120 })) => panic!("it finished"),
        _ = has_arrived => {}
    }
    assert_eq!(
        tokio::time::timeout(Duration::from_secs(60), server)
            .await
            .unwrap()
            .unwrap(),
        0
    );
}

#[tokio::test]
async fn at_the_deadline_each_tool_returns_what_it_has() {
    let web = (
        "web_search",
        SERPER,
        5,
        json!({ "keywords": (0..26).map(|n| format!("q{n}")).collect::<Vec<_>>() }),
    );
    for (tool, service, _, arguments) in calls(2).into_iter().chain([web]) {
        let services = Services::start().await;
        services.on(TOKEN, token("token-one")).await;
        let answer = move |request: &Request| match service {
            SERPER if body(request).is_array() => {
                ok(json!(vec![
                    found("", &["https://a.test/"]);
                    body(request).as_array().unwrap().len()
                ]))
            }
            SERPER => ok(found("", &["https://a.test/"])),
            REDDIT => ok(post(vec![])),
            SCRAPE => html("A page."),
            _ => ok(completion("An answer.")),
        };
        services.once(service, answer).await;
        // A wait that outlasts the deadline, and that `Retry-After` alone sets.
        services
            .on(service, status(429).insert_header("retry-after", "55"))
            .await;
        let client = services
            .client_with(&[("SEARCH_DEADLINE_MS", "20000"), ("API_TIMEOUT_MS", "10000")])
            .await;

        let result = services
            .skipping((service, 2), 20, client.call(tool, arguments))
            .await;

        assert_has(
            &success(&result),
            &[" succeeded, ", "TIMEOUT: The call's deadline came"],
        );
        assert_eq!(services.requests(service).await.len(), 2, "{tool}");
    }
}

#[tokio::test]
async fn the_deadline_keeps_a_fetched_page_and_sends_nothing_that_was_queued() {
    let services = Services::start().await;
    services.once(SCRAPE, html("Paid for.")).await;
    services.on(SCRAPE, hang()).await;
    services.on(CHAT, hang()).await;
    let client = services
        .client_with(&[
            ("SEARCH_DEADLINE_MS", "20000"),
            ("SCRAPEDO_CONCURRENCY", "1"),
        ])
        .await;
    let call = client.call(
        "scrape_links",
        json!({ "urls": ["https://a.test", "https://b.test", "https://c.test"], "use_llm": true }),
    );

    let result = services.skipping((CHAT, 1), 20, call).await;

    assert_has(
        &success(&result),
        &[
            "1 succeeded, 2 failed",
            "no reported cost: 1)",
            "Extraction failed",
            "> Paid for.",
        ],
    );
    assert_eq!(services.requests(SCRAPE).await.len(), 2);
}

#[tokio::test]
async fn retry_after_is_waited_out() {
    let services = Services::start().await;
    services
        .once(SCRAPE, status(429).insert_header("retry-after", "30"))
        .await;
    services.on(SCRAPE, html("A page.")).await;
    let client = services.client().await;
    let call = client.call("scrape_links", json!({ "urls": ["https://a.test"] }));
    let clock = async {
        services.wait_for(SCRAPE, 1).await;
        skip(15).await;
        services.wait_for(SCRAPE, 1).await;
        assert_eq!(services.requests(SCRAPE).await.len(), 1);
        skip(15).await;
    };
    success(&tokio::join!(call, clock).0);
}
