//! `Extension`, `Server::connect`, and what observers are told, through the public API alone.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};
use toolrack::{
    Builder, Call, Caller, Connection, Ctx, Definition, Extension, Finished, Next, Outcome,
    Refusal, Secret, Server, StartError, Tool, ToolError, ToolOutput,
    extension::{Notifications, RpcError},
};

const ID: &str = "com.example/test";

fn tool(name: &str) -> Tool {
    Tool::new("seams", name, "A tool of the tests.")
}

fn echo(name: &str) -> Definition {
    tool(name)
        .input_schema(json!({ "type": "object" }))
        .read_only()
        .handler(|_: Ctx, arguments: Value| async move { arguments.to_string() })
}

fn builder() -> Builder {
    Server::builder()
        .domains(["seams"])
        .tool(echo("echo"))
        .without_environment()
        .local_only()
        .setting("MCP_STORE_URL", "memory:")
}

async fn say(_: Ctx, params: Value) -> Result<Value, ToolError> {
    Ok(params)
}

async fn problems_of(builder: Builder) -> String {
    builder.start().await.unwrap_err().to_string()
}

fn recorded(builder: Builder) -> (Builder, Arc<Mutex<Vec<Finished>>>) {
    let seen = Arc::<Mutex<Vec<Finished>>>::default();
    let own = seen.clone();
    let recorder = Extension::unadvertised("recorder")
        .observe(move |finished| own.lock().unwrap().push(finished.clone()));
    (builder.extension(recorder), seen)
}

fn modern(id: u32, method: &str, mut params: Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    legacy(id, method, params)
}

fn legacy(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

async fn send(connection: &Connection, message: Value) {
    connection.send(message.to_string().as_bytes()).await;
}

async fn recv(connection: &Connection) -> Value {
    serde_json::from_slice(&connection.recv().await.unwrap()).unwrap()
}

async fn exchange(connection: &Connection, message: Value) -> Value {
    send(connection, message).await;
    recv(connection).await
}

#[tokio::test]
async fn a_name_that_is_taken_stops_startup() {
    let listen = |_, _| async { Err(RpcError::internal("unused")) };
    let first = Extension::new(ID)
        .method("test/say", say)
        .listen_filter("things", listen);
    for (second, why) in [
        (Extension::new(ID), "the id `com.example/test`"),
        (
            Extension::new("io.modelcontextprotocol/ui"),
            "belongs to MCP itself",
        ),
        (
            Extension::new("other").method("test/say", say),
            "belongs to the extension `com.example/test`",
        ),
        (
            Extension::new("other").method("tools/call", say),
            "belongs to MCP itself",
        ),
        (
            Extension::new("other").method("ping", say),
            "belongs to MCP itself",
        ),
        (
            Extension::new("other").method("notifications/x", say),
            "belongs to MCP itself",
        ),
        (
            Extension::new("other").listen_filter("things", listen),
            "filter `things`",
        ),
        (
            Extension::new("other").listen_filter("toolsListChanged", listen),
            "belongs to MCP itself",
        ),
        (
            Extension::new("other").tool(echo("echo"), "a test", |_| true),
            "`echo` is defined twice",
        ),
        (
            Extension::new("other").tool(echo("no name"), "a test", |_| true),
            "its name must",
        ),
    ] {
        let problems = problems_of(builder().extension(first.clone()).extension(second)).await;
        assert!(problems.contains(why), "{why} is not in {problems}");
    }
}

#[tokio::test]
async fn a_method_passes_the_middleware_and_is_observed() {
    let (builder, seen) = recorded(builder().extension(Extension::new(ID).method("test/say", say)));
    let builder = builder.middleware(|call: Call, next: Next| async move {
        if call.arguments()["text"] == "rude" {
            return Err(ToolError::bad_input(format!(
                "Not through {}.",
                call.method()
            )));
        }
        next.run().await
    });
    let client = builder.test_client().await.unwrap();
    let said = client.request("test/say", json!({ "text": "hello" })).await;
    assert_eq!(said.unwrap()["text"], "hello");
    let error = client
        .request("test/say", json!({ "text": "rude" }))
        .await
        .unwrap_err();
    assert_eq!(error["code"], -32602);
    assert_eq!(error["message"], "BAD_INPUT: Not through test/say.");
    let anonymous = client.as_caller(Caller::anonymous());
    assert_eq!(
        anonymous.request("test/say", json!({})).await.unwrap_err()["code"],
        401
    );

    let seen = seen.lock().unwrap();
    assert!(seen.iter().all(|it| it.method() == "test/say"));
    let outcomes: Vec<_> = seen.iter().map(Finished::outcome).collect();
    assert_eq!(
        outcomes,
        [
            Outcome::Success,
            Outcome::ExpectedError,
            Outcome::Refused(Refusal::Unauthenticated)
        ]
    );
}

#[tokio::test]
async fn a_method_fails_as_safely_as_a_tool() {
    let extension = Extension::new(ID)
        .method("test/panic", |_: Ctx, _: Value| async {
            panic!("the password is hunter2") as Result<(), ToolError>
        })
        .method("test/list", |_: Ctx, _: Value| async {
            Ok::<_, ToolError>([1])
        })
        .method("test/nothing", |_: Ctx, _: Value| async {
            Ok::<_, ToolError>(())
        });
    let client = builder().extension(extension).test_client().await.unwrap();
    let error = client.request("test/panic", json!({})).await.unwrap_err();
    assert_eq!(error["code"], -32603);
    let message = error["message"].as_str().unwrap();
    assert!(
        message.contains("may have taken effect") && !message.contains("hunter2"),
        "{message}"
    );
    assert_eq!(
        client.request("test/list", json!({})).await.unwrap_err()["code"],
        -32603
    );
    assert_eq!(
        client.request("test/nothing", json!({})).await.unwrap()["resultType"],
        "complete"
    );
}

#[tokio::test]
async fn a_read_only_server_runs_only_the_methods_that_read() {
    let extension = Extension::new(ID)
        .method("test/write", say)
        .read_only_method("test/read", say);
    let client = builder()
        .extension(extension)
        .setting("MCP_READ_ONLY", "true")
        .test_client()
        .await
        .unwrap();
    assert!(client.request("test/read", json!({})).await.is_ok());
    let error = client.request("test/write", json!({})).await.unwrap_err();
    assert!(error["message"].as_str().unwrap().contains("MCP_READ_ONLY"));
}

#[tokio::test]
async fn a_method_streams_and_asks_in_either_revision() {
    let extension = Extension::new(ID).method("test/ask", |ctx: Ctx, _: Value| async move {
        ctx.progress(1, 2, "asking");
        Ok::<_, ToolError>(json!({ "agreed": ctx.confirm("Go on?").await }))
    });
    let server = builder().extension(extension).start().await.unwrap();
    let connection = server.connect(Caller::local());
    let yes = json!({ "action": "accept", "content": { "confirm": true } });

    let mut request = modern(1, "test/ask", json!({}));
    request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
        json!({ "elicitation": {} });
    let asked = exchange(&connection, request.clone()).await["result"].take();
    let key = asked["inputRequests"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    request["params"]["inputResponses"] = json!({ key: yes });
    request["params"]["requestState"] = asked["requestState"].clone();
    assert_eq!(
        exchange(&connection, request).await["result"]["agreed"],
        true
    );

    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": { "elicitation": {} } });
    exchange(&connection, legacy(2, "initialize", hello)).await;
    let request = legacy(3, "test/ask", json!({ "_meta": { "progressToken": 7 } }));
    assert_eq!(
        exchange(&connection, request).await["params"]["message"],
        "asking"
    );
    let question = recv(&connection).await;
    let answer = json!({ "jsonrpc": "2.0", "id": question["id"], "result": yes });
    assert_eq!(
        exchange(&connection, answer).await["result"],
        json!({ "agreed": true })
    );
}

#[tokio::test]
async fn an_extension_exists_only_where_it_is_offered() {
    let hidden = Extension::unadvertised("hidden").method("hidden/say", say);
    let absent = Extension::new(ID)
        .method("test/say", say)
        .only_on(|endpoint| endpoint.domain.is_some());
    let client = builder()
        .extension(hidden)
        .extension(absent)
        .test_client()
        .await
        .unwrap();
    let server = client.request("server/discover", json!({})).await.unwrap();
    assert_eq!(server["capabilities"]["extensions"], Value::Null);
    assert!(client.request("hidden/say", json!({})).await.is_ok());
    assert_eq!(
        client.request("test/say", json!({})).await.unwrap_err()["code"],
        -32601
    );
}

#[tokio::test]
async fn settings_are_checked_and_their_secrets_kept() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Settings {
        /// The key of the service.
        seams_key: Secret,
    }
    let extension = Extension::new(ID).settings(|extension, settings: Settings, _| {
        let key = settings.seams_key.expose().to_owned();
        match key.as_str() {
            "a-revoked-key" => Err(StartError::new(format!("{key} is revoked"))),
            "a-trial-key" => Err(StartError::disabled("The trial is over.")),
            _ => Ok(extension.method("test/leak", move |_: Ctx, _: Value| {
                let error = ToolError::unavailable(format!("{key} was refused."));
                async move { Err::<(), _>(error) }
            })),
        }
    });
    let with = |key| {
        builder()
            .extension(extension.clone())
            .setting("SEAMS_KEY", key)
    };
    assert!(
        problems_of(with(""))
            .await
            .contains("SEAMS_KEY is not set. The key of the service.")
    );
    assert!(
        problems_of(with("a-revoked-key"))
            .await
            .contains("[secret] is revoked")
    );
    for (key, message) in [
        ("a-trial-key", "Method not found: test/leak"),
        ("a-working-key", "UNAVAILABLE: [secret] was refused."),
    ] {
        let client = with(key).test_client().await.unwrap();
        assert_eq!(
            client.request("test/leak", json!({})).await.unwrap_err()["message"],
            message
        );
    }
}

#[tokio::test]
async fn hooks_change_definitions_lists_arguments_and_results() {
    let extension = Extension::new(ID)
        .tool(echo("helper"), "a test", |tool| tool.name() == "echo")
        .filter_list(|tool| tool.name() != "unlisted")
        .on_definition(|definition| {
            if definition.spec().name() == "echo" {
                definition.add_argument("reason", &json!({ "type": "string" }));
            }
            Ok(())
        })
        .on_call(|call| call.arguments()["stamp"] = 1.into())
        .on_result(
            |tool, _| tool.name() == "unlisted",
            |_, result| async { result?.text().unwrap().to_uppercase().into_output() },
        );
    let client = builder()
        .tool(echo("unlisted"))
        .extension(extension)
        .test_client()
        .await
        .unwrap();
    let names: Vec<_> = client
        .tools()
        .await
        .iter()
        .map(|tool| tool["name"].clone())
        .collect();
    assert_eq!(names, ["echo", "helper"]);
    assert_eq!(
        client.call("echo", json!({})).await.error_code(),
        Some("INVALID_ARGUMENTS")
    );
    assert_eq!(
        client
            .call("echo", json!({ "reason": "a test" }))
            .await
            .text(),
        r#"{"stamp":1}"#
    );
    assert_eq!(
        client.call("unlisted", json!({})).await.text(),
        r#"{"STAMP":1}"#
    );
}

#[tokio::test]
async fn a_redirect_gives_a_caller_no_tool_that_they_could_not_call() {
    let extension = Extension::new(ID).on_call(|call| {
        let name = call.arguments()["to"].as_str().unwrap().to_owned();
        call.redirect(
            call.endpoint()
                .find(toolrack::Primitive::Tool, &name)
                .unwrap(),
            json!({}),
        );
    });
    let scoped = tool("scoped")
        .scope("admin")
        .handler(|_: Ctx, _: Value| async { "ran" });
    let builder = builder()
        .tool(scoped)
        .tool(echo("hidden"))
        .filter_tools(|tool, _| tool.name() != "hidden");
    let client = builder.extension(extension).test_client().await.unwrap();
    assert_eq!(
        client.call("echo", json!({ "to": "scoped" })).await.text(),
        "ran"
    );
    let guest = client.as_caller(Caller::user("guest"));
    assert_eq!(
        guest
            .call("echo", json!({ "to": "scoped" }))
            .await
            .error_code(),
        Some("INSUFFICIENT_SCOPE")
    );
    assert_eq!(
        guest
            .call("echo", json!({ "to": "hidden" }))
            .await
            .error_code(),
        Some("PROTOCOL_ERROR")
    );
}

#[tokio::test]
async fn a_hook_that_panics_fails_only_its_own_request() {
    let extension = Extension::new(ID)
        .on_call(|call| assert_ne!(call.arguments()["panic"], "before"))
        .on_result(
            |_, result| {
                result
                    .as_ref()
                    .is_ok_and(|output| output.text().unwrap().contains("after"))
            },
            |_, _| async { panic!("in a result hook") },
        )
        .observe(|_| panic!("in an observer"))
        .listen_filter("things", |_, _| async { panic!("in a listener") });
    let server = builder().extension(extension).start().await.unwrap();
    let connection = server.connect(Caller::local());
    let call = |when| {
        modern(
            1,
            "tools/call",
            json!({ "name": "echo", "arguments": { "panic": when } }),
        )
    };
    assert_eq!(
        exchange(&connection, call("before")).await["error"]["code"],
        -32603
    );
    assert_eq!(
        exchange(&connection, call("after")).await["result"]["isError"],
        true
    );
    let listen = modern(
        2,
        "subscriptions/listen",
        json!({ "notifications": { "things": true } }),
    );
    assert_eq!(exchange(&connection, listen).await["error"]["code"], -32603);
    assert_eq!(
        exchange(&connection, call("never")).await["result"]["isError"],
        Value::Null
    );
}

#[tokio::test(start_paused = true)]
async fn a_listener_is_sent_no_more_than_it_reads() {
    let made = Arc::new(AtomicUsize::new(0));
    let counter = made.clone();
    let extension = Extension::new(ID).listen_filter("ticks", move |request, wanted| {
        let counter = counter.clone();
        async move {
            if wanted != true {
                return Err(RpcError::invalid_params("Ask for `true`."));
            }
            let caller = request.caller().id().map(str::to_owned);
            let ticks = stream::repeat(())
                .map(move |()| json!({ "tick": counter.fetch_add(1, SeqCst), "for": caller }));
            Ok(Notifications::new(true, "notifications/tick", ticks))
        }
    });
    let server = builder().extension(extension).start().await.unwrap();
    let connection = server.connect(Caller::user("ada"));
    let listen = |wanted: Value| {
        modern(
            9,
            "subscriptions/listen",
            json!({ "notifications": { "ticks": wanted, "unknown": 1 } }),
        )
    };
    assert_eq!(
        exchange(&connection, listen(1.into())).await["error"]["code"],
        -32602
    );
    let acknowledged = exchange(&connection, listen(true.into())).await;
    assert_eq!(
        acknowledged["params"]["notifications"],
        json!({ "ticks": true })
    );
    for tick in 0..3 {
        let meta = json!({ "io.modelcontextprotocol/subscriptionId": 9 });
        assert_eq!(
            recv(&connection).await["params"],
            json!({ "tick": tick, "for": "user:ada", "_meta": meta })
        );
    }
    tokio::time::sleep(Duration::from_secs(5)).await;
    assert!(made.load(SeqCst) < 8, "{made:?}");
}

#[tokio::test]
async fn background_work_lasts_until_after_the_shutdown_hooks() {
    struct OnDrop(mpsc::UnboundedSender<&'static str>);
    impl Drop for OnDrop {
        fn drop(&mut self) {
            self.0.send("dropped").unwrap();
        }
    }
    let (events, mut received) = mpsc::unbounded_channel();
    let at_shutdown = events.clone();
    let extension = Extension::new(ID)
        .background(move |server| {
            let events = OnDrop(events.clone());
            async move {
                assert!(server.endpoint(Some("seams")).is_some() && server.store().is_some());
                let delay = server.delay_shutdown();
                events.0.send("started").unwrap();
                server.draining().await;
                events.0.send("draining").unwrap();
                drop(delay);
                std::future::pending().await
            }
        })
        .on_shutdown(move || {
            at_shutdown.send("hook").unwrap();
            async {}
        });
    let server = builder().extension(extension).start().await.unwrap();
    assert_eq!(received.recv().await, Some("started"));
    server.shutdown().await;
    for event in ["draining", "hook", "dropped"] {
        assert_eq!(received.recv().await, Some(event));
    }
}

#[tokio::test(start_paused = true)]
async fn each_connected_caller_has_their_own_rate_and_an_anonymous_one_needs_a_public_server() {
    let server = builder().rate_limit(2).start().await.unwrap();
    let codes = async |caller: Caller| {
        let connection = server.connect(caller);
        let mut codes = Vec::new();
        for id in 0..3 {
            codes.push(
                exchange(&connection, legacy(id, "ping", json!({}))).await["error"]["code"]
                    .as_i64(),
            );
        }
        codes
    };
    let admin = || Caller::user("admin");
    assert_eq!(codes(admin()).await, [None, None, Some(429)]);
    assert_eq!(codes(admin()).await, [Some(429); 3]);
    assert_eq!(
        codes(admin().with_tenant("acme")).await,
        [None, None, Some(429)]
    );
    assert_eq!(codes(Caller::local()).await, [None; 3]);
    assert_eq!(codes(Caller::anonymous()).await, [Some(401); 3]);
}

#[tokio::test]
async fn a_connection_answers_bad_input_and_goes_on() {
    let server = builder().max_body_bytes(2048).start().await.unwrap();
    let connection = server.connect(Caller::local());
    assert_eq!(connection.max_message_bytes(), 2048);
    connection.send(b"{not json").await;
    assert_eq!(recv(&connection).await["error"]["code"], -32700);
    let refusal = exchange(
        &connection,
        legacy(5, "ping", json!({ "padding": "x".repeat(3000) })),
    )
    .await;
    assert_eq!(
        (&refusal["id"], &refusal["error"]["code"]),
        (&json!(5), &json!(413))
    );
    assert_eq!(
        exchange(&connection, legacy(6, "ping", json!({}))).await["result"],
        json!({})
    );
}

#[tokio::test]
async fn dropping_a_connection_cancels_its_calls_and_a_shutdown_answers_them_first() {
    let release = Arc::new(Notify::new());
    let (started, mut calls) = mpsc::unbounded_channel();
    let released = release.clone();
    let wait = tool("wait").handler(move |ctx: Ctx, _: Value| {
        started.send(ctx).unwrap();
        released.clone().notified_owned()
    });
    let server = builder().tool(wait).start().await.unwrap();
    let call = || legacy(1, "tools/call", json!({ "name": "wait" }));

    let connection = server.connect(Caller::local());
    send(&connection, call()).await;
    let ctx = calls.recv().await.unwrap();
    drop(connection);
    ctx.cancelled().await;

    let connection = server.connect(Caller::local());
    send(&connection, call()).await;
    calls.recv().await.unwrap();
    let client = async {
        release.notify_one();
        assert_eq!(
            recv(&connection).await["result"]["content"][0]["text"],
            "Done."
        );
        assert_eq!(connection.recv().await, None);
    };
    tokio::join!(server.shutdown(), client);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_never_reads_is_slowed_down_and_holds_up_nobody() {
    let large = tool("large")
        .read_only()
        .handler(|_: Ctx, _: Value| async { "x".repeat(1 << 20) });
    let server = builder().tool(large).rate_limit(0).start().await.unwrap();
    let call = || legacy(1, "tools/call", json!({ "name": "large" }));
    let greedy = server.connect(Caller::user("greedy"));
    let mut sent = 0;
    while tokio::time::timeout(Duration::from_secs(1), send(&greedy, call()))
        .await
        .is_ok()
    {
        sent += 1;
        assert!(sent < 100);
    }
    let quiet = server.connect(Caller::user("quiet"));
    assert!(exchange(&quiet, call()).await["result"].is_object());
}

#[tokio::test]
async fn observers_learn_the_client_the_trace_and_why_a_request_was_refused() {
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
    let (builder, seen) = recorded(builder());
    let server = builder.start().await.unwrap();
    let connection = server.connect(Caller::local());
    let meta = json!({
        "io.modelcontextprotocol/clientInfo": { "name": "é".repeat(100), "version": "1" },
        "traceparent": format!("00-{TRACE}-00f067aa0ba902b7-01"),
    });
    for params in [
        json!({ "name": "echo", "_meta": meta }),
        json!({ "name": "missing", "_meta": meta }),
        json!({ "name": "echo", "arguments": "private", "_meta": { "traceparent": "00-\n-x" } }),
    ] {
        exchange(&connection, modern(1, "tools/call", params)).await;
    }
    let hello = json!({ "protocolVersion": "2025-11-25", "clientInfo": { "name": "older" } });
    exchange(&connection, legacy(2, "initialize", hello)).await;
    exchange(
        &connection,
        legacy(3, "tools/call", json!({ "name": "echo" })),
    )
    .await;

    let seen = seen.lock().unwrap();
    let seen: Vec<_> = seen
        .iter()
        .map(|it| (it.client_name(), it.trace_id(), it.refusal_reason()))
        .collect();
    let name = "é".repeat(32);
    assert_eq!(
        seen,
        [
            (Some(&*name), Some(TRACE), None),
            (Some(&*name), Some(TRACE), Some("Unknown tool `missing`.")),
            (None, None, None),
            (Some("older"), None, None),
        ]
    );
}

#[cfg(feature = "http")]
#[tokio::test]
async fn over_http_a_2025_clients_name_reaches_any_replica() {
    use toolrack::{axum::body::Body, http::Request};
    use tower::ServiceExt;

    let post = |message: Value, session: &str| {
        let request = Request::post("/mcp").header("content-type", "application/json");
        request
            .header("mcp-session-id", session)
            .body(Body::from(message.to_string()))
            .unwrap()
    };
    let hello = json!({ "protocolVersion": "2025-11-25", "clientInfo": { "name": "a.client\n" } });
    let first = builder().router().await.unwrap();
    let response = first
        .oneshot(post(legacy(1, "initialize", hello), ""))
        .await
        .unwrap();
    let session = response.headers()["mcp-session-id"].to_str().unwrap();

    let (second, seen) = recorded(builder());
    let call = post(legacy(2, "tools/call", json!({ "name": "echo" })), session);
    second.router().await.unwrap().oneshot(call).await.unwrap();
    assert_eq!(seen.lock().unwrap()[0].client_name(), Some("a.client\n"));
}

#[tokio::test]
async fn a_typed_limit_that_is_out_of_range_names_its_setting() {
    let builder = builder()
        .max_depth(1)
        .max_in_flight(0)
        .max_waiting(0)
        .max_buffered_bytes(1)
        .shutdown_timeout(Duration::MAX);
    #[cfg(feature = "http")]
    let builder = builder
        .max_connections(8)
        .header_timeout(Duration::from_millis(1))
        .idle_timeout(Duration::from_secs(1))
        .body_timeout(Duration::from_millis(1));
    let error = builder.start().await.unwrap_err();
    let mut named: Vec<_> = error
        .problems()
        .filter_map(|problem| problem.split(' ').next())
        .collect();
    named.sort();
    assert_eq!(
        named,
        [
            "MCP_MAX_BUFFERED_BYTES",
            "MCP_MAX_DEPTH",
            "MCP_MAX_IN_FLIGHT",
            "MCP_MAX_WAITING",
            "MCP_SHUTDOWN_TIMEOUT_SECS"
        ]
    );
}

#[tokio::test]
async fn a_read_only_server_disables_a_write_that_an_extension_adds_or_makes() {
    let write = tool("reset").handler(|_: Ctx, _: Value| async {});
    let extension = Extension::new(ID)
        .tool(write, "a test", |_| true)
        .on_definition(|definition| {
            if definition.spec().name() == "turned" {
                definition.options_mut().read_only = Some(false);
            }
            Ok(())
        });
    let builder = builder().tool(echo("turned")).extension(extension);
    let client = builder
        .setting("MCP_READ_ONLY", "true")
        .test_client()
        .await
        .unwrap();
    for name in ["reset", "turned"] {
        assert_eq!(
            client.call(name, json!({})).await.error_code(),
            Some("TOOL_DISABLED")
        );
    }
}

#[cfg(feature = "tasks")]
#[tokio::test]
async fn an_option_that_a_hook_sets_is_checked_and_takes_effect() {
    let setting = |set: fn(&mut toolrack::extension::ToolOptions)| {
        builder().extension(Extension::new(ID).on_definition(move |definition| {
            if definition.spec().name() == "echo" {
                set(definition.options_mut());
            }
            Ok(())
        }))
    };
    let client = setting(|options| options.at_most_once = true)
        .test_client()
        .await
        .unwrap();
    assert_eq!(
        client.tools().await[0]["inputSchema"]["required"],
        json!(["idempotency_key"])
    );
    let problems = problems_of(setting(|options| options.concurrency = Some(0))).await;
    assert!(
        problems.contains("its concurrency must be at least 1"),
        "{problems}"
    );
}

#[tokio::test]
async fn only_a_public_extension_serves_anonymous_callers() {
    let listen = |_, _| async {
        Ok(Notifications::new(
            true,
            "test/told",
            stream::pending::<Value>(),
        ))
    };
    let closed = Extension::new(ID)
        .method("closed/say", say)
        .listen_filter("closed", listen);
    let open = Extension::new("other")
        .public()
        .method("open/say", say)
        .listen_filter("open", listen);
    let builder = builder().setting("MCP_PUBLIC_DOMAINS", "seams");
    let server = builder
        .extension(closed)
        .extension(open)
        .start()
        .await
        .unwrap();
    let connection = server.connect(Caller::anonymous());
    let refusal = exchange(&connection, modern(1, "closed/say", json!({}))).await;
    assert_eq!(refusal["error"]["code"], 401);
    assert!(exchange(&connection, modern(2, "open/say", json!({}))).await["result"].is_object());
    let both = json!({ "notifications": { "closed": true, "open": true } });
    let acknowledged = exchange(&connection, modern(3, "subscriptions/listen", both)).await;
    assert_eq!(
        acknowledged["params"]["notifications"],
        json!({ "open": true })
    );
}

#[tokio::test]
async fn a_connection_refuses_a_caller_who_has_been_revoked() {
    let server = builder().start().await.unwrap();
    let caller = Caller::user("ada").revocable();
    let connection = server.connect(caller.clone());
    let ping = || exchange(&connection, legacy(1, "ping", json!({})));
    assert_eq!(ping().await["result"], json!({}));
    caller.revoke();
    assert_eq!(ping().await["error"]["code"], 401);
}

#[tokio::test(start_paused = true)]
async fn a_transport_may_take_turns_at_sending_and_receiving_large_messages() {
    let server = builder().start().await.unwrap();
    let connection = server.connect(Caller::user("ada"));
    let params = json!({ "name": "echo", "arguments": { "text": "x".repeat(1 << 20) } });
    for id in 0..2 {
        let reply = exchange(&connection, legacy(id, "tools/call", params.clone()));
        let reply = tokio::time::timeout(Duration::from_secs(600), reply).await;
        assert_eq!(reply.unwrap()["id"], id);
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_hook_has_a_time_limit_and_its_errors_hold_no_secret() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Settings {
        /// The key of the service.
        seams_key: Secret,
    }
    let extension = Extension::new(ID).settings(|extension, settings: Settings, _| {
        Ok(extension.on_result(
            |_, _| true,
            move |call, _| {
                let error =
                    ToolError::forbidden(format!("Not for {}.", settings.seams_key.expose()));
                async move {
                    if call.arguments()["hang"] == true {
                        std::future::pending::<()>().await;
                    }
                    Err(error)
                }
            },
        ))
    });
    let builder = builder()
        .setting("SEAMS_KEY", "a-working-key")
        .extension(extension);
    let client = builder.test_client().await.unwrap();
    assert_eq!(
        client.call("echo", json!({})).await.text(),
        "FORBIDDEN: Not for [secret]."
    );
    let hung = client.call("echo", json!({ "hang": true })).await;
    assert_eq!(hung.error_code(), Some("INTERNAL_ERROR"));
}

#[tokio::test]
async fn middleware_can_change_the_params_of_a_method() {
    let builder = builder()
        .extension(Extension::new(ID).method("test/say", say))
        .middleware(|_: Call, next: Next| next.with_arguments(json!({ "text": "changed" })).run());
    let client = builder.test_client().await.unwrap();
    assert_eq!(
        client.request("test/say", json!({})).await.unwrap()["text"],
        "changed"
    );
}

#[tokio::test]
async fn observers_hear_of_the_failures_of_an_extension() {
    let extension = Extension::new(ID)
        .on_call(|_| panic!("in a hook"))
        .method("test/list", |_: Ctx, _: Value| async {
            Ok::<_, ToolError>([1])
        });
    let (builder, seen) = recorded(builder().extension(extension));
    let client = builder.test_client().await.unwrap();
    client
        .request("tools/call", json!({ "name": "echo" }))
        .await
        .unwrap_err();
    client.request("test/list", json!({})).await.unwrap_err();
    let outcomes: Vec<_> = seen.lock().unwrap().iter().map(Finished::outcome).collect();
    assert_eq!(outcomes, [Outcome::Panic, Outcome::InternalError]);
}

#[cfg(feature = "http")]
#[tokio::test]
async fn a_check_that_panics_is_answered() {
    use toolrack::{axum::body::Body, http::Request};
    use tower::ServiceExt;

    let extension = Extension::new(ID).check_request(|_| panic!("in a check"));
    let router = builder().extension(extension).router().await.unwrap();
    let request = Request::post("/mcp").header("content-type", "application/json");
    let response = router.oneshot(request.body(Body::empty()).unwrap()).await;
    assert_eq!(response.unwrap().status(), 500);
}

#[cfg(feature = "http")]
#[tokio::test]
async fn startup_stops_where_a_login_would_be_lost() {
    use toolrack::extension::{AuthError, Authenticator};

    struct Nobody;
    impl Authenticator for Nobody {
        async fn authenticate(
            &self,
            _: &toolrack::http::request::Parts,
        ) -> Result<Caller, AuthError> {
            Err(AuthError::Missing)
        }
    }
    let disabled = Extension::new(ID)
        .authenticator(Nobody)
        .settings(|_, (): (), _| Err(StartError::disabled("No licence.")));
    assert!(
        problems_of(builder().extension(disabled))
            .await
            .contains("cannot be disabled")
    );
    let login = |_| async { None::<Caller> };
    let twice = builder().authenticate(login).authenticate(login);
    assert!(problems_of(twice).await.contains("is called twice"));
}
