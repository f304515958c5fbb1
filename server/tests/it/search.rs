//! The search domain in a real process: on stdio as Claude Desktop runs it, and under `check`.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::mpsc,
    thread,
};

use serde_json::{Value, json};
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
    let offered = [
        "~google/gemini-flash-latest",
        "~openai/gpt-mini-latest",
        "openai/gpt-oss-120b",
    ];
    let list = json!({ "data": offered.map(|id| json!({ "id": id })) });
    let (url, requests) = service(200, list);
    let program = || {
        Program::new(SERVER)
            .env("MCP_DOMAINS", "search")
            .env("OPENROUTER_API_KEY", KEY)
            .env("OPENROUTER_BASE_URL", &url)
    };

    let defaults = program().args(["check"]).run().await;
    assert!(defaults.status.success(), "{}", defaults.stdout);
    assert_eq!(requests.try_recv().unwrap(), "GET /models HTTP/1.1\n");

    let retired = program()
        .env("RESEARCH_MODEL", "x-ai/grok-4-fast")
        .env("RESEARCH_FALLBACK_MODEL", "@preset/ours")
        .env("LLM_EXTRACTION_MODEL", "openai/gpt-oss-120b:free");
    let retired = retired.args(["check"]).run().await;
    assert!(!retired.status.success());
    let named = "offer RESEARCH_MODEL=x-ai/grok-4-fast or LLM_EXTRACTION_MODEL=";
    assert!(retired.stdout.contains(named), "{}", retired.stdout);
}

/// A service that answers every request with this status and body, and passes on the requests.
fn service(status: u16, answer: Value) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (seen, requests) = mpsc::channel();
    thread::spawn(move || {
        for stream in listener.incoming().map(Result::unwrap) {
            let mut reader = BufReader::new(&stream);
            let lines = reader.by_ref().lines().map(Result::unwrap);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let length = head
                .iter()
                .find_map(|line| line.strip_prefix("content-length: "));
            let mut request = format!("{}\n", head[0]);
            let mut body = reader.take(length.map_or(0, |length| length.parse().unwrap()));
            body.read_to_string(&mut request).unwrap();
            seen.send(request).ok();
            write!(
                &stream,
                "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{answer}"
            )
            .unwrap();
        }
    });
    (url, requests)
}

#[tokio::test]
async fn attachments_hold_no_settings_file_and_no_secret_of_another_domain() {
    let answer = json!({ "choices": [{ "message": { "content": "Yes." } }] });
    let (url, requests) = service(200, answer);
    let root = tempfile::tempdir().unwrap();
    let settings = root.path().join("settings.txt");
    fs::write(&settings, "R2_SECRET_ACCESS_KEY=the-buckets-secret\n").unwrap();
    fs::hard_link(&settings, root.path().join("linked.txt")).unwrap();
    fs::write(root.path().join("notes.txt"), "It is the-buckets-secret.").unwrap();
    let mut server = Program::new(SERVER)
        .args(["--env-file", settings.to_str().unwrap()])
        .env("MCP_DOMAINS", "search")
        .env("OPENROUTER_API_KEY", KEY)
        .env("OPENROUTER_BASE_URL", url)
        .env("RESEARCH_FILES_ROOT", root.path())
        .stdio();

    for (path, says) in [
        ("settings.txt", "settings file"),
        ("linked.txt", "settings file"),
        ("notes.txt", "Yes."),
    ] {
        let question =
            json!({ "question": "Is this right?", "file_attachments": [{ "path": path }] });
        let result = server
            .call("deep_research", json!({ "questions": [question] }))
            .await;
        assert!(result.to_string().contains(says), "{result}");
    }
    let sent: Vec<String> = requests.try_iter().collect();
    assert!(
        sent.len() == 1 && sent[0].contains("It is [secret]."),
        "{sent:?}"
    );
}

#[tokio::test]
async fn a_service_that_is_down_counts_as_a_fault_and_a_site_that_is_down_does_not() {
    let (url, _) = service(502, json!({}));
    for (tool, arguments, code, outcome) in [
        (
            "web_search",
            json!({ "keywords": ["a"] }),
            "SERVICE_UNAVAILABLE",
            "unavailable",
        ),
        (
            "get_available_stocks",
            json!({}),
            "STORAGE_FAULT",
            "unavailable",
        ),
        (
            "scrape_links",
            json!({ "urls": ["https://a.test"] }),
            "SERVICE_UNAVAILABLE",
            "tool_error",
        ),
    ] {
        let mut program = Program::new(SERVER)
            .env("LOG_FORMAT", "json")
            .env("RUST_LOG", "info");
        for name in ["SERPER_BASE_URL", "SCRAPEDO_BASE_URL", "R2_ENDPOINT"] {
            program = program.env(name, &url);
        }
        for name in [
            "SERPER_API_KEY",
            "SCRAPEDO_API_KEY",
            "R2_ACCESS_KEY_ID",
            "R2_SECRET_ACCESS_KEY",
        ] {
            program = program.env(name, KEY);
        }
        let mut server = program
            .env("R2_BUCKET_NAME", "reports")
            .env("SEARCH_RETRY_DELAY_MS", "1")
            .stdio();
        let result = server.call(tool, arguments).await;
        assert!(result.to_string().contains(code), "{result}");
        let log = server.finish().await.1.stderr;
        assert!(log.contains(&format!(r#""outcome":"{outcome}""#)), "{log}");
    }
}
