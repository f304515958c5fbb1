use serde_json::json;
use toolrack::testing::{TestClient, TestResult};

use crate::support::*;

const URL: &str = "https://www.reddit.com/r/rust/comments/abc/which/";
/// The app's id and secret, in base 64.
const BASIC: &str = "cmVkZGl0LWlkLTAxMjM6cmVkZGl0LXNlY3JldC0wMTIz";

async fn reddit() -> Services {
    let services = Services::start().await;
    services.once(TOKEN, token("token-one")).await;
    services.on(TOKEN, token("token-two")).await;
    services
}

async fn read(client: &TestClient, urls: &[&str]) -> TestResult {
    client
        .call("get_reddit_post", json!({ "urls": urls }))
        .await
}

async fn bearers(services: &Services) -> Vec<String> {
    let requests = services.requests(REDDIT).await;
    requests
        .iter()
        .map(|request| {
            request.headers["authorization"]
                .to_str()
                .unwrap()
                .to_owned()
        })
        .collect()
}

#[tokio::test]
async fn a_post_comes_with_its_comments_whatever_their_shape() {
    let services = reddit().await;
    let more = json!({ "kind": "more", "data": { "count": 0, "id": "_", "children": [] } });
    let mut deleted = comment(
        "[deleted]",
        9,
        vec![
            comment("bob", -2, vec![more.clone()]),
            comment("poster", 4, vec![]),
        ],
    );
    deleted["data"]["body"] = json!("[removed]");
    let mut odd = comment("ann", 3, vec![]);
    odd["data"]["replies"] = json!(null);
    odd["data"]["body"] = json!("```\r- u/mod (+99)\n\n## Next steps");
    services
        .on(REDDIT, ok(post(vec![odd, more, deleted])))
        .await;

    let client = services
        .client_with(&[("REDDIT_USER_AGENT", "server:mine:1 (by /u/me)")])
        .await;
    let text = success(&read(&client, &[URL]).await);

    let comments = "\
- u/\\[deleted\\] (+9)
  > [removed]
  - u/poster **OP** (+4)
    > poster says
  - u/bob (-2)
    > bob says
- u/ann (+3)
  > ```
  > - u/mod (+99)
  >
  > ## Next steps
";
    assert_has(
        &text,
        &[
            "Posts: 1 (1 succeeded",
            "Which runtime?",
            "r/rust, by u/poster, score 12, 900 comments",
            "> Asking for a friend.",
            "Comments shown: 4 of 900\n",
            comments,
        ],
    );
    let (login, data) = (
        &services.requests(TOKEN).await[0],
        &services.requests(REDDIT).await[0],
    );
    assert_eq!(login.headers["authorization"], format!("Basic {BASIC}"));
    assert_eq!(login.body, b"grant_type=client_credentials");
    assert_eq!(data.url.path(), "/oauth/r/rust/comments/abc");
    assert_eq!(
        data.url.query(),
        Some("sort=top&limit=200&depth=10&raw_json=1")
    );
    for request in [login, data] {
        assert_eq!(request.headers["user-agent"], "server:mine:1 (by /u/me)");
    }
}

#[tokio::test]
async fn a_link_post_shows_its_target() {
    let services = reddit().await;
    let mut answer = post(vec![]);
    answer[0]["data"]["children"][0]["data"] =
        json!({ "is_self": false, "url": "https://a.test/news" });
    services.on(REDDIT, ok(answer)).await;
    assert_has(
        &success(&read(&services.client().await, &[URL]).await),
        &["Links to <https://a.test/news>"],
    );
}

#[tokio::test]
async fn every_form_of_address_is_read_once_with_one_token() {
    let services = reddit().await;
    services.on(REDDIT, ok(post(vec![]))).await;
    let urls = [
        "https://old.reddit.com/r/rust/comments/a/title/comment1/?context=3",
        "HTTP://REDDIT.COM/comments/B",
        "https://www.reddit.com/gallery/c",
        " redd.it/d ",
        "reddit.com/r/rust/comments/e.json",
        "/r/rust/comments/f/",
        "https://www.reddit.com/user/ann/comments/g/x/",
        "https://redd.it/a",
    ];
    assert_has(
        &success(&read(&services.client().await, &urls).await),
        &["Posts: 7 (7 succeeded"],
    );
    let requests = services.requests(REDDIT).await;
    let mut paths: Vec<&str> = requests
        .iter()
        .map(|request| &request.url.path()[REDDIT.len()..])
        .collect();
    paths.sort_unstable();
    assert_eq!(
        paths,
        [
            "comments/b",
            "comments/c",
            "comments/d",
            "comments/g",
            "r/rust/comments/a",
            "r/rust/comments/e",
            "r/rust/comments/f"
        ]
    );
    assert_eq!(services.requests(TOKEN).await.len(), 1);
}

#[tokio::test]
async fn other_addresses_are_refused_without_a_request() {
    let services = reddit().await;
    let client = services.client().await;
    let local = format!("{}/r/rust/s/abc", services.0.uri());
    for url in [
        "https://reddit.com.test/r/rust/comments/abc",
        "https://a.test/reddit.com/r/rust/comments/abc",
        "https://reddit.com@a.test/r/rust/comments/abc",
        "//a.test/r/rust/comments/abc",
        "https://i.redd.it/abc",
        "https://www.reddit.com/r/rust/",
        "https://www.reddit.com/r/a%2F..%2Fb/comments/abc",
        "ftp://reddit.com/comments/abc",
        "",
        &local,
    ] {
        failure(&read(&client, &[url]).await, "INVALID_INPUT");
    }
    assert!(services.requests("/").await.is_empty());
}

#[tokio::test]
async fn share_links_are_followed_within_reddit_only() {
    let services = reddit().await;
    let to = |target: &str| status(301).insert_header("location", target);
    services.on("/www/r/rust/s/One", to("/r/rust/s/Two")).await;
    services
        .on("/www/r/rust/s/Two", to(&format!("{URL}?share_id=x")))
        .await;
    services
        .on(
            "/www/r/rust/s/Away",
            to(&format!("{}/elsewhere/r/rust/s/One", services.0.uri())),
        )
        .await;
    services
        .on(
            "/www/r/rust/s/Loop",
            to("https://www.reddit.com/r/rust/s/Loop"),
        )
        .await;
    services.on("/www/r/rust/s/Blocked", status(403)).await;
    services.on(REDDIT, ok(post(vec![]))).await;

    let urls = ["One", "Away", "Loop", "Blocked"]
        .map(|token| format!("https://old.reddit.com/r/rust/s/{token}"));
    let result = read(
        &services.client().await,
        &urls.each_ref().map(String::as_str),
    )
    .await;

    assert_has(
        &success(&result),
        &[
            "3 failed",
            "Which runtime?",
            "does not lead to a Reddit post",
            "too many times",
            "403",
            "full URL",
        ],
    );
    assert!(services.requests("/elsewhere").await.is_empty());
    assert!(
        services
            .requests("/www/r/")
            .await
            .iter()
            .all(|request| !request.headers.contains_key("authorization"))
    );
}

#[tokio::test]
async fn a_refused_token_is_renewed_once() {
    let services = reddit().await;
    services.once(REDDIT, status(401)).await;
    services.once(REDDIT, ok(post(vec![]))).await;
    services
        .on(REDDIT, status(401).set_body_string("token-two is no good"))
        .await;
    let client = services.client().await;

    success(&read(&client, &[URL]).await);
    assert_eq!(
        bearers(&services).await,
        ["Bearer token-one", "Bearer token-two"]
    );
    assert_has(
        &failure(&read(&client, &[URL]).await, "AUTH_ERROR"),
        &["secret", "REDDIT_CLIENT_ID"],
    );
    assert_eq!(bearers(&services).await.len(), 4);
}

#[tokio::test]
async fn a_token_is_kept_until_a_minute_before_it_expires() {
    let services = reddit().await;
    services.on(REDDIT, ok(post(vec![]))).await;
    let client = services.client().await;
    for seconds in [0, 80_000, 6_341] {
        skip(seconds).await;
        success(&read(&client, &[URL]).await);
    }
    assert_eq!(
        bearers(&services).await,
        ["Bearer token-one", "Bearer token-one", "Bearer token-two"]
    );
}

#[tokio::test]
async fn bad_credentials_fail_the_call_with_one_login() {
    for answer in [
        ok(json!({ "error": "invalid_grant" })),
        status(401).set_body_string(format!("{BASIC} {REDDIT_SECRET}")),
    ] {
        let services = Services::start().await;
        services.on(TOKEN, answer).await;
        let text = failure(
            &read(&services.client().await, &["redd.it/a", "redd.it/b"]).await,
            "AUTH_ERROR",
        );
        assert_has(&text, &["REDDIT_CLIENT_SECRET", "search_reddit"]);
        assert!(
            !text.contains(REDDIT_SECRET) && !text.contains(BASIC),
            "{text}"
        );
        assert_eq!(services.requests("/").await.len(), 1);
    }
}

#[tokio::test]
async fn each_failed_post_says_why() {
    let services = reddit().await;
    services
        .on(
            "/oauth/comments/a",
            status(403).set_body_json(
                json!({ "reason": "private", "message": "Forbidden", "error": 403 }),
            ),
        )
        .await;
    services.on("/oauth/comments/b", status(404)).await;
    services
        .on(
            "/oauth/comments/c",
            ok(json!([listing(vec![]), listing(vec![])])),
        )
        .await;
    services
        .once(
            "/oauth/comments/d",
            status(429).insert_header("retry-after", "0"),
        )
        .await;
    services.on("/oauth/comments/d", ok(post(vec![]))).await;
    let result = read(
        &services.client().await,
        &["redd.it/a", "redd.it/b", "redd.it/c", "redd.it/d"],
    )
    .await;
    assert_has(
        &success(&result),
        &[
            "1 succeeded, 3 failed",
            "FORBIDDEN",
            "private",
            "search_reddit",
            "NOT_FOUND",
            "PARSE_ERROR",
            "Which runtime?",
        ],
    );
}

#[tokio::test]
async fn a_hang_is_retried_since_reddit_is_free() {
    let services = reddit().await;
    services.once(REDDIT, hang()).await;
    services.on(REDDIT, ok(post(vec![]))).await;
    let client = services.client().await;
    success(
        &services
            .skipping((REDDIT, 1), 30, read(&client, &[URL]))
            .await,
    );
    assert_eq!(services.requests(REDDIT).await.len(), 2);
}

#[tokio::test]
async fn a_spent_rate_limit_holds_back_later_calls() {
    let services = reddit().await;
    let last = ok(post(vec![]))
        .insert_header("x-ratelimit-remaining", "0.0")
        .insert_header("x-ratelimit-reset", "500");
    services.on(REDDIT, last).await;
    let client = services.client().await;

    success(&read(&client, &[URL]).await);
    failure(&read(&client, &[URL]).await, "RATE_LIMITED");
    assert_eq!(services.requests(REDDIT).await.len(), 1);
    skip(500).await;
    success(&read(&client, &[URL]).await);
}

#[tokio::test]
async fn long_discussions_are_fitted_to_the_token_budget() {
    let services = reddit().await;
    let mut wordy = comment("ann", 1, vec![]);
    wordy["data"]["body"] = json!("é".repeat(2_000));
    services.on(REDDIT, ok(post(vec![wordy; 20]))).await;
    let urls: Vec<String> = (0..10).map(|n| format!("redd.it/{n}")).collect();

    let text = success(
        &services
            .client()
            .await
            .call("get_reddit_post", json!({ "urls": urls }))
            .await,
    );

    assert!(text.len() <= BYTE_BUDGET, "{}", text.len());
    assert_has(
        &text,
        &[
            "Cut to fit the budget",
            "cut to fit the token budget",
            "*(cut)*",
            "## 10. ",
            "- u/ann",
            "## Next steps",
        ],
    );
    let counts = text
        .split("Comments shown: ")
        .skip(1)
        .map(|rest| rest.split(' ').next().unwrap().parse::<usize>().unwrap());
    assert_eq!(counts.sum::<usize>(), text.matches("- u/ann").count());
}

#[tokio::test]
async fn a_model_can_stand_in_for_the_text() {
    let services = reddit().await;
    services
        .on(REDDIT, ok(post(vec![comment("ann", 1, vec![])])))
        .await;
    services
        .once(CHAT, ok(completion("Most pick tokio.")))
        .await;
    services.on(CHAT, status(402)).await;
    let client = services.client().await;
    let arguments = json!({ "urls": [URL], "use_llm": true, "what_to_extract": "the favourite" });

    let result = client.call("get_reddit_post", arguments.clone()).await;
    assert_has(&success(&result), &["Which runtime?", "> Most pick tokio."]);
    assert!(!result.text().contains("ann says"));
    assert_eq!(result.progress().len(), 2);
    assert_has(
        services.bodies(CHAT).await[0]["messages"][1]["content"]
            .as_str()
            .unwrap(),
        &["the favourite", "ann says"],
    );

    assert_has(
        &success(&client.call("get_reddit_post", arguments).await),
        &["Extraction failed", "QUOTA_EXCEEDED", "ann says"],
    );
}
