//! The fixtures of the tasks extension, and two that `.ci/checks/tasks` kills the server under.

use std::{fs::OpenOptions, io::Write, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use toolrack::{
    Call, Next, Output,
    prelude::*,
    tokio::{join, time::sleep},
};

#[derive(Deserialize, JsonSchema)]
struct Name {
    name: String,
}

/// A task is created inside the middleware, so a question that is asked here comes before it.
pub async fn ask_before_the_task(call: Call, next: Next) -> Result<Output, ToolError> {
    if call.name() != "test_tool_with_task" {
        return next.run().await;
    }
    let answer = call
        .ctx()
        .ask::<Name>("What is your name?")
        .key("user_name")
        .await;
    next.with_extension(answer.accepted()).run().await
}

/// Greets whoever the middleware has asked for.
#[mcp_tool(domain = "conformance", read_only, task = "required")]
async fn test_tool_with_task(ctx: &Ctx) -> String {
    let form = ctx.extension::<Option<Name>>().and_then(Option::as_ref);
    format!("Hello, {}!", form.map_or("stranger", |form| &form.name))
}

/// Greets someone, and is never a task.
#[mcp_tool(domain = "conformance", read_only)]
async fn greet(name: String) -> String {
    format!("Hello, {name}!")
}

/// Takes its time.
#[mcp_tool(domain = "conformance", read_only, task)]
async fn slow_compute(ctx: &Ctx, #[arg(max = 600)] seconds: u16, label: Option<String>) -> String {
    for second in 0..seconds {
        ctx.progress(second.into(), seconds.into(), "Computing");
        sleep(Duration::from_secs(1)).await;
    }
    format!("Computed {}.", label.unwrap_or_default())
}

/// Ends with a tool's error.
#[mcp_tool(domain = "conformance", read_only, task = "required")]
async fn failing_job() -> Result<(), ToolError> {
    sleep(Duration::from_secs(1)).await;
    Err(ToolError::new("JOB_FAILED", "It always does."))
}

/// Ends with a fault of the server.
#[mcp_tool(domain = "conformance", read_only, task)]
async fn protocol_error_job() -> Result<(), ToolError> {
    Err(ToolError::internal("this fixture always fails"))
}

/// Asks one question.
#[mcp_tool(domain = "conformance", read_only, task)]
async fn confirm_delete(ctx: &Ctx, filename: String) -> String {
    match ctx.confirm(format!("Delete {filename}?")).await {
        true => format!("Deleted {filename}."),
        false => format!("Kept {filename}."),
    }
}

/// Asks two questions together.
#[mcp_tool(domain = "conformance", read_only, task)]
async fn multi_input(ctx: &Ctx) -> String {
    let (name, agrees) = join!(
        ctx.ask::<Name>("What is your name?"),
        ctx.confirm("Go ahead?")
    );
    format!("{:?}: {agrees}", name.accepted().map(|form| form.name))
}

/// Takes three steps, and notes each in the journal.
#[mcp_tool(domain = "conformance", task, resume)]
async fn run_steps(ctx: &Ctx, label: String, step_ms: u16) -> Result<String, ToolError> {
    for step in ["a", "b", "c"] {
        ctx.once(step, act(format!("{label} {step}"), step_ms))
            .await?;
    }
    Ok(label)
}

/// Notes a payment in the journal.
#[mcp_tool(domain = "conformance", at_most_once)]
async fn pay_once(label: String, ms: u16) -> Result<String, ToolError> {
    act(label.clone(), ms).await.map(|()| label)
}

/// Adds a line to the file that `JOURNAL` names, and then takes its time.
async fn act(line: String, ms: u16) -> Result<(), ToolError> {
    let path = std::env::var("JOURNAL")?;
    let mut journal = OpenOptions::new().create(true).append(true).open(path)?;
    journal.write_all(format!("{line}\n").as_bytes())?;
    sleep(Duration::from_millis(ms.into())).await;
    Ok(())
}
