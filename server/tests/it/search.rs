//! The search domain as Claude Desktop runs it: a process on stdio, with one key.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use serde_json::json;
use toolrack_e2e_tests::{Program, legacy_request};

const SERVER: &str = env!("CARGO_BIN_EXE_toolrack-server");
const KEY: &str = "a-key-that-must-not-print";

#[tokio::test]
async fn one_key_and_no_other_setting_serves_that_keys_tools() {
    let mut server = Program::new(SERVER).env("SERPER_API_KEY", KEY).stdio();
    server.initialize("2025-06-18", json!({})).await;
    let listed = server
        .exchange(&legacy_request(1, "tools/list", json!({})))
        .await;
    let tools = listed["result"]["tools"].as_array().unwrap();
    let served = [
        "web_search",
        "search_reddit",
        "get_reddit_post",
        "scrape_links",
        "deep_research",
    ]
    .map(|name| tools.iter().any(|tool| tool["name"] == name));
    assert_eq!(served, [true, true, false, false, false]);
}

#[tokio::test]
async fn the_fullest_log_tells_of_clamping_and_holds_no_key() {
    // A Scrape.do that quotes the request in an error, and then hangs up on the retry.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let service = thread::spawn(move || {
        for answers in [true, false] {
            let (stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            assert!(head[0].contains(KEY));
            if answers {
                write!(
                    &stream,
                    "HTTP/1.1 502 Bad Gateway\r\nconnection: close\r\n\r\n{}",
                    head[0]
                )
                .unwrap();
            }
        }
    });
    let mut server = Program::new(SERVER)
        .env("SCRAPEDO_API_KEY", KEY)
        .env("SCRAPEDO_BASE_URL", url)
        .env("SEARCH_RETRY_DELAY_MS", "0")
        .env("RUST_LOG", "trace")
        .stdio();

    let result = server
        .call("scrape_links", json!({ "urls": ["https://a.test"] }))
        .await;
    let log = server.finish().await.1.stderr;

    assert!(result.to_string().contains("NETWORK_ERROR"), "{result}");
    service.join().unwrap();
    for line in [
        "SEARCH_RETRY_DELAY_MS=0 is outside 1 to 30000; using 1",
        "retrying a request",
        "a request failed",
    ] {
        assert!(log.contains(line), "{log}");
    }
    assert!(!format!("{result}{log}").contains(KEY), "{result}{log}");
}

#[tokio::test]
async fn check_names_each_model_that_openrouter_does_not_offer() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let offered = [
        "~google/gemini-flash-latest",
        "~openai/gpt-mini-latest",
        "openai/gpt-oss-120b",
    ];
    let list = json!({ "data": offered.map(|id| json!({ "id": id })) });
    thread::spawn(move || {
        for stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            assert_eq!(head[0], "GET /v1/models HTTP/1.1");
            write!(
                &stream,
                "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{list}"
            )
            .unwrap();
        }
    });
    let program = || {
        Program::new(SERVER)
            .env("MCP_DOMAINS", "search")
            .env("OPENROUTER_API_KEY", KEY)
            .env("OPENROUTER_BASE_URL", &url)
    };

    let defaults = program().args(["check"]).run().await;
    assert!(defaults.status.success(), "{}", defaults.stdout);

    let retired = program()
        .env("RESEARCH_MODEL", "x-ai/grok-4-fast")
        .env("RESEARCH_FALLBACK_MODEL", "@preset/ours")
        .env("LLM_EXTRACTION_MODEL", "openai/gpt-oss-120b:free");
    let retired = retired.args(["check"]).run().await;
    assert!(!retired.status.success());
    let named = "offer RESEARCH_MODEL=x-ai/grok-4-fast or LLM_EXTRACTION_MODEL=";
    assert!(retired.stdout.contains(named), "{}", retired.stdout);
}
