//! `MCP_EMBEDDINGS_URL`, against a mock of OpenAI's API. On a busy machine any search may give up on the
//! mock and rank by words, so a test repeats its search until the meaning shows.

use std::{
    future::pending,
    time::{Duration, Instant},
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use tokio::net::TcpListener;

use super::*;

/// The mock's model has a dimension for each of these groups of words.
const MEANINGS: [&[&str]; 4] = [
    &["thermometer", "chilly"],
    &["door", "entrance"],
    &["safe", "jewels"],
    &["garden", "weeds"],
];

#[derive(Clone, Default)]
enum Behaviour {
    #[default]
    Works,
    Hangs,
    /// It answers a request for one text with this status and body.
    Answers(u16, String),
    Down,
}

#[derive(Default)]
struct State {
    behaviour: Behaviour,
    /// The headers and the body of each request.
    requests: Vec<(HeaderMap, Value)>,
}

struct Mock {
    url: String,
    state: Arc<Mutex<State>>,
}

fn embeddings_of(texts: &[Value]) -> String {
    let items = texts.iter().enumerate().map(|(index, text)| {
        let text = text.as_str().unwrap().to_lowercase();
        let has = |words: &[&str]| f32::from(words.iter().any(|word| text.contains(word)));
        // The API need not scale its vectors, or keep their order.
        let vector = MEANINGS.map(has).into_iter().chain([0.1]);
        let vector: Vec<_> = vector.map(|it| it * text.len() as f32).collect();
        json!({ "object": "embedding", "index": index, "embedding": vector })
    });
    json!({ "object": "list", "data": items.rev().collect::<Vec<_>>() }).to_string()
}

impl Mock {
    async fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let answer = async move |headers: HeaderMap, body: String| {
            let request: Value = serde_json::from_str(&body).unwrap();
            let texts = request["input"].as_array().unwrap().clone();
            let behaviour = {
                let mut state = shared.lock().unwrap();
                state.requests.push((headers, request));
                state.behaviour.clone()
            };
            match behaviour {
                Behaviour::Hangs => pending().await,
                Behaviour::Down => (StatusCode::SERVICE_UNAVAILABLE, String::new()),
                Behaviour::Answers(status, body) if texts.len() == 1 => {
                    (StatusCode::from_u16(status).unwrap(), body)
                }
                _ => (StatusCode::OK, embeddings_of(&texts)),
            }
        };
        let app = Router::new().route("/v1/embeddings", post(answer));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        tokio::spawn(async { axum::serve(listener, app).await });
        Self { url, state }
    }

    fn serving(&self, server: Builder) -> Builder {
        (server.setting("MCP_EMBEDDINGS_URL", &self.url)).setting("MCP_EMBEDDINGS_MODEL", "tiny")
    }

    fn behave(&self, behaviour: Behaviour) {
        self.state.lock().unwrap().behaviour = behaviour;
    }

    /// The texts of each request.
    fn batches(&self) -> Vec<Vec<String>> {
        let state = self.state.lock().unwrap();
        let inputs = state.requests.iter().map(|(_, body)| body["input"].clone());
        inputs
            .map(|it| serde_json::from_value(it).unwrap())
            .collect()
    }

    /// How many of the texts that it was sent hold `part`.
    fn count(&self, part: &str) -> usize {
        let texts = self.batches().concat();
        texts.iter().filter(|text| text.contains(part)).count()
    }
}

async fn until(what: &str, is_true: impl AsyncFn() -> bool) {
    let began = Instant::now();
    while !is_true().await {
        assert!(began.elapsed().as_secs() < 180, "gave up on {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn until_first(client: &TestClient, query: &str, name: &str) {
    let is_first = async || {
        found(client, query)
            .await
            .first()
            .is_some_and(|it| it == name)
    };
    until(query, is_first).await;
}

#[tokio::test]
async fn a_search_finds_a_tool_by_its_meaning_or_by_its_words() {
    let mock = Mock::start().await;
    let hoe = tool("hoe", "Works.").example("Get rid of the weeds", json!({}));
    let server = mock.serving(house().tool(idle(hoe)));
    let server = server.setting("MCP_EMBEDDINGS_KEY", "sk-0123456789");
    let client = server.test_client().await.unwrap();
    until_first(&client, "chilly?", "get_temperature").await;
    until_first(&client, "garden", "hoe").await;
    // The model knows nothing of these words.
    assert_eq!(found(&client, "github").await[0], "listGitHubBackups");

    let (headers, body) = mock.state.lock().unwrap().requests[0].clone();
    assert_eq!(headers["authorization"], "Bearer sk-0123456789");
    assert_eq!(body["model"], "tiny");
}

#[tokio::test]
async fn the_queries_of_a_search_share_a_request_without_names_or_blanks() {
    let mock = Mock::start().await;
    let client = mock.serving(house()).test_client().await.unwrap();
    let queries = json!({ "queries": ["chilly", " ", "light", "jewels"], "limit": 1 });
    until("a search by meaning", async || {
        let reply = client.call("search_tools", queries.clone()).await;
        reply.text().contains("get_temperature") && reply.text().contains("open_safe")
    })
    .await;
    assert_eq!(mock.batches().pop().unwrap(), ["chilly", "jewels"]);
}

#[tokio::test]
async fn a_tool_is_embedded_once_for_each_change_and_without_a_search() {
    let mock = Mock::start().await;
    let name = Arc::new(Mutex::new("mow_lawn"));
    let about = Arc::new(Mutex::new("Reads a thermometer too."));
    struct Changing(Arc<Mutex<&'static str>>);
    impl Provider for Changing {
        async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
            listing.add(idle(tool("changing", *self.0.lock().unwrap())));
            Ok(())
        }
    }
    let server = house().provider(Shed(name.clone()));
    let server = mock.serving(server.provider(Changing(about.clone())));
    let client = server.test_client().await.unwrap();
    until_first(&client, "weeds", "mow_lawn").await;

    client.server().refresh().await.unwrap();
    *name.lock().unwrap() = "dig_bed";
    *about.lock().unwrap() = "Polishes the jewels.";
    client.server().refresh().await.unwrap();
    until("the new text", async || mock.count("Polishes") > 0).await;
    until_first(&client, "weeds", "dig_bed").await;
    until("the new meaning", async || {
        found(&client, "safe")
            .await
            .contains(&"changing".to_owned())
    })
    .await;
    for text in ["Mow Lawn", "Dig Bed", "Polishes", "Unlock Door"] {
        assert_eq!(mock.count(text), 1, "{text}");
    }
}

#[tokio::test]
async fn requests_are_bounded_and_leave_out_what_no_search_finds() {
    let mock = Mock::start().await;
    let long = "é".repeat(5000);
    let shelf = |n| tool(&format!("shelf_{n}"), &long).example("Pull the weeds", json!({}));
    let server = (0..100).fold(house(), |server, n| server.tool(idle(shelf(n))));
    let server = server.tool(idle(tool("old_way", "Forgotten.").unlisted()));
    let client = mock.serving(server).test_client().await.unwrap();
    let query = format!("chilly {}", "字".repeat(1990));
    until_first(&client, &query, "get_temperature").await;

    let batches = mock.batches();
    assert!(batches.iter().all(|batch| batch.len() <= 32));
    assert!(batches.concat().iter().all(|text| text.len() <= 2000));
    assert_eq!(mock.count("Pull the weeds"), 100);
    assert_eq!(mock.count("Forgotten") + mock.count("Search Tools"), 0);
}

#[tokio::test]
async fn meaning_finds_only_what_the_caller_may_use() {
    let mock = Mock::start().await;
    let client = mock.serving(house()).test_client().await.unwrap();
    until_first(&client, "jewels", "open_safe").await;
    let guest = client.as_caller(Caller::user("guest"));
    let search = json!({ "query": "jewels entrance", "limit": 25 });
    until("a search by meaning", async || {
        let found = names(&definitions(&guest, search.clone()).await);
        assert!(!found.iter().any(|name| name.starts_with("open_")));
        found.first().is_some_and(|name| name == "unlock_door")
    })
    .await;
}

#[tokio::test]
async fn words_answer_until_the_tools_can_be_embedded() {
    for behaviour in [Behaviour::Hangs, Behaviour::Down] {
        let mock = Mock::start().await;
        mock.behave(behaviour.clone());
        let client = mock.serving(house()).test_client().await.unwrap();
        until("a request", async || mock.count("Unlock Door") > 0).await;
        assert_eq!(found(&client, "thermometer").await, ["get_temperature"]);
        assert!(found(&client, "chilly").await.is_empty());
        assert_eq!(mock.count("chilly"), 0);
        if matches!(behaviour, Behaviour::Down) {
            mock.behave(Behaviour::Works);
            until_first(&client, "chilly", "get_temperature").await;
        }
    }
}

#[tokio::test]
async fn words_answer_while_queries_fail_and_few_are_sent() {
    let ok = |body: &str| Behaviour::Answers(200, body.to_owned());
    let one = |index: u8, vector: &str| {
        ok(&format!(
            r#"{{"data":[{{"index":{index},"embedding":{vector}}}]}}"#
        ))
    };
    let right = "[1,0,0,0,0]";
    let failures = [
        Behaviour::Hangs,
        Behaviour::Down,
        Behaviour::Answers(429, String::new()),
        ok("<html>"),
        ok(r#"{"data":null}"#),
        ok(r#"{"data":[]}"#),
        one(1, right),
        one(0, "[]"),
        one(0, "[1,0]"),
        one(0, "[0,0,0,0,0]"),
        one(0, "[1e30,0,0,0,0]"),
        one(0, &format!("{right}{}", " ".repeat(300_000))),
    ];
    let check = async |failure: Behaviour| {
        let mock = Mock::start().await;
        let client = mock.serving(house()).test_client().await.unwrap();
        until_first(&client, "chilly", "get_temperature").await;
        mock.behave(failure);
        let began = Instant::now();
        for _ in 0..30 {
            assert_eq!(found(&client, "chilly roof").await, ["light"]);
        }
        // At least a second lies between two attempts.
        assert!(mock.count("chilly roof") as u64 <= 1 + began.elapsed().as_secs());
        mock.behave(Behaviour::Works);
        until_first(&client, "chilly", "get_temperature").await;
    };
    futures_util::future::join_all(failures.map(check)).await;
}

#[tokio::test]
async fn a_refused_query_does_not_keep_the_next_from_being_sent() {
    let mock = Mock::start().await;
    let client = mock.serving(house()).test_client().await.unwrap();
    until("two refusals in a row", async || {
        mock.behave(Behaviour::Works);
        until_first(&client, "chilly", "get_temperature").await;
        mock.behave(Behaviour::Answers(400, String::new()));
        let before = mock.count("roof");
        for _ in 0..2 {
            assert_eq!(found(&client, "roof").await, ["light"]);
        }
        mock.count("roof") == before + 2
    })
    .await;
}

#[tokio::test]
async fn the_address_may_be_the_base_or_the_whole_path() {
    let mock = Mock::start().await;
    for end in ["/", "/embeddings", "?api-version=1"] {
        let server = mock.serving(house());
        let server = server.setting("MCP_EMBEDDINGS_URL", format!("{}{end}", mock.url));
        until_first(
            &server.test_client().await.unwrap(),
            "chilly",
            "get_temperature",
        )
        .await;
    }
}

#[tokio::test]
async fn a_wrong_setting_stops_startup() {
    let mock = Mock::start().await;
    let with = |name: &str, value: &str| mock.serving(house()).setting(name, value);
    for (server, complaint) in [
        (with("MCP_EMBEDDINGS_URL", "localhost:1"), "must be an http"),
        (
            with("MCP_EMBEDDINGS_KEY", "sk-01234\n56789"),
            "MCP_EMBEDDINGS_KEY has",
        ),
        (
            house().setting("MCP_EMBEDDINGS_URL", &mock.url),
            "needs MCP_EMBEDDINGS_MODEL",
        ),
        (
            house().setting("MCP_EMBEDDINGS_MODEL", "tiny"),
            "need MCP_EMBEDDINGS_URL",
        ),
    ] {
        let error = server.test_client().await.err().unwrap().to_string();
        assert!(
            error.contains(complaint) && !error.contains("sk-0"),
            "{error}"
        );
    }
}
