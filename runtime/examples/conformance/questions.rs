//! Tools that ask the client. The suite answers by key, so each question names its own.

use schemars::JsonSchema;
use serde::Deserialize;
use toolrack::{Root, prelude::*, tokio::join};

#[derive(Deserialize, JsonSchema)]
struct Name {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Color {
    color: String,
}

#[derive(Deserialize, JsonSchema)]
struct Approval {
    ok: bool,
}

async fn name(ctx: &Ctx, key: &str, message: &str) -> String {
    let form = ctx.ask::<Name>(message).key(key).await.accepted();
    form.map_or_else(|| "stranger".to_owned(), |form| form.name)
}

async fn approval(ctx: &Ctx) -> bool {
    let answer = ctx.ask::<Approval>("Please confirm").key("confirm").await;
    answer.accepted().is_some_and(|form| form.ok)
}

fn uris(roots: Vec<Root>) -> String {
    let uris: Vec<_> = roots.into_iter().map(|root| root.uri).collect();
    uris.join(", ")
}

/// Asks for a name.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_input_required_result_elicitation(ctx: &Ctx) -> String {
    format!(
        "Hello, {}!",
        name(ctx, "user_name", "What is your name?").await
    )
}

/// Asks the client's model.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_input_required_result_sampling(ctx: &Ctx) -> String {
    let question = ctx.sample("What is the capital of France?");
    question.max_tokens(100).key("capital_question").await
}

/// Asks for the client's roots.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_input_required_result_list_roots(ctx: &Ctx) -> String {
    format!("Roots: {}", uris(ctx.roots().key("client_roots").await))
}

/// Carries a value from one round to the next.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_input_required_result_request_state(ctx: &Ctx) -> Result<String, ToolError> {
    let mut is_new = false;
    let start = async {
        is_new = true;
        Ok(())
    };
    ctx.once("start", start).await?;
    let approved = approval(ctx).await;
    let state = if is_new { "state-missing" } else { "state-ok" };
    Ok(format!("{state}, approved: {approved}"))
}

/// Asks three things in one round.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_input_required_result_multiple_inputs(ctx: &Ctx) -> String {
    let (name, greeting, roots) = join!(
        name(ctx, "user_name", "What is your name?"),
        ctx.sample("Generate a greeting")
            .max_tokens(50)
            .key("greeting"),
        ctx.roots().key("client_roots"),
    );
    format!("{greeting} {name}, in {}", uris(roots))
}

/// Asks two things, one after the other.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_input_required_result_multi_round(ctx: &Ctx) -> String {
    let name = name(ctx, "step1", "Step 1: What is your name?").await;
    let question = ctx.ask::<Color>("Step 2: What is your favorite color?");
    match question.key("step2").await.accepted() {
        Some(form) => format!("{name} likes {}.", form.color),
        None => format!("{name} would rather not say."),
    }
}

/// Asks for approval, under signed state like every question.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_input_required_result_tampered_state(ctx: &Ctx) -> bool {
    approval(ctx).await
}

/// Asks in whichever way the client has declared.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_input_required_result_capabilities(ctx: &Ctx) -> String {
    if ctx.can_ask() {
        name(ctx, "user_name", "What is your name?").await
    } else if ctx.can_sample() {
        ctx.sample("Make up a name.").await
    } else {
        "This client cannot be asked.".to_owned()
    }
}

/// Cannot do without sampling.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_missing_capability(ctx: &Ctx) -> String {
    ctx.sample("Say anything.").await
}

/// Reports progress and then asks, on one stream.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_streaming_elicitation(ctx: &Ctx) -> bool {
    ctx.progress(1, 2, "About to ask");
    ctx.can_ask() && approval(ctx).await
}

/// Passes a prompt to the client's model.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_sampling(
    ctx: &Ctx,
    /// What to ask the model.
    prompt: String,
) -> String {
    format!("LLM response: {}", ctx.sample(prompt).max_tokens(100).await)
}

/// Asks for a user name and an address.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_elicitation(
    ctx: &Ctx,
    /// What to show the user.
    message: String,
) -> String {
    #[derive(Deserialize, JsonSchema)]
    struct Account {
        /// User's response
        username: String,
        /// User's email address
        email: String,
    }
    match ctx.ask::<Account>(message).await.accepted() {
        Some(form) => format!("User response: {} <{}>", form.username, form.email),
        None => "User response: none".to_owned(),
    }
}

/// Asks with a form whose fields all have defaults.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_elicitation_sep1034_defaults(ctx: &Ctx) -> Json<Option<Profile>> {
    Json(ctx.ask("Check your profile.").await.accepted())
}

#[derive(Deserialize, serde::Serialize, JsonSchema)]
#[serde(default)]
struct Profile {
    name: String,
    age: u8,
    score: f64,
    status: Status,
    verified: bool,
}

#[derive(Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Inactive,
    Pending,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: "John Doe".to_owned(),
            age: 30,
            score: 95.5,
            status: Status::Active,
            verified: true,
        }
    }
}

/// Asks with each kind of choice.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_elicitation_sep1330_enums(ctx: &Ctx) -> String {
    format!("{:?}", ctx.ask::<Choices>("Choose.").await)
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "read through Debug")]
struct Choices {
    untitled_single: Untitled,
    titled_single: Titled,
    legacy_enum: Named,
    untitled_multi: Vec<Untitled>,
    titled_multi: Vec<Titled>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Untitled {
    Option1,
    Option2,
    Option3,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Titled {
    #[schemars(title = "First")]
    Value1,
    #[schemars(title = "Second")]
    Value2,
    #[schemars(title = "Third")]
    Value3,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(extend("enumNames" = ["One", "Two", "Three"]))]
enum Named {
    Opt1,
    Opt2,
    Opt3,
}
