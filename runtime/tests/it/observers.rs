//! What middleware may do, where the deadline ends, and what observers are told.

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::json;
use tokio::{sync::mpsc, time::sleep};
use toolrack::{Builder, Call, Caller, Next, Outcome, Refusal, Server, prelude::*};

/// Keeps a list of what has happened.
#[mcp_domain]
#[derive(Default)]
struct Ledger(Mutex<Vec<&'static str>>);

impl Ledger {
    fn note(&self, event: &'static str) {
        self.0.lock().unwrap().push(event);
    }
}

/// Commits after a while.
#[mcp_tool(domain = Ledger, timeout = "1s", destructive = false)]
async fn post_entry(ledger: &Ledger, ctx: &Ctx, #[arg(max = 100_000)] ms: u64) -> String {
    sleep(Duration::from_millis(ms)).await;
    ledger.note("committed");
    format!("{ms} for {:?}", ctx.extension::<&str>())
}

/// Ends in the way that is named.
#[mcp_tool(domain = Ledger)]
async fn end_as(ctx: &Ctx, how: String) -> Result<(), ToolError> {
    match how.as_str() {
        "expected" => Err(ToolError::new("TIMEOUT", "A code of the tool's own.")),
        "unavailable" => Err(ToolError::unavailable("The bank is closed.")),
        "internal" => Err(ToolError::internal("broken")),
        "panic" => panic!("broken"),
        "scope" => ctx.require_scope("ledger:audit"),
        "question" => ctx
            .confirm("Sure?")
            .await
            .then_some(())
            .ok_or_else(|| ToolError::forbidden("No.")),
        _ => pending().await,
    }
}

struct NotesItsEnd(Arc<Ledger>);

impl Drop for NotesItsEnd {
    fn drop(&mut self) {
        self.0.note("task ended");
    }
}

/// Asks from a task of its own.
#[mcp_tool(domain = Ledger)]
async fn ask_from_a_task(ctx: &Ctx) -> Result<bool, ToolError> {
    let ctx = ctx.clone();
    let task = tokio::spawn(async move {
        let guard = NotesItsEnd(ctx.state());
        let is_sure = ctx.confirm("Sure?").await;
        guard.0.note("answered");
        is_sure
    });
    Ok(task.await?)
}

fn ledger() -> Builder {
    Server::builder().domains(["ledger"])
}

fn events(server: &Server) -> Vec<&'static str> {
    server.state::<Ledger>().0.lock().unwrap().clone()
}

fn auditing(pause: Duration) -> Builder {
    ledger().middleware(move |call: Call, next: Next| async move {
        let result = next.run().await;
        sleep(pause).await;
        call.state::<Ledger>().note("audited");
        result
    })
}

#[tokio::test(start_paused = true)]
async fn the_deadline_bounds_the_tool_and_not_the_middleware_after_it() {
    let client = auditing(Duration::from_millis(200))
        .test_client()
        .await
        .unwrap();
    let late = client.call("post_entry", json!({ "ms": 5000 })).await;
    assert_eq!(late.error_code(), Some("TIMEOUT"));
    assert_eq!(events(client.server()), ["audited"]);
    let just_in_time = client.call("post_entry", json!({ "ms": 900 })).await;
    assert_eq!(just_in_time.text(), "900 for None");
}

#[tokio::test(start_paused = true)]
async fn middleware_that_hangs_after_a_result_does_not_invite_a_second_write() {
    let client = auditing(Duration::from_secs(3600))
        .test_client()
        .await
        .unwrap();
    let result = client.call("post_entry", json!({ "ms": 0 })).await;
    assert!(
        result
            .text()
            .starts_with("UNAVAILABLE: `post_entry` ran to its end"),
        "{result:?}"
    );
    let result = client.call("post_entry", json!({ "ms": 5000 })).await;
    assert_eq!(result.error_code(), Some("TIMEOUT"));
}

#[tokio::test(start_paused = true)]
async fn middleware_reads_the_spec_changes_the_arguments_and_hands_on_a_value() {
    let builder = ledger().middleware(async |call: Call, next: Next| {
        assert!(!call.spec().is_read_only() && !call.spec().is_destructive());
        let ms = format!("{}0", call.arguments()["ms"].as_u64().unwrap_or(1));
        next.with_arguments(json!({ "ms": ms }))
            .with_extension("north")
            .run()
            .await
    });
    let client = builder.test_client().await.unwrap();
    assert_eq!(
        client.call("post_entry", json!({ "ms": 7 })).await.text(),
        r#"70 for Some("north")"#
    );
    assert_eq!(
        client.call("post_entry", json!({})).await.text(),
        r#"10 for Some("north")"#
    );
    let grown_too_large = client.call("post_entry", json!({ "ms": 100_000 })).await;
    assert_eq!(grown_too_large.error_code(), Some("INVALID_ARGUMENTS"));
}

#[tokio::test(start_paused = true)]
async fn a_question_in_a_spawned_task_leaves_no_task_behind() {
    let client = ledger().test_client().await.unwrap();
    assert!(
        client
            .answering([true])
            .call("ask_from_a_task", json!({}))
            .await
            .json::<bool>()
    );
    sleep(Duration::from_millis(1)).await;
    let mut events = events(client.server());
    events.sort_unstable();
    assert_eq!(events, ["answered", "task ended", "task ended"]);
}

#[tokio::test(start_paused = true)]
async fn an_observer_sees_every_call_and_refusal_once_with_a_typed_outcome() {
    let (seen, mut observed) = mpsc::unbounded_channel();
    let builder = ledger().observe(move |call| {
        seen.send(call).unwrap();
        async {}
    });
    let client = builder
        .test_client()
        .await
        .unwrap()
        .as_caller(Caller::user("ada"));
    let how = |how: &str| json!({ "how": how });
    for (tool, arguments, outcome) in [
        ("post_entry", json!({ "ms": 250 }), Outcome::Success),
        ("post_entry", json!({}), Outcome::InvalidArguments),
        ("end_as", how("expected"), Outcome::ExpectedError),
        ("end_as", how("unavailable"), Outcome::Unavailable),
        ("end_as", how("internal"), Outcome::InternalError),
        ("end_as", how("panic"), Outcome::Panic),
        ("end_as", how("never"), Outcome::Timeout),
        (
            "end_as",
            how("scope"),
            Outcome::Refused(Refusal::MissingScope),
        ),
        ("no_such", json!({}), Outcome::Refused(Refusal::Unknown)),
    ] {
        client.call(tool, arguments).await;
        let call = observed.recv().await.unwrap();
        assert_eq!(
            (call.caller().id(), call.name(), call.outcome()),
            (Some("user:ada"), tool, outcome)
        );
        assert!(outcome != Outcome::Success || call.elapsed() == Duration::from_millis(250));
    }
    client
        .answering([true])
        .call("end_as", how("question"))
        .await;
    let given_up =
        tokio::time::timeout(Duration::from_secs(1), client.call("end_as", how("never")));
    given_up.await.unwrap_err();
    client
        .as_caller(Caller::anonymous())
        .call("end_as", json!({}))
        .await;
    client.server().shutdown().await;
    let rest: Vec<_> = std::iter::from_fn(|| observed.try_recv().ok())
        .map(|call| call.outcome())
        .collect();
    let refused = Outcome::Refused(Refusal::Unauthenticated);
    assert_eq!(
        rest,
        [
            Outcome::InputRequired,
            Outcome::Success,
            Outcome::Cancelled,
            refused
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn an_observer_cannot_delay_or_change_a_reply_and_shutdown_waits_for_it() {
    let slow = ledger().observe(async |call| {
        sleep(Duration::from_secs(20)).await;
        call.state::<Ledger>().note("observed");
    });
    let client = slow
        .observe(async |_| panic!("a fault in an observer"))
        .test_client()
        .await
        .unwrap();
    assert!(
        !client
            .call("post_entry", json!({ "ms": 0 }))
            .await
            .is_error()
    );
    assert_eq!(events(client.server()), ["committed"]);
    client.server().shutdown().await;
    assert_eq!(events(client.server()), ["committed", "observed"]);
}
