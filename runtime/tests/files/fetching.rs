//! Files that the server fetches, as ChatGPT's are, through rounds, retries and restarts.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use axum::{Router, body::Body, http::StatusCode, response::Redirect, routing::get};
use futures_util::stream;
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, net::TcpListener};
use toolrack::{Builder, Caller, testing::TestClient};

use crate::{
    support::{assert_code, builder, count_data, in_folder, object, serve},
    tools::Inbox,
};

/// A host of files. `/once.csv` works once, as a signed URL that soon expires does.
struct Host {
    origin: String,
    requests: Arc<AtomicUsize>,
}

impl Host {
    async fn start() -> Self {
        let requests = Arc::new(AtomicUsize::new(0));
        let counted = requests.clone();
        let once = move || {
            let is_first = counted.fetch_add(1, SeqCst) == 0;
            async move {
                is_first
                    .then_some([("content-type", "text/csv")])
                    .map(|it| (it, "a,b"))
                    .ok_or(StatusCode::FORBIDDEN)
            }
        };
        let endless = || async {
            Body::from_stream(stream::repeat_with(|| Ok::<_, std::io::Error>("1,2\n")))
        };
        let router = Router::new()
            .route("/once.csv", get(once))
            .route("/endless.csv", get(endless))
            .route("/moved.csv", get(async || Redirect::temporary("/once.csv")));
        Self {
            origin: serve(router).await,
            requests,
        }
    }

    async fn trusted_by(&self, server: Builder) -> TestClient {
        server
            .setting("MCP_FILES_TRUSTED_ORIGINS", &self.origin)
            .test_client()
            .await
            .unwrap()
    }

    fn file(&self, path: &str) -> Value {
        object(format!("{}{path}", self.origin))
    }
}

#[tokio::test]
async fn a_private_address_is_not_fetched_unless_it_is_trusted_for_files() {
    let host = Host::start().await;
    let client = builder().test_client().await.unwrap();
    let secure = host.origin.replace("http:", "https:");
    for origin in [
        &host.origin,
        &secure,
        &secure.replace("127.0.0.1", "localhost"),
    ] {
        let file = object(format!("{origin}/once.csv?sig=hush"));
        let result = client.call("read_file", json!({ "file": file })).await;
        assert_code(&result, "FILE_NOT_FETCHED");
        assert!(!result.text().contains("hush"));
    }
    assert_eq!(host.requests.load(SeqCst), 0);
    let client = host.trusted_by(builder()).await;
    let result = client
        .call("read_table", json!({ "table": host.file("/once.csv") }))
        .await;
    assert_eq!(result.text(), "once.csv text/csv 3 a,b");
}

#[tokio::test]
async fn the_storage_library_does_not_make_our_client_offer_http_2() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("https://{}", listener.local_addr().unwrap());
    let server = builder().setting("MCP_FILES_TRUSTED_ORIGINS", &origin);
    let client = server.test_client().await.unwrap();
    let read_hello = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.read_exact(&mut [0; 3]).await.unwrap();
        let mut hello = vec![0; stream.read_u16().await.unwrap().into()];
        stream.read_exact(&mut hello).await.unwrap();
        hello
    };
    let (hello, _) = tokio::join!(
        read_hello,
        client.call("read_file", json!({ "file": object(origin) }))
    );
    // The list of protocols in TLS, with its length, when it has only this one.
    let protocols = b"\x00\x09\x08http/1.1";
    assert!(hello.windows(protocols.len()).any(|it| it == protocols));
}

#[tokio::test]
async fn a_failed_fetch_leaves_nothing() {
    let host = Host::start().await;
    let folder = tempfile::tempdir().unwrap();
    let client = host.trusted_by(in_folder(folder.path())).await;
    for (path, code) in [
        ("/endless.csv", "FILE_TOO_LARGE"),
        ("/moved.csv", "FILE_NOT_FETCHED"),
        ("/absent.csv", "FILE_NOT_FETCHED"),
    ] {
        assert_code(
            &client
                .call("read_table", json!({ "table": host.file(path) }))
                .await,
            code,
        );
    }
    assert_eq!(host.requests.load(SeqCst), 0);
    assert_eq!(count_data(folder.path()), 0);
}

#[tokio::test]
async fn the_next_round_has_the_same_file_although_its_url_has_changed() {
    let host = Host::start().await;
    let client = host.trusted_by(builder()).await;
    let call = |path| {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
        });
        json!({ "name": "confirm_file", "arguments": { "file": host.file(path) }, "_meta": meta })
    };
    // A test client would answer the question itself.
    let connection = client.server().connect(Caller::local());
    let round = async |params: Value| {
        let request =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        connection.send(request.to_string().as_bytes()).await;
        let mut reply: Value = serde_json::from_slice(&connection.recv().await.unwrap()).unwrap();
        let part = if reply["result"].is_null() {
            "error"
        } else {
            "result"
        };
        reply[part].take()
    };
    let asked = round(call("/once.csv?sig=1")).await;
    let key = asked["inputRequests"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    let mut again = call("/once.csv?sig=2");
    again["requestState"] = asked["requestState"].clone();
    again["inputResponses"] =
        json!({ key: { "action": "accept", "content": { "confirm": true } } });
    let result = round(again.clone()).await;
    assert_eq!(
        result["content"][0]["text"], "once.csv text/csv 3 a,b",
        "{result}"
    );
    assert_eq!(host.requests.load(SeqCst), 1);

    again["arguments"]["file"]["file_id"] = "another".into();
    assert_eq!(round(again).await["code"], -32602);
}

#[tokio::test]
async fn a_retry_with_a_new_url_gets_the_first_result() {
    let host = Host::start().await;
    let client = host.trusted_by(builder()).await;
    let call = |file| {
        client.call(
            "file_invoice",
            json!({ "file": file, "idempotency_key": "k" }),
        )
    };
    // The function has not started, so the key is not used up.
    assert_code(&call(host.file("/absent.csv")).await, "FILE_NOT_FETCHED");
    for path in ["/once.csv?sig=1", "/once.csv?sig=2"] {
        assert_eq!(
            call(host.file(path)).await.text(),
            "once.csv text/csv 3 a,b"
        );
    }
    let mut other = host.file("/once.csv?sig=1");
    other["file_id"] = "another".into();
    assert_code(&call(other).await, "KEY_REUSED");
    assert_code(&call(object("data:,1")).await, "KEY_REUSED");
    assert_eq!(client.server().state::<Inbox>().runs.load(SeqCst), 1);
    assert_eq!(host.requests.load(SeqCst), 1);
}

#[tokio::test]
async fn a_missing_scope_does_not_use_up_a_key_although_the_file_was_resolved() {
    let client = builder()
        .test_client()
        .await
        .unwrap()
        .as_caller(Caller::user("ada"));
    let arguments = json!({ "file": client.upload("a.txt", "1").await, "idempotency_key": "k" });
    assert_code(
        &client.call("file_invoice", arguments.clone()).await,
        "INSUFFICIENT_SCOPE",
    );
    let granted = client.as_caller(Caller::user("ada").with_scopes(["invoices"]));
    assert_eq!(
        granted.call("file_invoice", arguments).await.text(),
        "a.txt text/plain 1 1"
    );
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn a_task_resumes_on_another_replica_with_its_file() {
    use crate::support::eventually;

    let host = Host::start().await;
    let folder = tempfile::tempdir().unwrap();
    let replica = || {
        let store = format!("sqlite://{}", folder.path().join("store.db").display());
        let server = in_folder(folder.path()).setting("MCP_STORE_URL", store);
        host.trusted_by(server.setting("MCP_SHUTDOWN_TIMEOUT_SECS", "0"))
    };
    let with_tasks = |mut params: Value| {
        let declared = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
        params["_meta"] = json!({ "io.modelcontextprotocol/clientCapabilities": declared });
        params
    };
    let one = replica().await;
    let inbox = one.server().state::<Inbox>();
    inbox.is_slow.store(true, SeqCst);
    let call = json!({ "name": "archive_file", "arguments": { "file": host.file("/once.csv") } });
    let task = one.request("tools/call", with_tasks(call)).await.unwrap();
    eventually("the task runs", || inbox.runs.load(SeqCst) == 1).await;
    one.server().shutdown().await;

    let two = replica().await;
    let result = two
        .call("get_task_result", json!({ "task_id": task["taskId"] }))
        .await;
    let [file] = &two.downloads(&result).await[..] else {
        panic!("{}", result.text());
    };
    assert_eq!(file.text().await.unwrap(), "a,b");
    assert_eq!(host.requests.load(SeqCst), 1);
}
