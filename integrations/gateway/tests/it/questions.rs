//! A 2025 server's questions, and any server's log messages, on a caller's own session.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolrack::{Builder, Ctx, LogLevel, Prompt, Server, Tool, testing::TestClient};

use crate::{
    stand_in::user,
    support::TOKEN,
    upstream::{ERAS, Era, in_front},
};

fn upstream() -> Builder {
    let tool = |name| Tool::new("up", name, "For a test.");
    let asks = tool("asks").handler(|ctx: Ctx, arguments: Value| async move {
        if !ctx.can_ask() {
            return "Cannot ask.".to_owned();
        }
        let name = ctx.ask::<String>(format!("Who, {TOKEN}?")).await;
        let poem = ctx.sample("Write a poem.").await;
        format!("{} {} {poem}", arguments["n"], name.accepted().unwrap())
    });
    let logs = tool("logs").handler(|ctx: Ctx, arguments: Value| async move {
        ctx.log(LogLevel::Info, json!([arguments["n"], TOKEN]));
    });
    let trip = Prompt::new("up", "trip", "For a test.")
        .input_schema(json!({ "type": "object", "properties": { "city": { "type": "string" } } }))
        .complete("city", |_, typed| async { Ok(vec![typed]) })
        .handler(|_: Ctx, _: Value| async { "Go." });
    Server::builder().tool(asks).tool(logs).tool(trip)
}

fn with_token() -> Value {
    json!({ "headers": { "X-Key": TOKEN } })
}

#[tokio::test(flavor = "multi_thread")]
async fn each_question_reaches_the_call_that_raised_it() {
    let local = in_front(upstream(), Era::Of2025, json!({})).await;
    let calls = (0..8).map(|n| {
        let caller = user(&local, ["ada", "bob"][n % 2]);
        let client = caller.answering([format!("name{n}"), format!("poem{n}")]);
        async move {
            let result = client.call("up_asks", json!({ "n": n })).await;
            assert_eq!(result.text(), format!("{n} name{n} poem{n}"));
        }
    });
    join_all(calls).await;
}

#[tokio::test]
async fn a_server_is_told_only_what_the_callers_client_can_answer() {
    let local = in_front(upstream(), Era::Of2025, json!({})).await;
    let said = async |client: TestClient| client.call("up_asks", json!({})).await;
    assert_eq!(said(user(&local, "bob")).await.text(), "Cannot ask.");

    let ada = user(&local, "ada");
    let typing = json!({
        "ref": { "type": "ref/prompt", "name": "up_trip" },
        "argument": { "name": "city", "value": "L" },
    });
    ada.request("completion/complete", typing).await.unwrap();
    assert_eq!(said(ada.answering(["a", "b"])).await.text(), "null a b");
    // Her other client cannot answer, which the server hears at once.
    assert!(said(ada).await.text().contains("cannot be asked"));

    let shared = in_front(upstream(), Era::Of2025, json!({ "shared": true })).await;
    assert_eq!(said(shared.answering(["a"])).await.text(), "Cannot ask.");
}

#[tokio::test]
async fn a_question_hides_credentials_and_its_answer_counts_once() {
    let local = in_front(upstream(), Era::Of2025, with_token()).await;
    let connection = local.server().connect(toolrack::Caller::local());
    let call = async |mut params: Value| {
        params["name"] = "up_asks".into();
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": { "elicitation": {}, "sampling": {} },
        });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        connection.send(call.to_string().as_bytes()).await;
        let reply: Value = serde_json::from_slice(&connection.recv().await.unwrap()).unwrap();
        reply["result"].clone()
    };
    let asked = call(json!({})).await;
    let (key, question) = (asked["inputRequests"].as_object().unwrap().iter().next()).unwrap();
    assert_eq!(question["params"]["message"], "Who, [secret]?");

    let answer = json!({ "action": "accept", "content": { "value": "Ada" } });
    let retry = json!({ "requestState": asked["requestState"], "inputResponses": { key: answer } });
    assert_eq!(call(retry.clone()).await["resultType"], "input_required");
    let again = call(retry).await;
    assert_eq!(again["_meta"]["toolrack/error"]["code"], "UNAVAILABLE");
}

#[tokio::test]
async fn log_messages_reach_their_caller_unless_the_connection_is_shared() {
    for era in ERAS {
        let local = in_front(upstream(), era, with_token()).await;
        let calls = ["ada", "bob"].map(async |name| {
            let client = user(&local, name);
            let result = client.call("up_logs", json!({ "n": name })).await;
            let logs = Vec::from_iter(result.logs().iter().map(|it| it["data"].clone()));
            assert_eq!(logs, [json!([name, "[secret]"])], "{era:?}");
        });
        join_all(calls).await;

        let shared = in_front(upstream(), era, json!({ "shared": true })).await;
        assert!(shared.call("up_logs", json!({})).await.logs().is_empty());
    }
}
