//! The ranking, read back from the search tools' results.

use serde_json::{Value, json};
use wiremock::Request;

use crate::support::*;

/// A stand-in for which the query "0 a b" finds `https://a` and then `https://b`.
async fn literal_search() -> Services {
    let services = Services::start().await;
    let answer = |query: &Value| {
        let words = query["q"]
            .as_str()
            .unwrap()
            .split(' ')
            .skip(1)
            .filter(|word| !word.starts_with("site:"));
        found(
            "",
            &words
                .map(|word| format!("https://{word}"))
                .collect::<Vec<_>>(),
        )
    };
    let respond = move |request: &Request| match body(request) {
        Value::Array(queries) => ok(queries.iter().map(answer).collect()),
        query => ok(answer(&query)),
    };
    services.on(SERPER, respond).await;
    services
}

/// (URL without its scheme, score, queries that found it) for each ranked page.
fn ranked(text: &str) -> Vec<(String, f64, usize)> {
    let between = |line: &str, open: &str, close: char| {
        line.split_once(open)
            .unwrap()
            .1
            .split(close)
            .next()
            .unwrap()
            .to_owned()
    };
    let lines: Vec<&str> = text.lines().collect();
    let entries = lines
        .windows(2)
        .filter(|pair| pair[1].starts_with("    Score"));
    let read = |pair: &[&str]| {
        let url = between(pair[0], "<https://", '>')
            .trim_end_matches('/')
            .to_owned();
        (
            url,
            between(pair[1], "Score ", ',').parse().unwrap(),
            between(pair[1], "Found by ", ':').parse().unwrap(),
        )
    };
    entries.map(read).collect()
}

#[track_caller]
fn assert_ranked(text: &str, expected: &[(&str, f64, usize)]) {
    let expected: Vec<_> = expected
        .iter()
        .map(|&(url, score, count)| (url.to_owned(), score, count))
        .collect();
    assert_eq!(ranked(text), expected);
}

async fn web(keywords: &[&str]) -> String {
    success(
        &literal_search()
            .await
            .client()
            .await
            .call("web_search", json!({ "keywords": keywords }))
            .await,
    )
}

#[tokio::test]
async fn weights_add_up_across_queries() {
    // a: 100 + 60 + 100 = 260; b: 60 + 100 = 160; d: 48.89 + 60 = 108.89; c: 48.89.
    let text = web(&["0 a b c", "1 b a d", "2 a d"]).await;
    assert_ranked(
        &text,
        &[
            ("a", 100.0, 3),
            ("b", 61.5, 2),
            ("d", 41.9, 2),
            ("c", 18.8, 1),
        ],
    );
    assert_has(
        &text,
        &[
            "at least 1 of the queries (threshold lowered from 3)",
            "best position 1, **consensus**",
        ],
    );
    assert_eq!(text.matches("consensus**").count(), 1);
}

#[tokio::test]
async fn every_position_has_its_weight() {
    let text = web(&["0 a b c d e f g h i j k l"]).await;
    let scores: Vec<f64> = ranked(&text).iter().map(|page| page.1).collect();
    assert_eq!(
        scores,
        [
            100.0, 60.0, 48.9, 33.3, 28.9, 26.4, 24.4, 17.8, 13.3, 12.6, 9.5, 9.0
        ]
    );
}

#[tokio::test]
async fn five_agreed_pages_keep_the_rest_out() {
    // a: 60 + 100 + 100 + 100 = 360; b: 48.89 + 120; c: 33.33 + 97.78; d: 28.89 + 66.66; e: 26.44 + 57.78.
    let text = web(&["0 x a b c d e", "1 a b c d e", "2 a b c d e", "3 a x"]).await;
    assert_ranked(
        &text,
        &[
            ("a", 100.0, 4),
            ("b", 46.9, 3),
            ("c", 36.4, 3),
            ("d", 26.5, 3),
            ("e", 23.4, 3),
        ],
    );
    assert_has(
        &text,
        &["at least 3 of the queries\n", "**strong consensus**"],
    );
}

#[tokio::test]
async fn addresses_of_one_page_merge_and_different_paths_or_ports_do_not() {
    let text = web(&["0 a/X www.a/x/#top a/x?p=2", "1 A:443/x a/x a:8443/x"]).await;
    // The first-seen address, with the best-placed title; its second hit in query 1 is ignored.
    assert_ranked(
        &text,
        &[
            ("www.a/x/#top", 100.0, 2),
            ("a/X", 62.5, 1),
            ("a/x?p=2", 30.6, 1),
            ("a:8443/x", 30.6, 1),
        ],
    );
    assert_has(&text, &["#top> Title 1 of"]);
}

#[tokio::test]
async fn reddit_needs_three_posts_that_two_queries_found() {
    let services = literal_search().await;
    let result = services
        .client()
        .await
        .call(
            "search_reddit",
            json!({ "queries": ["0 b a c x", "1 a b c"] }),
        )
        .await;
    // b and a tie at 160, and b was seen first.
    assert_ranked(
        &success(&result),
        &[("b", 100.0, 2), ("a", 100.0, 2), ("c", 61.1, 2)],
    );
}

#[tokio::test]
async fn properties_hold_for_random_results() {
    let services = literal_search().await;
    let client = services.client_with(&[("SERPER_CONCURRENCY", "100")]).await;
    let web = async |keywords: &[String]| {
        ranked(&success(
            &client
                .call("web_search", json!({ "keywords": keywords }))
                .await,
        ))
    };
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..60 {
        let pages = || (b'a'..=b'p').map(char::from);
        let mut keywords: Vec<String> = (0..random.usize(1..8))
            .map(|n| {
                (0..random.usize(1..=10)).fold(n.to_string(), |query, _| {
                    format!("{query} {}", random.char('a'..='p'))
                })
            })
            .collect();
        let count = |page: char| keywords.iter().filter(|query| query.contains(page)).count();
        let passing = |threshold| {
            pages()
                .filter(|&page| count(page) >= threshold)
                .collect::<Vec<_>>()
        };
        let expected = [3, 2]
            .map(passing)
            .into_iter()
            .find(|pages| pages.len() >= 5)
            .unwrap_or(passing(1));
        let expected: Vec<_> = expected
            .into_iter()
            .map(|page| (page.to_string(), count(page)))
            .collect();

        let mut ranking = web(&keywords).await;
        assert_eq!(ranking[0].1, 100.0, "{keywords:?}");
        assert!(ranking.is_sorted_by(|a, b| a.1 >= b.1), "{keywords:?}");
        ranking.sort_by_key(|page| page.0.clone());
        assert_eq!(
            ranking
                .iter()
                .map(|page| (page.0.clone(), page.2))
                .collect::<Vec<_>>(),
            expected,
            "{keywords:?}"
        );

        // Neither the order of the queries nor a repeated one changes a score.
        keywords.push(keywords[0].to_uppercase());
        random.shuffle(&mut keywords);
        let mut again = web(&keywords).await;
        again.sort_by_key(|page| page.0.clone());
        assert_eq!(again, ranking, "{keywords:?}");
    }
}
