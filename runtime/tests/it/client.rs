//! The client for production code.

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use toolrack::{
    Answer, Builder, Caller, Client, Ctx, Server, Tool, ToolError,
    client::{ClientError, ErrorKind, Question, ToolFormat},
};

fn tool(name: &str) -> Tool {
    Tool::new("kiosk", name, "Does it.")
}

fn kiosk() -> Builder {
    let owner = async |ctx: Ctx, _: Value| ctx.caller().owner().unwrap_or("nobody").to_owned();
    let count = async |ctx: Ctx, _: Value| {
        ctx.progress(1, 1, "counted");
        12_u32
    };
    let sell = async |_: Ctx, _: Value| {
        let error = ToolError::new("SOLD_OUT", "None left.").with_hint("Try cups.");
        Err::<(), _>(error.with_details(json!({ "cups": 4 })))
    };
    let close = async |ctx: Ctx, _: Value| ctx.confirm("Close it?").await;
    Server::builder()
        .without_environment()
        .local_only()
        .setting("MCP_STORE_URL", "memory:")
        .domains(["kiosk"])
        .tool(tool("show_owner").handler(owner))
        .tool(tool("show_till").scope("kiosk:admin").handler(owner))
        .tool(tool("count").handler(count))
        .tool(tool("sell").handler(sell))
        .tool(tool("close").handler(close))
}

async fn ada_of(builder: Builder) -> Client {
    let server = builder.start().await.unwrap();
    server.client_as(Caller::user("ada"))
}

async fn failure(client: &Client, tool: &str) -> ClientError {
    client.call(tool, json!({})).await.unwrap_err()
}

#[tokio::test]
async fn it_calls_as_its_caller_and_as_nobody_else() {
    let server = kiosk().start().await.unwrap();
    let ada = server.client_as(Caller::user("ada").with_tenant("acme"));
    // On a task, since a route's future must be `Send`.
    let other = ada.clone();
    let owner = tokio::spawn(async move { other.call("show_owner", Value::Null).await });
    let owner = owner.await.unwrap().unwrap();
    assert_eq!(owner.text(), r#"["user:ada","acme"]"#);
    let denied = failure(&ada, "show_till").await;
    assert_eq!(denied.kind(), ErrorKind::MissingScope);
    let listed = ada.tools().await.unwrap();
    assert!(listed.len() == 4 && listed.iter().all(|tool| tool["name"] != "show_till"));

    let stranger = server.client_as(Caller::anonymous());
    let denied = failure(&stranger, "show_owner").await;
    assert_eq!(denied.kind(), ErrorKind::Unauthenticated);
    assert_eq!(stranger.tools().await.unwrap(), [] as [Value; 0]);

    let eve = Caller::user("eve").revocable();
    let client = server.client_as(eve.clone());
    client.call("count", json!({})).await.unwrap();
    eve.revoke();
    let denied = failure(&client, "count").await;
    assert_eq!(denied.kind(), ErrorKind::Unauthenticated);
    let expired = server.client().as_caller(eve.with_claim("exp", 1));
    assert!(!expired.call("count", json!({})).await.is_error());
}

#[tokio::test(start_paused = true)]
async fn each_caller_has_the_rate_limit_and_a_test_has_none() {
    let builder = kiosk().setting("MCP_RATE_LIMIT", "1");
    let server = builder.start().await.unwrap();
    for name in ["ada", "eve"] {
        let client = server.client_as(Caller::user(name));
        client.call("count", json!({})).await.unwrap();
        let error = failure(&client, "count").await;
        assert_eq!(error.kind(), ErrorKind::RateLimited);
        assert_eq!(error.retry_after(), Some(Duration::from_secs(1)));
    }
    let test = server.client().as_caller(Caller::user("ada"));
    assert!(!test.call("count", json!({})).await.is_error());
}

#[tokio::test]
async fn results_and_errors_are_typed() {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let heard = reports.clone();
    let client = ada_of(kiosk()).await;
    let client = client.on_progress(move |it| heard.lock().unwrap().push(it.message));
    let count = client.call("count", json!({})).await.unwrap();
    assert_eq!(count.json::<u32>().unwrap(), 12);
    let wrong = count.json::<String>().unwrap_err();
    assert_eq!(wrong.kind(), ErrorKind::Decode);
    assert_eq!(*reports.lock().unwrap(), ["counted"]);

    let error = failure(&client, "sell").await;
    assert_eq!((error.kind(), error.code()), (ErrorKind::Tool, "SOLD_OUT"));
    assert_eq!(error.message(), "None left.");
    assert_eq!(error.hint(), Some("Try cups."));
    assert_eq!(error.details(), Some(&json!({ "cups": 4 })));
    assert!(error.to_string().starts_with("SOLD_OUT: None left.\nHint"));
}

#[tokio::test]
async fn a_hidden_tool_is_as_unknown_as_one_that_does_not_exist() {
    let refuse =
        async |_: Ctx, _: Value| Err::<(), _>(ToolError::protocol(-32602, "No.", Some(7.into())));
    let builder = kiosk().tool(tool("refuse").handler(refuse));
    let client = ada_of(builder.filter_tools(|tool, _| tool.name() != "sell")).await;
    for name in ["sell", "no-such"] {
        assert_eq!(failure(&client, name).await.kind(), ErrorKind::UnknownTool);
    }
    let error = failure(&client, "refuse").await;
    assert_eq!(error.kind(), ErrorKind::Protocol);
    assert_eq!(error.rpc_code(), Some(-32602));
    assert_eq!(error.details(), Some(&json!(7)));
}

#[tokio::test]
async fn bad_input_a_panic_and_a_shutdown_are_errors() {
    let crash = tool("crash").handler(async |_: Ctx, _: Value| assert_eq!(1, "".len()));
    let server = kiosk().tool(crash).start().await.unwrap();
    let client = server.client_as(Caller::user("ada"));
    for wrong in [json!(7), json!("text"), json!([1])] {
        let error = client.call("count", wrong.clone()).await.unwrap_err();
        assert_eq!(error.rpc_code(), Some(-32602));
        let error = client.request("tools/list", wrong).await.unwrap_err();
        assert_eq!(error.rpc_code(), Some(-32602));
    }
    assert_eq!(failure(&client, "crash").await.code(), "INTERNAL_ERROR");
    let broken = client.clone().on_question(async |_| panic!("no window"));
    assert_eq!(failure(&broken, "close").await.rpc_code(), Some(-32603));

    server.shutdown().await;
    assert_eq!(failure(&client, "count").await.kind(), ErrorKind::Busy);
    assert_eq!(client.tools().await.unwrap_err().kind(), ErrorKind::Busy);
}

#[tokio::test]
async fn callbacks_answer_and_only_their_kinds_are_declared() {
    let ask = async |ctx: Ctx, _: Value| {
        let page = ctx.ask_to_open("https://example.test/pay#7");
        let page = page.message("Pay.").await;
        if !ctx.can_sample() {
            return format!("{page:?}");
        }
        ctx.sample("Name it.").await + &ctx.roots().await[0].uri
    };
    let client = ada_of(kiosk().tool(tool("pay").handler(ask))).await;
    assert_eq!(failure(&client, "close").await.kind(), ErrorKind::CannotAsk);

    let client = client.on_question(async |question| match question {
        Question::Form { message, schema } => {
            let is_right = message == "Close it?" && schema["required"] == json!(["confirm"]);
            Answer::Accepted(is_right.into())
        }
        Question::Url { message, url } if message == "Pay." && url.ends_with("pay#7") => {
            Answer::Cancelled
        }
        _ => Answer::Declined,
    });
    let closed = client.call("close", json!({})).await.unwrap();
    assert!(closed.json::<bool>().unwrap());
    let paid = client.call("pay", json!({})).await.unwrap();
    assert_eq!(paid.text(), "Cancelled");

    let client = client
        .with_roots(["file:///notes"])
        .on_sample(async |params| {
            Some(
                params["messages"][0]["content"]["text"]
                    .as_str()?
                    .to_owned(),
            )
        });
    let paid = client.call("pay", json!({})).await.unwrap();
    assert_eq!(paid.text(), "Name it.file:///notes");
    let silent = client.on_sample(async |_| None);
    assert_eq!(failure(&silent, "pay").await.kind(), ErrorKind::CannotAsk);
}

#[tokio::test(start_paused = true)]
async fn a_question_that_nobody_answers_expires() {
    let client = ada_of(kiosk()).await.on_question(|_| pending());
    assert_eq!(failure(&client, "close").await.code(), "CANNOT_ASK");
}

#[tokio::test]
async fn a_function_reads_the_request_that_it_is_given() {
    let region = async |ctx: Ctx, _: Value| ctx.extension::<u32>().copied().unwrap_or_default();
    let client = ada_of(kiosk().tool(tool("show_region").handler(region))).await;
    let request = http::Request::builder().extension(7_u32).body(()).unwrap();
    let client = client.with_request(request.into_parts().0);
    let region = client.call("show_region", json!({})).await.unwrap();
    assert_eq!(region.json::<u32>().unwrap(), 7);
}

#[tokio::test]
async fn tools_come_in_the_shape_of_each_api() {
    let for_an_app = tool("a_button").app_only();
    let client = ada_of(kiosk().tool(for_an_app.handler(async |_: Ctx, _: Value| ()))).await;
    let schema = &client.tools().await.unwrap()[1]["inputSchema"];
    assert_eq!(schema["type"], "object");
    let first = async |format| client.tools_for(format).await.unwrap().remove(0);
    assert_eq!(
        first(ToolFormat::Anthropic).await,
        json!({ "name": "close", "description": "Does it.", "input_schema": schema })
    );
    let function = json!({ "name": "close", "description": "Does it.", "parameters": schema });
    assert_eq!(
        first(ToolFormat::OpenAiChat).await,
        json!({ "type": "function", "function": function })
    );
    assert_eq!(
        first(ToolFormat::OpenAiResponses).await,
        json!({
            "type": "function", "name": "close", "description": "Does it.",
            "parameters": schema, "strict": false,
        })
    );
}

#[tokio::test]
async fn a_model_calls_a_dotted_name_with_a_dash() {
    let named =
        |name: &'static str| tool(name).handler(move |_: Ctx, _: Value| async move { name });
    let builder = kiosk().tool(named("a.list")).tool(named("a.hidden"));
    let client = ada_of(builder.filter_tools(|tool, _| tool.name() != "a.hidden")).await;
    let tools = client.tools_for(ToolFormat::Anthropic).await.unwrap();
    assert_eq!(tools[0]["name"], "a-list");
    for name in ["a-list", "a.list"] {
        assert_eq!(client.call(name, json!({})).await.unwrap().text(), "a.list");
    }
    let hidden = failure(&client, "a-hidden").await;
    assert_eq!(hidden.kind(), ErrorKind::UnknownTool);
    assert!(!hidden.to_string().contains("a.hidden"));

    let clash = kiosk().tool(named("a.list")).tool(named("a-list"));
    let clash = clash.start().await.err().unwrap();
    assert!(clash.to_string().contains("defined twice"), "{clash}");
}

#[tokio::test(start_paused = true)]
async fn a_call_by_the_models_name_is_one_request() {
    let list = tool("a.list").handler(async |_: Ctx, _: Value| ());
    let client = ada_of(kiosk().tool(list).setting("MCP_RATE_LIMIT", "1")).await;
    client.call("a-list", json!({})).await.unwrap();
}

#[tokio::test]
async fn a_request_does_not_keep_a_revoked_caller_in() {
    let server = kiosk().start().await.unwrap();
    let eve = Caller::user("eve").revocable();
    let request = http::Request::new(()).into_parts().0;
    let client = server.client_as(eve.clone()).with_request(request);
    client.call("count", json!({})).await.unwrap();
    eve.revoke();
    let denied = failure(&client, "count").await;
    assert_eq!(denied.kind(), ErrorKind::Unauthenticated);
}

#[tokio::test]
async fn typed_results_keep_every_digit() {
    let alone = tool("sum").handler(async |_: Ctx, _: Value| u128::MAX);
    let beside = async |_: Ctx, _: Value| ("The least.", toolrack::Json([i128::MIN]));
    let client = ada_of(kiosk().tool(alone).tool(tool("least").handler(beside))).await;
    let sum = client.call("sum", json!({})).await.unwrap();
    assert_eq!(sum.json::<u128>().unwrap(), u128::MAX);
    let least = client.call("least", json!({})).await.unwrap();
    assert_eq!(least.json::<[i128; 1]>().unwrap(), [i128::MIN]);
}
